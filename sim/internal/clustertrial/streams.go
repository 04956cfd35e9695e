package clustertrial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// row is one of a stream's. Its tag and part say which write it is from.
type row struct {
	Key  string
	Tag  int64
	Part int64
	// Count is what a transaction made the counter, or else 0.
	Count int64
}

// storedRow is a row as a scan gives it.
type storedRow struct {
	Seq              uint64    `leat:"_leat_seq"`
	At               time.Time `leat:"_leat_ts"`
	Key              string
	Tag, Part, Count int64
}

func (r storedRow) row() row { return row{r.Key, r.Tag, r.Part, r.Count} }

var (
	keys          = []string{"k", "l", "m"}
	storedColumns = []string{"_leat_seq", "_leat_ts", "key", "tag", "part", "count"}
)

// stream is all that any client has been told of one. A stream is a register of its last number, and the numbers are
// the order of its writes. So it is linearizable if each answer is at or after the head as of its request.
type stream struct {
	messages.Target
	head    uint64
	rows    map[uint64]row
	places  []place
	trimmed uint64 // rows before this may be gone
}

// place is a cursor that some node gave.
type place struct {
	cursor messages.Cursor
	seq    uint64
}

// write is one commit that a client has asked for.
type write struct {
	stream *stream
	rows   []row
	floor  uint64  // the stream's head when it was sent
	ifSeq  *uint64 // may be nil
	due    time.Time

	acknowledged bool
	refusal      *messages.Error // set if that means that nothing was written
	first        uint64          // where it is known to be stored, or 0
}

func (w *write) String() string { return fmt.Sprintf("write %d to %s", w.rows[0].Tag, w.stream.Name) }

func (t *trial) anyStream() *stream { return pick(t, t.events, t.events, t.scraps) }

func (t *trial) newWrite(s *stream, rows int) *write {
	w := &write{stream: s, floor: s.head}
	for part := range rows {
		w.rows = append(w.rows, row{Key: pick(t, keys...), Tag: int64(len(t.writes)), Part: int64(part)})
	}
	t.writes = append(t.writes, w)
	return w
}

func (w *write) request() *messages.Append {
	terms := messages.Terms{IfSeq: w.ifSeq, At: w.due}
	return &messages.Append{Relation: w.stream.Target, Rows: messages.Structs(w.rows), Terms: terms}
}

func (t *trial) append() {
	if c := t.freeClient(); c != nil {
		w := t.newWrite(t.anyStream(), pick(t, 1, 1, 2, 8))
		t.commit(c, w, w.request())
	}
}

func (t *trial) appendIf() {
	if c := t.freeClient(); c != nil {
		w := t.newWrite(t.anyStream(), 1)
		w.ifSeq = new(w.floor + pick[uint64](t, 0, 0, 0, 1))
		t.commit(c, w, w.request())
	}
}

func (t *trial) ingest() {
	if c := t.freeClient(); c != nil {
		w := t.newWrite(t.anyStream(), 12)
		source := func(yield func(messages.Rows, error) bool) {
			_ = yield(messages.Structs(w.rows[:5]), nil) && yield(messages.Structs(w.rows[5:]), nil)
		}
		t.commit(c, w, &messages.Ingest{Relation: w.stream.Target, Source: source})
	}
}

// commit sends the request that stores a write, and checks its answer.
func (t *trial) commit(c *client, w *write, request messages.Request, may ...messages.Code) {
	t.send(c, w.String(), request, nil, func(reply messages.Reply, err *messages.Error) {
		switch {
		case err == nil:
			t.checkReceipt(w, reply.(*messages.Appended).Receipt)
		case err.Code == messages.ErrConflict && w.ifSeq != nil:
			t.Trace.Count("path: condition refused")
			if err.Actual == *w.ifSeq {
				t.violate(conditions, "%s is refused at the number that it asked for: %v", w, err)
			}
			t.learnHead(w.stream, "the refusal of "+w.String(), w.floor, err.Actual)
		default:
			t.checkFailure(c, w.String(), err, may...)
		}
		if err != nil && err.Code != messages.ErrOutcomeUnknown {
			w.refusal = err
		}
		if w.refusal != nil && w.first != 0 {
			t.violate(honest, "%s is stored at %d, and was refused: %v", w, w.first, err)
		}
	})
}

func (t *trial) checkReceipt(w *write, receipt messages.Receipt) {
	t.Trace.Count("path: write acknowledged")
	w.acknowledged = true
	if !w.due.IsZero() {
		return
	}
	if receipt.Rows() != uint64(len(w.rows)) {
		t.violate(atomic, "%s has %d rows, and the receipt %+v", w, len(w.rows), receipt)
		return
	}
	for i, r := range w.rows {
		t.learnRow(w.stream, receipt.First+uint64(i), r)
	}
	w.stream.places = append(w.stream.places, place{receipt.Cursor, receipt.Last})
}

// learnHead takes where a stream ended, according to a request that was sent when its head was known to be floor.
func (t *trial) learnHead(s *stream, what string, floor, head uint64) {
	if head < floor {
		t.violate(fresh, "%s says that %s ends at %d, and %d had been seen before", what, s.Name, head, floor)
	}
	s.head = max(s.head, head)
}

// learnRow takes a row that some node says is stored.
func (t *trial) learnRow(s *stream, seq uint64, r row) {
	if known, ok := s.rows[seq]; ok {
		if known != r {
			t.violate(durable, "row %d of %s was %+v, and is now %+v", seq, s.Name, known, r)
		}
		return
	}
	s.rows[seq], s.head = r, max(s.head, seq)
	if r.Tag >= int64(len(t.writes)) || !slices.Contains(t.writes[r.Tag].rows, r) || t.writes[r.Tag].stream != s {
		t.violate(honest, "nobody wrote %+v to %s", r, s.Name)
		return
	}
	w, first := t.writes[r.Tag], seq-uint64(r.Part)
	switch {
	case w.refusal != nil:
		t.violate(honest, "%s is stored at %d, and was refused: %v", w, first, w.refusal)
	case w.first != 0 && w.first != first:
		t.violate(once, "%s is stored at %d, and at %d", w, w.first, first)
	case first <= w.floor:
		t.violate(durable, "%s is stored at %d, and %d had been seen before it was sent", w, first, w.floor)
	case w.ifSeq != nil && first != *w.ifSeq+1:
		t.violate(conditions, "%s is stored at %d, and had to follow %d", w, first, *w.ifSeq)
	}
	w.first = first
}

func (t *trial) describe() {
	if c := t.freeReader(); c != nil {
		s := t.anyStream()
		floor := s.head
		t.ask(c, "description of "+s.Name, &messages.Describe{Relation: s.Target}, func(reply messages.Reply) {
			relation := reply.(*messages.Described).Relation
			t.learnHead(s, c.name+"'s description", floor, relation.Last)
			s.places = append(s.places, place{relation.Cursor, relation.Last})
		})
	}
}

func (t *trial) scan() {
	c, s := t.freeReader(), t.anyStream()
	if c != nil {
		t.scanFrom(c, s, max(s.head-min(s.head, pick[uint64](t, 0, 5, 60)), s.trimmed, 1), func([]storedRow) {})
	}
}

// scanFrom reads from a row that is known to exist, or the first.
func (t *trial) scanFrom(c *client, s *stream, from uint64, done func([]storedRow)) {
	floor := s.head
	scan := &messages.Scan{Relation: s.Target, Columns: storedColumns, From: messages.Start{Seq: from}}
	readRows(t, c, scan, func(rows []storedRow) {
		for i, r := range rows {
			if r.Seq != from+uint64(i) {
				t.violate(seamless, "%s's scan of %s has row %d in place of %d", c.name, s.Name, r.Seq, from+uint64(i))
			}
			t.learnRow(s, r.Seq, r.row())
		}
		t.learnHead(s, c.name+"'s scan", floor, from+uint64(len(rows))-1)
		if n := len(rows); n > 0 && t.Failure() == nil && int(rows[n-1].Part) != len(t.writes[rows[n-1].Tag].rows)-1 {
			t.violate(atomic, "%s's scan of %s ends inside %s", c.name, s.Name, t.writes[rows[n-1].Tag])
		}
		done(rows)
	}, t.mayBeTrimmed(s)...)
}

func (t *trial) mayBeTrimmed(s *stream) []messages.Code {
	if s == t.scraps && !t.strict {
		return []messages.Code{messages.ErrTrimmed}
	}
	return nil
}

func (t *trial) seal() {
	if c := t.freeClient(); c != nil {
		t.ask(c, "seal", &messages.Seal{}, nil)
	}
}

func (t *trial) trim() {
	if c, s := t.freeClient(), t.scraps; c != nil && s.head > 1 {
		before := 1 + t.Rand.Uint64N(s.head)
		s.trimmed = max(s.trimmed, before)
		t.ask(c, "trim", &messages.Alter{Relation: s.Target, Change: messages.Trim{Before: before}}, nil)
	}
}

// subscriber follows a stream through whichever nodes its client comes to.
type subscriber struct {
	*request
	stream *stream
	at     uint64
}

// subscribe begins at the start, or at a cursor that may be from another node.
func (t *trial) subscribe() {
	const most = 3
	if len(t.subscribers) >= most {
		return
	}
	c, s := pick(t, append(t.clients, t.stale)...), &subscriber{stream: t.anyStream()}
	from, floor := messages.Start{Seq: 1}, s.stream.head
	if len(s.stream.places) > 0 && !t.oneIn(4) {
		p := pick(t, s.stream.places...)
		from, s.at = messages.Start{After: p.cursor}, p.seq
	}
	may := t.mayBeTrimmed(s.stream)
	if c.stale { // its node may not have the stream yet, or be before the cursor
		may, floor = append(may, messages.ErrAhead, messages.ErrNotFound), 0
	}
	what := fmt.Sprintf("subscription to %s after %d", s.stream.Name, s.at)
	t.subscribers = append(t.subscribers, s)
	deliver := func(reply messages.Reply) {
		for _, step := range reply.(*messages.Delivery).Commits {
			t.checkStep(s, step, floor)
		}
	}
	subscribe := &messages.Subscribe{Relation: s.stream.Target, From: from}
	s.request = t.open(c, what, subscribe, deliver, func(_ messages.Reply, err *messages.Error) {
		t.subscribers = slices.DeleteFunc(t.subscribers, func(other *subscriber) bool { return other == s })
		if err == nil {
			t.violate(seamless, "%s's %s ends by itself", c.name, what)
		} else {
			t.checkFailure(c, what, err, may...)
		}
	})
}

func (t *trial) checkStep(s *subscriber, step messages.Commit, floor uint64) {
	if step.Marker == messages.CaughtUp {
		t.learnHead(s.stream, s.what, floor, s.at)
	}
	if step.Marker != "" {
		return
	}
	for i, r := range decode[row](t, step.Rows) {
		if s.at++; step.Seq(i) != s.at {
			t.violate(seamless, "%s gets row %d in place of %d", s.what, step.Seq(i), s.at)
		}
		t.learnRow(s.stream, s.at, r)
	}
	if step.Cursor != "" {
		s.stream.places = append(s.stream.places, place{step.Cursor, s.at})
	}
}
