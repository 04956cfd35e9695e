package conformance_test

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

type pageView struct {
	Page string
	N    int64
}

// visits returns a table with no primary key, which has two equal rows and another.
func visits(r *rig.Rig) *leat.Table[pageView] {
	r.Helper()
	d := rig.Need(messages.DefinitionOf[pageView]("visits"))(r)
	d.Kind = messages.Table
	rig.Need(r.DB.Create(r.Ctx, d))(r)
	table := rig.Need(leat.UseTable[pageView](r.Ctx, r.DB, "visits"))(r)
	rig.Need(table.Insert(r.Ctx, []pageView{{"a", 1}, {"a", 1}, {"b", 1}}))(r)
	return table
}

func TestATableWithNoPrimaryKeyRefusesWhatNeedsOne(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		table, row := visits(r), []pageView{{"a", 2}}
		_, _, getErr := table.Get(r.Ctx, "a")
		for _, err := range []error{
			getErr,
			rig.ErrorOf(table.Upsert(r.Ctx, row)),
			rig.ErrorOf(table.Update(r.Ctx, row)),
			rig.ErrorOf(table.Delete(r.Ctx, []any{"a"})),
			rig.ErrorOf(table.Insert(r.Ctx, row, leat.SkipExisting())),
			rig.ErrorOf(table.Cache(r.Ctx, 1)),
		} {
			r.Refused(err, leat.ErrInvalid, "no primary key")
		}
		rig.Same(r, "the rows", fmt.Sprint(rig.Need(rig.Gather(table.Scan(r.Ctx)))(r)), "[{a 1} {a 1} {b 1}]")
	})
}
