package trial

import (
	"maps"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// checkMergedCaughtUp runs when all is quiet and every history is known. Each follower must be at the head.
func (t *trial) checkMergedCaughtUp() {
	for _, f := range t.merged {
		if !t.isRunning(f) || f.client.stalled || t.Failure() != nil {
			continue
		}
		for _, k := range f.relations {
			if n := len(k.times); k.dropped || !f.caughtUp || n > 0 && f.at.Before(k.times[n-1]) {
				t.violate(liveness, "%s stays at %v, behind %s or after its drop", f, f.at, k)
			}
		}
	}
}

// checkMerged requires each follower to have had the current rows of one moment and then, at each cursor, exactly
// the matching changes up to that cursor's moment, in the store's order.
func (t *trial) checkMerged() {
	for _, f := range t.merged {
		// A drop may have taken changes that only the follower has seen.
		if f.cursor == "" || slices.ContainsFunc(f.relations, func(k *keyed) bool { return k.dropSent }) {
			continue
		}
		for _, k := range f.relations {
			want := bag{}
			if f.current && k.Kind != messages.Stream {
				want = f.apply(k.rowsAt(uint64(countThrough(k.times, f.began)), 0))
			}
			if !maps.Equal(f.rows[k], want) {
				t.violate(coherent, "%s starts with %v of %s, and not %v", f, f.rows[k], k, want)
			}
		}
		t.checkMergedChanges(f)
	}
}

func (t *trial) checkMergedChanges(f *mergedFollower) {
	want := f.wanted()
	times := make([]time.Time, len(want))
	for i, c := range want {
		times[i] = c.at
	}
	for i, c := range f.got {
		if i >= len(want) || c != want[i] {
			t.violate(seamless, "%s gets %+v in place of %+v", f, c, want[min(i, len(want)):min(i+1, len(want))])
			return
		}
	}
	for _, end := range f.ends {
		if all := countThrough(times, end.at); end.count != all {
			t.violate(atomic, "%s has a cursor at %v after %d changes, of %d", f, end.at, end.count, all)
		}
	}
}

// wanted returns the changes that a follower should get, as its filter shows them.
func (f *mergedFollower) wanted() (want []mergedChange) {
	for _, k := range f.relations {
		for i := countThrough(k.times, f.began); i < len(k.history); i++ {
			c := k.history[i]
			was, is := c.op == messages.Update && f.matches(c.old), f.matches(c.row)
			switch {
			case !was && !is:
				continue
			case c.op == messages.Update && !was:
				c = change{op: messages.Insert, row: c.row, commit: c.commit}
			case !is:
				c = change{op: messages.Delete, row: c.old, commit: c.commit}
			}
			want = append(want, mergedChange{k, uint64(i + 1), k.times[i], c})
		}
	}
	slices.SortStableFunc(want, func(a, b mergedChange) int { return a.at.Compare(b.at) })
	return want
}

// countThrough returns how many of some ascending times are not after one.
func countThrough(times []time.Time, through time.Time) int {
	count, _ := slices.BinarySearchFunc(times, through.Add(time.Nanosecond), time.Time.Compare)
	return count
}
