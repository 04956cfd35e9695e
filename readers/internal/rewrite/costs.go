package rewrite

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// DuckDB neither counts the values that a function builds against its memory limit, nor stops
// inside a function. So a call whose cost is out of proportion to its arguments first passes that
// cost to _leat_allow_cost, which package duck defines, and which fails the query if it is too much.

// cost is how to tell what a call takes. In the formula, #1 stands for the first argument, and so on.
type cost struct {
	unit    string // bytes, steps or cells, as _leat_allow_cost defines them
	formula string
	first   string // the type of the first argument, if it has only one
}

const (
	textPairs = "strlen(#1)::DOUBLE * strlen(#2)"
	// steppedLength is for numbers and for times. A cast that a type does not have gives NULL.
	steppedLength = "coalesce((TRY_CAST(#2 AS DOUBLE) - TRY_CAST(#1 AS DOUBLE)) / TRY_CAST(#3 AS DOUBLE), " +
		"(epoch(TRY_CAST(#2 AS TIMESTAMP)) - epoch(TRY_CAST(#1 AS TIMESTAMP))) / epoch(TRY_CAST(#3 AS INTERVAL)))"
)

// costOf returns the cost of a function, or the zero cost, and whether it takes so many arguments.
func costOf(name string, arguments int) (cost, bool) {
	switch name {
	case "repeat":
		return cost{"bytes", "strlen(#1::TEXT) * #2::DOUBLE", ""}, arguments == 2
	case "lpad", "rpad":
		return cost{"bytes", "#2::DOUBLE", "TEXT"}, arguments == 3
	case "bitstring":
		return cost{"bytes", "#2::DOUBLE / 8", "TEXT"}, arguments == 2
	case "list_resize", "array_resize":
		return cost{"bytes", "8 * #2::DOUBLE", ""}, arguments == 2 || arguments == 3
	case "range", "generate_series":
		lengths := map[int]string{1: "#1::DOUBLE", 2: "(#2::DOUBLE - #1::DOUBLE)", 3: steppedLength}
		return cost{"bytes", "8 * " + lengths[arguments], ""}, lengths[arguments] != ""
	case "levenshtein", "editdist3":
		return cost{"steps", textPairs, "TEXT"}, arguments == 2
	case "damerau_levenshtein":
		return cost{"cells", textPairs, "TEXT"}, arguments == 2
	case "jaro_similarity", "jaro_winkler_similarity": // these compare many bytes in a step
		return cost{"steps", textPairs + " / 32", "TEXT"}, arguments == 2 || arguments == 3
	}
	return cost{}, false
}

// checkCosts makes each call of a costly function check its cost first.
func (q *Query) checkCosts(ctx context.Context) error {
	e := &editor{Query: q, ctx: ctx, picks: q.isCostly}
	e.change = func(n node) error {
		if e.around[len(e.around)-1]["type"] == "TABLE_FUNCTION" {
			return nil // it makes rows a few at a time, and not one value
		}
		return q.checkCost(ctx, n)
	}
	return e.edit(q.root)
}

func (q *Query) isCostly(n node) bool {
	if n["class"] != "FUNCTION" {
		return false
	}
	name := functionName(n)
	if name == "replace" {
		return q.mayLengthen(unchainedArguments(n))
	}
	if syntax, isFormat := formatSyntaxes[name]; isFormat {
		arguments := unchainedArguments(n)
		return len(arguments) > 0 && q.formatCost(syntax, arguments) != ""
	}
	c, _ := costOf(name, 0)
	return c.unit != ""
}

// checkCost puts the check around one of a call's arguments, because DuckDB evaluates
// a call of constants while it plans, whatever surrounds the call.
func (q *Query) checkCost(ctx context.Context, call node) error {
	name := functionName(call)
	if slices.ContainsFunc(elements[node](call["arguments"]), func(a node) bool { return text(a, "name") != "" }) {
		return messages.ErrUnsupported.Errorf("%s takes its arguments by position, and not by name", name)
	}
	unchainColumn(call)
	arguments := argumentsOf(call)
	if name == "replace" {
		return q.checkReplace(ctx, call)
	}
	c, takes := costOf(name, len(arguments))
	if syntax, isFormat := formatSyntaxes[name]; isFormat {
		c, takes = cost{"bytes", q.formatCost(syntax, arguments), "TEXT"}, true
	}
	if !takes {
		return nil // DuckDB refuses the call
	}
	var operands []node
	for _, argument := range arguments {
		operands = append(operands, q.measured(argument))
	}
	// A string or a parameter takes its type from its place, so another argument is the better one to wrap.
	wrapped := arguments[max(0, slices.IndexFunc(arguments, hasOwnType))]
	operands = append(operands, wrapped)
	passed := fmt.Sprint("#", len(operands))
	if wrapped["class"] == "PARAMETER" && c.first != "" {
		passed += "::" + c.first
	}
	spelling := fmt.Sprintf("CASE WHEN _leat_allow_cost('%s', '%s', %s) THEN %s END", name, c.unit, c.formula, passed)
	check, err := q.formula(ctx, spelling, operands...)
	if err != nil {
		return err
	}
	become(wrapped, check)
	return nil
}

// unchainedArguments returns the arguments that [unchainColumn] would give a call, and leaves the call as it is.
func unchainedArguments(call node) []node {
	call = maps.Clone(call)
	call["arguments"] = slices.Clone(list(call, "arguments"))
	unchainColumn(call)
	return argumentsOf(call)
}

func hasOwnType(n node) bool {
	kind := child(n, "literal")["kind"]
	return n["class"] != "PARAMETER" && kind != "STRING" && kind != "NULL_LITERAL"
}

// measured returns an argument for a formula. A parameter that adapts to its place becomes
// a literal of the same size, or its use in the formula would change the type that DuckDB suggests for it.
func (q *Query) measured(argument node) node {
	if argument["class"] != "PARAMETER" {
		return argument
	}
	value, _ := plainParameter(q.params[parameterName(argument)]) // running the query reports any error
	switch value := value.(type) {
	case int, json.Number, messages.Literal:
		return constant("STRING", strings.ReplaceAll(fmt.Sprint(value), "\x00", " "))
	case []byte:
		return constant("STRING", strings.Repeat(" ", len(value)))
	}
	return argument
}
