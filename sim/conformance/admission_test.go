package conformance_test

import (
	"context"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// heavy returns a row of 4 KiB, two of which fill a smallQueue.
func heavy(n int64) []rig.Event {
	return []rig.Event{{Account: "a", N: n, Note: new(strings.Repeat("x", 4<<10))}}
}

var smallQueue = leat.WithLimits(leat.Limits{Queue: 10 << 10})

func TestAFullQueueMakesCallersWaitAndRefusesActors(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		resume, c := stall(r), newClient(r)
		for id := range uint64(3) {
			c.send(appendRequest(r, id, heavy(int64(id))))
		}
		r.Refused(take[messages.Failed](c, 2).Err, leat.ErrOverloaded, "nothing was written")

		ctx, cancel := context.WithCancel(r.Ctx)
		impatient := meanwhile(func() error { return rig.ErrorOf(r.Events.Append(ctx, heavy(3))) })
		patient := meanwhile(func() error { return r.TryWrite(heavy(4)) })
		rig.Same(r, "callers that have returned", len(impatient)+len(patient), 0)
		rig.Same(r, "rows that a read sees meanwhile", r.Scan(), nil)
		cancel()
		rig.Same(r, "the error of a caller that gave up", <-impatient, context.Canceled)

		resume()
		r.OK(<-patient)
		take[messages.Appended](c, 0)
		take[messages.Appended](c, 1)
		c.send(appendRequest(r, 2, heavy(2)))
		take[messages.Appended](c, 2)
		rig.Same(r, "rows", r.Scan(), []rig.Event{heavy(0)[0], heavy(1)[0], heavy(4)[0], heavy(2)[0]})
	}, smallQueue)
}

func TestEveryAnsweredWriteGivesItsShareOfTheQueueBack(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		larger := append(append(heavy(1), heavy(2)...), heavy(3)...) // than the whole queue
		for range 3 {
			r.Write(larger, leat.Producer("p", 1))
			r.Write(larger, leat.SkipExisting())
			r.Refused(r.TryWrite(larger, leat.IfSeq(0)), leat.ErrConflict)
		}
		rig.Same(r, "rows", r.Scan(), larger)
	}, smallQueue)
}
