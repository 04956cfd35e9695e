//go:build cgo

package conformance_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestOldRowsKeepTheDefaultThatTheirColumnWasAddedWith(t *testing.T) {
	localMigrating(t, func(m migrating) {
		m.run(`CREATE STREAM s (id INT); CREATE TABLE t (id INT PRIMARY KEY);
			INSERT INTO s VALUES (1); INSERT INTO t VALUES (1), (2)`)
		m.OK(m.DB.Seal(m.Ctx))
		write := func(name, row string, options ...leat.WriteOption) leat.Receipt {
			return rig.Need(m.DB.Append(m.Ctx, name, messages.JSON([]byte(row)), options...))(m)
		}
		write("s", `{"id": 2}`, leat.Producer("p", 1))
		write("t", `{"id": 5}`, leat.At(time.Now().Add(time.Minute)))
		for _, relation := range []string{"STREAM s", "TABLE t"} {
			name := relation[len(relation)-1:]
			m.run(fmt.Sprintf(`ALTER %s ADD COLUMN c INT NOT NULL DEFAULT 7; CREATE INDEX %s_c ON %[2]s (c);
				INSERT INTO %[2]s (id) VALUES (3); ALTER %[1]s ALTER c TYPE BIGINT;
				ALTER %[1]s ALTER c SET DEFAULT 8; INSERT INTO %[2]s (id) VALUES (4)`, relation, name))
		}
		rig.Same(m, "a repeat is one", write("s", `{"id": 2}`, leat.Producer("p", 1)).Duplicate, true)
		m.run("CREATE MATERIALIZED VIEW v AS SELECT c, count(*) AS n FROM t GROUP BY c; FROM v")
		live := m.live("FROM t WHERE c = 7")
		m.run("UPDATE t SET c = 9 WHERE id = 2")
		time.Sleep(2 * time.Minute) // the timer's write comes now, and so gets the new default
		m.has("a live query", live, "1 7; 3 7")
		m.inEveryStorage(func() {
			m.gives("FROM s", "1 7; 2 7; 3 7; 4 8")
			m.gives("SELECT id FROM s WHERE c = 7", "1; 2; 3")
			m.gives("SELECT id FROM s WHERE c < 8", "1; 2; 3")
			m.scans("s", "1 7; 2 7; 3 7", leat.Where("c", messages.Equal, 7))
			m.scans("s", "1 7; 2 7; 3 7; 4 8", leat.Where("c", messages.IsNotNull))
			m.scans("s", "", leat.Where("c", messages.IsNull))
			m.gives("SELECT id FROM t WHERE c = 7", "1; 3")
			m.gives("FROM t AT (VERSION => 2)", "1 7; 2 7")
			m.gives("FROM v", "7 2; 8 2; 9 1")
		})
	})
}

func TestSQLAndScansAgreeOnAnAddedDefaultOfEachType(t *testing.T) {
	localMigrating(t, func(m migrating) {
		m.run("CREATE STREAM s (id INT); INSERT INTO s VALUES (1)")
		m.OK(m.DB.Seal(m.Ctx))
		for i, column := range []string{
			"TEXT DEFAULT ''", "TEXT DEFAULT 'it''s ) --'", `BLOB DEFAULT '\x00a'`, "BOOLEAN DEFAULT false",
			"FLOAT DEFAULT 0.1", "DOUBLE DEFAULT '-Infinity'", "DECIMAL(38,2) DEFAULT -1.5", "HUGEINT DEFAULT -1",
			"DATE DEFAULT '0001-02-03'", "TIMESTAMP_NS DEFAULT '2020-01-02 03:04:05.123456789'",
			"TIMESTAMP DEFAULT '2020-01-02 03:04:05'", "TIME DEFAULT '01:02:03'", "INTERVAL DEFAULT '1 month 2 hours'",
			"UUID DEFAULT '00000000-0000-0000-0000-000000000001'", `JSON DEFAULT '{"a": 1}'`, "TEXT[] DEFAULT '[]'",
			`MAP(TEXT, INT[]) DEFAULT '{"a": [1, null], "b": null}'`, `STRUCT("a b" INT) DEFAULT '{"a b": 1}'`,
			"TIMESTAMPTZ DEFAULT now()", "DATE DEFAULT current_date",
		} {
			m.run(fmt.Sprintf("ALTER STREAM s ADD c%d %s NOT NULL", i, column))
		}
		added := time.Now()
		scanned := m.text(m.DB.Scan(m.Ctx, "s"))
		time.Sleep(time.Minute)
		m.inEveryStorage(func() { m.gives("FROM s", scanned) })
		m.gives("SELECT c0, c1, c6, c17 FROM s", ` it's ) -- -1.50 {"a b":1}`)
		at := rig.Need(leat.Select[time.Time](m.Ctx, m.DB, "SELECT c18 FROM s"))(m)[0]
		rig.Same(m, "how long before the last migration now() was", added.Sub(at).Round(time.Second), 0)

		m.refuses("ALTER STREAM s ADD u UUID DEFAULT uuid()", leat.ErrUnsupported, "SET DEFAULT")
		m.refuses("ALTER STREAM s ADD u INT NOT NULL", leat.ErrInvalid, "DEFAULT")
		m.refuses("ALTER STREAM s ADD u INT NOT NULL DEFAULT NULL", leat.ErrInvalid, "DEFAULT")
	})
}

func TestMigrateAddsAPlainFieldThatHasADefault(t *testing.T) {
	type before struct{ N int64 }
	type after struct {
		N    int64
		Unit string `leat:",default='m'"`
	}
	eachMigrating(t, func(m migrating) {
		rig.Need(rig.Need(leat.Declare[before](m.Ctx, m.DB, "s"))(m).Append(m.Ctx, []before{{1}}))(m)
		newer := rig.Need(leat.Migrate[after](m.Ctx, m.DB, "s"))(m)
		rig.Need(rig.Need(leat.Migrate[before](m.Ctx, m.DB, "s"))(m).Append(m.Ctx, []before{{2}}))(m)
		replayed := rig.NewFollower(m, newer.Subscribe(m.Ctx, leat.FromStart())).Replay()
		rig.Same(m, "the rows", rig.RowsIn(replayed), []after{{1, "m"}, {2, "m"}})
	})
}

func TestConstraintsHoldAcrossMigrations(t *testing.T) {
	localMigrating(t, func(m migrating) {
		for _, relation := range []string{"STREAM s", "TABLE t"} {
			name := relation[len(relation)-1:]
			m.run(fmt.Sprintf("CREATE %s (n INT UNIQUE CHECK (n <> 0)); INSERT INTO %s VALUES (-1)", relation, name))
			m.OK(m.DB.Seal(m.Ctx))
			m.run(fmt.Sprintf(`INSERT INTO %[2]s VALUES (2); ALTER %[1]s RENAME n TO a; ALTER %[1]s ALTER a TYPE BIGINT;
				ALTER %[1]s ADD c INT DEFAULT 1; INSERT INTO %[2]s VALUES (4294967295, 2)`, relation, name))
			m.refuses("ALTER "+relation+" ADD UNIQUE (c)", leat.ErrConflict)
			m.refuses("ALTER "+relation+" ADD CHECK (c IS NULL OR c > 1)", leat.ErrInvalid)
		}
		m.inEveryStorage(func() {
			for _, name := range []string{"s", "t"} {
				for _, taken := range []string{"-1", "2", "4294967295"} {
					m.refuses("INSERT INTO "+name+" (a) VALUES ("+taken+")", leat.ErrConflict)
				}
				m.refuses("INSERT INTO "+name+" (a) VALUES (0)", leat.ErrInvalid)
			}
		})
	})
}
