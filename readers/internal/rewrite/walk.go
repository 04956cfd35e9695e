package rewrite

import (
	"context"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// walker visits every node of a query once, and rewrites it in place. It refuses any
// kind of query or table that it does not know, so that a new one in DuckDB opens no
// way out of the sandbox.
type walker struct {
	*Query
	ctx     context.Context
	resolve Resolver
	edits   int    // rises with each change that alters how an expression prints
	removed []node // the parameters that were taken out of the query

	jsonNames   []string  // of the columns so far that may hold JSON
	nestedNames []string  // of those that may be lists, structs or maps
	rowNames    []string  // of the tables so far that are not relations, each of which also stands for a struct
	functions   Functions // set if ties are to be broken
}

// place is what names mean at one point of a query.
type place struct {
	ctes   []node   // the entries of the WITH clauses in force, outermost first, already rewritten
	scope  *scope   // the innermost FROM clause
	locals []string // parameters of the lambdas around it
	// asTable is set on the way into a query that another reads as a table.
	asTable bool
	// outerTerms is set on the way into a view, to the terms on its columns.
	outerTerms []Term
}

func (p place) with(cte node) place {
	p.ctes = append(slices.Clip(p.ctes), cte)
	return p
}

// cte returns the query that a name from WITH stands for, or nil.
func (p place) cte(name string) node {
	for _, cte := range slices.Backward(p.ctes) {
		if sameName(text(cte, "key"), name) {
			return child(child(cte, "value"), "query_node")
		}
	}
	return nil
}

func (p place) intoTable() place {
	p.asTable = true
	return p
}

// walk rewrites any part of a tree.
func (w *walker) walk(value any, at place) error {
	switch v := value.(type) {
	case []any:
		for _, part := range v {
			if err := w.walk(part, at); err != nil {
				return err
			}
		}
	case node:
		_, isTable := v["sample"] // every table has this key, and so does a SELECT
		switch {
		case v["class"] != nil:
			return w.expr(v, at)
		case v["cte_map"] != nil:
			return w.query(v, at)
		case isTable:
			return messages.ErrUnsupported.Errorf("a table cannot be named in that part of a query")
		}
		return w.parts(v, at)
	}
	return nil
}

// parts rewrites what is under a node, but for the keys that its caller has dealt with.
func (w *walker) parts(n node, at place, done ...string) error {
	for _, key := range sortedKeys(n) {
		if !slices.Contains(done, key) {
			if err := w.walk(n[key], at); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) query(n node, at place) error {
	asTable, outerTerms := at.asTable, at.outerTerms
	at.asTable, at.outerTerms = false, nil
	for _, cte := range elements[node](child(n, "cte_map")["map"]) {
		if strings.HasPrefix(messages.FoldName(text(cte, "key")), "_leat_") {
			return messages.ErrInvalid.Errorf("the name %q uses the reserved prefix _leat_: rename it",
				text(cte, "key"))
		}
		if err := w.parts(cte, at.intoTable()); err != nil {
			return err
		}
		w.noteNames(cte, elements[string](child(cte, "value")["aliases"])...)
		at = at.with(cte)
	}
	switch n["type"] {
	case "SELECT_NODE":
		at.scope = &scope{outer: at.scope, system: systemNames(n), query: n}
		if err := w.selection(n, at, outerTerms); err != nil {
			return err
		}
		if !asTable {
			return nil
		}
		return w.passOrder(n, at.scope)
	case "SET_OPERATION_NODE":
		if err := w.parts(n, at, "cte_map"); err != nil {
			return err
		}
		if err := w.checkSetOperation(n, at); err != nil {
			return err
		}
		return w.breakRowTies(n, at)
	case "RECURSIVE_CTE_NODE":
		if err := w.walk(n["left"], at); err != nil {
			return err
		}
		// Only the second half sees the name, and the first half gives it its columns.
		firstHalf := node{"aliases": n["aliases"], "query_node": n["left"], "materialized": "CTE_MATERIALIZE_DEFAULT"}
		self := node{"key": n["cte_name"], "value": firstHalf}
		return w.parts(n, at.with(self), "cte_map", "left")
	}
	return messages.ErrInvalid.Errorf("a query cannot write: only a SELECT can be part of one")
}

func (w *walker) selection(n node, at place, outerTerms []Term) error {
	if w.breaksTies() {
		w.noteGroups(at.scope)
	}
	var terms []Term
	if n["sample"] == nil { // a sample is drawn before WHERE applies
		terms = append(w.terms(child(n, "where_clause")), termsThrough(n, outerTerms)...)
	}
	if err := w.table(child(n, "from_table"), at, terms); err != nil {
		return err
	}
	var items []node
	var aliases []string
	for _, written := range elements[node](n["select_list"]) {
		expanded, err := w.expandCaptures(written, at)
		if err != nil {
			return err
		}
		for _, item := range expanded {
			if err := w.item(item, at); err != nil {
				return err
			}
			if w.seemsJSON(item) {
				w.jsonNames = append(w.jsonNames, text(item, "alias"))
			}
			if w.seemsNested(item) {
				w.nestedNames = append(w.nestedNames, text(item, "alias"))
			}
			items = append(items, item)
			aliases = append(aliases, text(item, "alias"))
		}
	}
	n["select_list"] = listOf(items...)
	for _, modifier := range elements[node](n["modifiers"]) {
		if err := w.modifier(modifier, aliases, at); err != nil {
			return err
		}
	}
	if err := w.parts(n, at, "cte_map", "from_table", "select_list", "modifiers"); err != nil {
		return err
	}
	return w.breakRowTies(n, at)
}

// item rewrites one expression of a select list. Without an alias it is named as it
// prints, so one that changes gets the name that it had.
func (w *walker) item(item node, at place) error {
	if text(item, "alias") != "" || len(starsOf(item)) > 0 {
		return w.expr(item, at)
	}
	written := clone(item)
	edits := w.edits
	if err := w.expr(item, at); err != nil || w.edits == edits {
		return err
	}
	if names := elements[string](written["column_names"]); len(names) > 0 {
		item["alias"] = names[len(names)-1]
		return nil
	}
	if written["class"] == "POSITIONAL_REFERENCE" {
		return nil
	}
	printed, err := w.print(w.ctx, selectFrom(node{"type": "EMPTY"}, written))
	item["alias"] = strings.TrimPrefix(printed, "SELECT ")
	return err
}

// modifier rewrites ORDER BY, DISTINCT ON or LIMIT, but not the terms that stand for
// columns of the result: ALL, a position or an alias.
func (w *walker) modifier(n node, aliases []string, at place) error {
	terms := elements[node](n["distinct_on_targets"])
	for _, order := range elements[node](n["orders"]) {
		terms = append(terms, child(order, "expression"))
	}
	for _, term := range terms {
		names := elements[string](term["column_names"])
		all := len(terms) == 1 && n["orders"] != nil && term["columns"] == true && isPlainStar(term)
		if all || term["class"] == "POSITIONAL_REFERENCE" || (len(names) == 1 && hasName(aliases, names[0])) {
			continue
		}
		if err := w.expr(term, at); err != nil {
			return err
		}
	}
	return w.parts(n, at, "distinct_on_targets", "orders")
}

func isPlainStar(n node) bool {
	return n["class"] == "STAR" && n["expr"] == nil && text(n, "relation_name") == "" &&
		!hasAny(n, "exclude_list", "qualified_exclude_list", "replace_list", "rename_list")
}

func (w *walker) expr(n node, at place) error {
	switch n["class"] {
	case "CONSTANT":
		keepExact(child(n, "literal"))
		return nil
	case "COLUMN_REF":
		return w.wholeRow(n, at)
	case "POSITIONAL_REFERENCE":
		return w.position(n, at)
	case "STAR":
		return w.star(n, at)
	case "LAMBDA":
		if isLambda(n) { // JSON's -> has this class too
			at.locals = slices.Concat(at.locals, parametersOf(n))
		}
	case "FUNCTION", "WINDOW":
		if err := checkFunction(text(n, "function_name")); err != nil {
			return err
		}
		if err := w.unchain(n, at); err != nil {
			return err
		}
		for _, argument := range argumentsOf(n) {
			w.noteNames(n, parametersOf(argument)...)
		}
	}
	if err := w.parts(n, at); err != nil {
		return err
	}
	if err := w.breakCallTies(n, at); err != nil {
		return err
	}
	if w.mayRoundText(n) {
		return w.keepRounding(n)
	}
	if err := w.keepOffsets(n); err != nil {
		return err
	}
	if err := w.guardTypes(n); err != nil {
		return err
	}
	if err := w.guardJSON(n); err != nil {
		return err
	}
	return w.compareExactly(n)
}
