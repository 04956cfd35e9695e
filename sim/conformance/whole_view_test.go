//go:build cgo

package conformance_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// balanced is the one row of a result whose two counts differ only inside a transaction.
type balanced struct{ Here, There int64 }

// staysBalanced fails if a result is ever out of balance before both of its counts reach a number.
func staysBalanced(r *rig.Rig, what string, steps iter.Seq2[leat.Commit[balanced], error], until int64) {
	r.Helper()
	for step, err := range steps {
		r.OK(err)
		for _, change := range step.Changes {
			if change.Row.Here != change.Row.There {
				r.Fatalf("%s shows half of a transaction: %+v", what, change.Row)
			}
			if change.Row.Here == until {
				return
			}
		}
	}
}

func viewFromStart(r *rig.Rig, name string) iter.Seq2[leat.Commit[balanced], error] {
	return rig.Need(leat.UseTable[balanced](r.Ctx, r.DB, name))(r).Subscribe(r.Ctx, leat.FromStart())
}

func TestAViewWaitsForItsSourceThatIsBehindTheOthers(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		h := newHalves(r)
		r.OK(executing(`CREATE MATERIALIZED VIEW copied AS SELECT count(*) AS n FROM target;
			CREATE MATERIALIZED VIEW of_target AS
				SELECT count(*) AS here, (SELECT count(*) FROM other) AS there FROM target;
			CREATE MATERIALIZED VIEW of_view AS
				SELECT n AS here, (SELECT count(*) FROM other) AS there FROM copied`)(r))
		for range 3 {
			h.commit("source", "other")
			time.Sleep(time.Second) // on the bubble's clock, so that no view rests
		}
		close(h.gate)
		time.Sleep(time.Second) // and so that no read brings them up to date
		for _, name := range []string{"of_target", "of_view"} {
			last := rig.Need(r.DB.Describe(r.Ctx, name))(r).Last
			staysBalanced(r, name, viewFromStart(r, name), 3)
			rig.Same(r, "the last change before any read", last, rig.Need(r.DB.Describe(r.Ctx, name))(r).Last)
		}
	})
}

func TestAStallUpstreamShowsNoHalfOfATransaction(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		const both = "SELECT n AS here, (SELECT count(*) FROM other) AS there FROM v"
		r.OK(executing(`CREATE TABLE words (word TEXT PRIMARY KEY);
			CREATE STREAM other (x INT);
			CREATE MATERIALIZED VIEW v AS SELECT count(word::INT) AS n FROM words;
			CREATE MATERIALIZED VIEW w AS ` + both)(r))
		caughtUp := rig.NewFollower(r, leat.Watch[balanced](r.Ctx, r.DB, "STREAM "+both))
		var cursor leat.Cursor
		for cursor == "" {
			cursor = caughtUp.Next().Cursor
		}
		r.OK(executing("BEGIN; INSERT INTO words VALUES ('one'); INSERT INTO other VALUES (1); COMMIT")(r))
		time.Sleep(time.Second)

		resumed := rig.NewFollower(r, leat.Watch[balanced](r.Ctx, r.DB, "STREAM "+both, leat.After(cursor)))
		resumed.Told(leat.Stalled, "'one'")
		reconnect(r)
		r.OK(executing("UPDATE words SET word = '1'; ALTER MATERIALIZED VIEW v RESUME")(r))
		rig.Same(r, "the result after the stall", rig.RowsIn(resumed.Replay()), []balanced{{1, 1}})
		staysBalanced(r, "the view", viewFromStart(r, "w"), 1)
	})
}

func TestNoPlanShowsHalfOfATransaction(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		queries := []string{
			"SELECT count(*) FILTER (side = 0) AS here, count(*) FILTER (side = 1) AS there FROM a",
			"SELECT count(a.n) AS here, count(b.n) AS there FROM (FROM a WHERE side = 0) a FULL JOIN b USING (n)",
			"SELECT here, (SELECT count(*) FROM b) AS there FROM v0",
			"SELECT v0.here, v1.there FROM v0, v1",
		}
		r.OK(executing("CREATE STREAM a (n INT, side INT, pad TEXT); CREATE TABLE b (n INT PRIMARY KEY)")(r))
		const transactions = 12
		var followers []func()
		for i, sql := range queries {
			view := fmt.Sprint("v", i)
			r.OK(executing("CREATE MATERIALIZED VIEW " + view + " AS " + sql)(r))
			live := rig.NewFollower(r, leat.Watch[balanced](r.Ctx, r.DB, "STREAM "+sql))
			live.Replay()
			followers = append(followers, func() {
				staysBalanced(r, sql, func(yield func(leat.Commit[balanced], error) bool) {
					for more := true; more; {
						more = yield(live.Next(), nil)
					}
				}, transactions)
				staysBalanced(r, view, viewFromStart(r, view), transactions)
			})
		}
		pad := strings.Repeat("x", 400<<10) // more than a page, so that no limit of size may cut a commit
		for n := range transactions {
			rig.Need(r.DB.Commit(r.Ctx,
				leat.Appending("a", messages.Structs([]leat.Row{{"n": n, "side": 0, "pad": pad}})),
				leat.Appending("b", messages.Structs([]leat.Row{{"n": n}})),
				leat.Appending("a", messages.Structs([]leat.Row{{"n": n, "side": 1}}))))(r)
			time.Sleep(time.Duration(n%4) * 15 * time.Millisecond)
			synctest.Wait()
		}
		for _, check := range followers {
			check()
		}
	})
}
