package rewrite

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/astext"
)

// DuckDB compares two nested values as text where one has text or JSON and the other has another type. Only it knows
// the types, so one operand is put in a CASE that checks them. That is settled when the query is planned, and the
// comparison itself stays, so a join on it is still a hash join.

// mayNest matches the names of the functions and types that may give a nested value, though they are given none.
var mayNest = regexp.MustCompile(`(?i)list|array|struct|map|union|tuple|split|^row$|_all$|^regexp_extract$|range|` +
	`series|histogram|quantile|top_k|_by$|^arg_?m|^m(in|ax)$|^date_?part$|json|^parse_`)

// The functions that look for their second argument in their first, and those that compare two lists' elements.
var (
	otherSearches = []string{
		"contains", "list_position", "list_indexof", "array_position", "array_indexof",
		"map_contains", "map_extract", "map_extract_value", "element_at",
	}
	listComparers = []string{
		"list_has_any", "list_has_all", "array_has_any", "array_has_all", "list_intersect", "array_intersect",
		"&&", "@>", "<@",
	}
)

// seemsNested reports whether an expression has anything in it that may be a list, a struct or a map.
func (w *walker) seemsNested(expression node) bool {
	return contains(expression, func(n node) bool {
		names := elements[string](n["column_names"])
		isNested := func(name string) bool { return hasName(w.nestedNames, name) }
		return slices.ContainsFunc(names, isNested) || len(names) == 1 && hasName(w.rowNames, names[0]) ||
			n["type"] == "ARRAY_CONSTRUCTOR" || mayNest.MatchString(text(n, "function_name")+text(n, "type_name")) ||
			(n["class"] == "STAR" || n["class"] == "POSITIONAL_REFERENCE") && len(w.nestedNames) > 0
	})
}

// typeGuard collects the checks of one comparison.
type typeGuard struct {
	checks []node
	seen   map[string]bool
	holder node // the operand that they are put round
}

// guardTypes guards an expression, if it compares values that may be nested.
func (w *walker) guardTypes(n node) error {
	g := &typeGuard{}
	arguments := argumentsOf(n)
	switch sides := comparedIn(n); {
	case sides != nil:
		nested := w.seemsNested(sides[0])
		for _, other := range sides[1:] {
			if nested || w.seemsNested(other) {
				g.pair(astext.Alone, sides[0], other)
			}
		}
	case n["subquery_type"] == "ANY":
		return w.guardCandidates(n)
	case len(arguments) != 2:
	case isCallOf(n, listComparers...):
		g.add(astext.Alone, arguments[0], arguments[1])
	case !slices.ContainsFunc(arguments, w.seemsJSON) && !w.seemsNested(arguments[1]):
	case isCallOf(n, listSearches...):
		g.add(astext.GuardedElement, arguments[0], arguments[1])
	case isCallOf(n, otherSearches...):
		g.add(astext.Element, arguments[0], arguments[1])
	}
	return w.putRound(g)
}

// guardCandidates guards x IN (SELECT …), ANY or ALL.
func (w *walker) guardCandidates(n node) error {
	x, query := child(n, "child"), child(child(n, "subquery"), "node")
	if unnestedIn(n)["class"] == "PARAMETER" || !w.seemsNested(x) && (!w.seemsJSON(x) || !w.seemsNested(query)) {
		return nil
	}
	row, err := w.rowOf(query)
	if err != nil {
		return err
	}
	g := &typeGuard{}
	g.add(astext.Query, x, row)
	return w.putRound(g)
}

// rowOf returns an expression whose type is a row of a query.
func (w *walker) rowOf(query node) (node, error) {
	row, err := w.expression(w.ctx, "(SELECT row(*COLUMNS(*)))")
	if err == nil {
		child(child(row, "subquery"), "node")["from_table"] = subquery(query)
	}
	return row, err
}

// pair adds the checks of two values, a part at a time if both are spelled out.
func (g *typeGuard) pair(place astext.Place, a, b node) {
	lefts, rights := pairedParts(a, b)
	for i := range lefts {
		g.pair(astext.Part, lefts[i], rights[i])
	}
	plainConstant := place == astext.Alone && (isUntyped(a) || isUntyped(b))
	if lefts == nil && !plainConstant && (a["class"] != "CONSTANT" || b["class"] != "CONSTANT") {
		g.add(place, a, b)
	}
}

func (g *typeGuard) add(place astext.Place, a, b node) {
	if !hasOwnType(a) || !hasOwnType(b) || len(starsOf(a))+len(starsOf(b)) > 0 {
		return
	}
	g.offer(a)
	g.offer(b)
	check := callOf("_leat_check_types",
		constant("STRING", string(place)), callOf("typeof", standIn(a)), callOf("typeof", standIn(b)))
	forgetLocations(check)
	if g.seen == nil {
		g.seen = map[string]bool{}
	}
	if spelled := fmt.Sprint(check); !g.seen[spelled] { // so a long list of values needs few checks
		g.seen[spelled] = true
		g.checks = append(g.checks, check)
	}
}

// offer takes a part of an operand as the holder, unless it has a better. A value that is spelled out must stay so,
// for the corrections that follow.
func (g *typeGuard) offer(operand node) {
	for _, part := range partsOf(operand) {
		g.offer(part)
	}
	isBetter := g.holder == nil || g.holder["class"] == "CONSTANT" && operand["class"] != "CONSTANT"
	if isBetter && partsOf(operand) == nil && hasOwnType(operand) && operand["class"] != "STAR" {
		g.holder = operand
	}
}

// standIn returns a copy of an operand for typeof, with NULL for each part that takes its type from the other side.
func standIn(operand node) node {
	copied := clone(aliased(operand, ""))
	var blank func(n node)
	blank = func(n node) {
		switch literal := child(n, "literal"); {
		case !hasOwnType(n):
			become(n, null())
		case literal["kind"] == "INTEGER":
			literal["text"] = "0"
		case n["class"] == "CAST":
			n["child"] = null()
		}
		for _, part := range partsOf(n) {
			blank(part)
		}
	}
	blank(copied)
	return copied
}

func (w *walker) putRound(g *typeGuard) error {
	if g.holder == nil {
		return nil
	}
	allowed := conjunction("AND", append(g.checks, constant("BOOLEAN", "true"))...)
	become(g.holder, choice(null(), when(allowed, aliased(g.holder, ""))))
	w.edits++
	return w.allowCopies(1, allowed)
}

// checkSetOperation refuses an INTERSECT or an EXCEPT that would compare a column as text though it is not.
func (w *walker) checkSetOperation(n node, at place) error {
	if n["setop_type"] != "INTERSECT" && n["setop_type"] != "EXCEPT" {
		return nil
	}
	var first string
	for i, side := range elements[node](n["children"]) {
		row, err := w.rowType(side, at)
		if err != nil || row == "" {
			return err
		}
		if i == 0 {
			first = row
		} else if err := astext.Check(astext.Alone, first, row); err != nil {
			return messages.ErrInvalid.Errorf("in %s, %v", n["setop_type"], err)
		}
	}
	return nil
}

// rowType returns the type of a query's rows as DuckDB spells it, or "" if DuckDB cannot bind it.
func (w *walker) rowType(query node, at place) (string, error) {
	row, err := w.rowOf(query)
	if err != nil {
		return "", err
	}
	from := node{"type": "EMPTY"}
	for s := at.scope; ; s = s.outer {
		found, err := w.typeIn(from, row, at)
		if found != "" || err != nil || s == nil {
			return found, err
		}
		// It may refer to the tables of the queries around it.
		row = node{
			"class": "SUBQUERY", "type": "SUBQUERY", "subquery_type": "SCALAR", "comparison_type": "INVALID",
			"subquery": node{"node": selectFrom(from, row)},
		}
		from = node{"type": "EMPTY"}
		for i, b := range s.bindings {
			if i == 0 {
				from = b.table
			} else {
				from = node{"type": "JOIN", "join_type": "INNER", "ref_type": "CROSS", "left": from, "right": b.table}
			}
		}
	}
}

// typeIn returns the type of an expression over a table as DuckDB spells it, or "" if DuckDB cannot bind it.
func (w *walker) typeIn(table, expression node, at place) (string, error) {
	none := selectFrom(table, callOf("typeof", callOf("first", expression)))
	none["where_clause"] = constant("BOOLEAN", "false")
	query, err := w.standalone(none, at.ctes)
	if err != nil {
		return "", err
	}
	answer, err := w.duck.All(w.ctx, query, nil)
	if errors.Is(err, messages.ErrInvalid) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return string(answer.Cell(0, 0)), nil
}
