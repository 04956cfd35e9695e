package rewrite

import "github.com/leatdb/leat/messages"

// Point is an AT clause, evaluated.
type Point struct {
	Time  bool            // it is AT (TIMESTAMP => …), and not VERSION
	Value *messages.Batch // one row of one column
}

// point evaluates a table's AT clause, if it has one, and takes it out of the query.
func (w *walker) point(table node, at place) (*Point, error) {
	clause := child(table, "at_clause")
	if clause == nil {
		return nil, nil
	}
	table["at_clause"] = nil
	isTime, expression := sameName(text(clause, "unit"), "TIMESTAMP"), child(clause, "expr")
	if !isTime && !sameName(text(clause, "unit"), "VERSION") {
		return nil, messages.ErrInvalid.Errorf("AT takes VERSION or TIMESTAMP")
	}
	if err := w.expr(expression, place{ctes: at.ctes}); err != nil {
		return nil, err
	}
	w.removed = append(w.removed, parametersIn(expression)...)
	value, err := w.evaluate(w.ctx, expression, at.ctes)
	return &Point{Time: isTime, Value: value}, err
}

// keepParameters puts the parameters that were taken out of the query into a WITH clause that
// nothing reads, so that the statement still takes the values that the user gives.
func (w *walker) keepParameters() {
	if len(w.removed) == 0 {
		return
	}
	query := selectFrom(node{"type": "EMPTY"}, w.removed...)
	unused := node{"aliases": []any{}, "materialized": "CTE_MATERIALIZE_DEFAULT", "query_node": query}
	ctes := child(w.root, "cte_map")
	ctes["map"] = append(list(ctes, "map"), node{"key": "_leat_parameters", "value": unused})
}
