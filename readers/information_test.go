//go:build cgo

package readers_test

import (
	"reflect"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

// inDuckDB spells the result of a query as [answer] does, after a script has run on DuckDB's own tables.
func inDuckDB(t *testing.T, script, query string) (*messages.Schema, string) {
	t.Helper()
	db, err := duck.Open(duck.Config{Memory: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	conn, err := db.Connect()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	if err := conn.Exec(t.Context(), script); err != nil {
		t.Fatal(err)
	}
	rows, err := conn.Query(t.Context(), query, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	rendered, err := render(func(yield func(*messages.Batch, error) bool) { yield(rows.Next()) })
	if err != nil {
		t.Fatal(err)
	}
	return rows.Schema(), rendered
}

func expectAsInDuckDB(t *testing.T, db *leat.DB, script, query string) {
	t.Helper()
	schema, want := inDuckDB(t, script, query)
	rows, err := db.Query(t.Context(), query)
	if err != nil {
		t.Fatal(err)
	}
	got, err := render(rows.Batches())
	if err != nil || got != want || !reflect.DeepEqual(rows.Schema().Columns(), schema.Columns()) {
		t.Errorf("%s\n got %v: %s, %v\nwant %v: %s", query, rows.Schema().Columns(), got, err, schema.Columns(), want)
	}
}

func TestInformationSchemaHasDuckDBsColumnsAndValues(t *testing.T) {
	t.Parallel()
	const script = `CREATE TABLE "It's ""t""\" (a INTEGER PRIMARY KEY, b BIGINT DEFAULT 3, c TEXT NOT NULL DEFAULT 'x',
		d DECIMAL(5,2), e FLOAT, f DOUBLE, g UBIGINT, h HUGEINT, i BOOLEAN, j BLOB, k UUID DEFAULT uuid(), l DATE,
		m TIMESTAMP, n TIMESTAMPTZ DEFAULT now(), o TIMESTAMP_NS, p JSON, q INTEGER[], r MAP(TEXT, INTEGER),
		s STRUCT(a INTEGER, "b c" TEXT, "select" DATE), t TIME, u INTERVAL, "null" VARCHAR(5));
		CREATE VIEW v AS SELECT a, d * 2 AS twice FROM "It's ""t""\"`
	db := open(t, script)
	expectAsInDuckDB(t, db, script, "FROM information_schema.tables ORDER BY table_name")
	expectAsInDuckDB(t, db, script, "FROM INFORMATION_SCHEMA.Columns ORDER BY table_name, ordinal_position")
}

func TestInformationSchemaListsOnlyUsersRelations(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	expect(t, db, "SELECT count(*) AS n FROM information_schema.tables, information_schema.columns", "n: 0")
	exec(t, db, twoStreams+`; CREATE INDEX i ON a (n); CREATE SUBSCRIPTION s ON a; ALTER STREAM b RETIRE;
		CREATE MATERIALIZED VIEW sums AS SELECT k, sum(v) AS v FROM a GROUP BY k;
		CREATE VIEW tables AS FROM plain; ALTER STREAM plain ALTER x TYPE BIGINT`)
	expect(t, db, "SELECT count(*) AS n FROM a, sums", "n: 6") // so that DuckDB has copies
	expect(t, db, `SELECT table_name AS name, table_type AS type, is_insertable_into AS open, count(*) AS n
		FROM information_schema.tables JOIN system.information_schema.columns c USING (table_name)
		WHERE c.table_schema = current_schema() AND tables.table_catalog = current_database() GROUP BY ALL ORDER BY 1`,
		"name type open n: a BASE TABLE YES 3; b BASE TABLE NO 3; plain BASE TABLE YES 1; "+
			"sums VIEW NO 2; tables VIEW NO 1")
	expect(t, db, "SELECT data_type FROM information_schema.columns WHERE table_name = ?",
		"data_type: BIGINT", "tables")
	expect(t, db, "SELECT k FROM b WHERE 'k' IN (SELECT column_name FROM information_schema.columns) ORDER BY k",
		"k: x; y")
}

func TestInformationSchemaIsReadAtTheQuerysMoment(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (name TEXT)")
	const names = "SELECT table_name FROM information_schema.tables"
	session := begun(t, db, "INSERT INTO s "+names)
	exec(t, db, "CREATE STREAM later (n INTEGER)")
	expect(t, session, names, "table_name: s")
	refusedCommit(t, session)
	expect(t, db, names, "table_name: later; s")
}

func TestWhatInformationSchemaLacksIsRefusedByName(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM tables (table_name TEXT)`)
	refused(t, db, "FROM information_schema.schemata", leat.ErrUnsupported, "information_schema.schemata")
	refused(t, db, "FROM information_schema.tables AT (VERSION => 1)", leat.ErrInvalid, "AT applies")
	for _, start := range []string{
		"EXPLAIN STREAM", "CREATE VIEW v AS", "CREATE MATERIALIZED VIEW v AS", "CREATE TRANSFORM t INTO tables AS",
	} {
		refused(t, db, start+" SELECT table_name FROM information_schema.tables",
			leat.ErrUnsupported, "information_schema")
	}
}

func TestSummarizeGivesWhatDuckDBDoes(t *testing.T) {
	t.Parallel()
	const script = `CREATE TABLE t (k TEXT, n INTEGER, day DATE); CREATE VIEW v AS SELECT n FROM t;
		INSERT INTO t VALUES ('x', 1, '2026-01-02'), ('y', 2, NULL), ('y', 6, NULL)`
	db := open(t, script)
	for _, query := range []string{
		"SUMMARIZE t", "SUMMARIZE v", "SUMMARIZE WITH w AS (FROM t) SELECT n + 1 FROM w WHERE k = 'y'",
		"SELECT s.max, t.k FROM (SUMMARIZE t) s JOIN t ON s.column_name = 'n' AND t.n = s.count - 1",
		"WITH t AS (SELECT 7 AS n) FROM (SUMMARIZE t)",
	} {
		expectAsInDuckDB(t, db, script, query)
	}
	expect(t, db, "SELECT max FROM (SUMMARIZE SELECT _leat_seq FROM t WHERE n < ?)", "max: 2", 5)
	expect(t, db, "SELECT column_name FROM (SUMMARIZE t), t WHERE _leat_seq = 1 ORDER BY 1", "column_name: day; k; n")
	refused(t, db, "SUMMARIZE duckdb_tables", leat.ErrNotFound, "no relation")
	refused(t, db, "SUMMARIZE FROM duckdb_settings()", leat.ErrInvalid, "not allowed")
	refused(t, db, "CREATE MATERIALIZED VIEW m AS SUMMARIZE t", leat.ErrInvalid, "SUMMARIZE")
}
