package erase

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// search is what has been found in one relation so far. It goes on from where it has got to.
type search struct {
	through  uint64
	rows     timeline.Numbers // that are yet to be erased
	rowKeys  map[string]bool  // of those, in a table that has them
	residues []*extent.Segment
}

func (s *search) committed() { s.rows, s.rowKeys = timeline.Numbers{}, nil }

func (e *erasure) searchOf(r *journal.Relation) *search {
	if e.searches[r.Generation()] == nil {
		e.searches[r.Generation()] = new(search)
	}
	return e.searches[r.Generation()]
}

// find brings the searches up to a pinned state, and returns what erases all that they have found, or nil.
func (e *erasure) find(ctx context.Context, state *journal.State, in *scope) (*op.Erase, error) {
	if len(in.outlived) > 0 { // even in a later round, since a trim may have come before the view was built again
		return nil, errOutlived(in.outlived)
	}
	if !e.stored {
		if err := in.check(e.Condition); err != nil {
			return nil, err
		}
	}
	testers := map[uint64]*tester{}
	for _, r := range in.matched {
		test, err := e.Condition.Bind(ctx, state, r)
		if err != nil {
			return nil, errMisfit(r, err)
		}
		if testers[r.Generation()], err = newTester(ctx, test, r); err != nil {
			return nil, err
		}
	}
	for _, r := range in.matched {
		if err := e.findRows(testers[r.Generation()]); err != nil {
			return nil, err
		}
	}
	for _, p := range in.parking {
		if err := e.findParked(p, testers[p.source.Generation()]); err != nil {
			return nil, err
		}
	}
	erase := new(op.Erase)
	if !slices.Contains(in.matched, in.timers) {
		if err := e.findTimers(erase, in, testers); err != nil {
			return nil, err
		}
	}
	for _, r := range in.written() {
		listed := slices.ContainsFunc(erase.Parts, func(p op.Erasure) bool { return p.Generation == r.Generation() })
		part, needed := state.Erasure(r, e.searchOf(r).rows)
		if needed && !listed && (e.round == 0 || !part.Rows.Empty()) {
			erase.Parts = append(erase.Parts, part)
		}
	}
	if len(erase.Parts) == 0 {
		return nil, nil
	}
	for _, generation := range in.followers {
		if stalled := state.Relation(generation).Progress().Stalled; stalled != "" {
			erase.Then = append(erase.Then, &op.Stall{Generation: generation, Reason: withheld})
		}
	}
	return erase, nil
}

// withheld takes the place of an error that may have quoted an erased row.
const withheld = "the reason has been erased, since it may have quoted a row"

// findRows searches a relation in which the condition picks rows.
func (e *erasure) findRows(t *tester) (err error) {
	r := t.relation
	s := e.searchOf(r)
	if r.Kind == messages.AttributeTable {
		err = read.EachMerged(r, s.through, t.add)
	} else {
		err = read.EachSelected(r, t.test.Selector, s.through, t.addSelected)
	}
	if err != nil {
		return err
	}
	if residues := r.Extents().Residues; !slices.Equal(residues, s.residues) && namesOnlyKey(e.Condition, r) {
		if err := eachResidue(t); err != nil {
			return err
		}
		s.residues = residues
	}
	matched, err := t.take()
	if err != nil {
		return err
	}
	return s.extend(r, timeline.NumbersOf(matched...))
}

// extend moves the search to a relation's head, with some more rows and all of their history.
func (s *search) extend(r *journal.Relation, matched timeline.Numbers) (err error) {
	after := s.through
	s.through = r.Head()
	s.rows = withoutHoles(s.rows.Union(matched), r)
	if !r.HasRows() || s.rows.Empty() || after == r.Head() && matched.Empty() {
		return nil
	}
	// It reads the table's whole history again only if it must, since writers may be waiting.
	if matched.Empty() && s.rowKeys != nil {
		written := false
		err := eachRowKey(r, after, func(key []byte, _ uint64) { written = written || s.rowKeys[string(key)] })
		if err != nil || !written {
			return err
		}
	}
	if s.rows, err = read.Histories(r, s.rows); err != nil || r.Version().RowKey == nil {
		return err
	}
	s.rowKeys = map[string]bool{}
	err = eachRowKey(r, 0, func(key []byte, seq uint64) {
		if s.rows.Has(seq) {
			s.rowKeys[string(key)] = true
		}
	})
	if err != nil || !slices.Equal(r.RoutingKey(), r.RowKey()) {
		return err
	}
	var trimmed []uint64 // a row's key outlasts its first changes
	err = read.EachResidue(r.Extents(), func(key []byte, last uint64) {
		if s.rowKeys[string(key)] {
			trimmed = append(trimmed, last)
		}
	}, slices.Collect(maps.Keys(s.rowKeys))...)
	s.rows = s.rows.Union(timeline.NumbersOf(trimmed...))
	return err
}

// withoutHoles leaves out the rows that another erasure has taken.
func withoutHoles(rows timeline.Numbers, r *journal.Relation) timeline.Numbers {
	holes := r.Extents().Holes()
	for span := range rows.Spans() {
		if holes.In(span) > 0 {
			return timeline.NumbersOf(slices.DeleteFunc(slices.Collect(rows.All()), holes.Has)...)
		}
	}
	return rows
}

func eachRowKey(r *journal.Relation, after uint64, visit func(key []byte, seq uint64)) error {
	var key []byte
	return read.EachStored(r, after, func(run *extent.Run) error {
		for row := range run.Rows.Len() {
			key = run.Version.RowKey.AppendRow(key[:0], run.Rows, row)
			visit(key, run.Seq(row))
		}
		return nil
	})
}

// eachResidue tests the keys of the rows that have left the files, as rows with no other value.
func eachResidue(t *tester) (failure error) {
	v := t.loose
	cells := make([][]byte, v.Schema.Len())
	err := read.EachResidue(t.relation.Extents(), func(key []byte, last uint64) {
		if key == nil {
			return
		}
		for _, position := range v.KeyPositions {
			size := v.Schema.Column(position).Type.Width()
			if size == 0 {
				const lengthBytes = 4
				size, key = int(binary.LittleEndian.Uint32(key)), key[lengthBytes:]
			}
			cells[position], key = key[:size], key[size:]
		}
		var row []byte
		for _, cell := range cells {
			row = codec.AppendCell(row, cell)
		}
		if failure == nil {
			failure = t.add(t.runOf(row, last))
		}
	}, t.test.Selector.Keys()...)
	if err != nil {
		return err
	}
	return failure
}
