//go:build cgo

package conformance_test

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestASubscriberFollowsEachOfEqualRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		table := visits(r)
		var got []string
		for step, err := range table.Subscribe(r.Ctx, leat.Current(), leat.Where("n", "<", 3)) {
			r.OK(err)
			if step.Marker == messages.CaughtUp && len(got) == 3 {
				rig.Need(r.DB.Exec(r.Ctx, `UPDATE visits SET n = 2 WHERE page = 'a';
					UPDATE visits SET n = 3 WHERE page = 'b'; TRUNCATE visits`))(r)
			}
			for _, change := range step.Changes {
				got = append(got, fmt.Sprint(change.Op, change.Row, change.Old))
			}
			if len(got) >= 8 {
				break
			}
		}
		rig.Same(r, "the changes", got, []string{
			"insert {a 1} <nil>", "insert {a 1} <nil>", "insert {b 1} <nil>", "update {a 2} &{a 1}",
			"update {a 2} &{a 1}", "delete {b 1} <nil>", "delete {a 2} <nil>", "delete {a 2} <nil>",
		})
	})
}

func TestAWriteWithReturningIsMadeThoughNoRowIsRead(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		visits(r)
		r.OK(rig.Need(r.DB.Query(r.Ctx, "UPDATE visits SET n = n + 1 RETURNING *"))(r).Close())
		got := rig.Need(leat.Select[pageView](r.Ctx, r.DB, "DELETE FROM visits WHERE page = ? RETURNING *", "a"))(r)
		rig.Same(r, "what was deleted", got, []pageView{{"a", 2}, {"a", 2}})
	})
}

func TestAWriteWhoseReturnedRowsAreLostIsMadeOnceAndSaysSo(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		visits(r)
		_, err := unanswered(r, func() ([]int64, error) {
			return leat.Select[int64](r.Ctx, r.DB, "UPDATE visits SET n = n + 1 RETURNING n")
		})
		r.Refused(err, leat.ErrOutcomeUnknown, "has written its rows")
		rig.Need(unanswered(r, func() (leat.Receipt, error) {
			return r.DB.Exec(r.Ctx, "CREATE TABLE copy AS FROM visits")
		}))(r)
		rig.Same(r, "the rows", rig.Need(leat.Select[int64](r.Ctx, r.DB, "SELECT n FROM copy"))(r), []int64{2, 2, 2})
	})
}
