package journal

import (
	"slices"
	"testing"

	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

func TestLargeNeighboursAreMergedOnlyOnceTheyFillASegment(t *testing.T) {
	sizes := Sizes{SegmentRows: 800, SegmentBytes: 1 << 30, MergeWays: 4}
	for _, c := range []struct {
		name     string
		rows     []int
		thorough bool
		want     Span
	}{
		{"three small", []int{10, 10, 10}, false, Span{}},
		{"four small", []int{10, 10, 10, 10}, false, Span{1, 40}},
		{"four small after a large", []int{300, 10, 10, 10, 10}, false, Span{301, 340}},
		{"large, with room for more", slices.Repeat([]int{60}, 13), false, Span{}},
		{"large, when asked", slices.Repeat([]int{60}, 13), true, Span{1, 780}},
		{"large, with no room for the next", slices.Repeat([]int{60}, 14), false, Span{1, 780}},
	} {
		r, first := *newFixture(t).relation("logs"), uint64(1)
		for _, rows := range c.rows {
			r.segments = append(r.segments, &Segment{segmentEntry: segmentEntry{First: first, File: segment.Info{Rows: rows}}})
			first += uint64(rows)
		}
		if chore, _ := r.FileChore(sizes, c.thorough); chore.Span != c.want {
			t.Errorf("%s: the merge is of %v, want %v", c.name, chore.Span, c.want)
		}
	}
}

func TestAViewsGroupsAreCheckpointedLongBeforeTheyWouldBeSealed(t *testing.T) {
	sizes := Sizes{SealBytes: 8000, CheckpointRows: 1000}
	for _, c := range []struct {
		name    string
		hidden  bool
		changes uint64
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
		r := *newFixture(t).relation("logs")
		r.shape = r.changed(func(e *entry) { e.Kind, e.Hidden = messages.Table, c.hidden })
		r.head.Last, r.tailWeight, r.state = c.changes, c.weight, newState()
		r.state.seq = c.changes
		r.state.rows.Set("one group", currentRow{})
		if got := r.Overgrown(sizes); got != c.want {
			t.Errorf("%s: overgrown is %t", c.name, got)
		}
	}
}
