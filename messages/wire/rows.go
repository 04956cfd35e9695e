package wire

import (
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// schemaPlaces is the size of a connection's table of schemas.
const schemaPlaces = 256

// Encoder encodes rows for one direction of one connection. What it gives must be sent in that order.
type Encoder struct {
	places  map[*messages.Schema]uint32
	schemas [schemaPlaces]*messages.Schema
	next    uint32
}

// Decoder is the other end of an [Encoder]. It must be given every [Rows], in order.
type Decoder struct {
	schemas [schemaPlaces]*messages.Schema
}

func malformed(format string, args ...any) *messages.Error {
	return messages.ErrInvalid.Errorf("malformed message: "+format, args...)
}

func (e *Encoder) rows(schema *messages.Schema, data []byte) *Rows {
	if place, ok := e.places[schema]; ok {
		return &Rows{Schema: place, Data: data}
	}
	if e.places == nil {
		e.places = map[*messages.Schema]uint32{}
	}
	place := e.next
	delete(e.places, e.schemas[place])
	e.places[schema] = place
	e.schemas[place] = schema
	e.next = (place + 1) % schemaPlaces
	return &Rows{Schema: place, Columns: EncodeColumns(schema), Data: data}
}

// Rows encodes a batch, and shares its memory.
func (e *Encoder) Rows(b *messages.Batch) *Rows {
	if b == nil {
		return nil
	}
	encoded := e.rows(b.Schema(), b.Bytes())
	encoded.Absent = rows.AbsentBitmap(b)
	return encoded
}

// Rows returns a batch, every cell of which is checked, or nil for nil.
func (d *Decoder) Rows(r *Rows) (*messages.Batch, error) {
	if r == nil {
		return nil, nil
	}
	if r.Schema >= schemaPlaces {
		return nil, malformed("there is no place %d for a schema", r.Schema)
	}
	if r.Columns != nil {
		var err error
		if d.schemas[r.Schema], err = r.Columns.Schema(); err != nil {
			return nil, err
		}
	}
	if d.schemas[r.Schema] == nil {
		return nil, malformed("the schema %d was never sent", r.Schema)
	}
	return rows.NewPartialBatch(d.schemas[r.Schema], r.Data, r.Absent)
}

// plain reports whether a step is a whole commit of adjacent inserts. Only such steps can share a [Steps].
func plain(c *messages.Commit) bool {
	return c.Marker == "" && !c.More && c.Rows != nil && c.Ops == nil && c.Old == nil && c.Seqs == nil
}

func canShare(a, b *messages.Commit) bool {
	return plain(a) && plain(b) && a.Rows.Schema() == b.Rows.Schema() && a.Relation == b.Relation
}

func (e *Encoder) delivery(commits []messages.Commit) *Delivery {
	delivery := new(Delivery)
	for len(commits) > 0 {
		n := 1
		for n < len(commits) && canShare(&commits[0], &commits[n]) && commits[0].TraceParent == commits[n].TraceParent {
			n++
		}
		delivery.Steps = append(delivery.Steps, e.steps(commits[:n]))
		commits = commits[n:]
	}
	return delivery
}

func (e *Encoder) steps(commits []messages.Commit) *Steps {
	head := &commits[0]
	n := len(commits)
	size := 0
	s := &Steps{
		Relation: head.Relation,
		Last:     make([]uint64, n),
		Moment:   make([]int64, n),
		Cursor:   make([]string, n),
		First:    make([]uint64, n),
		Count:    make([]uint32, n),
		Marker:   string(head.Marker),
		Reason:   head.Reason,
		More:     head.More,
		Seqs:     head.Seqs,
		Key:      head.Key,
		Ops:      mapped(head.Ops, func(op messages.Op) byte { return byte(op) }),
		Order: mapped(head.Order, func(o messages.Order) *Order {
			return &Order{Column: o.Column, Descending: o.Descending, NullsFirst: o.NullsFirst}
		}),
	}
	s.PartialOrder, s.TraceParent = head.PartialOrder, head.TraceParent
	for _, span := range head.Erased {
		s.Erased = append(s.Erased, span.First, span.Last)
	}
	for i := range commits {
		c := &commits[i]
		s.Last[i] = c.Last
		s.Moment[i] = encodeMoment(c.Time)
		s.Cursor[i] = string(c.Cursor)
		s.First[i] = c.First
		s.Count[i] = uint32(c.Rows.Len())
		size += len(c.Rows.Bytes())
	}
	switch {
	case n > 1:
		data := make([]byte, 0, size)
		for i := range commits {
			data = append(data, commits[i].Rows.Bytes()...)
		}
		s.Rows = e.rows(head.Rows.Schema(), data)
	case head.Rows != nil:
		s.Rows = e.Rows(head.Rows)
	case head.Schema != nil:
		s.Rows = e.rows(head.Schema, nil)
	}
	s.Old = e.Rows(head.Old)
	return s
}

func (d *Decoder) delivery(delivery *Delivery) ([]messages.Commit, error) {
	var commits []messages.Commit
	for _, s := range delivery.GetSteps() {
		var err error
		if commits, err = d.steps(commits, s); err != nil {
			return nil, err
		}
	}
	return commits, nil
}

func (d *Decoder) steps(commits []messages.Commit, s *Steps) ([]messages.Commit, error) {
	rows, err := d.Rows(s.GetRows())
	if err != nil {
		return nil, err
	}
	step := messages.Commit{
		Marker:   messages.Marker(s.GetMarker()),
		Relation: s.GetRelation(),
		Reason:   s.GetReason(),
		More:     s.GetMore(),
		Seqs:     s.GetSeqs(),
		Key:      s.GetKey(),
		Ops:      mapped(s.GetOps(), func(op byte) messages.Op { return messages.Op(op) }),
		Order: mapped(s.GetOrder(), func(o *Order) messages.Order {
			return messages.Order{Column: o.GetColumn(), Descending: o.GetDescending(), NullsFirst: o.GetNullsFirst()}
		}),
	}
	step.PartialOrder, step.TraceParent = s.GetPartialOrder(), s.GetTraceParent()
	if step.Old, err = d.Rows(s.GetOld()); err != nil {
		return nil, err
	}
	if rows != nil {
		step.Schema = rows.Schema()
	}
	if !s.agrees(&step, rows) {
		return nil, malformed("the parts of a step disagree")
	}
	for span := range slices.Chunk(s.Erased, 2) {
		step.Erased = append(step.Erased, messages.Span{First: span[0], Last: span[1]})
	}
	commits = slices.Grow(commits, len(s.Last))
	for i, from := 0, 0; i < len(s.Last); i++ {
		step.Last = s.Last[i]
		step.Time = decodeMoment(s.Moment[i])
		step.Cursor = messages.Cursor(s.Cursor[i])
		step.First = s.First[i]
		if to := from + int(s.Count[i]); step.Marker == "" {
			step.Rows = rows.Slice(from, to)
			from = to
		}
		commits = append(commits, step)
	}
	return commits, nil
}

// agrees reports whether the lengths of the steps' parts match, so that reading them cannot go out of range.
func (x *Steps) agrees(step *messages.Commit, rows *messages.Batch) bool {
	n := len(x.GetLast())
	total := uint64(0)
	updates := 0
	for _, count := range x.GetCount() {
		total += uint64(count)
	}
	for _, op := range step.Ops {
		if op > messages.Delete {
			return false
		}
		if op == messages.Update {
			updates++
		}
	}
	each := func(length int) bool { return length == 0 || n == 1 && length == rows.Len() }
	return n > 0 && len(x.Moment) == n && len(x.Cursor) == n && len(x.First) == n && len(x.Count) == n &&
		total == uint64(rows.Len()) && each(len(step.Ops)) && each(len(step.Seqs)) && step.Old.Len() == updates &&
		len(x.Erased)%2 == 0 && (rows != nil || step.Marker != "" && step.Marker != messages.SchemaMarker)
}
