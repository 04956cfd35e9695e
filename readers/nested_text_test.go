//go:build cgo

package readers_test

import (
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

// nestedTwos has 2 in each column: as a number, as a wider one, as text and as JSON.
const nestedTwos = `CREATE STREAM t (id INT, ids INT[], s STRUCT(a INT), m MAP(TEXT, INT),
		big BIGINT, bigs BIGINT[], sbig STRUCT(a BIGINT), mbig MAP(TEXT, BIGINT),
		txt TEXT, txts TEXT[], stxt STRUCT(a TEXT), mtxt MAP(TEXT, TEXT),
		j JSON, js JSON[], sj STRUCT(a JSON), mj MAP(TEXT, JSON), whole JSON);
	INSERT INTO t VALUES (2, [2], {a: 2}, MAP {'a': 2}, 2, [2], {a: 2}, MAP {'a': 2},
		'2.0', ['2.0'], {a: '2.0'}, MAP {'a': '2.0'}, '2.0', ['2.0'], {a: '2.0'}, MAP {'a': '2.0'}, '[2.0]')`

func TestNestedValuesAreNotComparedAsText(t *testing.T) {
	t.Parallel()
	db := open(t, nestedTwos)
	for _, condition := range []string{
		"ids = @s", "s = s@", "m = m@", "[id] = @s", "ids = [@]", "s = {a: @}", "[s] = [s@]", "@s = [2]",
		"(ids, 1) = (@s, 1)", "ids IN ([7], @s)", "nullif(ids, @s) IS NULL", "s IS NOT DISTINCT FROM s@",
		"(id, 1) IN (SELECT @, 1 FROM t)", "ids IN (SELECT @s FROM t)", "list_contains([s], s@)",
		"id IN @s", "list_position(ids, @) = 1", "list_has_any(ids, @s)", "list_filter([s@], lambda x: x = s) <> []",
		"EXISTS (FROM (SELECT id AS v FROM t) a, (SELECT @ AS v FROM t) b WHERE a = b)",
		"EXISTS (FROM (SELECT s AS v FROM t) JOIN (SELECT s@ AS v FROM t) USING (v))",
		"EXISTS (SELECT id FROM t INTERSECT SELECT @ FROM t)",
		"NOT EXISTS (SELECT 1, @s FROM t EXCEPT SELECT 1, ids FROM t)",
		"EXISTS (SELECT id INTERSECT ALL SELECT @)", "(SELECT EXISTS (SELECT id INTERSECT SELECT @) FROM range(1))",
	} {
		query := "SELECT count(*) AS n FROM t WHERE " + condition
		expect(t, db, strings.ReplaceAll(query, "@", "big"), "n: 1")
		refused(t, db, strings.ReplaceAll(query, "@", "txt"), leat.ErrInvalid, "")
		refused(t, db, strings.ReplaceAll(query, "@", "j"), leat.ErrInvalid, "cast the JSON")
	}
	for _, condition := range []string{
		"(id, 1) = (txt, 1)", "(txt, id) <> (id, txt)", "(txt, 1) = (2, 1)", "[id] = [txt]", "ids = txts",
		"{a: id, b: txt} = {b: id, a: txt}", "(id, 1) IN ((7, 1), (txt, 1))", "(id, id) = ('2.0', txt)",
		"CASE (id, 1) WHEN (txt, 1) THEN true END",
	} {
		refused(t, db, "FROM t WHERE "+condition, leat.ErrInvalid, "would be compared as text here: cast the text")
	}
	for _, condition := range []string{
		"ids = whole", "whole < [id]", "whole IN (SELECT ids FROM t)", "(j, 1) = (2e0, 1)",
	} {
		refused(t, db, "FROM t WHERE "+condition, leat.ErrInvalid, "cast the JSON")
	}
	refused(t, db, "FROM t WHERE list_filter(['1.6'::JSON], lambda x: x = id) <> []", leat.ErrInvalid, "rounded")
}

func TestNestedValuesOfLikeTypesAreCompared(t *testing.T) {
	t.Parallel()
	db := open(t, nestedTwos)
	for _, condition := range []string{
		"(id, 1) = (txt::INT, 1)", "ids = whole::INT[]", "ids = txts::INT[]", "(id, txt) = (big, txt)",
		"(id, 1) = (j, 1)", "list_contains(ids, j)", "s = {a: '2.0'}", "txts = ['2.0']", "ids = '[2]'", "js = js",
		"(SELECT {a: id, 'b, c': txt}) = (SELECT {'b, c': txt, a: big})", "(id, NULL) IS DISTINCT FROM (id, txt)",
		"ids[1] = txt", "len(ids) < j", "(id, txt) IN (SELECT big, txt FROM t)", "contains(txt, txts[1])",
		"EXISTS (SELECT id, txt FROM t EXCEPT SELECT NULL, txt FROM t)",
	} {
		expect(t, db, "SELECT count(*) AS n FROM t WHERE "+condition, "n: 1")
	}
	expect(t, db, "SELECT count(*) AS n FROM t WHERE (id, txt) = (?, ?) AND ids = ?", "n: 1", 2, "2.0", []int{2})
	expect(t, db, "SELECT (id, 1) = (big, 1) FROM t GROUP BY ALL", `("row"(id, 1) = "row"(big, 1)): true`)
}
