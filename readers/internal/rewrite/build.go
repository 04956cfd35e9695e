package rewrite

import (
	"context"
	"fmt"
	"strconv"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// conjunction joins conditions with AND or OR.
func conjunction(operator string, parts ...node) node {
	return node{"class": "CONJUNCTION", "type": "CONJUNCTION_" + operator, "alias": "", "children": listOf(parts...)}
}

// maxCopied bounds the expressions that formulas copy. Copies of expressions that hold copies
// would otherwise make a short query grow exponentially.
const maxCopied = statement.MaxTokens / 2

// formula returns the tree of an expression of our own, in which #1 stands for the first of some
// operands, and so on. Each use is a copy, so that it can be rewritten later by itself.
func (q *Query) formula(ctx context.Context, spelling string, operands ...node) (node, error) {
	formula, err := q.expression(ctx, spelling)
	if err != nil {
		return nil, err
	}
	visit(formula, func(n node) bool {
		if n["class"] != "POSITIONAL_REFERENCE" {
			return true
		}
		position, _ := strconv.Atoi(fmt.Sprint(n["index"])) // it is one of our own
		become(n, clone(operands[position-1]))
		return false
	})
	return formula, q.allowCopies(1, formula)
}

// allowCopies counts some copies of an expression, and refuses too many.
func (q *Query) allowCopies(copies int, expression node) error {
	visit(expression, func(n node) bool {
		if n["class"] != nil {
			q.copied += copies
		}
		return true
	})
	if q.copied > maxCopied {
		return messages.ErrTooLarge.Errorf("the query has too many INs over lists, comparisons of times and calls of " +
			"functions such as repeat, or nests too deeply in them: work out the inner values in a subquery")
	}
	return nil
}

// castOf returns a CAST, or with try a TRY_CAST, to the tree of a type.
func castOf(x, target node, try bool) node {
	return node{"class": "CAST", "type": "OPERATOR_CAST", "alias": "", "child": x, "type_expr": target, "try_cast": try}
}

// callOf returns a call of a scalar function.
func callOf(name string, arguments ...node) node {
	given := make([]any, len(arguments))
	for i, argument := range arguments {
		given[i] = node{"name": "", "expression": argument}
	}
	return node{
		"class": "FUNCTION", "type": "FUNCTION", "alias": "", "function_name": name, "arguments": given,
		"qualified_name": node{"path": []any{name}}, "order_bys": node{"type": "ORDER_MODIFIER", "orders": []any{}},
	}
}

// template returns the tree of a query of our own.
func (q *Query) template(ctx context.Context, query string) (node, error) {
	return q.parse(ctx, query, statement.Range{End: len(query)})
}

// placeholder stands for an expression in a template.
const placeholder = "_leat_hole"

// fill returns a template with an expression in each of its placeholders.
func fill(template, expression node) node {
	filled := clone(template)
	visit(filled, func(n node) bool {
		if names := list(n, "column_names"); len(names) == 1 && names[0] == placeholder {
			become(n, expression)
			return false
		}
		return true
	})
	return filled
}

// expression returns the tree of an expression of our own.
func (q *Query) expression(ctx context.Context, expression string) (node, error) {
	query, err := q.template(ctx, "SELECT "+expression)
	if err != nil {
		return nil, err
	}
	return elements[node](query["select_list"])[0], nil
}

func constant(kind, spelling string) node {
	literal := node{"kind": kind, "text": spelling}
	return node{"class": "CONSTANT", "type": "VALUE_CONSTANT", "alias": "", "literal": literal}
}

func null() node { return constant("NULL_LITERAL", "") }

func star(relation string) node {
	return node{
		"class": "STAR", "type": "STAR", "alias": "",
		"relation_name": relation, "exclude_list": []any{}, "columns": false,
	}
}

func selectFrom(from node, items ...node) node {
	return node{"type": "SELECT_NODE", "cte_map": node{"map": []any{}}, "select_list": listOf(items...),
		"from_table": from, "aggregate_handling": "STANDARD_HANDLING"}
}

func subquery(query node) node { return node{"type": "SUBQUERY", "subquery": node{"node": query}} }
