package conformance_test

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
	"github.com/leatdb/leat/sim/internal/rig"
)

// latest is a table's row.
type latest struct {
	Account string `leat:"account,primary"`
	N       int64  `leat:"n"`
}

func copyEvent(change leat.Change[rig.Event]) ([]rig.Event, error) {
	return []rig.Event{change.Row}, nil
}

func declareCopy(r *rig.Rig, function func(leat.Change[rig.Event]) ([]rig.Event, error)) {
	r.Helper()
	r.OK(leat.DeclareTransform(r.Ctx, r.DB, "copy", "events", "copies", function))
}

func rowsOf[T any](r *rig.Rig, name string) ([]T, error) {
	rows, err := r.DB.Scan(r.Ctx, name)
	if err != nil {
		return nil, err
	}
	return leat.Collect[T](rows)
}

func holds[T any](r *rig.Rig, name string, want []T) {
	r.Helper()
	rig.Same(r, "the rows of "+name, rig.Need(rowsOf[T](r, name))(r), want)
}

func TestATransformGivesEachRowsOutputOnceAcrossReopenings(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		var seqs []uint64
		twiceIfOdd := func(change leat.Change[rig.Event]) ([]rig.Event, error) {
			seqs = append(seqs, change.Seq)
			if change.Row.N%2 == 0 {
				return nil, nil
			}
			return []rig.Event{change.Row, change.Row}, nil
		}
		r.Write(rig.EventsOf("a", 1, 2))
		var want []rig.Event
		for n := 1; n < 8; n += 2 {
			declareCopy(r, twiceIfOdd)
			want = append(want, rig.Event{Account: "a", N: int64(n)}, rig.Event{Account: "a", N: int64(n)})
			holds(r, "copies", want)
			r.Reopen()
			holds(r, "copies", want) // it is not behind, so it need not be declared
			r.Write(rig.EventsOf("a", n+2, 2))
			r.Refused(rig.ErrorOf(rowsOf[rig.Event](r, "copies")), leat.ErrStalled, `the transform "copy"`, "declared")
		}
		rig.Same(r, "the changes that the function was given", seqs, []uint64{1, 2, 3, 4, 5, 6, 7, 8})
		if why := isAt(r, "copy", 8, 2); why == "" {
			r.Error("a transform that is not declared does not say why it is behind")
		}
	})
}

func TestATransformUpsertsIntoATable(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		writeEach(r, "a", "b", "a")
		keep := func(c leat.Change[rig.Event]) ([]latest, error) { return []latest{{c.Row.Account, c.Row.N}}, nil }
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "keep", "events", "latest", keep))
		holds(r, "latest", []latest{{"b", 2}, {"a", 3}})
		writeEach(r, "b")
		row, _, err := rig.Need(leat.UseTable[latest](r.Ctx, r.DB, "latest"))(r).Get(r.Ctx, "b")
		rig.Same(r, "the row", rig.Need(row, err)(r), latest{"b", 4})
	})
}

func TestATransformOfATableGetsItsRowsAndThenItsChanges(t *testing.T) {
	type audit struct {
		Op, Account string
		N, Was      int64
		Seq         uint64
	}
	rig.Local(t, func(r *rig.Rig) {
		table := rig.Need(leat.DeclareTable[latest](r.Ctx, r.DB, "latest"))(r)
		rig.Need(table.Upsert(r.Ctx, []latest{{"a", 1}, {"b", 1}, {"c", 1}}))(r)
		rig.Need(table.Upsert(r.Ctx, []latest{{"a", 2}}))(r)
		rig.Need(table.Delete(r.Ctx, []any{"c"}))(r)
		record := func(c leat.Change[latest]) ([]audit, error) {
			row := audit{Op: c.Op.String(), Account: c.Row.Account, N: c.Row.N, Seq: c.Seq}
			if c.Old != nil {
				row.Was = c.Old.N
			}
			return []audit{row}, nil
		}
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "audit", "latest", "audits", record))
		mirror := func(c leat.Change[latest]) ([]latest, error) {
			if c.Op == leat.Delete {
				c.Row.N = 0
			}
			return []latest{c.Row}, nil
		}
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "mirror", "latest", "mirrored", mirror))
		want := []audit{{"insert", "b", 1, 0, 0}, {"insert", "a", 2, 0, 0}}
		holds(r, "audits", want)
		rig.Need(table.Upsert(r.Ctx, []latest{{"b", 5}}))(r)
		rig.Need(table.Delete(r.Ctx, []any{"a"}))(r)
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
			t.Run(name+when, func(t *testing.T) {
				rig.Local(t, func(r *rig.Rig) { stallAndResume(r, existing, fail) })
			})
		}
	}
}

func stallAndResume(r *rig.Rig, existing bool, fail func() error) {
	var mended atomic.Bool
	function := func(change leat.Change[rig.Event]) ([]rig.Event, error) {
		if change.Row.N == 4 && !mended.Load() {
			return nil, fail()
		}
		return copyEvent(change)
	}
	if !existing {
		declareCopy(r, function)
		synctest.Wait()
	}
	for n := 1; n < 6; n += 2 {
		r.Write(rig.EventsOf("a", n, 2))
	}
	declareCopy(r, function)
	r.Refused(rig.ErrorOf(rowsOf[rig.Event](r, "copies")), leat.ErrStalled, `the transform "copy"`, "no luck")
	r.Write(rig.EventsOf("a", 7, 1))
	r.Reopen()
	declareCopy(r, function)
	r.Refused(rig.ErrorOf(rowsOf[rig.Event](r, "copies")), leat.ErrStalled, "no luck", "sequence number 4")
	if why := isAt(r, "copy", 2, 5); why == "" {
		r.Error("it does not say why it has stalled")
	}
	output := subscribeTo(r, "copies", leat.FromStart()).Replay()
	rig.Same(r, "the output so far", rig.RowsIn(output), rig.EventsOf("a", 1, 2))

	rig.Need(r.DB.Alter(r.Ctx, "copy", messages.Resume{}))(r)
	r.Refused(rig.ErrorOf(rowsOf[rig.Event](r, "copies")), leat.ErrStalled, `the transform "copy"`, "no luck")
	synctest.Wait()
	mended.Store(true)
	rig.Need(r.DB.Alter(r.Ctx, "copy", messages.Resume{}))(r)
	holds(r, "copies", rig.EventsOf("a", 1, 7))
	rig.Same(r, "why it has stalled", isAt(r, "copy", 7, 0), "")
}

func TestAFunctionThatEndsItsGoroutineStalls(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		writeEach(r, "a")
		declareCopy(r, func(leat.Change[rig.Event]) ([]rig.Event, error) {
			runtime.Goexit()
			return nil, nil
		})
		r.Refused(rig.ErrorOf(rowsOf[rig.Event](r, "copies")), leat.ErrStalled, "Goexit")
		declareCopy(r, copyEvent)
		rig.Need(r.DB.Alter(r.Ctx, "copy", messages.Resume{}))(r)
		holds(r, "copies", rig.EventsOf("a", 1, 1))
	})
}

// declareStuckCopy declares a transform whose function blocks until release is called.
func declareStuckCopy(r *rig.Rig) (release func()) {
	released := make(chan struct{})
	declareCopy(r, func(change leat.Change[rig.Event]) ([]rig.Event, error) {
		<-released
		return copyEvent(change)
	})
	return sync.OnceFunc(func() { close(released) })
}

func TestAStuckFunctionDelaysNoWriterAndNoOtherTransform(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		release := declareStuckCopy(r)
		defer release()
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "other", "events", "others", copyEvent))
		writeEach(r, "a")
		waiting := meanwhile(func() error { return rig.ErrorOf(rowsOf[rig.Event](r, "copies")) })
		writeEach(r, "a", "a")
		holds(r, "others", rig.EventsOf("a", 1, 3))
		holds(r, "events", rig.EventsOf("a", 1, 3))
		isAt(r, "copy", 0, 3)
		snapshot := meanwhile(func() error { return rig.ErrorOf(r.DB.Snapshot(r.Ctx)) })
		rig.Same(r, "the reads that did not wait", len(waiting)+len(snapshot), 0)
		release()
		r.OK(errors.Join(<-waiting, <-snapshot))
		holds(r, "copies", rig.EventsOf("a", 1, 3))
	})
}

func TestASubscriberToATargetIsCaughtUpOnlyWithItsTransform(t *testing.T) {
	for name, options := range map[string][]leat.ReadOption{
		"from the start": {leat.FromStart()},
		"from now":       nil,
		"named":          {leat.FromStart(), leat.Named("reader")},
	} {
		t.Run(name, func(t *testing.T) { rig.Local(t, func(r *rig.Rig) { catchUpBehindAStuckCopy(r, options) }) })
	}
}

func catchUpBehindAStuckCopy(r *rig.Rig, options []leat.ReadOption) {
	release := declareStuckCopy(r)
	defer release()
	r.OK(leat.DeclareTransform(r.Ctx, r.DB, "again", "copies", "last", copyEvent))
	r.Write(rig.EventsOf("a", 1, 2))
	last := rig.Need(leat.Use[rig.Event](r.Ctx, r.DB, "last"))(r)
	steps := last.Subscribe(r.Ctx, options...)
	rig.Need(last.Append(r.Ctx, rig.EventsOf("b", 1, 1)))(r)
	f := rig.NewFollower(r, steps)
	others := rig.RowsIn([]leat.Commit[rig.Event]{f.Next()})
	rig.Same(r, "another writer's rows, which do not wait", others, rig.EventsOf("b", 1, 1))
	synctest.Wait()
	release()
	rig.Same(r, "the rows before caught_up", rig.RowsIn(f.Replay()), rig.EventsOf("a", 1, 2))
}

func TestCloseWaitsForAFunctionThatIsRunning(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		gate := make(chan struct{})
		writeEach(r, "a")
		declareCopy(r, func(change leat.Change[rig.Event]) ([]rig.Event, error) {
			<-gate
			return copyEvent(change)
		})
		synctest.Wait()
		closed := meanwhile(r.DB.Close)
		rig.Same(r, "the closes that did not wait", len(closed), 0)
		close(gate)
		r.OK(<-closed)
		r.Open()
		declareCopy(r, copyEvent)
		holds(r, "copies", rig.EventsOf("a", 1, 1))
	})
}

func TestATransformThatCannotWorkIsRefusedAndMakesNothing(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		declareCopy(r, copyEvent)
		declare := func(name, from, into string) error {
			return leat.DeclareTransform(r.Ctx, r.DB, name, from, into, copyEvent)
		}
		r.Refused(declare("back", "copies", "events"), leat.ErrInvalid)
		r.Refused(declare("loop", "events", "events"), leat.ErrInvalid)
		r.Refused(declare("lost", "nothing", "made"), leat.ErrNotFound)
		r.Refused(declare("copy", "events", "made"), leat.ErrExists)
		r.Refused(declare("events", "copies", "made"), leat.ErrExists)
		var none func(leat.Change[rig.Event]) ([]rig.Event, error)
		r.Refused(leat.DeclareTransform(r.Ctx, r.DB, "none", "events", "made", none), leat.ErrInvalid)
		wrongInput := func(leat.Change[catalogRow]) ([]rig.Event, error) { return nil, nil }
		r.Refused(leat.DeclareTransform(r.Ctx, r.DB, "misread", "events", "made", wrongInput), leat.ErrInvalid)
		wrongOutput := func(leat.Change[rig.Event]) ([]catalogRow, error) { return nil, nil }
		r.Refused(leat.DeclareTransform(r.Ctx, r.DB, "misfit", "events", "copies", wrongOutput), leat.ErrInvalid)
		rig.Same(r, "the catalog's changes", rig.Need(r.DB.Describe(r.Ctx, "leat_catalog"))(r).Last, 3)
	})
}

func TestATransformRunsThoughNobodyReadsItsTarget(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		for n := range uint64(3) {
			writeEach(r, "a")
			declareCopy(r, copyEvent)
			synctest.Wait()
			isAt(r, "copy", 2*n+1, 0)
			writeEach(r, "a")
			time.Sleep(time.Second)
			synctest.Wait()
			isAt(r, "copy", 2*n+2, 0)
			r.Reopen()
		}
	})
}

func TestATransformOfATableMissesNoChangeMadeAfterItsCreation(t *testing.T) {
	lateStart := func(r *rig.Rig, trimBefore int) {
		table := rig.Need(leat.DeclareTable[latest](r.Ctx, r.DB, "latest"))(r)
		var mended atomic.Bool // until then it cannot take in the row that exists
		rig.Need(table.Upsert(r.Ctx, []latest{{"a", 1}}))(r)
		history := func(c leat.Change[latest]) ([]rig.Event, error) {
			if !mended.Load() {
				return nil, errors.New("not yet")
			}
			return rig.EventsOf(c.Row.Account, int(c.Row.N), 1), nil
		}
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "history", "latest", "copies", history))
		r.Refused(rig.ErrorOf(rowsOf[rig.Event](r, "copies")), leat.ErrStalled)
		rig.Need(table.Upsert(r.Ctx, []latest{{"a", 2}}))(r)
		rig.Need(table.Upsert(r.Ctx, []latest{{"a", 3}}))(r)
		rig.Need(r.DB.Alter(r.Ctx, "latest", messages.Trim{Before: uint64(trimBefore), Force: true}))(r)
		mended.Store(true)
		rig.Need(r.DB.Alter(r.Ctx, "history", messages.Resume{}))(r)
		holds(r, "copies", rig.EventsOf("a", 1, 3)[max(trimBefore-2, 0):])
	}
	t.Run("with all its history", func(t *testing.T) { rig.Local(t, func(r *rig.Rig) { lateStart(r, 1) }) })
	t.Run("but for those trimmed", func(t *testing.T) { rig.Local(t, func(r *rig.Rig) { lateStart(r, 3) }) })
}

// leaveUnread has the transform "copy" read row 1, and reopens the store, so that it cannot read row 2.
func leaveUnread(r *rig.Rig) {
	r.Write(rig.EventsOf("a", 1, 1))
	declareCopy(r, copyEvent)
	holds(r, "copies", rig.EventsOf("a", 1, 1))
	r.Reopen()
	r.Write(rig.EventsOf("a", 2, 1))
}

func TestRetentionKeepsWhatATransformHasYetToRead(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		leaveUnread(r)
		r.Alter(messages.Retain{For: time.Minute})
		time.Sleep(3 * time.Minute)
		holds(r, "events", rig.EventsOf("a", 2, 1))
		declareCopy(r, copyEvent)
		holds(r, "copies", rig.EventsOf("a", 1, 2))
		time.Sleep(2 * time.Minute)
		holds[rig.Event](r, "events", nil)
	})
}

func TestATrimOfWhatATransformHasYetToReadMustBeForced(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		leaveUnread(r)
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 3})), leat.ErrConflict, "copy", "FORCE")
		rig.Same(r, "the first number held", r.Alter(messages.Trim{Before: 2}).First, 2)
		rig.Same(r, "the first number held", r.Alter(messages.Trim{Before: 3, Force: true}).First, 3)
		declareCopy(r, copyEvent)
		r.Refused(rig.ErrorOf(rowsOf[rig.Event](r, "copies")), leat.ErrStalled, "trimmed", "create it again")
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "copy", messages.Resume{})), leat.ErrTrimmed, "create it again")
	})
}
