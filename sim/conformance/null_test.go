//go:build cgo

package conformance_test

import (
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestARowFromBeforeAColumnNeedsAFieldThatTakesNULL(t *testing.T) {
	type plain struct {
		Account string `leat:"account,key,identity"`
		N       int64  `leat:"n,identity"`
		Note    *string
		Stars   int64
	}
	type tagged struct {
		N     int64
		Stars int64 `leat:",null"`
	}
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 7, 1))
		stream := rig.Need(leat.Migrate[plain](r.Ctx, r.DB, "events"))(r)
		for _, err := range []error{
			rig.ErrorOf(rig.Gather(stream.Scan(r.Ctx))),
			rig.ErrorOf(stream.Get(r.Ctx, "a", 7)),
			rig.NewFollower(r, stream.Subscribe(r.Ctx, leat.FromStart())).End(),
			rig.ErrorOf(leat.Select[plain](r.Ctx, r.DB, "FROM events")),
			rig.ErrorOf(leat.Select[int64](r.Ctx, r.DB, "SELECT stars FROM events")),
			rig.NewFollower(r, leat.Watch[plain](r.Ctx, r.DB, "STREAM SELECT * FROM events")).End(),
		} {
			rig.Same(r, "the column", r.Refused(err, leat.ErrInvalid, "cannot hold NULL").Column, "stars")
		}
		rig.Same(r, "tagged null", rig.Need(leat.Select[tagged](r.Ctx, r.DB, "FROM events"))(r), []tagged{{N: 7}})
	})
}

func TestANullInsideJSONNeedsAPlaceThatTakesIt(t *testing.T) {
	type plain struct{ J struct{ Counts []int } }
	type optional struct{ J struct{ Counts []*int } }
	rig.Local(t, func(r *rig.Rig) {
		const query = `SELECT '{"Counts":[1,null],"other":null}'::JSON AS j`
		r.Refused(rig.ErrorOf(leat.Select[plain](r.Ctx, r.DB, query)), leat.ErrInvalid, "Counts", "null")
		read := rig.Need(leat.Select[optional](r.Ctx, r.DB, query))(r)
		rig.Same(r, "the counts", read[0].J.Counts, []*int{new(1), nil})
	})
}
