//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
)

const describeHeadings = "column_name column_type not_null key identity primary_key default check: "

func TestShowTablesListsWhatHasRows(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	expect(t, db, "SHOW TABLES", "name kind: ")
	exec(t, db, `CREATE TABLE "Orders" (id BIGINT PRIMARY KEY); CREATE STREAM logs (n INTEGER);
		CREATE INDEX i ON logs (n);
		CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM logs`)
	expect(t, db, "show all tables;", "name kind: logs stream; Orders table; v materialized view")
	refused(t, db, "SHOW logs", leat.ErrInvalid, "DESCRIBE")
	refused(t, db, "SHOW TABLES", leat.ErrInvalid, "no parameters", 1)
}

func TestDescribeGivesARelationsColumns(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams+`; CREATE TABLE "table" (id BYTES(4) PRIMARY KEY); CREATE INDEX i ON a (n);
		CREATE MATERIALIZED VIEW stalled AS SELECT k::INTEGER AS k FROM a`)
	for _, sql := range []string{"DESCRIBE a", `desc "A"`, "DESCRIBE STREAM a"} {
		expect(t, db, sql, describeHeadings+"k TEXT true true true false NULL NULL; "+
			"n INTEGER true true true false NULL NULL; v DOUBLE false false false false NULL NULL")
	}
	expect(t, db, "DESCRIBE table", describeHeadings+"id BYTES(4) true true false true NULL NULL")
	refused(t, db, "FROM stalled", leat.ErrStalled, "stopped")
	expect(t, db, "DESCRIBE stalled", describeHeadings+"k INTEGER false false false false NULL NULL")
	exec(t, db, "CREATE STREAM c (n INTEGER DEFAULT 1 + 1 CHECK (n > 0), m INTEGER, CHECK (n + m < 9))")
	expect(t, db, "DESCRIBE c", describeHeadings+"n INTEGER false false false false 2 (n > 0) AND (n + m < 9); "+
		"m INTEGER false false false false NULL (n + m < 9)")
	refused(t, db, "DESCRIBE plian", leat.ErrNotFound, `did you mean "plain"`)
	refused(t, db, "DESCRIBE i", leat.ErrInvalid, "no rows of its own")
	refused(t, db, "DESCRIBE", leat.ErrInvalid, "the name of a relation")
}

func TestDescribeDoesNotRunAQuery(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	const query = `DESCRIBE SELECT _leat_seq, k::INTEGER AS k, INTERVAL 1 DAY AS i
		FROM a, range(1e15::BIGINT) WHERE n = ? ORDER BY 2`
	expect(t, db, query, describeHeadings+"_leat_seq BIGINT false false false false NULL NULL; "+
		"k INTEGER false false false false NULL NULL; i INTERVAL false false false false NULL NULL", 1)
	refused(t, db, "DESCRIBE STREAM SELECT nope FROM a", leat.ErrInvalid, `"nope" not found`)
	refused(t, db, "DESCRIBE FROM read_csv('x')", leat.ErrInvalid, "not allowed")
}
