package conformance_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// reconnect breaks the connection, if the rig has one, and lets it come back.
func reconnect(r *rig.Rig) {
	if r.Server != nil {
		r.Server.Cut()
		time.Sleep(time.Second) // on the bubble's clock
		synctest.Wait()
	}
}

// breakableCopy declares "copy", and "again" after it into "last". The first fails while the switch is set.
func breakableCopy(r *rig.Rig) (broken *atomic.Bool) {
	broken = new(atomic.Bool)
	copyUnlessBroken := func(c leat.Change[rig.Event]) ([]rig.Event, error) {
		if broken.Load() {
			return nil, errors.New("out of order \xff")
		}
		return copyEvent(c)
	}
	r.OK(leat.DeclareTransform(r.Ctx, r.Local, "copy", "events", "copies", copyUnlessBroken))
	r.OK(leat.DeclareTransform(r.Ctx, r.Local, "again", "copies", "last", copyEvent))
	return broken
}

func subscribeTo(r *rig.Rig, name string, options ...leat.ReadOption) rig.Follower[rig.Event] {
	return rig.NewFollower(r, rig.Need(leat.Use[rig.Event](r.Ctx, r.DB, name))(r).Subscribe(r.Ctx, options...))
}

func TestASubscriberIsToldOfAStallUpstreamAndOfItsEnd(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		broken := breakableCopy(r)
		direct, further := subscribeTo(r, "copies"), subscribeTo(r, "last", leat.Named("reader"))
		direct.Replay()
		further.Replay()

		broken.Store(true)
		r.Write(rig.EventsOf("a", 1, 2))
		direct.Told(leat.Stalled, "out of order")
		further.Told(leat.Stalled, `the transform "copy" has stopped`)
		late := subscribeTo(r, "copies")
		late.Told(leat.Stalled, "out of order")
		late.Told(leat.CaughtUp, "")

		reconnect(r)
		broken.Store(false)
		rig.Need(r.DB.Alter(r.Ctx, "copy", messages.Resume{}))(r)
		rig.Same(r, "the rows before resumed", rig.RowsIn(direct.UntilResumed()), rig.EventsOf("a", 1, 2))
		rig.Same(r, "the rows before resumed", rig.RowsIn(late.UntilResumed()), rig.EventsOf("a", 1, 2))
		further.UntilResumed()
	})
}

func TestAStallThatEndsWhileTheConnectionIsDownIsToldAfterIt(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		breakableCopy(r).Store(true)
		r.Write(rig.EventsOf("a", 1, 1))
		f := subscribeTo(r, "last")
		f.Told(leat.Stalled, "out of order")
		f.Told(leat.CaughtUp, "")
		if r.Server != nil {
			r.Server.Cut()
		}
		r.OK(r.Local.Drop(r.Ctx, "again")) // "last" is then a stream like any other
		f.Told(leat.Resumed, "")
	})
}

func TestASubscriberIsToldOfAFunctionThatIsNotDeclared(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		declareCopy(r, copyEvent)
		holds[rig.Event](r, "copies", nil)
		r.Reopen()
		f := subscribeTo(r, "copies")
		f.Replay()
		r.Write(rig.EventsOf("a", 1, 1))
		f.Told(leat.Stalled, "must be declared")
		declareCopy(r, copyEvent)
		rig.Same(r, "the rows before resumed", rig.RowsIn(f.UntilResumed()), rig.EventsOf("a", 1, 1))
	})
}
