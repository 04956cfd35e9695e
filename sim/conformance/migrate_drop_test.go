package conformance_test

import (
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func columnsOf(r *rig.Rig, name string) (names []string) {
	r.Helper()
	for _, c := range rig.Need(r.DB.Describe(r.Ctx, name))(r).Columns {
		names = append(names, c.Name)
	}
	return names
}

func TestAMigrationDropsOnlyTheColumnsThatItNames(t *testing.T) {
	type renamed struct {
		Account string `leat:"account,key,identity"`
		N       int64  `leat:"n,identity"`
		Remark  *string
	}
	rig.EachWay(t, func(r *rig.Rig) {
		noted := []rig.Event{{Account: "a", N: 1, Note: new("note")}}
		r.Write(noted)
		newer := rig.Need(leat.Migrate[renamed](r.Ctx, r.DB, "events"))(r)
		rig.Same(r, "the rows after a field was renamed", r.Scan(), noted)

		remarked := []renamed{{"b", 1, new("remark")}}
		rig.Need(newer.Append(r.Ctx, remarked))(r)
		rig.Need(leat.Migrate[rig.Event](r.Ctx, r.DB, "events"))(r)
		got := rig.Need(rig.Gather(newer.Scan(r.Ctx, leat.Key("b"))))(r)
		rig.Same(r, "the rows after an older program ran", got, remarked)

		_, err := leat.Migrate[renamed](r.Ctx, r.DB, "events", leat.Dropping("remark"))
		r.Refused(err, leat.ErrInvalid, "both")
		for range 2 {
			rig.Need(leat.Migrate[renamed](r.Ctx, r.DB, "events", leat.Dropping("NOTE")))(r)
			rig.Same(r, "columns", columnsOf(r, "events"), []string{"account", "n", "remark"})
		}
	})
}

func TestAMigrationThatLacksARequiredColumnChangesNothing(t *testing.T) {
	type before struct {
		ID    int64 `leat:"id,primary"`
		Cents int64
	}
	type after struct {
		ID     int64 `leat:"id,primary"`
		Amount *int64
	}
	rig.EachWay(t, func(r *rig.Rig) {
		rig.Need(leat.DeclareTable[before](r.Ctx, r.DB, "prices"))(r)
		r.Refused(rig.ErrorOf(leat.MigrateTable[after](r.Ctx, r.DB, "prices")), leat.ErrInvalid, `"cents"`, "drop")
		rig.Same(r, "columns", columnsOf(r, "prices"), []string{"id", "cents"})
		rig.Need(leat.MigrateTable[after](r.Ctx, r.DB, "prices", leat.Dropping("cents")))(r)
		rig.Same(r, "columns", columnsOf(r, "prices"), []string{"id", "amount"})
	})
}
