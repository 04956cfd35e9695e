//go:build cgo

package readers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const textsAndNumbers = `CREATE TABLE t (id INT PRIMARY KEY, d DECIMAL(5,2)); INSERT INTO t VALUES (1, 0.13), (2, 2);
	CREATE STREAM s (txt TEXT, j JSON, n JSON);`

func TestComputedTextOrJSONThatAComparisonWouldRoundIsRefused(t *testing.T) {
	t.Parallel()
	lossy := open(t, textsAndNumbers+`INSERT INTO s VALUES ('1.996', '{"n": 1.996}', '1.996')`)
	whole := open(t, textsAndNumbers+`INSERT INTO s VALUES ('2.0', '{"n": 2.0}', '2'), (NULL, NULL, NULL)`)
	for _, from := range []string{
		"t JOIN s ON id = @", "t JOIN s ON d = @", "s LEFT JOIN t ON @ = id WHERE txt NOT NULL",
		"t WHERE id = (SELECT max(@) FROM s)", "t, s WHERE id IN (@, 7)",
		"t, s WHERE @ IN (id, 7)", "t, s WHERE @ = 2 AND id = 2",
		"t, s WHERE CASE @ WHEN id THEN true END", "t, s WHERE nullif(id, @) IS NULL",
		"t JOIN (SELECT @ AS id FROM s) USING (id)", "t NATURAL JOIN (SELECT @ AS id FROM s)",
		"t, (SELECT @ FROM s) u(v) WHERE v = id",
	} {
		for _, value := range []string{"txt", "(j->>'n')", "(j->'n')", "n"} {
			query := "SELECT t.id FROM " + strings.ReplaceAll(from, "@", value)
			isJSON := value == "n" || value == "(j->'n')"
			if isJSON && strings.Contains(from, "AS id") { // a join that merges columns has only their types to go by
				refused(t, lossy, query, leat.ErrInvalid, "cast the JSON")
				continue
			}
			refused(t, lossy, query, leat.ErrInvalid, "would be rounded")
			expect(t, whole, query, "id: 2")
		}
	}
	for _, from := range []string{
		"t WHERE id IN (SELECT j->'n' FROM s)", "t, s WHERE n IN (SELECT id FROM t) AND id = 2",
		"t, s WHERE (id, 1) = (j->'n', 1)", "t, s WHERE (j->'n') BETWEEN id AND 2 AND id = 2",
		"t, s WHERE id = 2 AND n >= 2",
	} {
		refused(t, lossy, "SELECT id FROM "+from, leat.ErrInvalid, "would be rounded")
		expect(t, whole, "SELECT id FROM "+from, "id: 2")
	}
	expect(t, lossy, "SELECT n IN (2, 1.996) AS a, n::DOUBLE < 2 AS b FROM s", "a b: true true")
	refused(t, lossy, "FROM s WHERE (j->'n') BETWEEN 2 AND 3", leat.ErrInvalid, "would be rounded")
	refused(t, lossy, "FROM s WHERE (j->'n') = ?", leat.ErrInvalid, "would be rounded", 2)
	if _, err := lossy.Exec(t.Context(), "DELETE FROM t WHERE id = (SELECT '1.6')"); err == nil {
		t.Error("text that is no row's id was taken for one")
	}
	expect(t, lossy, "SELECT count(*) AS n FROM t", "n: 2")
}

func TestTextThatANumberHoldsIsReadAsACastReadsIt(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	for kind, texts := range map[string][]string{
		"TINYINT":        {"-128", "127", " +1 ", "1.", "1.00", "10e-1", "1e2", "1_0", "0x1F", "0b11", "-0", "0e99"},
		"UBIGINT":        {"18446744073709551615", "007"},
		"HUGEINT":        {"-170141183460469231731687303715884105728", "-1"},
		"UHUGEINT":       {"340282366920938463463374607431768211455"},
		"DECIMAL(4,2)":   {"-99.99", ".5", "1.500", "12e-1", "3"},
		"DECIMAL(38,10)": {"-1234567890123456789012345678.0123456789"},
	} {
		for _, text := range texts {
			expect(t, db, "SELECT v = v::"+kind+" AS same FROM (SELECT '"+text+"' AS v)", "same: true")
		}
	}
	for kind, texts := range map[string][]string{
		"TINYINT": {"128", "-129", "", ".", "e1", "1e", "1__0", "one", "1e999999999999"}, "UBIGINT": {"-1"},
		"DECIMAL(4,2)": {"100", "0x1"},
	} {
		for _, text := range texts {
			refused(t, db, "SELECT v = 1::"+kind+" FROM (SELECT '"+text+"' AS v)", leat.ErrInvalid, "Could not convert")
		}
	}
}

func TestACastThatIsWrittenRoundsText(t *testing.T) {
	t.Parallel()
	db := open(t, textsAndNumbers+`INSERT INTO s VALUES ('1.996', '{"n": 1.996}', '1.996');
		CREATE MATERIALIZED VIEW v AS SELECT txt::INT AS k, sum((j->>'n')::INT) AS total FROM s GROUP BY txt::INT`)
	for _, cast := range []string{
		"txt::INT", "TRY_CAST(txt AS BIGINT)", "txt::DECIMAL(5,2)", "txt::NUMERIC(5)", "(j->>'n')::INT", "n::INT",
		"'1.6'::INT", "INT '1.6'", "([txt]::INT[])[1]", "({a: txt}::STRUCT(a INT)).a", "(SELECT txt)::INT",
	} {
		expect(t, db, "SELECT id FROM t, s WHERE id = "+cast, "id: 2")
	}
	expect(t, db, "SELECT id FROM t WHERE id = ?::INT", "id: 2", "1.6")
	expect(t, db, "SELECT ?::INT[] = [2] AS a, ?::DECIMAL(2,1) AS b", "a b: true 1.7", []string{"1.6"}, "1.66")
	expect(t, db, "SELECT ?::INT AS a, ?::DECIMAL(2,1) AS b", "a b: 2 1.7",
		messages.Literal("1.6"), messages.Literal("1.66"))
	expect(t, db, "SELECT unnest([txt])::INT AS a, TRY_CAST(txt || 'x' AS INT) AS b FROM s", "a b: 2 NULL")
	expect(t, db, "FROM v", "k total: 2 2")
	exec(t, db, "INSERT INTO t VALUES (CAST('2.6' AS INT), '0.125'::DECIMAL(5,2)), (?::INT, 0)", "3.6")
	exec(t, db, "UPDATE t SET d = txt::DECIMAL(5,1) FROM s WHERE id = '3.6'::INT")
	expect(t, db, "FROM t WHERE id > 2 ORDER BY id", "id d: 3 0.13; 4 2.00")
}

func TestJSONIsNotComparedWithATime(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (j JSON, ts TIMESTAMP, day DATE);
		INSERT INTO s VALUES ('{"at": "2024-03-10T00:00:00Z"}', '2024-03-10', '2024-03-10')`)
	for _, where := range []string{
		"(j->'at') = ts", "day <> (j->'at')", "json_extract(j, 'at') IN (ts, ts)", "ts IN (SELECT j->'at' FROM s)",
		"(j->'at') = ts::TIMESTAMPTZ", "j = ts", "(j->'at') = TIMESTAMP '2024-03-10'",
	} {
		refused(t, db, "FROM s WHERE "+where, leat.ErrInvalid, "cast the JSON")
	}
	at := time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC)
	refused(t, db, "FROM s WHERE (j->'at') = ?", leat.ErrInvalid, "cast the JSON", at)
	expect(t, db, `SELECT (j->'at')::TIMESTAMP = ts AS a, (j->>'at') = ts AS b, (j->'at') = (j->'at') AS c,
		(j->'at') = '"2024-03-10T00:00:00Z"' AS d FROM s`, "a b c d: true true true true")
}

func TestALiveQueryThatComparesOrCastsTextIsStillRouted(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (id INT, txt TEXT, j JSON);
		INSERT INTO s VALUES (2, '2', '{"n": 2}'), (3, '4', '{}')`)
	const where = "id = 2 AND id = txt AND txt::INT = 2 AND (j->'n') = id"
	expectIDs(t, db, where, "2")
	expect(t, db, "EXPLAIN STREAM SELECT id FROM s WHERE "+where, "relation plan filters: s routed id")
}

func TestAViewStallsAtTextOrJSONThatItWouldRound(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"txt", "n"} {
		db := open(t, textsAndNumbers+"CREATE MATERIALIZED VIEW v AS SELECT count(*) AS c FROM s WHERE "+value+" = 2")
		exec(t, db, "INSERT INTO s VALUES ('2', NULL, '2')")
		expect(t, db, "FROM v", "c: 1")
		exec(t, db, "INSERT INTO s VALUES ('1.6', NULL, '1.6')")
		refused(t, db, "FROM v", leat.ErrStalled, "would be rounded")
	}
}

func TestComputedTextWithATimeOfDayIsNotComparedAsItsDate(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (d DATE, noon TEXT, midnight TEXT, day TEXT);
		INSERT INTO s VALUES ('1970-01-01', '1970-01-01 12:00:00', '1970-01-01T00:00:00+01:00', '1970-1-1')`)
	refused(t, db, "FROM s WHERE d = noon", leat.ErrInvalid, "would be rounded")
	refused(t, db, "FROM s WHERE d = (SELECT 'soon')", leat.ErrInvalid, "not a DATE")
	expect(t, db, "SELECT d = midnight AS a, d = day AS b FROM s", "a b: true true")
	expect(t, db, "SELECT d = noon::DATE AS a, d = '1970-01-01 12:00'::DATE AS b FROM s", "a b: true true")
}
