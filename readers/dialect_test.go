//go:build cgo

package readers_test

import (
	"os"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

const sales = `
	CREATE STREAM sales (id INTEGER, shop TEXT, total DECIMAL(8,2), sold TIMESTAMPTZ,
		tags TEXT[], doc JSON, place STRUCT(x INTEGER, y INTEGER));
	CREATE STREAM shops (shop TEXT, city TEXT);
	INSERT INTO sales VALUES
		(1, 'a', 10.50, '2024-03-10 05:00+02', ['new', 'gift'], '{"n": 1, "l": [1, 2]}', {x: 1, y: 2}),
		(2, 'a', 4.25, '2024-03-31 23:30Z', [], '{"n": 2}', {x: 3, y: NULL}),
		(3, 'b', NULL, '2024-04-01 00:00Z', NULL, NULL, NULL),
		(4, NULL, 7, NULL, ['gift'], '[]', {x: 0, y: 0});
	INSERT INTO shops VALUES ('a', 'Oslo'), ('c', 'Lima')`

// dialectQueries returns the queries of [sales] that testdata/queries.sql has, one on each line.
func dialectQueries(t *testing.T) (queries []string) {
	t.Helper()
	text, err := os.ReadFile("testdata/queries.sql")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "--") {
			queries = append(queries, line)
		}
	}
	return queries
}

// A query is parsed, changed and printed again before it runs, so it is compared with
// the same text on tables in a DuckDB of its own. Each runs again with system columns in play.
func TestQueriesAnswerAsDuckDBDoes(t *testing.T) {
	t.Parallel()
	db, sealed, conn := open(t, sales), open(t, sales), connect(t)
	seal(t, sealed)
	if err := conn.Exec(t.Context(), strings.ReplaceAll(sales, "STREAM", "TABLE")); err != nil {
		t.Fatal(err)
	}
	for _, line := range dialectQueries(t) {
		want, err := directAnswer(t, conn, line)
		if err != nil {
			t.Errorf("DuckDB refuses %s: %v", line, err)
			continue
		}
		expect(t, db, line, want)
		expect(t, sealed, line, want)
		named := strings.ReplaceAll(line, "WHERE true", "WHERE sales._leat_seq > 0 AND sales._leat_ts IS NOT NULL")
		if named != line {
			expect(t, db, named, want)
		}
	}
}

func directAnswer(t *testing.T, conn *duck.Conn, sql string) (string, error) {
	rows, err := conn.Query(t.Context(), sql, nil)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var names []string
	for _, column := range rows.Schema().Columns() {
		names = append(names, column.Name)
	}
	rendered, err := render(func(yield func(*messages.Batch, error) bool) {
		for {
			page, err := rows.Next()
			if (page == nil && err == nil) || !yield(page, err) {
				return
			}
		}
	})
	return strings.Join(names, " ") + ": " + rendered, err
}

func TestPivotFindsItsColumnsInTheData(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	expect(t, db, "PIVOT a ON k USING sum(v) ORDER BY n", "n x y: 1 1.5 3; 2 NULL NULL")
	expect(t, db, "PIVOT a ON k USING max(_leat_seq) GROUP BY n ORDER BY n", "n x y: 1 1 3; 2 2 NULL")
	expect(t, db, "WITH c AS (SELECT k, n FROM a) FROM (PIVOT c ON n USING count(*)) ORDER BY k", "k 1 2: x 1 1; y 1 0")
}
