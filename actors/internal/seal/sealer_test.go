package seal_test

import (
	"testing"
	"time"

	"github.com/leatdb/leat/actors/internal/commit/committest"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/actors/internal/seal"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// store stands in for the rest of one, and passes on the trims that it is asked for.
type store chan messages.Trim

func (s store) Trim(_ *journal.Relation, trim messages.Trim) { s <- trim }

func start(t *testing.T, w *committest.Writer, trims store) *seal.Sealer {
	sealer := seal.Start(w.Env, w.Committer, trims, w.Files())
	t.Cleanup(sealer.Stop)
	return sealer
}

func TestARequestLeavesAllRowsInOneFileAndRoomForWriters(t *testing.T) {
	w := committest.New(t)
	w.Write(runtest.Lines("a", 1)...)
	w.Seal("logs")
	w.Write(runtest.Lines("a", 2)...)
	w.Env.Tuning.TailBytes = 1
	sealer := start(t, w, nil)
	if !sealer.MustWait() || sealer.CheckRoom() != nil {
		t.Error("with full tails, writers should wait and not be refused")
	}
	runtest.Expect[*messages.Done](w.Open(func(c *run.Call) error { return sealer.Seal(c, new(messages.Seal)) }))
	if segments := w.Relation("logs").Extents().Segments(); len(segments) != 1 || segments[0].Last() != 2 {
		t.Errorf("got the segments %+v, want one through row 2", segments)
	}
	if sealer.MustWait() {
		t.Error("writers wait though the tails are empty")
	}
}

func TestRetentionAsksForATrimOfWhatHasExpired(t *testing.T) {
	w, trims := committest.New(t), make(store, 100)
	w.Write(runtest.Lines("a", 1, 2)...) // in 1970, by the journal's clock
	w.Alter("logs", messages.Retain{For: time.Hour})
	w.Now = timeline.MomentOf(time.Now())
	w.Write(runtest.Lines("a", 3)...)
	start(t, w, trims).Survey()
	if trim := runtest.Receive(t, trims); trim.Before != 3 {
		t.Errorf("it asked for %+v, want a trim before row 3", trim)
	}
}
