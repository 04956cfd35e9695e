package leat_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// latest is a table's row.
type latest struct {
	Account string `leat:"account,primary"`
	N       int64  `leat:"n"`
}

func copyEvent(change leat.Change[event]) ([]event, error) { return []event{change.Row}, nil }

func (r *rig) declareCopy(function func(leat.Change[event]) ([]event, error)) {
	r.Helper()
	r.ok(leat.DeclareTransform(r.ctx, r.db, "copy", "events", "copies", function))
}

func rowsOf[T any](r *rig, name string) ([]T, error) {
	rows, err := r.db.Scan(r.ctx, name)
	if err != nil {
		return nil, err
	}
	return leat.Collect[T](rows)
}

func holds[T any](r *rig, name string, want []T) {
	r.Helper()
	same(r, "the rows of "+name, need(rowsOf[T](r, name))(r), want)
}

func TestATransformGivesEachRowsOutputOnceAcrossReopenings(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		var seqs []uint64
		twiceIfOdd := func(change leat.Change[event]) ([]event, error) {
			seqs = append(seqs, change.Seq)
			if change.Row.N%2 == 0 {
				return nil, nil
			}
			return []event{change.Row, change.Row}, nil
		}
		r.write(eventsOf("a", 1, 2))
		var want []event
		for n := 1; n < 8; n += 2 {
			r.declareCopy(twiceIfOdd)
			want = append(want, event{Account: "a", N: int64(n)}, event{Account: "a", N: int64(n)})
			holds(r, "copies", want)
			r.reopen()
			holds(r, "copies", want) // it is not behind, so it need not be declared
			r.write(eventsOf("a", n+2, 2))
			r.refused(errorOf(rowsOf[event](r, "copies")), leat.ErrStalled, `the transform "copy"`, "declared")
		}
		same(r, "the changes that the function was given", seqs, []uint64{1, 2, 3, 4, 5, 6, 7, 8})
		if why := r.isAt("copy", 8, 2); why == "" {
			r.Error("a transform that is not declared does not say why it is behind")
		}
	})
}

func TestATransformUpsertsIntoATable(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		r.writeEach("a", "b", "a")
		r.ok(leat.DeclareTransform(r.ctx, r.db, "keep", "events", "latest", func(c leat.Change[event]) ([]latest, error) {
			return []latest{{c.Row.Account, c.Row.N}}, nil
		}))
		holds(r, "latest", []latest{{"b", 2}, {"a", 3}})
		r.writeEach("b")
		row, _, err := need(leat.UseTable[latest](r.ctx, r.db, "latest"))(r).Get(r.ctx, "b")
		same(r, "the row", need(row, err)(r), latest{"b", 4})
	})
}

func TestATransformOfATableGetsItsRowsAndThenItsChanges(t *testing.T) {
	type audit struct {
		Op, Account string
		N, Was      int64
		Seq         uint64
	}
	withLocalRig(t, func(r *rig) {
		table := need(leat.DeclareTable[latest](r.ctx, r.db, "latest"))(r)
		need(table.Upsert(r.ctx, []latest{{"a", 1}, {"b", 1}, {"c", 1}}))(r)
		need(table.Upsert(r.ctx, []latest{{"a", 2}}))(r)
		need(table.Delete(r.ctx, []any{"c"}))(r)
		r.ok(leat.DeclareTransform(r.ctx, r.db, "audit", "latest", "audits", func(c leat.Change[latest]) ([]audit, error) {
			row := audit{Op: c.Op.String(), Account: c.Row.Account, N: c.Row.N, Seq: c.Seq}
			if c.Old != nil {
				row.Was = c.Old.N
			}
			return []audit{row}, nil
		}))
		r.ok(leat.DeclareTransform(r.ctx, r.db, "mirror", "latest", "mirrored", func(c leat.Change[latest]) ([]latest, error) {
			if c.Op == leat.Delete {
				c.Row.N = 0
			}
			return []latest{c.Row}, nil
		}))
		want := []audit{{"insert", "b", 1, 0, 0}, {"insert", "a", 2, 0, 0}}
		holds(r, "audits", want)
		need(table.Upsert(r.ctx, []latest{{"b", 5}}))(r)
		need(table.Delete(r.ctx, []any{"a"}))(r)
		holds(r, "audits", append(want, audit{"update", "b", 5, 1, 6}, audit{"delete", "a", 2, 0, 7}))
		holds(r, "mirrored", []latest{{"b", 5}, {"a", 0}})
	})
}

func TestAFailingFunctionStallsAtItsCommitUntilResumed(t *testing.T) {
	for name, fail := range map[string]func() error{
		"an error":        func() error { return errors.New("no luck") },
		"a passing error": func() error { return leat.ErrUnavailable.Errorf("no luck") },
		"a panic":         func() error { panic("no luck") },
	} {
		for when, existing := range map[string]bool{" in old rows": true, " in new rows": false} {
			t.Run(name+when, func(t *testing.T) { withLocalRig(t, func(r *rig) { stallAndResume(r, existing, fail) }) })
		}
	}
}

func stallAndResume(r *rig, existing bool, fail func() error) {
	var mended atomic.Bool
	function := func(change leat.Change[event]) ([]event, error) {
		if change.Row.N == 4 && !mended.Load() {
			return nil, fail()
		}
		return copyEvent(change)
	}
	if !existing {
		r.declareCopy(function)
		synctest.Wait()
	}
	for n := 1; n < 6; n += 2 {
		r.write(eventsOf("a", n, 2))
	}
	r.declareCopy(function)
	r.refused(errorOf(rowsOf[event](r, "copies")), leat.ErrStalled, `the transform "copy"`, "no luck")
	r.write(eventsOf("a", 7, 1))
	r.reopen()
	r.declareCopy(function)
	r.refused(errorOf(rowsOf[event](r, "copies")), leat.ErrStalled, "no luck", "sequence number 4")
	if why := r.isAt("copy", 2, 5); why == "" {
		r.Error("it does not say why it has stalled")
	}
	copies := need(leat.Use[event](r.ctx, r.db, "copies"))(r)
	same(r, "the output so far", rowsIn(newFollower(r, copies.Subscribe(r.ctx, leat.FromStart())).replay()), eventsOf("a", 1, 2))

	need(r.db.Alter(r.ctx, "copy", messages.Resume{}))(r)
	r.refused(errorOf(rowsOf[event](r, "copies")), leat.ErrStalled, `the transform "copy"`, "no luck")
	synctest.Wait()
	mended.Store(true)
	need(r.db.Alter(r.ctx, "copy", messages.Resume{}))(r)
	holds(r, "copies", eventsOf("a", 1, 7))
	same(r, "why it has stalled", r.isAt("copy", 7, 0), "")
}

func TestAFunctionThatEndsItsGoroutineStalls(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		r.writeEach("a")
		r.declareCopy(func(leat.Change[event]) ([]event, error) {
			runtime.Goexit()
			return nil, nil
		})
		r.refused(errorOf(rowsOf[event](r, "copies")), leat.ErrStalled, "Goexit")
		r.declareCopy(copyEvent)
		need(r.db.Alter(r.ctx, "copy", messages.Resume{}))(r)
		holds(r, "copies", eventsOf("a", 1, 1))
	})
}

func TestAStuckFunctionDelaysNoWriterAndNoOtherTransform(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		gate := make(chan struct{})
		release := sync.OnceFunc(func() { close(gate) })
		defer release()
		r.declareCopy(func(change leat.Change[event]) ([]event, error) {
			<-gate
			return copyEvent(change)
		})
		r.ok(leat.DeclareTransform(r.ctx, r.db, "other", "events", "others", copyEvent))
		r.writeEach("a")
		waiting := meanwhile(func() error { return errorOf(rowsOf[event](r, "copies")) })
		r.writeEach("a", "a")
		holds(r, "others", eventsOf("a", 1, 3))
		holds(r, "events", eventsOf("a", 1, 3))
		r.isAt("copy", 0, 3)
		snapshot := meanwhile(func() error { return errorOf(r.db.Snapshot(r.ctx)) })
		same(r, "the reads that did not wait", len(waiting)+len(snapshot), 0)
		release()
		r.ok(errors.Join(<-waiting, <-snapshot))
		holds(r, "copies", eventsOf("a", 1, 3))
	})
}

func TestASubscriberToATargetIsCaughtUpOnlyWithItsTransform(t *testing.T) {
	for name, options := range map[string][]leat.ReadOption{
		"from the start": {leat.FromStart()},
		"from now":       nil,
		"named":          {leat.FromStart(), leat.Named("reader")},
	} {
		t.Run(name, func(t *testing.T) { withLocalRig(t, func(r *rig) { catchUpBehindAGate(r, options) }) })
	}
}

func catchUpBehindAGate(r *rig, options []leat.ReadOption) {
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	r.declareCopy(func(change leat.Change[event]) ([]event, error) {
		<-gate
		return copyEvent(change)
	})
	r.ok(leat.DeclareTransform(r.ctx, r.db, "again", "copies", "last", copyEvent))
	r.write(eventsOf("a", 1, 2))
	last := need(leat.Use[event](r.ctx, r.db, "last"))(r)
	steps := last.Subscribe(r.ctx, options...)
	need(last.Append(r.ctx, eventsOf("b", 1, 1)))(r)
	f := newFollower(r, steps)
	same(r, "another writer's rows, which do not wait", rowsIn([]leat.Commit[event]{f.next()}), eventsOf("b", 1, 1))
	synctest.Wait()
	release()
	same(r, "the rows before caught_up", rowsIn(f.replay()), eventsOf("a", 1, 2))
}

func TestCloseWaitsForAFunctionThatIsRunning(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		gate := make(chan struct{})
		r.writeEach("a")
		r.declareCopy(func(change leat.Change[event]) ([]event, error) {
			<-gate
			return copyEvent(change)
		})
		synctest.Wait()
		closed := meanwhile(r.db.Close)
		same(r, "the closes that did not wait", len(closed), 0)
		close(gate)
		r.ok(<-closed)
		r.open()
		r.declareCopy(copyEvent)
		holds(r, "copies", eventsOf("a", 1, 1))
	})
}

func TestATransformThatCannotWorkIsRefusedAndMakesNothing(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		r.declareCopy(copyEvent)
		declare := func(name, from, into string) error {
			return leat.DeclareTransform(r.ctx, r.db, name, from, into, copyEvent)
		}
		r.refused(declare("back", "copies", "events"), leat.ErrInvalid)
		r.refused(declare("loop", "events", "events"), leat.ErrInvalid)
		r.refused(declare("lost", "nothing", "made"), leat.ErrNotFound)
		r.refused(declare("copy", "events", "made"), leat.ErrExists)
		r.refused(declare("events", "copies", "made"), leat.ErrExists)
		r.refused(leat.DeclareTransform[event, event](r.ctx, r.db, "none", "events", "made", nil), leat.ErrInvalid)
		r.refused(leat.DeclareTransform(r.ctx, r.db, "misread", "events", "made", func(leat.Change[catalogRow]) ([]event, error) { return nil, nil }), leat.ErrInvalid)
		r.refused(leat.DeclareTransform(r.ctx, r.db, "misfit", "events", "copies", func(leat.Change[event]) ([]catalogRow, error) { return nil, nil }), leat.ErrInvalid)
		same(r, "the catalog's changes", need(r.db.Describe(r.ctx, "leat_catalog"))(r).Last, 3)
	})
}

func TestATransformRunsThoughNobodyReadsItsTarget(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		for n := range uint64(3) {
			r.writeEach("a")
			r.declareCopy(copyEvent)
			synctest.Wait()
			r.isAt("copy", 2*n+1, 0)
			r.writeEach("a")
			time.Sleep(time.Second)
			synctest.Wait()
			r.isAt("copy", 2*n+2, 0)
			r.reopen()
		}
	})
}

func TestATransformOfATableMissesNoChangeMadeAfterItsCreation(t *testing.T) {
	lateStart := func(r *rig, trimBefore int) {
		table := need(leat.DeclareTable[latest](r.ctx, r.db, "latest"))(r)
		var mended atomic.Bool // until then it cannot take in the row that exists
		need(table.Upsert(r.ctx, []latest{{"a", 1}}))(r)
		r.ok(leat.DeclareTransform(r.ctx, r.db, "history", "latest", "copies", func(c leat.Change[latest]) ([]event, error) {
			if !mended.Load() {
				return nil, errors.New("not yet")
			}
			return eventsOf(c.Row.Account, int(c.Row.N), 1), nil
		}))
		r.refused(errorOf(rowsOf[event](r, "copies")), leat.ErrStalled)
		need(table.Upsert(r.ctx, []latest{{"a", 2}}))(r)
		need(table.Upsert(r.ctx, []latest{{"a", 3}}))(r)
		need(r.db.Alter(r.ctx, "latest", messages.Trim{Before: uint64(trimBefore)}))(r)
		mended.Store(true)
		need(r.db.Alter(r.ctx, "history", messages.Resume{}))(r)
		holds(r, "copies", eventsOf("a", 1, 3)[max(trimBefore-2, 0):])
	}
	t.Run("with all its history", func(t *testing.T) { withLocalRig(t, func(r *rig) { lateStart(r, 1) }) })
	t.Run("but for those trimmed", func(t *testing.T) { withLocalRig(t, func(r *rig) { lateStart(r, 3) }) })
}

func TestRetentionGivesAProgramAMinuteToDeclareItsTransform(t *testing.T) {
	declaredAfter := func(r *rig, delay time.Duration) {
		r.write(eventsOf("a", 1, 1))
		r.declareCopy(copyEvent)
		holds(r, "copies", eventsOf("a", 1, 1))
		r.alter(messages.Retain{For: time.Minute})
		r.reopen()
		r.write(eventsOf("a", 2, 1))
		r.ok(r.close())
		time.Sleep(2 * time.Minute)
		r.reopen()
		time.Sleep(delay)
		r.declareCopy(copyEvent)
	}
	t.Run("in time", func(t *testing.T) {
		withLocalRig(t, func(r *rig) {
			declaredAfter(r, 50*time.Second)
			holds(r, "copies", eventsOf("a", 1, 2))
			time.Sleep(20 * time.Second)
			holds[event](r, "events", nil)
		})
	})
	t.Run("too late", func(t *testing.T) {
		withLocalRig(t, func(r *rig) {
			declaredAfter(r, 70*time.Second)
			r.refused(errorOf(rowsOf[event](r, "copies")), leat.ErrStalled, "trimmed", "create it again")
			r.refused(errorOf(r.db.Alter(r.ctx, "copy", messages.Resume{})), leat.ErrTrimmed, "create it again")
		})
	})
}
