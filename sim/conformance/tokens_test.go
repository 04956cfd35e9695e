package conformance_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func engineOf(db *leat.DB) *actors.Store {
	if host := cluster.HostAt(db.ActorSystem(), db.PID()); host != nil {
		return host.Node.Store()
	}
	return actors.At(db.ActorSystem(), db.PID())
}

func accepts(r *rig.Rig, db *leat.DB, token string) bool {
	r.Helper()
	return rig.Need(engineOf(db).Authenticate(token))(r) != nil
}

var readsAnn = leat.Scope{Read: []string{"events"}, Keys: []messages.Key{{"ann"}}}

func TestTokensAreCreatedListedAndRevoked(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		kept := rig.Need(r.DB.CreateToken(r.Ctx, "kept", readsAnn, time.Hour))(r)
		revoked := rig.Need(r.DB.CreateToken(r.Ctx, "revoked", leat.Scope{Write: []string{"EVENTS"}}, 0))(r)
		r.Refused(rig.ErrorOf(r.DB.CreateToken(r.Ctx, "kept", readsAnn, 0)), leat.ErrExists)
		r.Refused(rig.ErrorOf(r.DB.CreateToken(r.Ctx, "none", leat.Scope{}, 0)), leat.ErrInvalid)
		r.Refused(rig.ErrorOf(r.DB.CreateToken(r.Ctx, "past", readsAnn, -time.Second)), leat.ErrInvalid)
		many := leat.Scope{Read: readsAnn.Read, Keys: make([]messages.Key, messages.MaxScope+1)}
		r.Refused(rig.ErrorOf(r.DB.CreateToken(r.Ctx, "many", many, 0)), leat.ErrTooLarge)
		r.OK(r.DB.RevokeToken(r.Ctx, "revoked"))
		r.Refused(r.DB.RevokeToken(r.Ctx, "revoked"), leat.ErrNotFound)

		r.OK(r.DB.Seal(r.Ctx))
		r.Reopen()
		rig.Same(r, "which are accepted", []bool{accepts(r, r.Local, kept), accepts(r, r.Local, revoked)},
			[]bool{true, false})
		listed := rig.Need(r.DB.Tokens(r.Ctx))(r)
		rig.Same(r, "how many are listed", len(listed), 1)
		rig.Same(r, "the scope", fmt.Sprint(listed[0].Name, listed[0].Scope), "kept{[events] [] [[ann]]}")
		rig.Same(r, "the lifetime", listed[0].Expires.Sub(listed[0].Created), time.Hour)
	})
}

func TestTokensWhoseAnswersAreLostAreCreatedAndRevokedOnce(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		create := func() (string, error) { return r.DB.CreateToken(r.Ctx, "ann", readsAnn, 0) }
		token := rig.Need(unanswered(r, create))(r)
		rig.Same(r, "whether it is accepted", accepts(r, r.Local, token), true)
		rig.Need(unanswered(r, func() (string, error) { return "", r.DB.RevokeToken(r.Ctx, "ann") }))(r)
		rig.Same(r, "whether it is still accepted", accepts(r, r.Local, token), false)
	})
}

func TestABackupHasTheTokensAndASalvagedStoreHasNone(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		sealed := rig.Need(r.DB.CreateToken(r.Ctx, "sealed", readsAnn, 0))(r)
		r.OK(r.DB.Seal(r.Ctx))
		recent := rig.Need(r.DB.CreateToken(r.Ctx, "recent", readsAnn, 0))(r)
		backup, salvaged := filepath.Join(r.TempDir(), "backup"), filepath.Join(r.TempDir(), "salvaged")
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		rig.Same(r, "what salvage lost", len(rig.Need(leat.Salvage(r.Ctx, backup, salvaged))(r).Damage), 0)
		for dir, want := range map[string]bool{backup: true, salvaged: false} {
			db := rig.Need(leat.Open(r.Ctx, dir))(r)
			rig.Same(r, dir, []bool{accepts(r, db, sealed), accepts(r, db, recent)}, []bool{want, want})
			rig.Same(r, "a new token", accepts(r, db, rig.Need(db.CreateToken(r.Ctx, "new", readsAnn, 0))(r)), true)
			r.OK(db.Close())
		}
	})
}

// A client that reconnects says which generations it was following, and those take the place of its names.
func TestAResumedSubscriptionStaysInScope(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		other := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "other"))(r)
		store, events := engineOf(r.DB), rig.Need(r.Events.Describe(r.Ctx))(r)
		scope := rig.Need(store.Authenticate(rig.Need(r.DB.CreateToken(r.Ctx, "ann", readsAnn, 0))(r)))(r)
		r.Write(append(rig.EventsOf("bob", 0, 2), rig.EventsOf("ann", 0, 1)...))
		resume := func(generation uint64) (rows int, _ error) {
			resumed := &call.Resumed{Anchor: call.Anchor{Generations: []uint64{generation}}, After: events.Cursor}
			ctx := call.WithResumed(call.WithScope(r.Ctx, scope), resumed)
			replies := blocking.Begin(ctx, store, &messages.Subscribe{Relation: messages.Target{Name: "events"}})
			defer replies.Close()
			for rows == 0 {
				delivery, err := blocking.As[messages.Delivery](replies.Next())
				if err != nil {
					return 0, err
				}
				for _, step := range delivery.Commits {
					rows += step.Rows.Len()
				}
			}
			return rows, nil
		}
		rig.Same(r, "the rows", rig.Need(resume(events.Generation))(r), 1)
		hidden := rig.ErrorOf(resume(rig.Need(other.Describe(r.Ctx))(r).Generation))
		r.Refused(hidden, leat.ErrDropped)
		rig.Same(r, "the refusal of one that never was", rig.ErrorOf(resume(999)).Error(), hidden.Error())
	})
}
