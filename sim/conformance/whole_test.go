package conformance_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// half is a row of one of the two parts of a transaction.
type half struct {
	Part string
	N    int64
}

// halves has the streams "source", "target", "other" and "second". A transform copies the first to the second, and
// takes a turn from the gate for each row.
type halves struct {
	*rig.Rig
	streams map[string]*leat.Stream[half]
	gate    chan struct{}
}

func newHalves(r *rig.Rig) halves {
	h := halves{Rig: r, streams: map[string]*leat.Stream[half]{}, gate: make(chan struct{})}
	for _, name := range []string{"source", "target", "other", "second"} {
		h.streams[name] = rig.Need(leat.Declare[half](r.Ctx, r.DB, name))(r)
	}
	r.OK(leat.DeclareTransform(r.Ctx, r.DB, "copy", "source", "target", func(c leat.Change[half]) ([]half, error) {
		select {
		case <-h.gate:
		case <-r.Context().Done():
		}
		return []half{c.Row}, nil
	}))
	return h
}

// commit writes a row to each of some streams, in one transaction. The row's part is the stream's name.
func (h halves) commit(names ...string) {
	h.Helper()
	var writes []leat.Write
	for _, name := range names {
		writes = append(writes, h.streams[name].Appending([]half{{Part: name}}))
	}
	rig.Need(h.DB.Commit(h.Ctx, writes...))(h)
	synctest.Wait()
}

// snapshotLater begins to open a snapshot, and returns once that waits for the transform.
func (h halves) snapshotLater() <-chan *leat.Snapshot {
	opened := make(chan *leat.Snapshot, 1)
	go func() {
		snapshot, err := h.DB.Snapshot(h.Ctx)
		if err != nil {
			h.Error(err)
		}
		opened <- snapshot
	}()
	synctest.Wait()
	return opened
}

// count returns how many rows of a part a stream has.
func (h halves) count(in *leat.Snapshot, name, part string) int {
	h.Helper()
	rows := rig.Need(in.Scan(h.Ctx, name, leat.Where("part", "=", part)))(h)
	return len(rig.Need(rig.Gather(leat.All[half](rows)))(h))
}

func TestAReadThatWaitsForATransformShowsNoHalfOfATransactionOnItsTarget(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		h := newHalves(r)
		h.commit("source")
		opened := h.snapshotLater()
		h.commit("target", "other")
		close(h.gate)
		snapshot := <-opened
		rig.Same(r, "the copies", h.count(snapshot, "target", "source"), 1)
		rig.Same(r, "the two parts", h.count(snapshot, "target", "target"), h.count(snapshot, "other", "other"))
	})
}

func TestTransactionsOnATargetCannotKeepAReadWaiting(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		h := newHalves(r)
		h.commit("source")
		opened := h.snapshotLater()
		for round := 0; len(opened) == 0; round++ {
			if round == 10 {
				r.Fatal("the read still waits")
			}
			h.commit("source", "target", "other")
			h.gate <- struct{}{}
			synctest.Wait()
		}
		close(h.gate)
		snapshot := <-opened
		rig.Same(r, "the two parts", h.count(snapshot, "target", "target"), h.count(snapshot, "other", "other"))
		if h.count(snapshot, "target", "source") == 0 {
			r.Error("the read lacks the copy of a row that was written before it")
		}
	})
}

func TestATargetOfTwoTransformsIsReadAsOfOneMoment(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		h := newHalves(r)
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "quick", "second", "target", func(c leat.Change[half]) ([]half, error) {
			return []half{c.Row}, nil
		}))
		h.commit("source")
		opened := h.snapshotLater()
		h.commit("second", "other")
		time.Sleep(time.Second) // on the bubble's clock, so that the quick one does not rest
		close(h.gate)
		snapshot := <-opened
		rig.Same(r, "the two parts", h.count(snapshot, "target", "second"), h.count(snapshot, "other", "other"))
		rig.Same(r, "a later read", h.count(<-h.snapshotLater(), "target", "second"), 1)
	})
}

func TestAnOpenTransactionThatWaitsForATransformSeesNoHalfOfAnother(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		h := newHalves(r)
		h.commit("source")
		tx := rig.Need(r.DB.Begin(r.Ctx))(r)
		defer tx.Rollback()
		rig.Same(r, "the first part", len(rig.Need(rig.Gather(h.streams["other"].In(tx).Scan(r.Ctx)))(r)), 0)
		h.commit("target", "other")
		close(h.gate)
		r.Refused(rig.ErrorOf(rig.Gather(h.streams["target"].In(tx).Scan(r.Ctx))), leat.ErrConflict, "target")
	})
}
