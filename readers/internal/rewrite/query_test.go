//go:build cgo

package rewrite_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// spellReferences gives each reference as its name, and the column and operators of each of its terms.
func spellReferences(references []rewrite.Reference) string {
	var spelled []string
	for _, reference := range references {
		parts := []string{reference.Name}
		for _, term := range reference.Terms {
			parts = append(parts, fmt.Sprint(term.Column, term.Operators))
		}
		spelled = append(spelled, strings.Join(parts, " "))
	}
	return strings.Join(spelled, "; ")
}

func TestEveryRelationIsResolvedAndNoNameFromWith(t *testing.T) {
	r := newRig(t)
	for query, want := range map[string]string{
		"SELECT (SELECT max(n) FROM b) FROM a WHERE n IN (SELECT n FROM c)": "a; b; c",
		"WITH a AS (FROM a) FROM a, A other":                                "a",
		"FROM (WITH a AS (FROM b) FROM a) x, a":                             "b; a",
		"WITH RECURSIVE c AS (FROM c UNION FROM c) FROM c":                  "c",
		"FROM 'data.csv'": "data.csv",
	} {
		r.mustRewrite(query)
		if got := spellReferences(r.references); got != want {
			t.Errorf("%s: resolved %q, want %q", query, got, want)
		}
	}
}

func TestAReferenceGetsOnlyTermsThatCannotChangeTheAnswer(t *testing.T) {
	r := newRig(t)
	for query, want := range map[string]string{
		"FROM a WHERE 5 < n AND name IN ('a', 'b')":                "a n[>] name[in]",
		"FROM a WHERE n BETWEEN 1 AND 2":                           "a n[>= <=]",
		"FROM a WHERE n = 5 OR name = 'b'":                         "a",
		"FROM a WHERE n = random()::INT AND n IS NULL":             "a",
		"FROM a WHERE n = 5 USING SAMPLE 1":                        "a",
		"FROM a x(n, name) WHERE n = 'a'":                          "a",
		"FROM a LEFT JOIN b ON true WHERE b.n = 5":                 "a; b n[=]",
		"FROM a FULL JOIN b USING (n) WHERE n = 5":                 "a; b",
		"FROM a ASOF JOIN b USING (n) WHERE a.n = 5 AND b.n = 5":   "a n[=]; b",
		"FROM a POSITIONAL JOIN b WHERE a.n = 5":                   "a; b",
		`FROM a WHERE n = '"2026-01-02 01:00+01"'::JSON::DATETIME`: "a",
	} {
		r.mustRewrite(query)
		if got := spellReferences(r.references); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestASystemColumnShowsOnlyWhereItIsNamed(t *testing.T) {
	r := newRig(t)
	for query, want := range map[string]string{
		"FROM a WHERE _leat_seq = 1":                                 `{"name":"a","n":5}`,
		"SELECT _leat_seq, COLUMNS('e') FROM a WHERE n = 5":          `{"_leat_seq":1,"name":"a"}`,
		"SELECT a FROM a WHERE _leat_seq = 1":                        `{"a":{"name":"a","n":5}}`,
		"SELECT a.to_json() AS j FROM a WHERE _leat_seq = 1":         `{"j":{"name":"a","n":5}}`,
		"SELECT #3 FROM a, b WHERE a._leat_seq + 2 = b._leat_seq":    `{"name":"c"}`,
		"FROM a NATURAL JOIN (SELECT 7 AS n) WHERE a._leat_seq <> 2": `{"name":"c","n":7}`,
	} {
		if got := r.answer(r.mustRewrite(query)); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestAnAtClauseIsEvaluatedAndItsParameterIsStillTaken(t *testing.T) {
	r := newRig(t)
	query := r.mustRewrite("SELECT name FROM a AT (VERSION => ? + 1) WHERE n = ?", 41, 5)
	if at := r.references[0].At; at.Time || fmt.Sprint(at.Value.Values(0)) != "[42]" {
		t.Errorf("the point is %v, a time: %t", at.Value.Values(0), at.Time)
	}
	if got := r.answer(query, 41, 5); got != `{"name":"a"}` {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsNotASafeQueryIsRefusedBeforeItRuns(t *testing.T) {
	r := newRig(t)
	for query, want := range map[string]messages.Code{
		"FROM read_csv('rows.csv')":                              messages.ErrInvalid,
		"SELECT 1 ORDER BY (FROM duckdb_settings())":             messages.ErrInvalid,
		"SELECT [main.current_setting('threads')]":               messages.ErrInvalid,
		"WITH _leat_source_0 AS (SELECT 1) FROM a":               messages.ErrInvalid,
		"SELECT 1; SELECT 2":                                     messages.ErrInvalid,
		"FROM a JOIN b USING (_leat_id)":                         messages.ErrInvalid,
		"FROM pg_catalog.pg_tables":                              messages.ErrNotFound,
		"FROM (DESCRIBE a)":                                      messages.ErrUnsupported,
		"SELECT " + nested("repeat(%s, n)", "name", 30):          messages.ErrTooLarge,
		"SELECT " + nested("coalesce(n, %s)::DATETIME", "n", 30): messages.ErrTooLarge,
	} {
		if _, err := r.rewrite(query); !errors.Is(err, want) {
			t.Errorf("%.80s: got %v, want %v", query, err, want)
		}
	}
}

// nested puts an expression inside a form, some times over.
func nested(form, expression string, depth int) string {
	for range depth {
		expression = fmt.Sprintf(form, expression)
	}
	return expression
}

func TestCastsThatCannotBeOfJSONAreNotCopied(t *testing.T) {
	r := newRig(t)
	expression := nested("(%s + INTERVAL 1 DAY)::TIMESTAMP", "DATE '2026-01-01'", 30)
	if got := r.answer(r.mustRewrite("SELECT " + expression + " AS t")); got != `{"t":"2026-01-31T00:00:00Z"}` {
		t.Errorf("got %s", got)
	}
}

func TestARewrittenItemKeepsTheNameThatDuckDBGivesIt(t *testing.T) {
	r := newRig(t)
	const query = `SELECT repeat('a', n), n IN [1, NULL], j::TIMESTAMP, from_json(j, '"TIMESTAMP"'),
		j::TIMESTAMP < '2026-01-02 12:00:00.0000005' FROM (SELECT 1 AS n, '"2026-01-02"'::JSON AS j)`
	plain, err := r.All(t.Context(), query, nil)
	if err != nil {
		t.Fatal(err)
	}
	rewritten, err := r.run(r.mustRewrite(query))
	if err != nil {
		t.Fatal(err)
	}
	if !rewritten.Schema().Equal(plain.Schema()) {
		t.Errorf("got the columns %v, want %v", rewritten.Schema().Columns(), plain.Schema().Columns())
	}
}

func TestAnErrorIsRestatedInTheTermsOfTheQueryAsWritten(t *testing.T) {
	r := newRig(t)
	_, err := r.run(r.mustRewrite("SELECT 'a' IN name FROM b"))
	if err == nil || !strings.HasSuffix(rewrite.Restate(err).Error(), "in parentheses, but was given VARCHAR") {
		t.Errorf("got %v", rewrite.Restate(err))
	}
}

func TestAColumnIsTracedToWhatMadeIt(t *testing.T) {
	r := newRig(t)
	for text, want := range map[string][]assign.Kind{
		"SELECT 1.5, n / 2, n::TEXT FROM a":                    {assign.Constant, assign.Computed, assign.Passed},
		"WITH c AS (SELECT n / 2 AS half, n FROM a) FROM c":    {assign.Computed, assign.Passed},
		"SELECT *, coalesce(n, n + 1) FROM a":                  {assign.Passed, assign.Passed, assign.Computed},
		"SELECT 'a', n FROM a UNION SELECT NULL, n * 2 FROM b": {assign.Quoted, assign.Computed},
	} {
		query := r.mustRewrite(text)
		result, err := r.run(query)
		if err != nil {
			t.Fatal(err)
		}
		var got []assign.Kind
		for _, origin := range query.Origins(result.Schema()) {
			got = append(got, origin.Kind)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got the kinds %v, want %v", text, got, want)
		}
	}
}
