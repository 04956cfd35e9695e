//go:build cgo

package rewrite_test

import (
	"strings"
	"testing"

	"github.com/leatdb/leat/readers/internal/rewrite"
)

func (r *rig) outline(functions rewrite.Functions, text string) *rewrite.Outline {
	r.t.Helper()
	outline, err := rewrite.Views(nil).NewOutline(r.t.Context(), r, functions, text, whole(text), nil)
	if err != nil {
		r.t.Fatalf("%s: %v", text, err)
	}
	return outline
}

func TestAnOutlineNamesWhatKeepsAQueryFromGoingACommitAtATime(t *testing.T) {
	r := newRig(t)
	functions := r.functions()
	for query, want := range map[string]string{
		"SELECT name, sum(n) FROM a WHERE n > 1 GROUP BY 1": "",
		"FROM a, b":                                 "a join",
		"SELECT DISTINCT n FROM a":                  "DISTINCT",
		"FROM a WHERE n IN (SELECT 1)":              "a subquery",
		"SELECT sum(n) OVER () FROM a":              "a window function",
		"SELECT generate_subscripts([n], 1) FROM a": "unnest",
	} {
		if got := r.outline(functions, query).Obstacle(); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestAQueryThatMayChangeByItselfIsNotDeterministic(t *testing.T) {
	r := newRig(t)
	functions := r.functions()
	for query, want := range map[string]string{
		"SELECT list(n ORDER BY name), localtime FROM a": "",
		"SELECT now() FROM a":                            "now() changes by itself",
		"SELECT current_date FROM a":                     "current_date changes by itself",
		"SELECT first(n) FROM a":                         "depends on the order of rows",
		"SELECT row_number() OVER () FROM a":             "depends on the order of rows",
		"FROM a LIMIT 1":                                 "LIMIT without ORDER BY",
	} {
		err := r.outline(functions, query).Deterministic([]string{"name", "n", "localtime"})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

func TestTiesAreBrokenAlikeHoweverTheRowsAreStored(t *testing.T) {
	r := newRig(t)
	functions := r.functions()
	for text, want := range map[string]string{
		"SELECT name FROM a ORDER BY n DESC LIMIT 1":                     "c",
		"SELECT name FROM (FROM a WHERE n = 7) ORDER BY n LIMIT 1":       "b",
		"SELECT arg_max(name, n) AS name FROM a":                         "c",
		"SELECT last(name ORDER BY n) AS name FROM a":                    "c",
		"SELECT name FROM a QUALIFY row_number() OVER (ORDER BY n) = 2":  "b",
		"SELECT a.name FROM (SELECT 8 AS n) x ASOF JOIN a ON x.n >= a.n": "c",
		"SELECT DISTINCT ON (n > 0) name FROM a ORDER BY n > 0, n DESC":  "c",
	} {
		for _, reversed := range []bool{false, true} {
			r.reversed = reversed
			query, err := rewrite.NewOrdered(t.Context(), r, r.resolve, functions, rewrite.Text{SQL: text})
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			if got := r.answer(query); got != `{"name":"`+want+`"}` {
				t.Errorf("%s, reversed %t: got %s, want %s", text, reversed, got, want)
			}
		}
	}
}
