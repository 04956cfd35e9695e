package erase

import (
	"encoding/json"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// findParked searches a parked stream for the copies of erased changes. t is nil if the source is parked too.
//
// It starts from the beginning each time, since more of the source may have been found or erased.
func (e *erasure) findParked(p parking, t *tester) error {
	erased := e.searchOf(p.source).rows.Union(p.source.Extents().Holes())
	var matched []uint64
	err := read.EachStored(p.stream, 0, func(run *extent.Run) error {
		changes, err := messages.Decode[catalog.ParkedChange](run.Rows)
		for i := 0; i < len(changes) && err == nil; i++ {
			switch seq := uint64(changes[i].Seq); {
			case erased.Has(seq):
				matched = append(matched, run.Seq(i))
			case seq <= p.source.Extents().Reclaimed && t != nil: // so the copy is all that is left of the change
				err = e.testParked(t, changes[i], run.Seq(i), &matched)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if t != nil {
		more, err := t.take()
		if err != nil {
			return err
		}
		matched = append(matched, more...)
	}
	s := e.searchOf(p.stream)
	s.rows = withoutHoles(s.rows.Union(timeline.NumbersOf(matched...)), p.stream)
	return nil
}

// testParked gives a tester the rows of a parked change, under its number in the parked stream. It adds that to
// matched at once if the change is to an erased row of a table.
func (e *erasure) testParked(t *tester, change catalog.ParkedChange, number uint64, matched *[]uint64) error {
	v, keys := t.relation.VersionOf(uint64(change.Seq)), e.searchOf(t.relation).rowKeys
	for _, object := range []json.RawMessage{change.Row, change.Old} {
		if object == nil {
			continue
		}
		row, err := catalog.ParkedRow(object, v, e.Env.Limits)
		if err != nil {
			e.Env.Logger.Warn("leat: an erasure cannot read a parked change, and leaves it",
				"relation", t.relation.Name, "seq", change.Seq)
			continue
		}
		run := t.loosened(v, row, number)
		if keys != nil && keys[string(t.loose.RowKey.AppendRow(nil, run.Rows, 0))] {
			*matched = append(*matched, number)
		}
		if namesSystemColumn(e.Condition) {
			continue
		}
		if err := t.add(run); err != nil {
			return err
		}
	}
	return nil
}
