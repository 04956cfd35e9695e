package journal

import (
	"container/heap"
	"slices"

	"github.com/leatdb/leat/journal/disk"
)

const (
	// A transaction deletes sweepStep dead records, and as many again as it writes. So removing
	// a long history holds up no writer, and yet gains on them all.
	sweepStep = 512
	// A run of less than sharedRun bytes shares its page of the log with others.
	sharedRun = 4 << 10
)

// sweeper holds the records that nothing refers to, until transactions have deleted them.
//
// The runs of relations that are written together lie mixed in the log, and are sealed at different
// times. To delete one relation's at once would rewrite a page for each. So small runs linger for
// as long as they weigh less than the tails, and then the oldest go, whose neighbours are dead too.
type sweeper struct {
	due       []edit
	lingering deadRuns
	weight    int64 // of lingering
}

// deadRun is what is kept of a run that is no longer in a tail.
type deadRun struct {
	number, generation, first uint64
	weight                    int64
}

// deadRuns is a heap of lists, each in the order of the log. The oldest run of all is the first list's first.
type deadRuns [][]deadRun

func (h deadRuns) Len() int           { return len(h) }
func (h deadRuns) Less(i, j int) bool { return h[i][0].number < h[j][0].number }
func (h deadRuns) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *deadRuns) Push(list any)     { *h = append(*h, list.([]deadRun)) }

func (h *deadRuns) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}

func (r deadRun) deletion() edit {
	return edit{bucket: disk.Log, key: runKey(r.number, r.generation, r.first)}
}

func (t *transaction) discardRuns(generation uint64, runs []*Run) {
	small := make([]deadRun, 0, len(runs))
	for _, run := range runs {
		if dead := (deadRun{run.number, generation, run.First, run.weight()}); len(run.Rows.Bytes()) < sharedRun {
			small = append(small, dead)
		} else {
			t.dead = append(t.dead, dead.deletion())
		}
	}
	if len(small) > 0 {
		t.deadRuns = append(t.deadRuns, small)
	}
}

// next returns the deletions for a transaction that has so many other edits.
func (s *sweeper) next(edits int) []edit { return s.due[:min(len(s.due), sweepStep+edits)] }

// after takes note of a stored transaction that made so many of the deletions.
func (s *sweeper) after(t *transaction, swept int) {
	clear(s.due[:swept])
	s.due = append(s.due[swept:], t.dead...)
	for _, list := range t.deadRuns {
		heap.Push(&s.lingering, list)
		for _, run := range list {
			s.weight += run.weight
		}
	}
	if len(t.dropped) > 0 { // so that nothing is left of what was dropped
		s.shed(0)
	}
	s.shed(t.view.tailWeight)
}

// shed makes the oldest lingering runs due, until the rest have at most a weight.
func (s *sweeper) shed(most int64) {
	for s.weight > most {
		list := s.lingering[0]
		s.due, s.weight = append(s.due, list[0].deletion()), s.weight-list[0].weight
		if len(list) == 1 {
			heap.Pop(&s.lingering)
		} else {
			s.lingering[0] = list[1:]
			heap.Fix(&s.lingering, 0)
		}
	}
}

// Sweeping reports whether dead records are due to be deleted. Each write batch, even an empty one, deletes some.
func (j *Journal) Sweeping() bool { return len(j.sweeper.due) > 0 && j.Stopped() == nil }

// SweepAll makes every dead record due.
func (j *Journal) SweepAll() { j.sweeper.shed(0) }
