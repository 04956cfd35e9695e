package rewrite

import (
	"context"
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// openValues stands in the IN list of a PIVOT that was written without one.
const openValues = "_leat_open_values"

// maxPivotValues keeps a pivot on a column of unique values from being spelled out.
const maxPivotValues = 10_000

// parsePivots parses a query that DuckDB takes for several statements, as it does
// one with a PIVOT whose values come from the data.
func (q *Query) parsePivots(ctx context.Context, query string) (node, error) {
	closed := statement.ClosePivots(query, "('"+openValues+"')")
	if closed == query {
		return nil, errNotOneQuery
	}
	return q.template(ctx, closed)
}

// pivot rewrites a PIVOT or UNPIVOT. Its source is a FROM clause of its own, whose
// every unused column goes into the result. A system column is there only if it is
// named, and so used.
func (w *walker) pivot(n node, at place) error {
	source := child(n, "source")
	named := systemNames(n)
	if source["type"] == "JOIN" && len(systemNames(source)) > 0 {
		return messages.ErrUnsupported.Errorf("a join that uses a system column cannot be pivoted directly: " +
			"put it in a subquery")
	}
	at.scope = &scope{outer: at.scope, system: named}
	if err := w.table(source, at, nil); err != nil {
		return err
	}
	if err := w.orderPivot(n, at.scope); err != nil {
		return err
	}
	if err := w.parts(n, at, "source"); err != nil {
		return err
	}
	for _, column := range elements[node](n["pivots"]) {
		if name := text(column, "pivot_enum"); name != "" {
			return messages.ErrInvalid.Errorf("there is no type %q to pivot on: list the values in parentheses", name)
		}
		open := slices.ContainsFunc(elements[node](column["entries"]), func(entry node) bool {
			return text(child(child(entry, "star_expr"), "literal"), "text") == openValues
		})
		if open {
			if err := w.listValues(column, source, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// listValues fills a pivot's IN list with the values that are in its source.
func (w *walker) listValues(column, source node, at place) error {
	on := elements[node](column["pivot_expressions"])
	parameters := len(parametersIn([]any{source, listOf(on...), listOf(at.ctes...)})) > 0
	if len(on) != 1 || parameters {
		return messages.ErrUnsupported.Errorf("a PIVOT on several columns at once, or over a query with parameters, " +
			"must list its values with IN (…)")
	}
	const form = "SELECT DISTINCT CAST(%s AS TEXT) WHERE %[1]s IS NOT NULL ORDER BY 1 LIMIT %d"
	distinct, err := w.template(w.ctx, fmt.Sprintf(form, placeholder, maxPivotValues+1))
	if err != nil {
		return err
	}
	distinct = fill(distinct, on[0])
	distinct["from_table"] = source
	query, err := w.standalone(distinct, at.ctes)
	if err != nil {
		return err
	}
	values, err := w.duck.All(w.ctx, query, nil)
	switch {
	case err != nil:
		return err
	case values.Len() == 0:
		return messages.ErrInvalid.Errorf("the PIVOT has no values to make columns from: list them with IN (…)")
	case values.Len() > maxPivotValues:
		return messages.ErrTooLarge.Errorf("the PIVOT would make columns from more than %d values", maxPivotValues)
	}
	entries := make([]any, values.Len())
	for i := range entries {
		entries[i] = node{"values": []any{}, "star_expr": constant("STRING", string(values.Cell(i, 0))), "alias": ""}
	}
	column["entries"] = entries
	return nil
}
