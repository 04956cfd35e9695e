//go:build cgo

package conformance_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestKeysAndIdentitiesCanBeRenamed(t *testing.T) {
	localMigrating(t, func(m migrating) {
		m.run(`CREATE STREAM s (k TEXT, i INT NOT NULL) KEY (k) IDENTITY (i); INSERT INTO s VALUES ('a', 1);
			CREATE ATTRIBUTE TABLE a (e INT, x INT, v INT, w INT) ENTITY (e) AXIS (x);
			INSERT INTO a VALUES (1, 1, 5, NULL)`)
		ids := m.query("SELECT _leat_id FROM s")
		m.OK(m.DB.Seal(m.Ctx))
		keyed := m.subscribe("s", leat.Key("a"), leat.Where("i", messages.Greater, 0))
		m.run(`ALTER STREAM s RENAME COLUMN k TO old; ALTER STREAM s RENAME i TO k; ALTER STREAM s RENAME old TO i;
			INSERT OR IGNORE INTO s (i, k) VALUES ('a', 1), ('a', 2), ('b', 3);
			ALTER TABLE a RENAME e TO entity; ALTER TABLE a RENAME x TO "at"; ALTER TABLE a ALTER v TYPE BIGINT;
			INSERT INTO a VALUES (1, 1, NULL, 6)`)
		m.run("INSERT INTO s VALUES ('a', 4)")
		m.has("the subscription", keyed, "a 2; a 4")
		m.refuses("ALTER STREAM s RENAME k TO I", leat.ErrExists)
		m.refuses("ALTER STREAM s RENAME k TO _leat_seq", leat.ErrInvalid, "reserved")
		m.refuses("ALTER STREAM s RENAME kk TO j", leat.ErrInvalid, "no column")
		m.inEveryStorage(func() {
			described := rig.Need(m.DB.Describe(m.Ctx, "s"))(m)
			rig.Same(m, "the keys", fmt.Sprint(described.Key, described.Identity), "[i] [k]")
			m.gives("SELECT _leat_id FROM s WHERE k = 1", ids)
			m.scans("s", "a 1; a 2; a 4", leat.Key("a"))
			m.gives(`FROM a WHERE entity = 1 AND "at" = 1`, "1 1 5 6")
		})
	})
}

func TestWhatFollowsARelationOutlastsItsName(t *testing.T) {
	type number struct{ N int32 }
	eachMigrating(t, func(m migrating) {
		m.run("CREATE STREAM e (n INT); CREATE STREAM other (n INT)")
		handle := rig.Need(leat.Use[number](m.Ctx, m.DB, "e"))(m)
		cursor := rig.Need(handle.Append(m.Ctx, []number{{1}}))(m).Cursor
		plain, named := m.subscribe("e"), m.subscribe("e", leat.Named("reader"))
		both := m.subscribe("other", leat.Also("e"), leat.FromStart())
		told := m.subscribe("leat_catalog", leat.Key("e"))
		share(m.Rig, "e", leat.SubscriptionOptions{})
		bothCursor := both.cursor

		m.run("ALTER STREAM e RENAME TO f")
		m.refuses("FROM e", leat.ErrNotFound)
		m.run("CREATE STREAM e (n INT); INSERT INTO e VALUES (-1), (-2)")
		m.reconnect()
		rig.Need(handle.Append(m.Ctx, []number{{2}}))(m)
		m.has("a subscription", plain, "2")
		m.has("a named one", named, "2")
		m.has("one to several", both, "1; 2")
		rig.Same(m, "what a subscriber to the old name is told", len(told.rows), 2)
		m.gives("SELECT name, definition->>'name' FROM leat_catalog WHERE action = 'rename'", "e f; f f")
		m.refuses("ALTER STREAM mail_parked RENAME TO g", leat.ErrInvalid, "parks")
		m.refuses("ALTER STREAM leat_catalog RENAME TO g", leat.ErrInvalid)
		m.refuses("ALTER STREAM f RENAME TO E", leat.ErrExists)
		m.refuses("ALTER STREAM f RENAME TO _leat_f", leat.ErrInvalid, "reserved")

		m.Reopen()
		m.has("after a cursor", m.subscribe("f", leat.After(cursor)), "2")
		m.has("after a cursor of several", m.subscribe("other", leat.Also("f"), leat.After(bothCursor)), "2")
		m.has("a named one that is held again", m.subscribe("f", leat.Named("reader")), "2")
		m.Refused(m.subscribe("e", leat.After(cursor)).err, leat.ErrInvalid, `now "f"`)
		hire[number](m.Rig, 1).next(1, 1)
		m.run("ALTER STREAM f RENAME TO F; DROP STREAM e; ALTER STREAM F RENAME TO e")
		m.has("under its first name again", m.subscribe("e", leat.After(cursor)), "2")
	})
}

func TestOnlyOneOfTheRacersForANameGetsIt(t *testing.T) {
	localMigrating(t, func(m migrating) {
		for round := range 5 {
			name := fmt.Sprint("wanted", round)
			m.run(fmt.Sprintf("CREATE STREAM a%d (n INT); CREATE STREAM b%[1]d (n INT)", round))
			outcomes := make(chan error)
			for _, racer := range []string{
				"ALTER STREAM a%d RENAME TO %s", "ALTER STREAM b%d RENAME TO %s", "CREATE STREAM %[2]s (c%[1]d INT)",
			} {
				go func() { outcomes <- rig.ErrorOf(m.DB.Exec(m.Ctx, fmt.Sprintf(racer, round, name))) }()
			}
			won := 0
			for range 3 {
				if err := <-outcomes; err == nil {
					won++
				} else if !errors.Is(err, leat.ErrExists) {
					m.Fatal(err)
				}
			}
			rig.Same(m, "winners", won, 1)
		}
	})
}

// In these queries $S and $T are a stream and a table, $K their key and $N a number.
var queriesAcrossMigrations = []string{
	"SELECT * FROM $S WHERE $N > 1",
	"SELECT $K AS k, $N * 2 AS twice FROM $S WHERE $K <> 'z'",
	"SELECT $K AS k, sum($N) AS total, max($N) AS most, sum(d) AS d FROM $S GROUP BY $K",
	"SELECT $N AS n, count(*) AS c FROM $T GROUP BY $N",
	"SELECT $K AS k, $N AS n FROM $T",
	"SELECT $S.$N + $T.$N AS n FROM $S JOIN $T USING ($K) ORDER BY 1 DESC LIMIT 3",
}

func TestLastingQueriesStayEqualToTheirQuery(t *testing.T) {
	eachMigrating(t, func(m migrating) {
		m.run(`CREATE STREAM s (k TEXT, n INT NOT NULL, d DECIMAL(4,1)) KEY (k);
			CREATE TABLE t (k TEXT PRIMARY KEY, n INT)`)
		names := strings.NewReplacer("$S", "s", "$T", "t", "$K", "k", "$N", "n")
		var followers []*folded
		for i, query := range queriesAcrossMigrations {
			m.run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, names.Replace(query)))
			followers = append(followers, m.live(names.Replace(query)))
		}
		m.run(`CREATE MATERIALIZED VIEW above AS SELECT max(most) AS most FROM v2;
			CREATE STREAM o (k TEXT, n BIGINT); CREATE TRANSFORM copy INTO o AS SELECT k, n FROM s`)
		ofView, ofTarget := m.live("FROM v3"), m.live("SELECT count(*), sum(n) FROM o")
		check := func(script string) {
			m.Helper()
			m.run(names.Replace(script))
			for i, query := range queriesAcrossMigrations {
				want := m.query(names.Replace(query))
				m.gives(fmt.Sprint("FROM v", i), want)
				if followers != nil {
					m.has(query, followers[i], want)
				}
			}
			m.gives("FROM above", m.query(names.Replace("SELECT max($N) FROM $S")))
		}
		check("INSERT INTO $S VALUES ('a', 1, 0.5), ('b', 2, 1.5); INSERT INTO $T VALUES ('a', 1), ('b', 1), ('c', 3)")
		m.OK(m.DB.Seal(m.Ctx))

		m.run(`ALTER STREAM s RENAME k TO was_k; ALTER STREAM s RENAME n TO k; ALTER STREAM s RENAME was_k TO n;
			ALTER TABLE t RENAME k TO was_k; ALTER TABLE t RENAME n TO k; ALTER TABLE t RENAME was_k TO n;
			ALTER STREAM s RENAME TO was_s; ALTER TABLE t RENAME TO s; ALTER STREAM was_s RENAME TO t;
			ALTER STREAM o RENAME n TO amount; ALTER STREAM o ADD n TEXT; ALTER STREAM o RENAME TO p`)
		names = strings.NewReplacer("$S", "t", "$T", "s", "$K", "n", "$N", "k")
		check("INSERT INTO $S VALUES ('a', 3, 2.5); UPDATE $T SET $N = 2 WHERE $K = 'a'")
		for i, f := range followers {
			rig.Same(m, "resets of "+queriesAcrossMigrations[i], f.resets, 0)
		}
		m.reconnect()
		check(`ALTER STREAM $S ALTER $N TYPE BIGINT; ALTER TABLE $T ALTER $N TYPE BIGINT;
			ALTER STREAM $S ALTER d TYPE DECIMAL(8,3); ALTER STREAM $S ALTER $N DROP NOT NULL;
			INSERT INTO $S VALUES ('b', 5000000000, 0.125), ('c', NULL, NULL)`)
		check("UPDATE $T SET $N = 6000000000 WHERE $K = 'b'; DELETE FROM $T WHERE $K = 'c'")
		m.has("a live query of a view", ofView, "2 1; 6000000000 1")
		m.has("a live query of a target", ofTarget, "5 5000000006")

		cursor := followers[0].cursor
		m.OK(m.DB.Seal(m.Ctx))
		m.Reopen()
		followers = nil
		check("INSERT INTO $S VALUES ('c', 7, 0); UPDATE $T SET $N = 6000000000")
		m.has("a live query that resumes", m.live("SELECT * FROM s WHERE n > 1", leat.After(cursor)), "c 7 0.000")
		m.gives("SELECT count(n), sum(amount) FROM p", "0 5000000013")
		m.gives("FROM v3 WHERE n = 6000000000", "6000000000 2")
		m.gives("FROM v3 AT (VERSION => 2)", "1 2; 3 1")
	})
}

func TestAHistoryGoesOnAcrossMigrationsWithNoReset(t *testing.T) {
	eachMigrating(t, func(m migrating) {
		m.run("CREATE ATTRIBUTE TABLE a (e INT, x INT, v INT) ENTITY (e) AXIS (x); INSERT INTO a VALUES (1, 1, 1)")
		const query = "STREAM HISTORICAL SELECT e, x, v FROM a"
		history := m.live(query)
		cursor := history.cursor
		m.run(`ALTER TABLE a RENAME e TO entity; ALTER TABLE a RENAME v TO w; ALTER TABLE a RENAME TO b;
			INSERT INTO b VALUES (1, 1, 2); ALTER TABLE b ALTER w TYPE BIGINT; INSERT INTO b VALUES (1, 1, 5000000000)`)
		m.has("the history", history, "1 1 1; 1 1 2; 1 1 5000000000")
		rig.Same(m, "resets", history.resets, 0)
		m.has("after a cursor", m.live(query, leat.After(cursor)), "1 1 2; 1 1 5000000000")
	})
}

func TestATransformNeverWritesAWrongValue(t *testing.T) {
	type in struct{ N int64 }
	type out struct {
		ID    int64 `leat:"id,primary"`
		Twice int64
	}
	localMigrating(t, func(m migrating) {
		m.run("CREATE STREAM s (n INT); CREATE TRANSFORM narrow INTO o AS SELECT n FROM s; INSERT INTO s VALUES (1)")
		m.OK(leat.DeclareTransform(m.Ctx, m.DB, "doubling", "s", "t", func(c leat.Change[in]) ([]out, error) {
			return []out{{int64(c.Seq), 2 * c.Row.N}}, nil
		}))
		m.run(`ALTER STREAM s RENAME n TO amount; ALTER STREAM s ALTER amount TYPE BIGINT; ALTER STREAM s RENAME TO f;
			ALTER TABLE t RENAME id TO k; ALTER TABLE t RENAME twice TO id; INSERT INTO f VALUES (2)`)
		m.gives("FROM o", "1; 2")
		m.run("INSERT INTO f VALUES (5000000000)")
		m.gives("SELECT k, id FROM t", "1 2; 2 4; 3 10000000000")
		m.refuses("FROM o", leat.ErrStalled, "5000000000")
		m.run("ALTER STREAM o ALTER n TYPE BIGINT; ALTER TRANSFORM narrow RESUME")
		m.gives("FROM o", "1; 2; 5000000000")
	})
}

func TestPlainViewsAndTablesWithNoKeyOutlastMigrations(t *testing.T) {
	localMigrating(t, func(m migrating) {
		m.run(`CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (1), (2); CREATE VIEW plain AS SELECT n FROM t;
			CREATE MATERIALIZED VIEW kept AS SELECT n, count(*) AS c FROM plain GROUP BY n`)
		m.OK(m.DB.Seal(m.Ctx))
		live := m.live("FROM plain")
		m.run(`ALTER TABLE t RENAME n TO a; ALTER TABLE t ADD n TEXT DEFAULT 'x'; ALTER TABLE t ALTER a TYPE BIGINT;
			ALTER TABLE t RENAME TO u; CREATE TABLE t (n INT);
			UPDATE u SET a = 5000000000 WHERE _leat_seq = 1; DELETE FROM u WHERE a = 2`)
		m.has("a live query", live, "1; 5000000000")
		m.inEveryStorage(func() {
			m.gives("FROM u", "1 x; 5000000000 x")
			m.gives("FROM plain", "1; 5000000000")
			m.gives("FROM kept", "1 1; 5000000000 1")
		})
		m.run(`CREATE OR REPLACE MATERIALIZED VIEW kept AS SELECT a AS n, count(*) + 1 AS c FROM u GROUP BY a;
			ALTER TABLE u ALTER a TYPE HUGEINT; UPDATE u SET a = 1`)
		m.inEveryStorage(func() { m.gives("FROM kept", "1 3") })
	})
}

func TestABulkIngestOutlastsMigrations(t *testing.T) {
	localMigrating(t, func(m migrating) {
		type row struct {
			N   int32 `leat:",primary"`
			V   int32
			Pad string
		}
		pad := strings.Repeat("x", 900<<10)
		for _, relation := range []string{"STREAM s (n INT", "TABLE t (n INT PRIMARY KEY"} {
			kind, name := strings.Fields(relation)[0], strings.Fields(relation)[1]
			m.run("CREATE " + relation + ", v INT, pad TEXT)")
			rows := func(yield func(messages.Rows, error) bool) {
				for n := range int32(12) {
					yield(messages.Structs([]row{{n, -1, pad}}), nil)
				}
				m.run(fmt.Sprintf(`ALTER %s %s RENAME v TO w; ALTER %[1]s %[2]s ALTER w TYPE BIGINT;
					ALTER %[1]s %[2]s ADD v INT NOT NULL DEFAULT 2; ALTER %[1]s %[2]s RENAME TO new_%[2]s`, kind, name))
			}
			rig.Need(m.DB.Ingest(m.Ctx, name, rows))(m)
			m.gives("SELECT sum(w), sum(v) FROM new_"+name, "-12 24")
		}
	})
}
