//go:build cgo

package leat_test

import (
	"testing"

	"github.com/leatdb/leat"
)

type total struct {
	N int64 `leat:"n"`
}

// catchUp returns caught_up, and the step before it.
func catchUp(f follower[total]) (before, caughtUp leat.Commit[total]) {
	for caughtUp.Marker != leat.CaughtUp {
		before, caughtUp = caughtUp, f.next()
	}
	return before, caughtUp
}

func TestALiveQueryIsToldOfAStallUpstreamAndOfItsEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		r.ok(running(`CREATE TABLE words (word TEXT PRIMARY KEY); INSERT INTO words VALUES ('1'); CREATE STREAM other (x INT);
			CREATE MATERIALIZED VIEW v AS SELECT sum(word::INT)::BIGINT AS n FROM words;
			CREATE MATERIALIZED VIEW vv AS FROM v`)(r))
		queries := []string{
			"STREAM SELECT n FROM v",
			"STREAM SELECT max(n) AS n FROM vv",
			"STREAM SELECT n + (SELECT count(*) FROM other WHERE x < 0) AS n FROM vv",
		}
		var followers []follower[total]
		var cursors []leat.Cursor
		for _, sql := range queries {
			f := newFollower(r, leat.Watch[total](r.ctx, r.db, sql))
			_, caughtUp := catchUp(f)
			followers, cursors = append(followers, f), append(cursors, caughtUp.Cursor)
		}

		r.ok(running("INSERT INTO words VALUES ('two')")(r))
		for _, f := range followers {
			f.told(leat.Stalled, "'two'")
		}
		for i, sql := range queries {
			r.refused(errorOf(gather(r.db.Live(r.ctx, sql))), leat.ErrStalled, "'two'")
			f := newFollower(r, leat.Watch[total](r.ctx, r.db, sql, leat.After(cursors[i])))
			before, _ := catchUp(f)
			same(r, "the marker before caught_up", before.Marker, leat.Stalled)
			followers = append(followers, f)
		}
		r.ok(running("INSERT INTO other VALUES (1)")(r))
		r.reconnect()

		r.ok(running("DELETE FROM words WHERE word = 'two'; INSERT INTO words VALUES ('2')")(r))
		r.ok(running("ALTER MATERIALIZED VIEW v RESUME")(r))
		for _, f := range followers {
			rows := rowsIn(f.untilResumed())
			for len(rows) == 0 || rows[len(rows)-1].N != 3 { // vv may follow a moment after v
				rows = append(rows, rowsIn([]leat.Commit[total]{f.next()})...)
			}
		}
	})
}
