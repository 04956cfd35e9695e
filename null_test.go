//go:build cgo

package leat_test

import (
	"testing"

	"github.com/leatdb/leat"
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
	withRig(t, func(r *rig) {
		r.write(eventsOf("a", 7, 1))
		stream := need(leat.Migrate[plain](r.ctx, r.db, "events"))(r)
		for _, err := range []error{
			errorOf(gather(stream.Scan(r.ctx))),
			errorOf(stream.Get(r.ctx, "a", 7)),
			newFollower(r, stream.Subscribe(r.ctx, leat.FromStart())).end(),
			errorOf(leat.Select[plain](r.ctx, r.db, "FROM events")),
			errorOf(leat.Select[int64](r.ctx, r.db, "SELECT stars FROM events")),
			newFollower(r, leat.Watch[plain](r.ctx, r.db, "STREAM SELECT * FROM events")).end(),
		} {
			same(r, "the column", r.refused(err, leat.ErrInvalid, "cannot hold NULL").Column, "stars")
		}
		same(r, "tagged null", need(leat.Select[tagged](r.ctx, r.db, "FROM events"))(r), []tagged{{N: 7}})
	})
}
