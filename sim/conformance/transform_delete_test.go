package conformance_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
	"github.com/leatdb/leat/sim/internal/rig"
)

// presence says that a user has come to a room, or has left it.
type presence struct {
	Room, User string
	Left       bool
}

type occupant struct {
	User string   `leat:",primary"`
	Room string   `leat:",primary"`
	Tags []string `leat:",notnull"` // which a delete has no value for
}

func trackPresence(c leat.Change[presence], occupants *leat.Edits[occupant]) error {
	if p := c.Row; p.Left {
		occupants.Delete(p.User, p.Room)
	} else {
		occupants.Upsert(occupant{p.User, p.Room, []string{"here"}})
	}
	return nil
}

func declarePresence(r *rig.Rig) *leat.Stream[presence] {
	source := rig.Need(leat.Declare[presence](r.Ctx, r.DB, "presence"))(r)
	r.OK(leat.DeclareTableTransform(r.Ctx, r.DB, "track", "presence", "occupants", trackPresence))
	return source
}

func occupantsOf(r *rig.Rig) (users []string) {
	for _, o := range rig.Need(leat.Collect[occupant](rig.Need(r.DB.Scan(r.Ctx, "occupants"))(r)))(r) {
		users = append(users, o.User+" in "+o.Room)
	}
	slices.Sort(users)
	return users
}

func TestAGoTransformUpsertsAndDeletesInOrder(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		rig.Need(declarePresence(r).Append(r.Ctx, []presence{
			{"hall", "ada", false}, {"hall", "bob", false}, {"hall", "ada", true}, {"hall", "nobody", true},
			{"hall", "cy", true}, {"hall", "cy", false},
		}))(r)
		rig.Same(r, "the occupants", occupantsOf(r), []string{"bob in hall", "cy in hall"})

		r.Reopen()
		note := messages.Column{Name: "note", Type: messages.Type{Kind: messages.KindText}}
		source := declarePresence(r)
		rig.Need(r.DB.Alter(r.Ctx, "occupants", messages.AddColumn{Column: note}))(r)
		rig.Need(source.Append(r.Ctx, []presence{{"hall", "bob", true}, {"attic", "bob", false}}))(r)
		rig.Same(r, "the occupants", occupantsOf(r), []string{"bob in attic", "cy in hall"})
	})
}

func TestAGoTransformsDeletesStayInOrderInABulkCommit(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		const users = 1000
		var all []presence
		var want []string
		for i := range users {
			user := strconv.Itoa(i)
			all = append(all, presence{"hall", user, i%100 == 0}, presence{"hall", user, i%100 != 0})
			if i%100 == 0 {
				want = append(want, user+" in hall")
			}
		}
		declarePresence(r)
		source := func(yield func(messages.Rows, error) bool) { yield(messages.Structs(all), nil) }
		rig.Need(r.DB.Ingest(r.Ctx, "presence", source))(r)
		rig.Same(r, "the occupants", occupantsOf(r), want)
		if rig.Need(r.DB.Describe(r.Ctx, "occupants"))(r).Segments == 0 {
			r.Fatal("the output was not a bulk commit")
		}
	}, leat.WithLimits(leat.Limits{Row: 1024, Commit: 8192}))
}

func TestADeleteThatCannotBeMadeIsRefusedOrStalls(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		source := rig.Need(leat.Declare[presence](r.Ctx, r.DB, "presence"))(r)
		r.Refused(leat.DeclareTableTransform(r.Ctx, r.DB, "keyless", "presence", "copies",
			func(leat.Change[presence], *leat.Edits[presence]) error { return nil }), leat.ErrInvalid, "primary key")

		rig.Need(leat.Declare[presence](r.Ctx, r.DB, "a_stream"))(r)
		rig.Need(leat.DeclareTable[occupant](r.Ctx, r.DB, "a_table"))(r)
		halfKey := func(c leat.Change[presence], target *leat.Edits[leat.Row]) error {
			target.Delete(c.Row.User)
			return nil
		}
		rig.Need(source.Append(r.Ctx, []presence{{"hall", "ada", true}}))(r)
		for target, words := range map[string]string{"a_stream": "only a table", "a_table": "the primary key has 2"} {
			r.OK(leat.DeclareTableTransform(r.Ctx, r.DB, "into_"+target, "presence", target, halfKey))
			r.Refused(rig.ErrorOf(r.DB.Scan(r.Ctx, target)), leat.ErrStalled, words)
		}
	})
}

func TestAGoTransformsDeletesAreMadeOnceThroughCrashes(t *testing.T) {
	err := sim.Explore(20, func(w *sim.World) error {
		if err := sim.Declare[presence](w, "presence"); err != nil {
			return err
		}
		w.Boot(func() {
			w.Go(func(ctx context.Context, db *leat.DB) error {
				return leat.DeclareTableTransform(ctx, db, "track", "presence", "occupants", trackPresence)
			})
		})
		for random := w.Rand(); random.IntN(30) > 0; w.Run(random.IntN(40)) {
			someone := func() presence { return presence{"hall", strconv.Itoa(random.IntN(3)), random.IntN(2) == 0} }
			rows := messages.Structs([]presence{someone(), someone()})
			_, _, _ = w.Ask(&messages.Append{Relation: messages.Target{Name: "presence"}, Rows: rows}) // it may crash
			if random.IntN(4) == 0 {
				w.CrashInNextCommit()
			}
		}
		w.Crash()
		w.Settle()
		return checkOccupants(w)
	})
	if err != nil {
		t.Fatal(err)
	}
}

// checkOccupants compares the transform's table, and how many changes it has had, with a fold of its source.
func checkOccupants(w *sim.World) error {
	all, err := sim.Rows[presence](w, "presence")
	if err != nil {
		return err
	}
	present, changes := map[string]bool{}, uint64(0)
	for _, p := range all {
		if !p.Left || present[p.User] {
			changes++
		}
		present[p.User] = true
		if p.Left {
			delete(present, p.User)
		}
	}
	got, err := sim.Rows[occupant](w, "occupants")
	if err != nil {
		return err
	}
	described, _, err := w.Ask(&messages.Describe{Relation: messages.Target{Name: "occupants"}})
	if err != nil {
		return err
	}
	last := described.(*messages.Described).Relation.Last
	hasStranger := slices.ContainsFunc(got, func(o occupant) bool { return !present[o.User] })
	if hasStranger || len(got) != len(present) || last != changes {
		return fmt.Errorf("the table has %v after %d changes, want %v after %d", got, last, present, changes)
	}
	return nil
}
