package timers

import (
	"sort"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
)

// LateAfter is how long after its time a timer that has not fired counts as late.
const LateAfter = 5 * time.Second

// Counts sums up the rows of leat_timers.
type Counts struct {
	Pending, Late, Failed int           // those that are late are pending too
	Overdue               time.Duration // how long ago the earliest that is pending fell due, or 0
}

// tally follows the table a change at a time, so that counting reads no timer. Unlike the actor's queue it is exact,
// and is kept while timers cannot fire. Any goroutine may use it.
type tally struct {
	mu   sync.Mutex // never held while storage is read
	rows *table.Rows
	due  *btree.BTreeG[pending] // of those rows that are not refused, without their keys
}

// Counts returns those of the last state that the actor or [Timers.CatchUp] has seen.
func (t *Timers) Counts(now time.Time) Counts {
	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	due := t.tally.due
	if due == nil {
		return Counts{}
	}
	counts := Counts{Pending: due.Len(), Failed: t.tally.rows.Len() - due.Len()}
	if first, found := due.Min(); found {
		counts.Overdue = max(now.Sub(first.due.Time()), 0)
	}
	lateBefore := timeline.MomentOf(now.Add(-LateAfter))
	counts.Late = sort.Search(due.Len(), func(i int) bool {
		timer, _ := due.GetAt(i)
		return timer.due >= lateBefore
	})
	return counts
}

// CatchUp takes in those changes of a pinned state that the actor has yet to see. It may block.
func (t *Timers) CatchUp(state *journal.State) error {
	timers := state.Relation(catalog.TimersGeneration)
	for {
		t.tally.mu.Lock()
		before := t.tally.rows
		t.tally.mu.Unlock()
		if before != nil && before.Seq() >= timers.Head() {
			return nil
		}
		if err := t.tally.advance(timers, before); err != nil {
			return err
		}
	}
}

// advance moves on from some rows, which may be nil, unless another goroutine does so first.
func (t *tally) advance(timers *journal.Relation, before *table.Rows) error {
	rows, err := timers.Table().Current()
	if err != nil {
		return err
	}
	var afresh *btree.BTreeG[pending]
	var changed []string
	version := timers.Version()
	if before == nil || before.Seq() < max(timers.Trimmed.Last, timers.Erased) {
		afresh = btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})
		rows.Ascend("", func(_ string, row table.Row) bool {
			if timer, waits := pendingOf(version, row); waits {
				afresh.Set(timer)
			}
			return true
		})
	} else if changed, err = changedKeys(timers, before); err != nil {
		return err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows != before {
		return nil
	}
	t.rows = rows
	if afresh != nil {
		t.due = afresh
	}
	for _, key := range changed {
		if old, existed := before.Get(key); existed {
			timer, _ := pendingOf(version, old)
			t.due.Delete(timer)
		}
		if row, exists := rows.Get(key); exists {
			if timer, waits := pendingOf(version, row); waits {
				t.due.Set(timer)
			}
		}
	}
	return nil
}

// pendingOf returns a row's timer, without its key, and false if its write has been refused.
func pendingOf(version *catalog.Version, row table.Row) (_ pending, waits bool) {
	due, refused := catalog.TimerDue(row.As(version))
	return pending{due: due, seq: row.Seq}, !refused
}

// changedKeys returns the key of each change that the table has had since some rows.
func changedKeys(timers *journal.Relation, before *table.Rows) (keys []string, err error) {
	since := timeline.Span{From: before.Seq() + 1, Through: timers.Head()}
	err = timers.Extents().Each(since, func(run *extent.Run) error {
		for key := range table.Keys(timers.Version(), run.Rows) {
			keys = append(keys, key)
		}
		return nil
	})
	return keys, err
}
