package conformance_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestATransformWritesNothingAfterItsDropReturns(t *testing.T) {
	for name, drop := range map[string]func(*rig.Rig) error{
		"by name":         func(r *rig.Rig) error { return r.DB.Drop(r.Ctx, "copy") },
		"with its source": func(r *rig.Rig) error { return r.DB.Drop(r.Ctx, "events", leat.Cascade()) },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				declareCopy(r, copyEvent)
				holds[rig.Event](r, "copies", nil)
				noRows := messages.Structs([]rig.Event{})
				nothing := &messages.Append{Relation: messages.Target{Name: "copies"}, Rows: noRows}
				resume := stallAt(r, nothing)
				r.Write(rig.EventsOf("a", 1, 2))
				time.Sleep(time.Second) // the bubble's clock, which moves once the transform has sent its rows

				var atReturn leat.Relation
				dropped := meanwhile(func() (err error) {
					if err = drop(r); err == nil {
						atReturn, err = r.DB.Describe(r.Ctx, "copies")
					}
					return err
				})
				resume()
				r.OK(<-dropped)
				synctest.Wait()
				rig.Same(r, "the target's last number", rig.Need(r.DB.Describe(r.Ctx, "copies"))(r).Last, atReturn.Last)
			})
		})
	}
}
