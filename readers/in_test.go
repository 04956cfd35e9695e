//go:build cgo

package readers_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

const listed = `
	CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, names TEXT[]);
	INSERT INTO t VALUES (1, 'a', ['a', NULL]), (2, 'b', ['a', NULL]), (3, NULL, []), (4, 'ab', ['b']), (5, 'c', NULL)`

// listCases give the value of "name IN list" for each row of t.
var listCases = []struct {
	list any
	in   string
}{
	{[]string{"a", "abc"}, "true; false; NULL; false; false"},
	{[]any{"a", nil}, "true; NULL; NULL; NULL; NULL"},
	{[]*string{nil}, "NULL; NULL; NULL; NULL; NULL"},
	{[]any{messages.Literal("b"), nil}, "NULL; true; NULL; NULL; NULL"},
	{[1]string{"b"}, "false; true; NULL; false; false"},
	{[]string{}, "false; false; false; false; false"},
	{[]any{}, "false; false; false; false; false"},
	{[]string(nil), "false; false; false; false; false"},
}

// idsWhere returns the ids of the rows of t for which a condition has a value.
func idsWhere(values, want string) string {
	var ids []string
	for i, value := range strings.Split(values, "; ") {
		if value == want {
			ids = append(ids, fmt.Sprint(i+1))
		}
	}
	return "id: " + strings.Join(ids, "; ")
}

func TestInWithAParameterIsSQLsIn(t *testing.T) {
	t.Parallel()
	db := open(t, listed)
	for _, c := range listCases {
		expect(t, db, "SELECT name IN ? AS found FROM t ORDER BY id", "found: "+c.in, c.list)
		expect(t, db, "SELECT name IN ?::TEXT[] AS found FROM t ORDER BY id", "found: "+c.in, c.list)
		expect(t, db, "SELECT id FROM t WHERE name IN $names ORDER BY id", idsWhere(c.in, "true"),
			sql.Named("names", c.list))
		expect(t, db, "SELECT id FROM t WHERE name NOT IN ? ORDER BY id", idsWhere(c.in, "false"), c.list)
	}
	expect(t, db, "SELECT id FROM t WHERE id IN ?", "id: 2", []any{2, nil})
	expect(t, db, "SELECT id IN ? FROM t WHERE id = 1", "contains($1, id): NULL", []any{2, nil})
}

func TestUpdateAndDeleteFollowSQLsIn(t *testing.T) {
	t.Parallel()
	db := open(t, listed)
	exec(t, db, "DELETE FROM t WHERE id NOT IN ?", []any{1, nil})
	refused(t, db, "DELETE FROM t WHERE name IN ?", leat.ErrInvalid, "not a list", "abc")
	exec(t, db, "UPDATE t SET name = 'z' WHERE name NOT IN ?", []string(nil))
	expect(t, db, "SELECT count(*) AS n FROM t WHERE name = 'z'", "n: 5")
}

func TestInWithAListColumnOrLiteralIsSQLsIn(t *testing.T) {
	t.Parallel()
	db := open(t, listed)
	expect(t, db, "SELECT name IN names FROM t ORDER BY id",
		`contains("names", "name"): true; NULL; false; false; NULL`)
	expect(t, db, "SELECT id FROM t WHERE name NOT IN names ORDER BY id", "id: 3; 4")
	expect(t, db, "SELECT 1 IN [2, NULL] AS a, 1 NOT IN [2, NULL] AS b, NULL NOT IN [] AS c, 2 IN [2, NULL] AS d",
		"a b c d: NULL NULL true true")
	expect(t, db, "SELECT list_filter([1, 2], lambda x: x NOT IN range(2)) AS kept", "kept: [2]")
	exec(t, db, "CREATE MATERIALIZED VIEW v AS SELECT id FROM t WHERE name NOT IN names")
	exec(t, db, "INSERT INTO t VALUES (6, 'x', ['y', NULL]), (7, NULL, [])")
	expect(t, db, "FROM v ORDER BY id", "id: 3; 4; 7")
}

func TestInRefusesWhatIsNotAList(t *testing.T) {
	t.Parallel()
	db := open(t, listed)
	for _, value := range []any{
		"abc", messages.Literal("[1]"), 7, []byte("a"), json.RawMessage(`["a"]`), map[string]int{"a": 1},
	} {
		refused(t, db, "FROM t WHERE name IN ?", leat.ErrInvalid, "$1 is not a list", value)
	}
	for _, right := range []string{"'abc'", "name", "lower(name)", "MAP {'a': 1}"} {
		refused(t, db, "FROM t WHERE 'a' NOT IN "+right, leat.ErrInvalid, "IN takes a list")
	}
	expect(t, db, "SELECT id FROM t WHERE contains(?, name) AND name.contains('b') ORDER BY id", "id: 2; 4", "abc")
}

func TestLiveQueriesFollowSQLsIn(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (id INTEGER, name TEXT)")
	wants := map[*follower]string{}
	for _, c := range listCases {
		for test, value := range map[string]string{"IN": "true", "NOT IN": "false"} {
			// The last row always matches, so that each query hears of the commit.
			followed := follow(t, db, "STREAM SELECT id FROM s WHERE name "+test+" ? OR id = 6", c.list)
			ids := strings.TrimPrefix(idsWhere(c.in+"; "+value, value), "id: ")
			wants[followed] = "insert " + strings.ReplaceAll(ids, "; ", "; insert ")
		}
	}
	receipt := exec(t, db, "INSERT INTO s VALUES (1, 'a'), (2, 'b'), (3, NULL), (4, 'ab'), (5, 'c'), (6, 'z')")
	for followed, want := range wants {
		followed.hears(receipt, want)
	}
	refused(t, db, "EXPLAIN STREAM SELECT id FROM s WHERE name IN ?", leat.ErrInvalid, "not a list", "abc")
}

// valuesOf spells count values, with commas between them.
func valuesOf(count int, spell func(i int) string) string {
	values := make([]string, count)
	for i := range values {
		values[i] = spell(i)
	}
	return strings.Join(values, ", ")
}

func TestALongInListMeansWhatAShortOneDoes(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, n BIGINT, x DOUBLE, name TEXT, day DATE);
		INSERT INTO t VALUES (1, -2, 2.5, 'it''s 2', '2000-01-03'), (2, 3, 3, 'it''s', '1999-01-01'),
			(3, NULL, NULL, NULL, NULL)`)
	day := func(i int) string { return time.Date(2000, 1, 1+i, 0, 0, 0, 0, time.UTC).Format("'2006-01-02'") }
	for _, c := range []struct {
		column string
		spell  func(int) string
	}{
		{"n", func(i int) string { return fmt.Sprint(-i) }},
		{"n", func(i int) string { return fmt.Sprint(i<<40 - 2) }},
		{"x", func(i int) string { return fmt.Sprint(i, ".5") }},
		{"x", func(i int) string { return fmt.Sprint(i, "5e-1") }},
		{"name", func(i int) string { return fmt.Sprintf("'it''s %d'", i) }},
		{"day", day},
		{"day", func(i int) string { return "DATE " + day(i) }},
		{"day", func(i int) string { return day(i) + "::DATE" }},
	} {
		values := valuesOf(10_001, c.spell)
		if _, lists := statement.TakeLists("x IN (" + values + ")"); len(lists) != 1 {
			t.Errorf("a list of values like %s is left to DuckDB's parser", c.spell(1))
		}
		expect(t, db, "SELECT id FROM t WHERE "+c.column+" NOT IN ("+values+")", "id: 2")
		expect(t, db, "SELECT "+c.column+" IN [NULL, "+values+"] AS found FROM t ORDER BY id",
			"found: true; NULL; NULL")
	}
	values := valuesOf(10_001, func(i int) string { return fmt.Sprint(i + 2) })
	refused(t, db, "FROM t WHERE id IN ("+values+")\nAND AND", leat.ErrInvalid, "line 2, column 5")
	expect(t, db, "SELECT list_filter([1, 2], lambda i: i IN ("+values+")) AS kept", "kept: [2]")
	if plan := planOf(t, db, "STREAM SELECT id FROM t WHERE id IN ("+values+")"); plan != "routed" {
		t.Errorf("a live query with a long list is %s", plan)
	}
	exec(t, db, "DELETE FROM t WHERE id IN ("+values+")")
	expect(t, db, "SELECT id FROM t", "id: 1")
}

// allocationSlack multiplies the bounds on what a statement allocates: see race_test.go.
var allocationSlack uint64 = 1

// It counts what the whole process allocates, so it is not parallel.
func TestALongInListTakesLittleMemory(t *testing.T) {
	db := open(t, listed)
	const count, bytesPerValue = 100_000, 1000
	query := "SELECT count(*) AS n FROM t WHERE id IN (" + valuesOf(count, strconv.Itoa) + ")"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	expect(t, db, query, "n: 5")
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > count*bytesPerValue*allocationSlack {
		t.Errorf("%d values allocated %d bytes", count, allocated)
	}
}
