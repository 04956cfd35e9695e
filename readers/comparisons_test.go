//go:build cgo

package readers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestTextThatIsComparedWithANumberIsNotRounded(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct {
		rows    string
		between []string // each lies between the second row and the third
	}{
		"INTEGER":      {"(1, 0), (2, 1), (3, 2)", []string{"1.6", " 1_4e-1 "}},
		"BIGINT":       {"(1, -2), (2, -1), (3, 0)", []string{"-.6", "-1e-99"}},
		"DECIMAL(5,2)": {"(1, 0.11), (2, 0.12), (3, 0.13)", []string{"0.125"}},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := open(t, "CREATE STREAM s (id INT, v "+kind+"); INSERT INTO s VALUES (4, NULL), "+c.rows)
			seal(t, db)
			for _, text := range c.between {
				for where, want := range map[string]string{
					"v = $1": "", "v <> $1": "1; 2; 3", "v < $1": "1; 2", "v <= $1": "1; 2", "v > $1": "3",
					"$1 <= v": "3", "v BETWEEN $1 AND 9": "3", "v BETWEEN '-9' AND $1": "1; 2", "$1 IN (v)": "",
					"v NOT IN ($1, '9')": "1; 2; 3", "v IS DISTINCT FROM $1": "1; 2; 3; 4",
					"nullif(v, $1) IS NULL": "4", "list_contains([v], $1)": "", "(v, 1) < ($1, 0)": "1; 2",
				} {
					expectIDs(t, db, where, want, text)
					expectIDs(t, db, where, want, messages.Literal(text))
					expectIDs(t, db, strings.ReplaceAll(where, "$1", "'"+text+"'"), want)
				}
				expectIDs(t, db, "v NOT IN ?", "1; 2; 3", []messages.Literal{messages.Literal(text), "9"})
				expectIDs(t, db, "v = ANY(?)", "", []messages.Literal{messages.Literal(text)})
				expect(t, db, "SELECT id FROM s WHERE v IN ("+repeated("'"+text+"'", 10_001)+")", "id: ")
			}
		})
	}
}

func TestTextThatATypeHoldsStillFindsItsRow(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE s (id INT PRIMARY KEY, d DECIMAL(5,2), f FLOAT, word TEXT);
		INSERT INTO s VALUES (1, 1.6, 1.6, '1.6'), (2, 2, 2, '1.60')`)
	exec(t, db, "DELETE FROM s WHERE id = '1.6'")
	expectIDs(t, db, "id IN ('2.0', '0.6')", "2")
	expectIDs(t, db, "id > '1e-999999999999999999999'", "1; 2")
	refused(t, db, "FROM s WHERE id IN ?", leat.ErrInvalid, "INTEGER cannot be looked for in a list of VARCHAR",
		[]string{"1.6"})
	expectIDs(t, db, "d IN ?", "1", []messages.Literal{"1.6", "1.999"})
	for _, where := range []string{"d = '1.600'", "f = '1.6'", "word = '1.6'", "'1.6' IN [word]", "id = '10e-1'"} {
		expectIDs(t, db, where, "1")
	}
	expect(t, db, "SELECT 2 = '1.6', '1.6' < 2 AS b, '1.6'::INT AS c", "(2 = '1.6') b c: false true 2")
	expect(t, db, "SELECT unnest([1, 2]) < '1.6' AS a, ? = '1.6' AS b", "a b: true false; false false", 2)
	expect(t, db, "SELECT id > '1.6' AS a, try(NOT a) AS b FROM s GROUP BY id > '1.6' ORDER BY 1",
		"a b: false true; true false")
}

func TestAValueInsideARowAStructOrAListIsComparedAsItIsAlone(t *testing.T) {
	t.Parallel()
	const text = "2024-03-10T23:30:00-05:00"
	db := open(t, `CREATE STREAM s (id INT, ts TIMESTAMP, day DATE, word TEXT,
		times TIMESTAMP[], pair STRUCT("at" TIMESTAMP, n INT))`)
	exec(t, db, `INSERT INTO s VALUES (1, $1, '2024-03-10', $1, [$1], ($1, 1)),
		(2, '2024-03-11', '2024-03-09', '', [], NULL)`, text)
	for where, want := range map[string]string{
		"(ts, id) = ($1, 1)": "1", "($1, 1) <> (ts, id)": "2", "(ts, id) IN (($1, 1), ($1, 2))": "1",
		"(ts, id) NOT IN (($1, 1))": "2", "{a: ts, b: id} = {b: 1, A: $1}": "1", "[ts] = [$1]": "1",
		"[ts, ts] = [$1, ts]": "1", "[ts] < [$1, $1]": "1; 2", "(ts, id) >= ($1, 1)": "1", "(ts, id) > ($1, 1)": "",
		"(id, [{a: ts}]) = (1, [{a: $1}])": "1", "(word, id) = ($1, 1)": "1",
		"(ts, id) BETWEEN ($1, 0) AND ('2100-01-01', 1)": "1", "(day, id) = ($1, 1)": "",
		"times = [$1]": "1", "times <> [$1, $1]": "1; 2", "pair = {'at': $1, n: 1}": "1", "($1, 1) = pair": "1",
		"pair IS DISTINCT FROM {n: 1, 'at': $1}": "2", "pair NOT IN (($1, 2))": "1",
	} {
		expectIDs(t, db, where, want, text)
		expectIDs(t, db, strings.ReplaceAll(where, "$1", "'"+text+"'"), want)
	}
	midnight := time.Date(2024, 3, 10, 0, 0, 0, 0, time.FixedZone("", 3600))
	expectIDs(t, db, "(day, id) = (?, 1)", "1", midnight)
	expectIDs(t, db, "(day, id) < (?, 1)", "2", midnight)
	expectIDs(t, db, "(id, word) < ('10', '')", "1; 2")
	expect(t, db, `SELECT j = {a: '1'} AS a, k = ['1'] AS b, wider = {a: '1'} AS c, r = ('01', 2) AS d
		FROM (SELECT '{"a":"1"}'::JSON AS j, '["1"]'::JSON AS k, {a: 1, b: 2} AS wider, (1, 2) AS r)`,
		"a b c d: true true false true")
}

func TestTextBesideANullInARowOrAListMeansWhatATypedValueDoes(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (a INT, b INT); INSERT INTO s VALUES (1, NULL), (NULL, 1), (2, NULL), (NULL, NULL)")
	for _, test := range []string{
		"(a, b) = (@, NULL)", "(a, b) < (@, 2)", "(a, b) IS DISTINCT FROM (@, NULL)", "(a, b) IN ((@, 1), (@, NULL))",
		"[a, b] = [@, NULL]", "[a, b] > [@, 2]", "[a] <> [@, 2]", "(@, 2) > (a, b)",
		"{x: a, y: b} = {x: @, y: 1}",
	} {
		text, typed := strings.ReplaceAll(test, "@", "'01'"), strings.ReplaceAll(test, "@", "1")
		expect(t, db, "SELECT a, b FROM s WHERE ("+text+") IS DISTINCT FROM ("+typed+")", "a b: ")
	}
}
