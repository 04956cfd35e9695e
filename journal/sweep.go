package journal

import (
	"container/heap"
	"slices"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
)

const (
	// A transaction deletes sweepStep dead records, and as many again as it writes. So removing
	// a long history holds up no writer, and yet gains on them all.
	sweepStep = 512
	// A run of less than sharedRunBytes shares its page of the log with others.
	sharedRunBytes = 4 << 10
)

// sweeper holds the records that no state refers to, until transactions have deleted them. That is no
// operation: each node sweeps when it likes, and opening a store finds whatever was left.
//
// The runs of relations that are written together lie mixed in the log, and are sealed at different
// times. To delete one relation's at once would rewrite a page for each. So small runs wait for
// as long as they weigh less than the tails, and then the oldest go, whose neighbours are dead too.
type sweeper struct {
	due           []Record
	waiting       waitingRuns
	waitingWeight int64
	paused        bool // the last transaction found no room, and deleting takes some too
}

// deadRuns is runs that a step took from one relation's tail.
type deadRuns struct {
	generation uint64
	runs       []*extent.Run
}

// waitingRun is what is kept of a dead run.
type waitingRun struct {
	number, generation, first uint64
	weight                    int64
}

func (r waitingRun) deletion() Record {
	return Record{Bucket: disk.Log, Key: runKey(r.number, r.generation, r.first)}
}

// waitingRuns is a heap of lists, each in the order of the log. The oldest run of all is the first list's first.
type waitingRuns [][]waitingRun

func (h waitingRuns) Len() int           { return len(h) }
func (h waitingRuns) Less(i, j int) bool { return h[i][0].number < h[j][0].number }
func (h waitingRuns) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *waitingRuns) Push(list any)     { *h = append(*h, list.([]waitingRun)) }

func (h *waitingRuns) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}

// next returns the deletions for a transaction that has so many other records.
func (s *sweeper) next(others int) []Record {
	if s.paused {
		return nil
	}
	return s.due[:min(len(s.due), sweepStep+others)]
}

// deleted notes that a transaction has made so many of the deletions.
func (s *sweeper) deleted(n int) {
	clear(s.due[:n])
	s.due = s.due[n:]
}

// add takes the records that a stored step has left dead.
func (s *sweeper) add(step *Step) {
	s.due = append(s.due, step.deadRecords...)
	for _, dead := range step.deadRuns {
		var small []waitingRun
		for _, run := range dead.runs {
			waiting := waitingRun{run.Number, dead.generation, run.First, run.Weight()}
			if len(run.Rows.Bytes()) < sharedRunBytes {
				small = append(small, waiting)
				s.waitingWeight += waiting.weight
			} else {
				s.due = append(s.due, waiting.deletion())
			}
		}
		if len(small) > 0 {
			heap.Push(&s.waiting, small)
		}
	}
	if len(step.Dropped) > 0 { // so that nothing is left of what was dropped
		s.keepAtMost(0)
	}
	s.keepAtMost(step.Next.tailWeight)
}

// keepAtMost makes the oldest waiting runs due, until the rest have at most a weight.
func (s *sweeper) keepAtMost(weight int64) {
	for s.waitingWeight > weight {
		list := s.waiting[0]
		s.due = append(s.due, list[0].deletion())
		s.waitingWeight -= list[0].weight
		if len(list) == 1 {
			heap.Pop(&s.waiting)
		} else {
			s.waiting[0] = list[1:]
			heap.Fix(&s.waiting, 0)
		}
	}
}

// SweepDue reports whether dead records are due to be deleted. Each append deletes some, and so does Sweep.
func (j *Journal) SweepDue() bool { return len(j.sweeper.next(0)) > 0 && j.Stopped() == nil }

// Sweep deletes some dead records in a transaction of their own. It fails as an append does.
func (j *Journal) Sweep() error {
	if !j.SweepDue() {
		return nil
	}
	return j.sync(j.stored, nil)
}

// MakeAllDue makes every dead record due.
func (j *Journal) MakeAllDue() { j.sweeper.keepAtMost(0) }
