//go:build cgo

package conformance_test

import (
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

type total struct {
	N int64 `leat:"n"`
}

// catchUp returns caught_up, and the step before it.
func catchUp(f rig.Follower[total]) (before, caughtUp leat.Commit[total]) {
	for caughtUp.Marker != leat.CaughtUp {
		before, caughtUp = caughtUp, f.Next()
	}
	return before, caughtUp
}

func TestALiveQueryIsToldOfAStallUpstreamAndOfItsEnd(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(executing(`CREATE TABLE words (word TEXT PRIMARY KEY);
			INSERT INTO words VALUES ('1');
			CREATE STREAM other (x INT);
			CREATE MATERIALIZED VIEW v AS SELECT sum(word::INT)::BIGINT AS n FROM words;
			CREATE MATERIALIZED VIEW vv AS FROM v`)(r))
		queries := []string{
			"STREAM SELECT n FROM v",
			"STREAM SELECT max(n) AS n FROM vv",
			"STREAM SELECT n + (SELECT count(*) FROM other WHERE x < 0) AS n FROM vv",
		}
		var followers []rig.Follower[total]
		var cursors []leat.Cursor
		for _, sql := range queries {
			f := rig.NewFollower(r, leat.Watch[total](r.Ctx, r.DB, sql))
			_, caughtUp := catchUp(f)
			followers, cursors = append(followers, f), append(cursors, caughtUp.Cursor)
		}

		r.OK(executing("INSERT INTO words VALUES ('two')")(r))
		for _, f := range followers {
			f.Told(leat.Stalled, "'two'")
		}
		for i, sql := range queries {
			r.Refused(rig.ErrorOf(rig.Gather(r.DB.Live(r.Ctx, sql))), leat.ErrStalled, "'two'")
			f := rig.NewFollower(r, leat.Watch[total](r.Ctx, r.DB, sql, leat.After(cursors[i])))
			if several := i == len(queries)-1; several { // it has no result until the stall ends
				f.Told(leat.Stalled, "'two'")
			} else {
				before, _ := catchUp(f)
				rig.Same(r, "the marker before caught_up", before.Marker, leat.Stalled)
			}
			followers = append(followers, f)
		}
		r.OK(executing("INSERT INTO other VALUES (1)")(r))
		reconnect(r)

		r.OK(executing("DELETE FROM words WHERE word = 'two'; INSERT INTO words VALUES ('2')")(r))
		r.OK(executing("ALTER MATERIALIZED VIEW v RESUME")(r))
		for _, f := range followers {
			rows := rig.RowsIn(f.UntilResumed())
			for len(rows) == 0 || rows[len(rows)-1].N != 3 { // vv may follow a moment after v
				rows = append(rows, rig.RowsIn([]leat.Commit[total]{f.Next()})...)
			}
		}
	})
}
