package compact

import (
	"slices"
	"strconv"
	"testing"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/table"
)

// relation is a set of extents that has only their records.
type relation struct {
	set  extent.Set
	rows *table.Rows
}

func (r *relation) Extents() *extent.Set { return &r.set }

func (r *relation) Table() table.Table {
	return table.Table{Set: &r.set, AtHead: r.rows, Cache: new(table.Cache)}
}

func newRelation(t *testing.T, record catalog.Record) *relation {
	entry, err := catalog.NewEntry(2, record)
	if err != nil {
		t.Fatal(err)
	}
	return &relation{set: extent.NewSet(entry, nil)}
}

func TestLargeNeighboursAreMergedOnlyOnceTheyFillASegment(t *testing.T) {
	sizes := extent.Sizes{SegmentRows: 800, SegmentBytes: 1 << 30, MergeWays: 4}
	for _, c := range []struct {
		name     string
		rows     []int
		thorough bool
		want     Task
	}{
		{"three small", []int{10, 10, 10}, false, Task{}},
		{"four small", []int{10, 10, 10, 10}, false, rewrite(1, 40)},
		{"four small after a large", []int{300, 10, 10, 10, 10}, false, rewrite(301, 340)},
		{"large, with room for more", slices.Repeat([]int{60}, 13), false, Task{}},
		{"large, when asked", slices.Repeat([]int{60}, 13), true, rewrite(1, 780)},
		{"large, with no room for the next", slices.Repeat([]int{60}, 14), false, rewrite(1, 780)},
	} {
		r, first := newRelation(t, catalog.NewRecord(catalog.StreamDefinition(), 1)), uint64(1)
		for _, rows := range c.rows {
			record := extent.SegmentRecord{First: first, File: segment.Info{Rows: rows}}
			r.set.Stored = append(r.set.Stored, &extent.Segment{SegmentRecord: record})
			first += uint64(rows)
		}
		if task, _ := FileTask(r, sizes, c.thorough, new(Damage)); task != c.want {
			t.Errorf("%s: the merge is of %v, want %v", c.name, task.Span, c.want.Span)
		}
	}
}

func TestAViewsGroupsAreCheckpointedLongBeforeTheyWouldBeSealed(t *testing.T) {
	sizes := extent.Sizes{SealBytes: 8000, CheckpointRows: 1000}
	for _, c := range []struct {
		name    string
		hidden  bool
		changes int
		weight  int64
		want    bool
	}{
		{"light", true, 50, 999, false},
		{"heavy", true, 50, 1000, true},
		{"heavy, with few changes for its groups", true, 1, 1000, false},
		{"light, with many changes", true, 1000, 999, true},
		{"a table that users read", false, 50, 7999, false},
		{"a table that is due to be sealed", false, 50, 8000, true},
	} {
		record := catalog.GroupsRecord("v", 1)
		record.Hidden = c.hidden
		r := newRelation(t, record)
		editor := table.NewEditor(r.set.Entry, r.Table().Loaded())
		for i := range c.changes {
			editor.SetGroup("one group", []byte(strconv.Itoa(i)))
		}
		r.rows, r.set.Head.Last, r.set.TailWeight = editor.Finish().Rows, uint64(c.changes), c.weight
		if got := Overgrown(r, sizes); got != c.want {
			t.Errorf("%s: overgrown is %t", c.name, got)
		}
	}
}
