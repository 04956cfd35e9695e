package commit_test

import (
	"testing"

	"github.com/leatdb/leat/actors/internal/commit/committest"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
)

func receipt(r *runtest.Request) messages.Receipt {
	return runtest.Expect[*messages.Appended](r).Receipt
}

func TestWritesAreDecidedAgainstThoseThatAreNotDurableYet(t *testing.T) {
	w := committest.New(t)
	w.Paused.Store(true)
	produced := messages.Terms{Producer: "p", Counter: 1}
	first := w.Send(produced, runtest.Lines("a", 1, 2)...)
	repeat := w.Send(produced, runtest.Lines("a", 1, 2)...)
	other := w.Send(produced, runtest.Lines("a", 9)...)
	stale := w.Send(messages.Terms{IfSeq: new(uint64(0))}, runtest.Lines("a", 3)...)
	skipping := w.Send(messages.Terms{IfSeq: new(uint64(2)), SkipExisting: true}, runtest.Lines("a", 2, 3)...)
	w.Paused.Store(false)
	w.Committer.Wake()

	if got := receipt(first); got.First != 1 || got.Last != 2 || got.Duplicate {
		t.Errorf("the first write got %+v", got)
	}
	if got := receipt(repeat); got.Last != 2 || !got.Duplicate {
		t.Errorf("its repeat got %+v", got)
	}
	other.ExpectFailure(messages.ErrConflict)
	stale.ExpectFailure(messages.ErrConflict)
	if got := receipt(skipping); got.First != 3 || got.Last != 3 || got.Skipped != 1 {
		t.Errorf("the write that skips got %+v", got)
	}
}

func TestAKeyConditionIsCheckedAgainstStorage(t *testing.T) {
	w := committest.New(t)
	w.Write(runtest.Lines("a", 1, 2)...)
	w.Write(runtest.Lines("b", 1)...)
	w.Seal("logs")
	ifKey := func(seq uint64) messages.Terms {
		return messages.Terms{IfKeys: []messages.KeySeq{{Key: messages.Key{"a"}, Seq: seq}}}
	}
	if err := runtest.Expect[*messages.Failed](w.Send(ifKey(3), runtest.Lines("a", 3)...)).Err; err.Actual != 2 {
		t.Errorf("got %v, want a conflict with the actual number 2", err)
	}
	if got := receipt(w.Send(ifKey(2), runtest.Lines("a", 3)...)); got.Last != 4 {
		t.Errorf("got %+v", got)
	}
}

func TestAnAlterationKeepsItsPlaceAmongWrites(t *testing.T) {
	w := committest.New(t)
	w.Paused.Store(true)
	before := w.Send(messages.Terms{}, runtest.Lines("a", 1, 2)...)
	trim := w.Open(func(c *run.Call) error {
		return w.Streams.Alter(c, w.Relation("logs"), messages.Trim{Before: 3}, w.State().LastGeneration())
	})
	after := w.Send(messages.Terms{}, runtest.Lines("a", 3)...)
	w.Paused.Store(false)
	w.Committer.Wake()
	receipt(before)
	runtest.Expect[*messages.Described](trim)
	receipt(after)
	if logs := w.Relation("logs"); logs.First() != 3 || logs.Head() != 3 {
		t.Errorf("it holds %d to %d, want only 3", logs.First(), logs.Head())
	}
}

func TestALargeIngestGoesToFilesAsOneCommit(t *testing.T) {
	w := committest.New(t)
	w.Env.Tuning.BulkBytes = 1
	source := func(yield func(messages.Rows, error) bool) {
		for number := range int32(5) {
			if !yield(journaltest.Encode(w.Relation("logs").Version(), runtest.Lines("a", number)...), nil) {
				return
			}
		}
	}
	ingest := &messages.Ingest{Relation: messages.Target{Name: "logs"}, Source: source}
	got := receipt(w.Open(func(c *run.Call) error { return w.Streams.Ingest(c, ingest) }))
	if segments := w.Relation("logs").Extents().Segments(); got.First != 1 || got.Last != 5 || len(segments) == 0 {
		t.Errorf("got %+v, in %d segments", got, len(segments))
	}
}

func TestRequestsForOneNameAreServedInOrder(t *testing.T) {
	w := committest.New(t)
	definition := w.Relation("logs").Definition()
	create := func(c *run.Call) error { return w.Streams.Create(c, &messages.Create{Definition: definition}) }
	w.Paused.Store(true)
	dropped := w.Open(func(c *run.Call) error {
		w.Streams.Drop(c, &messages.Drop{Relation: messages.Target{Name: "LOGS"}})
		return nil
	})
	created, again := w.Open(create), w.Open(create)
	w.Paused.Store(false)
	w.Committer.Wake()
	runtest.Expect[*messages.Done](dropped)
	runtest.Expect[*messages.Described](created)
	again.ExpectFailure(messages.ErrExists)
}
