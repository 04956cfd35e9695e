//go:build cgo

package readers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/readers/internal/duck"
)

// folderWithFile returns a folder that holds in.csv, and checks that it gains nothing.
func folderWithFile(t *testing.T) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "in.csv"), []byte("x\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if files, err := os.ReadDir(dir); len(files) != 1 {
			t.Errorf("the folder holds %v, %v", files, err)
		}
	})
	return dir
}

func TestSQLReachesOnlyRelations(t *testing.T) {
	t.Parallel()
	db, dir := open(t, twoStreams), folderWithFile(t)
	for _, sql := range []string{
		"FROM read_csv('DIR/in.csv')",
		"FROM system.main.read_text('DIR/in.csv')",
		"FROM glob('DIR/*')",
		"SELECT 1 FROM a ORDER BY (FROM READ_CSV('DIR/in.csv'))",
		"SELECT 1 LIMIT (FROM read_csv('DIR/in.csv'))",
		"FROM range((FROM read_csv('DIR/in.csv')))",
		"SELECT * REPLACE ((FROM read_csv('DIR/in.csv')) AS x) FROM plain",
		"WITH unused AS (FROM read_csv('DIR/in.csv')) SELECT 1",
		"PIVOT read_csv('DIR/in.csv') ON x",
		"INSERT INTO plain FROM read_csv('DIR/in.csv')",
		"INSERT INTO plain VALUES ((FROM read_csv('DIR/in.csv')))",
		"EXPLAIN FROM read_csv('DIR/in.csv')",
		"COPY a TO 'DIR/out.csv'",
		"ATTACH 'DIR/other.db'",
		"EXPORT DATABASE 'DIR/export'",
		"LOAD 'DIR/none.duckdb_extension'",
		"INSTALL 'DIR/none.duckdb_extension'",
		"SET memory_limit = '2GB'",
		"PRAGMA version",
		"CALL duckdb_tables()",
		"FROM duckdb_tables()",
		"FROM query('SELECT 1')",
		"SELECT current_setting('temp_directory')",
		"SELECT 'threads'.current_setting()",
		"SELECT current_query()",
	} {
		refused(t, db, strings.ReplaceAll(sql, "DIR", dir), leat.ErrInvalid, "not allowed")
	}
	for _, sql := range []string{
		"FROM '" + dir + "/in.csv'", "FROM duckdb_tables", "FROM pg_catalog.pg_tables", "FROM _leat_source_0, a",
	} {
		refused(t, db, sql, leat.ErrNotFound, "no relation")
	}
	refused(t, db, "SELECT 1; DROP STREAM plain", leat.ErrInvalid, "second statement")
	refused(t, db, "DROP STREAM plain; SELECT 1", leat.ErrInvalid, "second statement")
	refused(t, db, "WITH w AS (INSERT INTO plain VALUES (1) RETURNING *) FROM w", leat.ErrInvalid, "cannot write")
	expect(t, db, "FROM plain", "x: 7")
}

func TestDuckDBIsLockedBehindTheRewrite(t *testing.T) {
	t.Parallel()
	conn, dir := connect(t), folderWithFile(t)
	for sql, phrase := range map[string]string{
		"FROM read_csv('DIR/in.csv')":       "disabled",
		"COPY (SELECT 1) TO 'DIR/out.csv'":  "disabled",
		"LOAD 'DIR/none.duckdb_extension'":  "disabled",
		"SET enable_external_access = true": "locked",
	} {
		err := conn.Exec(t.Context(), strings.ReplaceAll(sql, "DIR", dir))
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: got %v, want %q", sql, err, phrase)
		}
	}
}

// connect returns a connection to a DuckDB that no store uses.
func connect(t *testing.T) *duck.Conn {
	t.Helper()
	db, err := duck.Open(duck.Config{Memory: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	conn, err := db.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Release)
	return conn
}
