//go:build cgo

package readers_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// shownScript returns the statements that SHOW CREATE gives for some relations.
func shownScript(t *testing.T, db *leat.DB, names ...string) (script string) {
	t.Helper()
	for _, name := range names {
		rows, err := leat.Select[struct{ SQL string }](t.Context(), db, "SHOW CREATE "+messages.QuoteName(name))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, row := range rows {
			script += row.SQL + "\n"
		}
	}
	return script
}

// declared returns what Describe says of a relation, without what depends on its history.
func declared(t *testing.T, db *leat.DB, name string) messages.Relation {
	t.Helper()
	r, err := db.Describe(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	kept := messages.Relation{Definition: r.Definition, Retired: r.Retired, Retention: r.Retention}
	if d := r.Derived; d != nil {
		kept.Derived = &messages.Derived{
			Sources: d.Sources, Into: d.Into, Columns: d.Columns, Unique: d.Unique,
			Selection: d.Selection, Options: d.Options,
		}
	}
	return kept
}

// recreated returns a new store that has run the output of SHOW CREATE, after checking that it has equal relations.
func recreated(t *testing.T, db *leat.DB, names []string, others ...string) *leat.DB {
	t.Helper()
	script := shownScript(t, db, names...)
	made := open(t, script)
	for _, name := range append(names, others...) {
		if got, want := declared(t, made, name), declared(t, db, name); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\nmakes %+v, %+v\n want %+v, %+v", script, got, got.Derived, want, want.Derived)
		}
	}
	return made
}

func TestShowCreateMakesAnEqualRelationWhateverItsNames(t *testing.T) {
	t.Parallel()
	const odd = `"; --'é /* ` + "\\$$"
	spell := strings.NewReplacer("«", `"`, "»", strings.ReplaceAll(odd, `"`, `""`)+`"`).Replace
	db := open(t, spell(`
		CREATE TABLE «t» («id» BIGINT, "key" TEXT DEFAULT 'it''s; --',
			"check" DECIMAL(5,2) NOT NULL DEFAULT -1.5 UNIQUE,
			n INTEGER CHECK (n > 0 -- a comment
			), s STRUCT(«f» BYTES(4), "select" MAP(TEXT, TIME))[],
			at TIMESTAMPTZ DEFAULT now(), u UUID DEFAULT uuid(),
			PRIMARY KEY («id», "key"), CONSTRAINT «c» UNIQUE (n, u)) KEY («id»);
		CREATE UNIQUE INDEX «i» ON «t» (u); CREATE INDEX j ON «t» (n, "key");
		ALTER TABLE «t» RENAME n TO «n»; ALTER TABLE «t» ALTER «n» TYPE HUGEINT;
		ALTER TABLE «t» SET RETENTION INTERVAL 36 HOURS;
		CREATE TABLE keyless (a INTERVAL DEFAULT INTERVAL 1 DAY, j JSON); ALTER TABLE keyless RETIRE;
		CREATE ATTRIBUTE TABLE a (e TEXT, «x» DATE, p DOUBLE) ENTITY (e) AXIS («x»);
		ALTER TABLE a SET RETENTION '1500 milliseconds';
		CREATE STREAM «s» (k TEXT NOT NULL, n INTEGER NOT NULL, ok BOOLEAN, d DATE, f FLOAT) KEY (k) IDENTITY (k, n);
		CREATE SUBSCRIPTION «m» ON «s» WHERE k IN ('it''s', '1') AND n BETWEEN -1 AND 9 AND NOT ok AND d IS NOT NULL
			AND d > '2026-01-02' AND f < 0.1 AND _leat_seq > 3 WITH (shared, ack_wait = '90s', max_attempts = 2);
		CREATE SUBSCRIPTION whole ON a;
		CREATE VIEW «v» («w») AS SELECT n, k FROM «s» -- a comment
		; CREATE MATERIALIZED VIEW «mv» AS SELECT k, count(*) AS «n» FROM «v» GROUP BY k;
		ALTER MATERIALIZED VIEW «mv» SET RETENTION INTERVAL 7 DAYS;
		CREATE TRANSFORM «tr» INTO «o» AS SELECT k FROM «s» WHERE ok`))
	names := []string{
		"t" + odd, "keyless", "a", "s" + odd, "m" + odd, "whole", "v" + odd, "mv" + odd, "o" + odd, "tr" + odd,
	}
	made := recreated(t, db, names, "i"+odd, "j")
	if got, want := shownScript(t, made, names...), shownScript(t, db, names...); got != want {
		t.Errorf("the copy is shown as\n%s\nwant\n%s", got, want)
	}
}

func TestShowCreateSpellsAQueryWithTheNamesOfNow(t *testing.T) {
	t.Parallel()
	views := map[string]string{
		"star":    "SELECT * EXCLUDE (unused) FROM e WHERE n > 1",
		"grouped": "SELECT k, sum(n) AS n, max(e.m) FROM e GROUP BY k HAVING sum(n) > 1",
		"aliased": "SELECT n + 1 AS extra, x.m, _leat_seq AS seq FROM e x WHERE extra > 2",
		"joined":  "SELECT * FROM e NATURAL JOIN other",
		"nested": "WITH f AS (SELECT n FROM e) SELECT n, " +
			"(SELECT max(_leat_seq) FROM e) AS z FROM f ORDER BY n LIMIT 2",
		"untouched": "WITH f AS (SELECT k FROM e) SELECT DISTINCT k FROM f",
	}
	db := open(t, `CREATE STREAM e (k TEXT, n INTEGER, m INTEGER, unused TEXT);
		CREATE TABLE other (k TEXT, extra INTEGER);
		CREATE TRANSFORM copies INTO o AS SELECT n, m * 2 AS twice FROM e WHERE n > 1;
		CREATE SUBSCRIPTION s ON e WHERE n > 1`)
	names := []string{"f", "other", "o", "copies", "s"}
	var read []string
	for name, query := range views {
		exec(t, db, "CREATE VIEW "+name+" AS "+query+"; CREATE MATERIALIZED VIEW kept_"+name+" AS "+query)
		read = append(read, name, "kept_"+name)
	}
	exec(t, db, `ALTER STREAM e RENAME n TO swapped; ALTER STREAM e RENAME m TO n; ALTER STREAM e RENAME swapped TO m;
		ALTER STREAM e ADD extra INTEGER; ALTER STREAM e RENAME TO f; CREATE STREAM e (n TEXT);
		ALTER STREAM o RENAME twice TO doubled`)
	made := recreated(t, db, append(names, read...))
	const rows = "INSERT INTO f VALUES ('a', 1, 10, 'u', 0), ('a', 2, 20, 'u', 0), ('b', 3, 30, 'u', 9);" +
		"INSERT INTO other VALUES ('a', 5)"
	exec(t, db, rows)
	exec(t, made, rows)
	for _, name := range append(read, "o") {
		query := "FROM " + name + " ORDER BY ALL"
		want, err := answer(t, db, query)
		if err != nil || strings.HasSuffix(want, ": ") {
			t.Fatalf("%s gave %q, %v", name, want, err)
		}
		expect(t, made, query, want)
	}
	expect(t, db, "SHOW CREATE VIEW kept_star",
		`sql: CREATE MATERIALIZED VIEW "kept_star" AS SELECT f.k AS k, f.m AS n, f.n AS m FROM f WHERE (f.m > 1);`)
}

func TestShowCreateRefusesWhatNoStatementMakes(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM e (k TEXT NOT NULL, n INTEGER, b BLOB) KEY (k); CREATE INDEX i ON e (k);
		CREATE VIEW lost AS FROM e; CREATE VIEW spared AS SELECT k FROM e; ALTER STREAM e DROP n;
		ALTER STREAM e SET RETENTION INTERVAL 90 MINUTES`)
	for name, selection := range map[string]leat.ReadOption{
		"keyed": leat.Key("a"),
		"bytes": leat.Where("b", messages.Equal, []byte{0xd7, 0x6d, 0xf8}), // which is shown as 1234
	} {
		if err := db.DeclareSubscription(t.Context(), name, "e", leat.SubscriptionOptions{}, selection); err != nil {
			t.Fatal(err)
		}
		refused(t, db, "SHOW CREATE SUBSCRIPTION "+name, leat.ErrUnsupported, "a program gave it")
	}
	refused(t, db, "SHOW CREATE lost", leat.ErrUnsupported, "was written as FROM e")
	expect(t, db, "SHOW CREATE TABLE spared", `sql: CREATE VIEW "spared" AS SELECT k FROM e;`)
	expect(t, db, "SHOW CREATE INDEX i", `sql: CREATE INDEX "i" ON "e" ("k");`)
	refused(t, db, "SHOW CREATE VIEW e", leat.ErrInvalid, "is a stream, not a view")
	refused(t, db, "SHOW CREATE table", leat.ErrNotFound, `"table"`)
	refused(t, db, "SHOW CREATE leat_catalog", leat.ErrInvalid, "every store has it")
}
