package rewrite

import (
	"context"
	"slices"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// Operand is an expression that has one value throughout a query.
type Operand struct {
	// Value is a plain literal's string, int64 or bool, or a parameter's value.
	Value     any
	Parameter bool
	// Repeated is set for a parameter that is used elsewhere too, which may settle its type.
	Repeated bool
	// Evaluate is set for any other expression. It returns one row of one column.
	Evaluate func(context.Context) (*messages.Batch, error)
}

// pureFunctions are those that spell a value for which SQL has no handy literal.
var pureFunctions = []string{"from_hex", "unhex", "from_base64", "encode", "make_date", "make_timestamp"}

// operand reports false unless an expression has one value, which can be worked out ahead of the query.
func (q *Query) operand(n node) (Operand, bool) {
	if n["class"] == "PARAMETER" {
		value, given := q.params[parameterName(n)]
		return Operand{Value: value, Parameter: true, Repeated: q.uses[parameterName(n)] > 1}, given
	}
	switch literal := child(n, "literal"); literal["kind"] {
	case "STRING":
		return Operand{Value: text(literal, "text")}, true
	case "BOOLEAN":
		return Operand{Value: text(literal, "text") == "true"}, true
	case "INTEGER":
		if i, err := strconv.ParseInt(text(literal, "text"), 10, 64); err == nil {
			return Operand{Value: i}, true
		}
	}
	fixed := true
	visit(n, func(part node) bool {
		switch name := path(part); part["class"] {
		case nil, "CONSTANT", "TYPE":
		case "CAST": // an operand is evaluated as it was written, and the rewrite changes what this one means
			fixed = fixed && !q.castsJSONToTime(part) && !q.mayRoundText(part)
		case "PARAMETER":
			fixed = fixed && q.uses[parameterName(part)] == 1
		case "FUNCTION":
			fixed = fixed && len(name) == 1 && slices.Contains(pureFunctions, messages.FoldName(name[0]))
		default:
			fixed = false
		}
		return fixed
	})
	evaluate := func(ctx context.Context) (*messages.Batch, error) { return q.evaluate(ctx, n, nil) }
	return Operand{Evaluate: evaluate}, fixed
}

func parameterName(n node) string { return messages.FoldName(text(n, "identifier")) }

// parametersIn returns every use of a parameter under a part of a tree.
func parametersIn(value any) []node {
	var found []node
	visit(value, func(n node) bool {
		if n["class"] == "PARAMETER" {
			found = append(found, n)
		}
		return true
	})
	return found
}

// renumber numbers the parameters in a copied part of the query from 1, and returns their values.
func (q *Query) renumber(part node) ([]any, error) {
	var values []any
	numbers := map[string]string{}
	for _, n := range parametersIn(part) {
		name := parameterName(n)
		if numbers[name] == "" {
			value, given := q.params[name]
			if !given {
				return nil, messages.ErrInvalid.Errorf("no value was given for the parameter $%s",
					text(n, "identifier"))
			}
			values = append(values, value)
			numbers[name] = strconv.Itoa(len(values))
		}
		n["identifier"] = numbers[name]
	}
	return values, nil
}

// evaluate runs an expression that is safe for the sandbox, ahead of the query.
func (q *Query) evaluate(ctx context.Context, expression node, ctes []node) (*messages.Batch, error) {
	query := within(ctes, selectFrom(node{"type": "EMPTY"}, expression))
	params, err := q.renumber(query)
	if err != nil {
		return nil, err
	}
	printed, err := q.runnable(ctx, query)
	if err != nil {
		return nil, err
	}
	return q.duck.All(ctx, printed, params)
}
