package leat_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// told fails unless the next step, but for progress, is a marker with a cursor and these words in its reason.
func (f follower[T]) told(marker messages.Marker, words string) {
	f.t.Helper()
	step := f.next()
	for step.Marker == leat.Progress {
		step = f.next()
	}
	if step.Marker != marker || step.Cursor == "" || !strings.Contains(step.Reason, words) {
		f.t.Fatalf("got the step %+v, want the marker %s with %q", step, marker, words)
	}
}

func (f follower[T]) untilResumed() []leat.Commit[T] {
	f.t.Helper()
	return f.until(func(step leat.Commit[T]) bool {
		if step.Marker == leat.Stalled {
			f.t.Errorf("told of the stall again: %s", step.Reason)
		}
		return step.Marker == leat.Resumed
	})
}

// reconnect breaks the connection, if the rig has one, and lets it come back.
func (r *rig) reconnect() {
	if r.site != nil {
		r.site.cut()
		time.Sleep(time.Second) // on the bubble's clock
		synctest.Wait()
	}
}

// breakableCopy declares "copy", and "again" after it into "last". The first fails while the switch is set.
func (r *rig) breakableCopy() (broken *atomic.Bool) {
	broken = new(atomic.Bool)
	r.ok(leat.DeclareTransform(r.ctx, r.local, "copy", "events", "copies", func(c leat.Change[event]) ([]event, error) {
		if broken.Load() {
			return nil, errors.New("out of order \xff")
		}
		return copyEvent(c)
	}))
	r.ok(leat.DeclareTransform(r.ctx, r.local, "again", "copies", "last", copyEvent))
	return broken
}

func (r *rig) subscribeTo(name string, options ...leat.ReadOption) follower[event] {
	return newFollower(r, need(leat.Use[event](r.ctx, r.db, name))(r).Subscribe(r.ctx, options...))
}

func TestASubscriberIsToldOfAStallUpstreamAndOfItsEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		broken := r.breakableCopy()
		direct, further := r.subscribeTo("copies"), r.subscribeTo("last", leat.Named("reader"))
		direct.replay()
		further.replay()

		broken.Store(true)
		r.write(eventsOf("a", 1, 2))
		direct.told(leat.Stalled, "out of order")
		further.told(leat.Stalled, `the transform "copy" has stopped`)
		late := r.subscribeTo("copies")
		late.told(leat.Stalled, "out of order")
		late.told(leat.CaughtUp, "")

		r.reconnect()
		broken.Store(false)
		need(r.db.Alter(r.ctx, "copy", messages.Resume{}))(r)
		same(r, "the rows before resumed", rowsIn(direct.untilResumed()), eventsOf("a", 1, 2))
		same(r, "the rows before resumed", rowsIn(late.untilResumed()), eventsOf("a", 1, 2))
		further.untilResumed()
	})
}

func TestAStallThatEndsWhileTheConnectionIsDownIsToldAfterIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.breakableCopy().Store(true)
		r.write(eventsOf("a", 1, 1))
		f := r.subscribeTo("last")
		f.told(leat.Stalled, "out of order")
		f.told(leat.CaughtUp, "")
		if r.site != nil {
			r.site.cut()
		}
		r.ok(r.local.Drop(r.ctx, "again")) // "last" is then a stream like any other
		f.told(leat.Resumed, "")
	})
}

func TestASubscriberIsToldOfAFunctionThatIsNotDeclared(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		r.declareCopy(copyEvent)
		holds[event](r, "copies", nil)
		r.reopen()
		f := r.subscribeTo("copies")
		f.replay()
		r.write(eventsOf("a", 1, 1))
		f.told(leat.Stalled, "must be declared")
		r.declareCopy(copyEvent)
		same(r, "the rows before resumed", rowsIn(f.untilResumed()), eventsOf("a", 1, 1))
	})
}
