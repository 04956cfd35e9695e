package rewrite

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

var errAsOfTies = messages.ErrInvalid.Errorf("a live query must be deterministic, but this ASOF join takes any " +
	"of the rows that tie: write an ASOF JOIN or an ASOF LEFT JOIN, with one relation or subquery on its right")

// breakAsOfTies leaves the right side of a rewritten ASOF join only one of the rows that its condition
// cannot tell apart: the last if it looks back, and the first if it looks ahead.
func (w *walker) breakAsOfTies(join node, right []*binding, s *scope) error {
	kind := text(join, "join_type")
	if !w.breaksTies() || join["ref_type"] != "ASOF" || kind == "SEMI" || kind == "ANTI" {
		return nil
	}
	if len(right) != 1 || kind != "INNER" && kind != "LEFT" {
		return errAsOfTies
	}
	b := right[0]
	columns, err := w.columns(b)
	if err != nil {
		return err
	}
	side := joinSide{scope: s, binding: b, columns: slices.Concat(columns, b.hidden)}
	compared := side.operandsIn(join["condition"])
	for _, name := range elements[string](join["using_columns"]) {
		compared = append(compared, columnNamed(name))
	}
	order, err := w.rowOrder(right)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(conjuncts(child(join, "condition")), side.mustBeGreater) {
		order += " DESC"
	}
	query, err := w.template(w.ctx, "SELECT * QUALIFY row_number() OVER (ORDER BY "+order+") = 1")
	if err != nil {
		return err
	}
	child(child(query, "qualify"), "left")["partitions"] = listOf(compared...)
	replaceTable(b.table, query, b.name)
	return nil
}

// joinSide is one table of a join.
type joinSide struct {
	scope   *scope
	binding *binding
	columns []string
}

// gives reports whether an expression is of the side's columns, and of no others.
func (j joinSide) gives(expression node) bool {
	foreign := func(n node) bool {
		names := mentions(n)
		if len(names) == 0 || n["class"] == "FUNCTION" && sameName(names[0], "main") {
			return false
		}
		if b, _ := j.scope.find(names[0]); b != nil && len(names) > 1 {
			return b != j.binding
		}
		return !hasName(j.columns, names[0])
	}
	return hasClass(expression, "COLUMN_REF") && !hasClass(expression, "SUBQUERY") && !contains(expression, foreign)
}

// operandsIn returns copies of the largest parts of a condition that the side gives.
func (j joinSide) operandsIn(condition any) (operands []node) {
	visit(condition, func(n node) bool {
		if n["class"] == nil || !j.gives(n) {
			return true
		}
		operands = append(operands, clone(n))
		return false
	})
	return operands
}

// mustBeGreater reports whether a comparison asks for the side's value to be above the other side's.
func (j joinSide) mustBeGreater(comparison node) bool {
	greater, less := child(comparison, "left"), child(comparison, "right")
	switch kind := text(comparison, "type"); {
	case strings.HasPrefix(kind, "COMPARE_LESSTHAN"):
		greater, less = less, greater
	case !strings.HasPrefix(kind, "COMPARE_GREATERTHAN"):
		return false
	}
	return j.gives(greater) && !j.gives(less) && hasClass(less, "COLUMN_REF")
}
