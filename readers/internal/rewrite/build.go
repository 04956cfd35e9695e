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
	visit(formula, func(n node) bool {
		if n["class"] != nil {
			q.copied++
		}
		return true
	})
	if q.copied > maxCopied {
		return nil, messages.ErrTooLarge.Errorf("the query has too many INs over lists and calls of functions such as " +
			"repeat, or nests too deeply in them: work out the inner values in a subquery")
	}
	return formula, nil
}
