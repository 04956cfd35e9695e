//go:build cgo

package rewrite_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// rig is a DuckDB with no store behind it. Every relation has the same three rows, of which two tie on n.
type rig struct {
	*duck.Conn
	t          *testing.T
	reversed   bool // the rows are stored last first
	references []rewrite.Reference
}

func newRig(t *testing.T) *rig {
	t.Helper()
	db, err := duck.Open(duck.Config{Memory: 256 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	conn, err := db.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Release)
	return &rig{Conn: conn, t: t}
}

// All returns the first page of a result, which is the whole of any in these tests.
func (r *rig) All(ctx context.Context, query string, params []any) (*messages.Batch, error) {
	rows, err := r.Query(ctx, query, params)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	page, err := rows.Next()
	if page == nil && err == nil {
		return messages.NewBatch(rows.Schema(), nil)
	}
	return page, err
}

func (r *rig) resolve(_ context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	r.references = append(r.references, reference)
	rows := []string{"('a', 5, 1)", "('b', 7, 2)", "('c', 7, 3)"}
	if r.reversed {
		slices.Reverse(rows)
	}
	items := "name, n"
	for _, column := range reference.System {
		items += ", seq AS " + column
	}
	return rewrite.Source{
		SQL:      fmt.Sprintf("SELECT %s FROM (VALUES %s) v(name, n, seq)", items, strings.Join(rows, ", ")),
		Columns:  []string{"name", "n"},
		System:   reference.System,
		Relation: reference.Name,
		Identity: "type of " + reference.Name,
	}, nil
}

func whole(text string) statement.Range { return statement.Range{End: len(text)} }

// rewrite forgets the references of earlier queries.
func (r *rig) rewrite(text string, params ...any) (*rewrite.Query, error) {
	r.references = nil
	return rewrite.Views(nil).New(r.t.Context(), r, r.resolve, text, whole(text), params)
}

func (r *rig) mustRewrite(text string, params ...any) *rewrite.Query {
	r.t.Helper()
	query, err := r.rewrite(text, params...)
	if err != nil {
		r.t.Fatalf("%s: %v", text, err)
	}
	return query
}

func (r *rig) run(query *rewrite.Query, params ...any) (*messages.Batch, error) {
	text, err := query.SQL(r.t.Context())
	if err != nil {
		return nil, err
	}
	return r.All(r.t.Context(), text, params)
}

// answer returns a query's rows as JSON objects.
func (r *rig) answer(query *rewrite.Query, params ...any) string {
	r.t.Helper()
	rows, err := r.run(query, params...)
	if err != nil {
		r.t.Fatal(err)
	}
	var spelled []byte
	for i := range rows.Len() {
		spelled = rows.AppendJSON(spelled, i)
	}
	return string(spelled)
}

func (r *rig) functions() rewrite.Functions {
	r.t.Helper()
	functions, err := rewrite.ListFunctions(r.t.Context(), r)
	if err != nil {
		r.t.Fatal(err)
	}
	return functions
}
