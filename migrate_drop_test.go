package leat_test

import (
	"testing"

	"github.com/leatdb/leat"
)

func (r *rig) columnsOf(name string) (names []string) {
	r.Helper()
	for _, c := range need(r.db.Describe(r.ctx, name))(r).Columns {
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
	withRig(t, func(r *rig) {
		noted := []event{{"a", 1, new("note")}}
		r.write(noted)
		newer := need(leat.Migrate[renamed](r.ctx, r.db, "events"))(r)
		same(r, "the rows after a field was renamed", r.scan(), noted)

		remarked := []renamed{{"b", 1, new("remark")}}
		need(newer.Append(r.ctx, remarked))(r)
		need(leat.Migrate[event](r.ctx, r.db, "events"))(r)
		same(r, "the rows after an older program ran", need(gather(newer.Scan(r.ctx, leat.Key("b"))))(r), remarked)

		r.refused(errorOf(leat.Migrate[renamed](r.ctx, r.db, "events", leat.Dropping("remark"))), leat.ErrInvalid, "both")
		for range 2 {
			need(leat.Migrate[renamed](r.ctx, r.db, "events", leat.Dropping("NOTE")))(r)
			same(r, "columns", r.columnsOf("events"), []string{"account", "n", "remark"})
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
	withRig(t, func(r *rig) {
		need(leat.DeclareTable[before](r.ctx, r.db, "prices"))(r)
		r.refused(errorOf(leat.MigrateTable[after](r.ctx, r.db, "prices")), leat.ErrInvalid, `"cents"`, "drop")
		same(r, "columns", r.columnsOf("prices"), []string{"id", "cents"})
		need(leat.MigrateTable[after](r.ctx, r.db, "prices", leat.Dropping("cents")))(r)
		same(r, "columns", r.columnsOf("prices"), []string{"id", "amount"})
	})
}
