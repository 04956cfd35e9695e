package rewrite

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// An order may leave rows tied, and DuckDB then takes them as they come, which depends on where they are
// stored. So each such order gains a last term, the order of the rows themselves (see roworder.go). That
// term has the direction of the one before it. So arg_max(x, t), last(x ORDER BY t) and the first row
// by t DESC are all of one row.

// NewOrdered is [Views.New] for a query that must give the same rows however its sources are stored.
func NewOrdered(ctx context.Context, duck DuckDB, resolve Resolver, functions Functions, query Text) (*Query, error) {
	q, err := query.Views.parse(ctx, duck, query.SQL, statement.Range{End: len(query.SQL)}, query.Params, 0)
	if err != nil {
		return nil, err
	}
	if !contains(q.root, functions.mayTie) {
		functions = nil
	}
	if err := q.rewrite(ctx, resolve, functions); err != nil {
		return nil, err
	}
	return q, nil
}

// mayTie reports whether a node's result may depend on the order of rows that tie.
func (f Functions) mayTie(n node) bool {
	return keepsSomeRows(n) || n["class"] == "WINDOW" || n["ref_type"] == "ASOF" || f.is(n, sequential|tied)
}

func keepsSomeRows(query node) bool {
	return modifierOf(query, "LIMIT") != nil || len(list(modifierOf(query, "DISTINCT"), "distinct_on_targets")) > 0
}

// extend adds terms to the orders that a node has under a key.
func (w *walker) extend(n node, key string, descending bool, terms ...node) {
	direction := "ASCENDING"
	if descending {
		direction = "DESCENDING"
	}
	for _, term := range terms {
		order := node{"type": direction, "null_order": "ORDER_DEFAULT", "expression": aliased(clone(term), "")}
		n[key] = append(list(n, key), order)
		w.edits++
	}
}

// endsDescending reports whether the last of the orders that a node has under a key is descending.
func endsDescending(n node, key string) bool {
	orders := elements[node](n[key])
	return len(orders) > 0 && orders[len(orders)-1]["type"] == "DESCENDING"
}

// breakRowTies extends the ORDER BY of a query that keeps only some rows.
func (w *walker) breakRowTies(query node, at place) error {
	if !w.breaksTies() || !keepsSomeRows(query) || len(ordersOf(query)) == 0 || ordersByAll(query) {
		return nil
	}
	var terms []node
	if query["type"] == "SELECT_NODE" {
		order, err := w.groupOrder(at)
		if err != nil {
			return err
		}
		terms = order
	}
	distinct := modifierOf(query, "DISTINCT")
	plainDistinct := distinct != nil && len(list(distinct, "distinct_on_targets")) == 0
	byValue := query["type"] != "SELECT_NODE" || w.functions.calls(query["select_list"], spreads)
	if plainDistinct || byValue {
		columns, err := w.ordinals(query, at)
		if err != nil {
			return err
		}
		if plainDistinct { // only DISTINCT ON lets the order say which of the equal rows is kept
			distinct["distinct_on_targets"] = listOf(columns...)
		}
		terms = append(terms, columns...)
	}
	orders := modifierOf(query, "ORDER")
	w.extend(orders, "orders", endsDescending(orders, "orders"), terms...)
	return nil
}

// ordinals returns a term for each column of a rewritten query.
func (w *walker) ordinals(query node, at place) ([]node, error) {
	b := &binding{table: subquery(query), ctes: at.ctes}
	columns, err := w.describe(b)
	if errors.Is(err, messages.ErrInvalid) { // it may refer to the tables of the queries around it
		for s := at.scope; s != nil; s = s.outer {
			if query["type"] != "SELECT_NODE" || s != at.scope {
				b.earlier = slices.Concat(s.bindings, b.earlier)
			}
		}
		columns, err = w.describe(b)
	}
	terms := make([]node, len(columns))
	for i := range terms {
		terms[i] = constant("INTEGER", strconv.Itoa(i+1))
	}
	return terms, err
}

// breakCallTies extends the order of an aggregate or a window.
func (w *walker) breakCallTies(call node, at place) error {
	if !w.breaksTies() || at.scope == nil {
		return nil
	}
	if call["class"] == "WINDOW" {
		return w.breakWindowTies(call, at)
	}
	orders := child(call, "order_bys")
	if !picksByValue(call) && (!w.functions.is(call, sequential) || len(list(orders, "orders")) == 0) {
		return nil
	}
	order, err := w.rowOrder(at.scope.bindings)
	if err != nil || order == "" {
		return err
	}
	if len(list(call, "arguments")) == 0 && len(list(orders, "orders")) == 1 {
		// WITHIN GROUP takes its argument from its order, which could then have no second term.
		value := child(elements[node](orders["orders"])[0], "expression")
		call["arguments"] = []any{node{"name": "", "expression": clone(value)}}
	}
	term, err := w.expression(w.ctx, order)
	if err != nil {
		return err
	}
	w.orderInput(call, orders, "orders", term)
	return w.rankSeveral(call, term)
}

// picksByValue reports whether a call is of arg_min, arg_max or mode, under any of their names.
func picksByValue(call node) bool { return hasName(strings.Fields(unlisted[tied]), functionName(call)) }

func picksGreatest(call node) bool {
	return picksByValue(call) && strings.Contains(functionName(call), "max")
}

// orderInput extends the order in which an aggregate is given its rows, which n has under a key.
// One that picks by value keeps the first row that it is given of those that tie.
func (w *walker) orderInput(call, n node, key string, terms ...node) {
	if call["distinct"] == true { // it may be ordered only by its arguments
		terms = slices.DeleteFunc(argumentsOf(call), func(argument node) bool {
			return !hasClass(argument, "COLUMN_REF", "POSITIONAL_REFERENCE")
		})
	}
	descending := endsDescending(n, key) || len(list(n, key)) == 0 && picksGreatest(call)
	w.extend(n, key, descending, terms...)
}

// rankSeveral has arg_max(x, t, n) and its like compare rows by t and then by some terms. They keep a
// heap, which does not hold rows that tie in the order that they came.
func (w *walker) rankSeveral(call node, terms ...node) error {
	arguments := elements[node](call["arguments"])
	if !picksByValue(call) || len(arguments) != 3 || call["distinct"] == true || hasClass(arguments[1], "COLLATE") {
		return nil
	}
	ranked, err := w.expression(w.ctx, "CASE WHEN "+placeholder+" IS NOT NULL THEN row("+placeholder+") END")
	if err != nil {
		return err
	}
	ranked = fill(ranked, child(arguments[1], "expression"))
	row := child(elements[node](ranked["case_checks"])[0], "then_expr")
	for _, term := range terms {
		row["arguments"] = append(list(row, "arguments"), node{"name": "", "expression": clone(term)})
	}
	arguments[1]["expression"] = ranked
	return nil
}

var errExcludesPeers = messages.ErrInvalid.Errorf("a live query must be deterministic, but a ROWS frame with " +
	"EXCLUDE GROUP or EXCLUDE TIES depends on the order of rows that tie: write a RANGE or GROUPS frame")

func (w *walker) breakWindowTies(window node, at place) error {
	name := functionName(window)
	byPlace := hasName(placeWindows, name)
	takesInOrder := w.functions[name]&(sequential|tied) != 0 || hasName(valueWindows, name)
	if !byPlace && !takesInOrder && !framedByRows(window) {
		return nil
	}
	terms, err := w.groupOrder(at)
	if err != nil || len(terms) == 0 {
		return err
	}
	ownOrder := len(list(window, "arg_orders")) > 0
	if byPlace && !ownOrder { // it ignores its frame, and a RANGE with an offset allows only one term
		window["start"], window["end"] = "UNBOUNDED_PRECEDING", "CURRENT_ROW_RANGE"
		window["start_expr"], window["end_expr"], window["exclude_clause"] = nil, nil, "NO_OTHER"
	}
	byRows := framedByRows(window) && (ownOrder || !hasName(peerWindows, name))
	if byRows && (window["exclude_clause"] == "GROUP" || window["exclude_clause"] == "TIES") {
		return errExcludesPeers
	}
	// A longer order would change a RANGE or a GROUPS frame, so there the function gets an order of its own.
	switch {
	case picksByValue(window), window["distinct"] == true && takesInOrder, ownOrder && (byPlace || takesInOrder):
		w.orderInput(window, window, "arg_orders", terms...)
	case takesInOrder && !byRows:
		window["arg_orders"] = cloneValue(window["orders"])
		w.orderInput(window, window, "arg_orders", terms...)
	}
	if byRows || byPlace && !ownOrder {
		w.extend(window, "orders", endsDescending(window, "orders"), terms...)
	}
	return w.rankSeveral(window, terms...)
}
