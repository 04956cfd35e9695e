//go:build cgo

package conformance_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestOldRowsAreReadInTheirWiderTypes(t *testing.T) {
	for _, c := range []struct{ from, to, old, added, want string }{
		{"INTEGER", "BIGINT", "-7", "5000000000", "1 -7; 2 NULL; 3 5000000000"},
		{"BIGINT", "HUGEINT", "-7", "18446744073709551616", "1 -7; 2 NULL; 3 18446744073709551616"},
		{"UBIGINT[]", "HUGEINT[]", "[18446744073709551615]", "[-1]", "1 [18446744073709551615]; 2 NULL; 3 [-1]"},
		{"DECIMAL(4,2)", "DECIMAL(9,4)", "-12.34", "0.1234", "1 -12.3400; 2 NULL; 3 0.1234"},
		{"FLOAT", "DOUBLE", "0.1", "0.1", "1 0.10000000149011612; 2 NULL; 3 0.1"},
		{"INTEGER[]", "BIGINT[]", "[1, NULL]", "[]", "1 [1,null]; 2 NULL; 3 []"},
		{"MAP(INTEGER, FLOAT)", "MAP(BIGINT, DOUBLE)", "MAP {1: 0.5}", "MAP {}", `1 {"1":0.5}; 2 NULL; 3 {}`},
		{
			"STRUCT(a INTEGER, c TEXT)[]", "STRUCT(a BIGINT, b DATE, c TEXT)[]", "[{a: 1, c: 'x'}, NULL]", "NULL",
			`1 [{"a":1,"b":null,"c":"x"},null]; 2 NULL; 3 NULL`,
		},
	} {
		t.Run(c.to, func(t *testing.T) {
			localMigrating(t, func(m migrating) {
				m.run("CREATE STREAM s (id INT, v " + c.from + ")")
				m.run("CREATE TABLE t (id INT PRIMARY KEY, v " + c.from + ")")
				each := func(script string) {
					m.run(strings.ReplaceAll(script, "@", "s") + ";" +
						strings.NewReplacer("@", "t", "STREAM", "TABLE").Replace(script))
				}
				each("INSERT INTO @ VALUES (1, " + c.old + ")")
				m.OK(m.DB.Seal(m.Ctx))
				each("INSERT INTO @ VALUES (2, NULL); FROM @; ALTER STREAM @ ALTER v SET DATA TYPE " + c.to)
				each("INSERT INTO @ VALUES (3, " + c.added + ")")
				m.inEveryStorage(func() {
					for _, name := range []string{"s", "t"} {
						m.gives("FROM "+name, c.want)
						m.scans(name, c.want)
						m.gives("FROM "+name+" AT (VERSION => 1)", strings.Split(c.want, ";")[0])
					}
				})
			})
		})
	}
}

func TestAChangeThatCouldLoseAValueIsRefused(t *testing.T) {
	eachMigrating(t, func(m migrating) {
		m.run(`CREATE STREAM s (k INT, i INT NOT NULL, n BIGINT, d DECIMAL(6,2), f DOUBLE, p STRUCT(a INT, b INT))
			KEY (k) IDENTITY (i)`)
		for change, word := range map[string]string{
			"k TYPE BIGINT": "key", "i TYPE BIGINT": "identity", "k DROP NOT NULL": "key",
			"i DROP NOT NULL": "identity",
			"n TYPE INT":      "every value", "n TYPE UBIGINT": "every value", "n TYPE DOUBLE": "only widen",
			"n TYPE TEXT": "only widen", "f TYPE FLOAT": "only widen", "d TYPE DECIMAL(6,3)": "digits",
			"d TYPE DECIMAL(9,1)": "digits", "p TYPE STRUCT(a INT)": "fields", "p TYPE STRUCT(b INT, a INT)": "order",
			"p TYPE STRUCT(a TEXT, b INT)": `"a"`, "nn TYPE BIGINT": "no column",
		} {
			m.refuses("ALTER STREAM s ALTER COLUMN "+change, leat.ErrInvalid, word)
		}
		m.refuses("ALTER STREAM s ALTER n SET NOT NULL", leat.ErrUnsupported, "SET NOT NULL")
		m.refuses("ALTER STREAM s ALTER n TYPE BIGINT USING n + 1", leat.ErrUnsupported, "USING")
		m.Refused(rig.ErrorOf(m.DB.Alter(m.Ctx, "s", messages.WidenColumn{Name: "n"})), leat.ErrInvalid, "type")
		m.run("ALTER STREAM s ALTER n TYPE BIGINT; ALTER STREAM s ALTER n DROP NOT NULL")
		m.gives("SELECT count(*) FROM leat_catalog WHERE action = 'alter'", "0")
	})
}

func TestFiltersAndIndexesFindRowsOfEveryType(t *testing.T) {
	localMigrating(t, func(m migrating) {
		m.run(`CREATE STREAM s (n INT, d DECIMAL(4,1)); CREATE INDEX s_n ON s (n, d);
			CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE INDEX t_n ON t (n);
			INSERT INTO s VALUES (-1, 1.5), (7, 2.5); INSERT INTO t VALUES (1, -1), (2, 7); FROM t WHERE n = 7`)
		m.OK(m.DB.Seal(m.Ctx))
		m.run("INSERT INTO s VALUES (-1, 1.5); FROM s WHERE n = -1 AND d = 1.5")
		routed := m.subscribe("s", leat.Where("n", messages.Equal, -1), leat.Where("d", messages.Less, 2))
		m.run(`ALTER STREAM s ALTER n TYPE BIGINT; ALTER STREAM s ALTER d TYPE DECIMAL(6,2);
			ALTER STREAM s RENAME n TO amount; ALTER TABLE t ALTER n TYPE BIGINT`)
		later := m.subscribe("s", leat.Where("amount", messages.In, -1, 4294967295))
		m.run(`INSERT INTO s VALUES (-1, 1.5), (4294967295, 0.15), (-1, 2.01);
			INSERT INTO t VALUES (3, -1); UPDATE t SET n = 4294967295 WHERE id = 2`)
		m.has("a subscription from before", routed, "-1 1.50")
		m.has("a subscription from after", later, "-1 1.50; -1 2.01; 4294967295 0.15")
		m.inEveryStorage(func() {
			m.scans("s", "-1 1.50; -1 1.50; -1 1.50",
				leat.Where("amount", messages.Equal, -1), leat.Where("d", messages.Equal, 1.5))
			m.scans("s", "4294967295 0.15; 7 2.50", leat.Where("amount", messages.Greater, 0))
			m.gives("FROM s WHERE d > 2.2", "7 2.50")
			m.gives("SELECT id FROM t WHERE n = -1", "1; 3")
			m.gives("SELECT id FROM t WHERE n IN (7, 4294967295)", "2")
		})
		index := rig.Need(m.DB.Describe(m.Ctx, "s_n"))(m)
		rig.Same(m, "the index's columns", index.Derived.Columns, []string{"amount", "d"})
	})
}

func TestAStoredSelectionOutlastsAWidening(t *testing.T) {
	type amount struct{ N int64 }
	eachMigrating(t, func(m migrating) {
		m.run("CREATE STREAM s (n INT); INSERT INTO s VALUES (1), (9)")
		large := leat.Where("n", messages.Greater, 5)
		share(m.Rig, "s", leat.SubscriptionOptions{}, large)
		workers := hire[amount](m.Rig, 1)
		m.subscribe("s", leat.Named("reader"), leat.FromStart(), large)
		m.run("ALTER STREAM s ALTER n TYPE BIGINT; INSERT INTO s VALUES (2), (5000000000)")
		for _, want := range []amount{{9}, {5000000000}} {
			job := <-workers.jobs
			rig.Same(m, "a job", job.Row, want)
			job.answer <- nil
		}
		workers.stop()
		m.Reopen()
		share(m.Rig, "s", leat.SubscriptionOptions{}, large)
		m.has("the named subscription", m.subscribe("s", leat.Named("reader"), large), "5000000000; 9")
	})
}

func TestATypedSubscriptionGoesOnWhileItsStructFits(t *testing.T) {
	type point struct{ X int32 }
	type narrow struct {
		N int32
		P point
	}
	type wide struct{ N *int64 }
	eachMigrating(t, func(m migrating) {
		old := rig.Need(leat.Declare[narrow](m.Ctx, m.DB, "s"))(m)
		narrowly := rig.NewFollower(m, old.Subscribe(m.Ctx, leat.FromStart()))
		widely := rig.NewFollower(m, rig.Need(leat.Use[wide](m.Ctx, m.DB, "s"))(m).Subscribe(m.Ctx, leat.FromStart()))
		narrowly.Replay()
		widely.Replay()
		rig.Need(old.Append(m.Ctx, []narrow{{1, point{1}}}))(m)
		m.run(`ALTER STREAM s ALTER n TYPE BIGINT; ALTER STREAM s ALTER n DROP NOT NULL;
			ALTER STREAM s ALTER p TYPE STRUCT(x BIGINT, y TEXT)`)
		rig.Need(old.Append(m.Ctx, []narrow{{2, point{2}}}))(m)
		m.run(`ALTER STREAM s RENAME n TO amount; INSERT INTO s VALUES (3, {x: 3, y: 'y'});
			INSERT INTO s VALUES (5000000000, {x: 4, y: 'y'}), (NULL, {x: 5, y: 'y'})`)
		m.reconnect()
		rows, err := narrowly.Failure()
		rig.Same(m, "the narrow rows", rows, []narrow{{1, point{1}}, {2, point{2}}, {3, point{3}}})
		m.Refused(err, leat.ErrInvalid, "5000000000")
		want := []wide{{new(int64(1))}, {new(int64(2))}, {new(int64(3))}, {new(int64(5000000000))}, {nil}}
		rig.Same(m, "the wide rows", rig.RowsIn(widely.Through(5)), want)
	})
}

func TestWritesThatAMigrationOvertakesKeepTheirMeaning(t *testing.T) {
	eachMigrating(t, func(m migrating) {
		m.run("CREATE STREAM s (n INT, note TEXT); CREATE TABLE t (id INT PRIMARY KEY, n INT)")
		write := func(name, row string, options ...leat.WriteOption) (leat.Receipt, error) {
			return m.DB.Append(m.Ctx, name, messages.JSON([]byte(row)), options...)
		}
		first := rig.Need(write("s", `{"n": -1}`, leat.Producer("p", 1)))(m)
		soon := leat.At(time.Now().Add(time.Minute))
		rig.Need(write("s", `{"n": -2, "note": "timed"}`, soon))(m)
		rig.Need(write("t", `{"id": 1, "n": -2}`, soon))(m)
		tx := rig.Need(m.DB.Begin(m.Ctx))(m)
		rig.Need(tx.Exec(m.Ctx, "INSERT INTO t VALUES (2, 2)"))(m)

		m.run(`ALTER STREAM s ALTER n TYPE BIGINT; ALTER STREAM s RENAME n TO amount; ALTER STREAM s RENAME note TO n;
			ALTER STREAM s RENAME TO f; CREATE STREAM s (n INT);
			ALTER TABLE t ALTER n TYPE BIGINT; ALTER TABLE t RENAME id TO k`)
		m.Refused(rig.ErrorOf(tx.Commit(m.Ctx)), leat.ErrConflict)
		m.Reopen()
		first.Duplicate = true
		rig.Same(m, "a repeat", rig.Need(write("f", `{"amount": -1}`, leat.Producer("p", 1)))(m), first)
		m.Refused(rig.ErrorOf(write("f", `{"amount": 4294967295}`, leat.Producer("p", 1))), leat.ErrConflict)
		time.Sleep(2 * time.Minute)
		m.gives("SELECT amount, n FROM f", "-1 NULL; -2 timed")
		m.gives("SELECT k, n FROM t", "1 -2")
		m.gives("FROM s", "")
	})
}

func TestMigrateRenamesAndWidens(t *testing.T) {
	type before struct {
		ID   int64 `leat:"id,primary"`
		N    int32
		Note *string
	}
	type after struct {
		Key    int64   `leat:"key,primary,was=id"`
		N      *string `leat:"n,was=note"`
		Amount int64   `leat:",was=n"`
	}
	type swapped struct {
		Key    int64   `leat:"key,primary"`
		N      int64   `leat:"n,was=amount"`
		Amount *string `leat:",was=n"`
	}
	eachMigrating(t, func(m migrating) {
		old := rig.Need(leat.DeclareTable[before](m.Ctx, m.DB, "t"))(m)
		rig.Need(old.Insert(m.Ctx, []before{{1, 2, new("note")}}))(m)
		for range 2 {
			migrated := rig.Need(leat.MigrateTable[after](m.Ctx, m.DB, "t"))(m)
			rig.Same(m, "the rows", rig.Need(rig.Gather(migrated.Scan(m.Ctx)))(m), []after{{1, new("note"), 2}})
			rig.Need(leat.MigrateTable[after](m.Ctx, m.DB, "fresh"))(m)
		}
		m.gives("SELECT count(*) FROM leat_catalog WHERE action = 'alter'", "1")
		m.Refused(rig.ErrorOf(leat.MigrateTable[swapped](m.Ctx, m.DB, "fresh")), leat.ErrExists, "both")
	})
}

func TestAViewStallsRatherThanLoseAValueToAFinerScale(t *testing.T) {
	const large = "9000000000000000000000000000000000"
	localMigrating(t, func(m migrating) {
		m.run(`CREATE TABLE t (id INT PRIMARY KEY, k TEXT, v DECIMAL(34,0));
			CREATE MATERIALIZED VIEW sums AS SELECT k, sum(v) AS total FROM t GROUP BY k;
			INSERT INTO t SELECT i, 'a', ` + large + ` FROM range(2) r(i); FROM sums;
			UPDATE t SET v = 1; FROM sums; UPDATE t SET v = 2; FROM sums;
			ALTER TABLE t ALTER v TYPE DECIMAL(38,4)`)
		m.refuses("FROM sums AT (VERSION => 1)", leat.ErrStalled, "past values", `"sums" TRIM BEFORE 3`)
		m.run("ALTER MATERIALIZED VIEW sums TRIM BEFORE 3; ALTER MATERIALIZED VIEW sums RESUME")
		m.inEveryStorage(func() {
			m.gives("FROM sums", "a 4.0000")
			m.gives("FROM sums AT (VERSION => 2)", "a 2.0000")
			m.refuses("FROM sums AT (VERSION => 1)", leat.ErrTrimmed)
		})
	})
}
