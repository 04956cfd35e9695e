package leat_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestATransformWritesNothingAfterItsDropReturns(t *testing.T) {
	for name, drop := range map[string]func(*rig) error{
		"by name":         func(r *rig) error { return r.db.Drop(r.ctx, "copy") },
		"with its source": func(r *rig) error { return r.db.Drop(r.ctx, "events", leat.Cascade()) },
	} {
		t.Run(name, func(t *testing.T) {
			withLocalRig(t, func(r *rig) {
				r.declareCopy(copyEvent)
				holds[event](r, "copies", nil)
				nothing := &messages.Append{Relation: messages.Target{Name: "copies"}, Rows: messages.Structs([]event{})}
				resume := r.stallAt(nothing)
				r.write(eventsOf("a", 1, 2))
				time.Sleep(time.Second) // the bubble's clock, which moves once the transform has sent its rows

				var atReturn leat.Relation
				dropped := meanwhile(func() (err error) {
					if err = drop(r); err == nil {
						atReturn, err = r.db.Describe(r.ctx, "copies")
					}
					return err
				})
				resume()
				r.ok(<-dropped)
				synctest.Wait()
				same(r, "the target's last number", need(r.db.Describe(r.ctx, "copies"))(r).Last, atReturn.Last)
			})
		})
	}
}
