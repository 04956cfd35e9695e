package rewrite

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Form gives the SQL for what to make of a value in a query's i-th column.
type Form func(i int, value string) string

// valueRows returns the rows of a query that is a bare VALUES list, or nil.
func (q *Query) valueRows() [][]any {
	if len(list(q.root, "modifiers")) > 0 {
		return nil
	}
	from, items := child(q.root, "from_table"), elements[node](q.root["select_list"])
	if from["type"] != "EXPRESSION_LIST" || len(items) != 1 || !isPlainStar(items[0]) || q.root["where_clause"] != nil {
		return nil
	}
	return elements[[]any](from["values"])
}

// Columns returns the names of the columns that [Query.Map] maps. It does not check a bare VALUES list.
func (q *Query) Columns(ctx context.Context, params []any) ([]string, error) {
	if rows := q.valueRows(); len(rows) > 0 {
		// Binding the list would fail on values that have no type in common.
		names := make([]string, len(rows[0]))
		for i := range names {
			names[i] = fmt.Sprint("col", i)
		}
		return names, nil
	}
	query, err := q.SQL(ctx)
	if err != nil {
		return nil, err
	}
	return q.duck.Columns(ctx, query, params)
}

// Map returns SQL for the query with a form applied to each of its width columns. In
// a bare VALUES list it applies to each value by itself, as the casts of an INSERT
// do, and DEFAULT is NULL. Otherwise one row's 0.5e0 would make another's 2^53+1 a float.
func (q *Query) Map(ctx context.Context, width int, form Form) (string, error) {
	rows := q.valueRows()
	forms := make([]string, width)
	if len(rows) == 0 {
		for i := range forms {
			forms[i] = form(i, fmt.Sprintf("#%d", i+1))
		}
		query, err := q.SQL(ctx)
		return "SELECT " + strings.Join(forms, ", ") + " FROM (" + query + ")", err
	}
	for i := range forms {
		forms[i] = form(i, hole)
	}
	parsed, err := q.template(ctx, "SELECT "+strings.Join(forms, ", "))
	if err != nil {
		return "", err
	}
	templates := elements[node](parsed["select_list"])
	forgetLocations(parsed) // they would be copied for every value
	mapped := make([]any, len(rows))
	for r, row := range rows {
		if len(row) != width {
			return "", ragged(r+1, len(row), width)
		}
		values := make([]any, width)
		for i, value := range elements[node](row) {
			if value["class"] == "DEFAULT" {
				value = null()
			}
			values[i] = fill(templates[i], value)
		}
		mapped[r] = values
	}
	root, from := maps.Clone(q.root), maps.Clone(child(q.root, "from_table"))
	root["from_table"], from["values"] = from, mapped
	return q.runnable(ctx, root)
}

var fullFraction = regexp.MustCompile(`^(-?)0(\.\d{38})$`)

// keepExact drops the zero before a fraction of 38 digits. DuckDB would count it as a
// 39th, and read the number as a float.
func keepExact(literal node) {
	if literal["kind"] == "NUMERIC" {
		literal["text"] = fullFraction.ReplaceAllString(text(literal, "text"), "$1$2")
	}
}

func ragged(row, values, width int) error {
	err := messages.ErrInvalid.Errorf("there are %d values, but the first row has %d", values, width)
	err.Row = row
	return err
}
