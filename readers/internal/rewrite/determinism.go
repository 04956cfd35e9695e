package rewrite

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Deterministic refuses a query whose answer may change when no row does. columns are
// those of the relations that it reads.
func (o *Outline) Deterministic(columns []string) error {
	if reason := o.leastUncertainty(columns); reason != "" {
		return messages.ErrInvalid.Errorf("a live query must be deterministic, but %s", reason)
	}
	return nil
}

// OfRowAlone refuses a query whose expressions depend on anything but one row, which has some columns.
func (o *Outline) OfRowAlone(columns []string) error {
	if hasClass(o.q.root, "SUBQUERY") {
		return messages.ErrInvalid.Errorf("it cannot have a subquery")
	}
	if reason := o.leastUncertainty(columns); reason != "" {
		reason, _, _ = strings.Cut(reason, ":") // what follows is advice for a query
		return messages.ErrInvalid.Errorf("it must be deterministic, but %s", reason)
	}
	return nil
}

func (o *Outline) leastUncertainty(columns []string) string {
	var reasons []string
	visit(o.q.root, func(n node) bool {
		if reason := o.uncertainty(n, columns); reason != "" {
			reasons = append(reasons, reason)
		}
		return true
	})
	if len(reasons) == 0 {
		return ""
	}
	// A tree's parts are visited in no fixed order, so the least reason is taken to give the same error each time.
	return slices.Min(reasons)
}

const (
	changesByItself = " changes by itself: pass its value as a parameter, or use a column such as " +
		messages.TimeColumn
	orderHint = " depends on the order of rows: write "
)

// uncertainty says why one node is not deterministic and what to write, or is empty.
func (o *Outline) uncertainty(n node, columns []string) string {
	name := functionName(n)
	traits := o.functions[name]
	names := mentions(n)
	isOrdered := hasAny(n, "orders", "arg_orders")
	switch {
	case n["sample"] != nil:
		return "a sample is random: filter on a hash instead, as in WHERE hash(id) % 10 = 0"
	case isSummary(n):
		return "SUMMARIZE gives estimates: write the aggregates that you need"
	case n["ref_type"] == "POSITIONAL":
		return "a POSITIONAL JOIN" + orderHint + "a join on columns"
	case n["cte_map"] != nil:
		return o.unordered(n)
	case len(names) == 1 && hasName(strings.Fields(clockWords), names[0]) && !o.surelyColumn(names[0], columns):
		if hasName(columns, names[0]) {
			return names[0] + " changes by itself wherever no column has that name: put its relation's name before it"
		}
		return names[0] + changesByItself
	case traits&sequential != 0 && n["class"] == "FUNCTION" && len(list(child(n, "order_bys"), "orders")) == 0:
		if !hasName(strings.Fields(unlisted[sequential]), name) { // a macro, which takes no ORDER BY
			name = "list"
		}
		return functionName(n) + "()" + orderHint + name + "(… ORDER BY …)"
	case traits&varies != 0, name == "age" && argumentCount(n) != 2:
		return name + "()" + changesByItself
	case name == "timezone" && argumentCount(n) != 1 && contains(o.q.root, isZonedTime):
		return "a TIMETZ is moved to a zone by today's offset, which changes: use a TIMESTAMPTZ"
	case name == "bitstring_agg" && argumentCount(n) != 3:
		return "bitstring_agg() takes its range from how the rows are stored: write bitstring_agg(x, least, greatest)"
	case traits&estimates != 0:
		return name + "()" + orderHint + "an exact aggregate, such as quantile_cont()"
	case n["class"] == "WINDOW" && (countsRows(n) || traits&(sequential|tied) != 0) && !isOrdered:
		return name + "() over a window" + orderHint + "OVER (… ORDER BY …)"
	}
	return ""
}

// surelyColumn reports whether a name is that of a column which every part of the query can see.
func (o *Outline) surelyColumn(name string, columns []string) bool {
	_, one := o.Relation()
	return one && hasName(columns, name) && !hasClass(o.q.root, "SUBQUERY")
}

// argumentCount returns how many arguments a call has, or -1 if a star makes that depend on the columns.
// In x.f(y), x is one of them, unless it is where DuckDB keeps its functions.
func argumentCount(call node) int {
	if len(starsOf(call)) > 0 {
		return -1
	}
	count := len(list(call, "arguments"))
	qualifier := strings.Join(mentions(call), ".")
	if hasName([]string{"", "main", "system", "system.main"}, qualifier) {
		return count
	}
	return count + 1
}

func isZonedTime(n node) bool {
	return hasName([]string{"timetz", "time with time zone"}, text(n, "type_name"))
}

// Collates reports whether the query names a collation.
func (o *Outline) Collates() bool { return hasClass(o.q.root, "COLLATE") }

// unordered says why a query's LIMIT or DISTINCT ON is not deterministic and what to write, or is empty.
func (o *Outline) unordered(query node) string {
	orders := ordersOf(query)
	if modifierOf(query, "LIMIT") != nil && len(orders) == 0 {
		return "LIMIT without ORDER BY keeps any rows, as does OFFSET: add an ORDER BY"
	}
	targets := elements[node](modifierOf(query, "DISTINCT")["distinct_on_targets"])
	decides := func(order node) bool {
		term := o.canonical(child(order, "expression"))
		return !slices.ContainsFunc(targets, func(target node) bool { return o.canonical(target) == term })
	}
	if len(targets) > 0 && !slices.ContainsFunc(orders, decides) {
		return "DISTINCT ON keeps any row of each group: add an ORDER BY that says which, " +
			"with a column beyond those of DISTINCT ON"
	}
	return ""
}
