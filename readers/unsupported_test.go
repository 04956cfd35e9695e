//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
)

func TestWhatOtherDatabasesTakeIsRefusedByName(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE TABLE t (a INTEGER PRIMARY KEY, like TEXT)")
	for sql, name := range map[string]string{
		"CREATE TABLE u (LIKE t)":                                  "LIKE",
		"CREATE TABLE u (a INT) PARTITION BY RANGE (a)":            "PARTITION BY",
		"CREATE TABLE u (a INT) WITH (fillfactor = 70)":            "WITH (…)",
		"CREATE TABLE u AS SELECT * FROM t WITH NO DATA":           "WITH NO DATA",
		"CREATE VIEW u AS SELECT * FROM t WITH CHECK OPTION":       "WITH CHECK OPTION",
		"CREATE EXTENSION pgcrypto":                                "EXTENSION",
		"CREATE INDEX CONCURRENTLY i ON t (a)":                     "CONCURRENTLY",
		"ALTER INDEX i RENAME TO j":                                "ALTER INDEX",
		"ALTER TABLE t ADD b INT, ADD c INT":                       "more than one change",
		"ALTER TABLE t DROP COLUMN like CASCADE":                   "CASCADE",
		"ALTER TABLE t OWNER TO ann":                               "OWNER TO",
		"SELECT * INTO u FROM t":                                   "SELECT … INTO",
		"SELECT * FROM t FOR UPDATE":                               "FOR UPDATE",
		"INSERT INTO t VALUES (1, '') ON DUPLICATE KEY UPDATE a=2": "ON DUPLICATE KEY",
	} {
		refused(t, db, sql, leat.ErrUnsupported, name)
	}
	expect(t, db, "SELECT table_name, column_name FROM information_schema.columns",
		"table_name column_name: t a; t like")
}

func TestAlterIfExistsPassesOverOnlyAnAbsentRelation(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (a INTEGER, b INTEGER); ALTER TABLE IF EXISTS absent ADD c TEXT;
		ALTER TABLE IF EXISTS t DROP b RESTRICT`)
	expect(t, db, "FROM t", "a: ")
	refused(t, db, "ALTER TABLE IF EXISTS t DROP CONSTRAINT absent", leat.ErrNotFound, "no constraint")
}
