package rewrite

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Text takes the type of the number that it is compared with, so DuckDB rounds '1.6' to the integer 2.
// As with a time, such a comparison becomes a CASE on typeof, which DuckDB settles when it plans the query.
// It has a branch for each scale that is too small for the text.

// maxScale is the most digits that any type has after the point.
const maxScale = 38

var numeralPattern = regexp.MustCompile(`^([-+]?)(\d*)\.?(\d*)(?:[eE]([-+]?\d+))?$`)

// numeral is a number that text spells. The zero value is for any other text.
type numeral struct {
	negative bool
	digits   string // with no zero at the end
	scale    int    // how many places after the point the last digit is
}

func parseNumeral(text string) numeral {
	if !strings.ContainsAny(text, ".eE") {
		return numeral{}
	}
	parts := numeralPattern.FindStringSubmatch(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
	if parts == nil {
		return numeral{}
	}
	digits := strings.TrimRight(parts[2]+parts[3], "0")
	if digits == "" {
		return numeral{}
	}
	exponent, _ := strconv.ParseInt(parts[4], 10, 30) // it is 0 if absent, and the nearest limit if too large
	return numeral{negative: parts[1] == "-", digits: digits, scale: len(digits) - len(parts[2]) - int(exponent)}
}

// cut spells the number without its digits past a scale that is less than its own.
func (n numeral) cut(scale int) string {
	kept := strings.TrimLeft(n.digits[:max(0, len(n.digits)-n.scale+scale)], "0")
	if kept == "" {
		return "0"
	}
	if scale > 0 {
		kept = strings.Repeat("0", max(0, scale+1-len(kept))) + kept
		kept = kept[:len(kept)-scale] + "." + kept[len(kept)-scale:]
	}
	if n.negative {
		return "-" + kept
	}
	return kept
}

// textIn returns the text that a parameter's value is, if it is text.
func textIn(given any) (string, bool) {
	value, _ := plainParameter(given) // running the query reports any error
	switch value := value.(type) {
	case string:
		return value, true
	case messages.Literal:
		return string(value), true
	}
	return "", false
}

// textOf returns the text of a string literal, or of a parameter that is text.
func (q *Query) textOf(n node) (string, bool) {
	if n["class"] == "PARAMETER" {
		return textIn(q.params[parameterName(n)])
	}
	literal := child(n, "literal")
	return text(literal, "text"), literal["kind"] == "STRING"
}

func (q *Query) numeralOf(n node) numeral {
	if spelling, isText := q.textOf(n); isText {
		return parseNumeral(spelling)
	}
	return numeral{}
}

// hasFraction reports whether an expression is text that spells a number which is not whole.
func (q *Query) hasFraction(n node) bool { return q.numeralOf(n).scale > 0 }

// HasFraction reports whether the operand is text that spells a number which is not whole.
func (o Operand) HasFraction() bool {
	spelling, _ := textIn(o.Value)
	return parseNumeral(spelling).scale > 0
}

// hasScale tests whether DuckDB gives an expression an exact type of number with a scale.
func hasScale(x node, scale int) node {
	pattern := fmt.Sprintf(`DECIMAL\(\d+,%d\)`, scale)
	if scale == 0 {
		pattern += `|[A-Z]+INT|U?INTEGER|BIGNUM`
	}
	return callOf("regexp_full_match", callOf("typeof", x), constant("STRING", pattern))
}

// checksOnScale returns a WHEN clause for each scale of x that is less than needed.
func (q *Query) checksOnScale(x node, needed int, form func(scale int) node) ([]any, error) {
	var checks []any
	for scale := range min(needed, maxScale+1) {
		check := when(hasScale(x, scale), form(scale))
		if err := q.allowCopies(1, check); err != nil {
			return nil, err
		}
		checks = append(checks, check)
	}
	return checks, nil
}

// fractionChecks returns the WHEN clauses that make a comparison exact, if it would round text to a number.
func (q *Query) fractionChecks(n node) ([]any, error) {
	switch arguments := argumentsOf(n); {
	case n["class"] == "COMPARISON":
		return q.comparisonChecks(text(n, "type"), child(n, "left"), child(n, "right"))
	case n["type"] == "COMPARE_IN":
		children := elements[node](n["children"])
		return q.inChecks(children[0], children[1:])
	case isCallOf(n, listSearches...) && len(arguments) == 2 && q.hasFraction(arguments[1]):
		if arguments[0]["class"] == "PARAMETER" && isUntypedList(q.params[parameterName(arguments[0])]) {
			return nil, nil
		}
		element := callOf("list_extract", arguments[0], integer(1))
		absent := func(int) node { return never(callOf("len", arguments[0])) }
		return q.checksOnScale(element, q.numeralOf(arguments[1]).scale, absent)
	}
	x, candidates := sidesOf(n)
	if x == nil || !q.givesType(x) || n["class"] == "SUBQUERY" && n["comparison_type"] != "COMPARE_EQUAL" {
		return nil, nil
	}
	texts, hasNull := textsIn(q.params[parameterName(candidates)])
	return q.membershipChecks(x, texts, hasNull)
}

// listSearches are the names of the function that looks for a value in a list, and in nothing else.
var listSearches = []string{"list_contains", "list_has", "array_contains", anyListFunction}

// givesType reports whether an expression has a type for text to take.
func (q *Query) givesType(n node) bool {
	if n["class"] == "PARAMETER" {
		_, isText := q.textOf(n)
		return !isText && q.params[parameterName(n)] != nil
	}
	return hasOwnType(n)
}

func (q *Query) comparisonChecks(kind string, x, other node) ([]any, error) {
	if !q.givesType(x) {
		x, other = other, x
		if swapped, ok := mirrored[kind]; ok {
			kind = swapped
		}
	}
	if !q.givesType(x) {
		return nil, nil
	}
	number := q.numeralOf(other)
	return q.checksOnScale(x, number.scale, func(scale int) node {
		kind, left, right := kind, x, constant("STRING", number.cut(scale))
		if swapped, isOrdering := mirrored[kind]; isOrdering && number.negative { // cutting it rounds it up
			kind, left, right = swapped, right, left
		}
		if exact := exactComparison(kind, left, right); exact != nil {
			return exact
		}
		return comparison(kind, left, right)
	})
}

func (q *Query) inChecks(x node, candidates []node) ([]any, error) {
	if !q.givesType(x) {
		return nil, nil
	}
	needed := 0
	scales := make([]int, len(candidates))
	for i, candidate := range candidates {
		scales[i] = q.numeralOf(candidate).scale
		needed = max(needed, scales[i])
	}
	return q.checksOnScale(x, needed, func(scale int) node {
		kept := []node{x}
		for i, candidate := range candidates {
			if scales[i] <= scale {
				kept = append(kept, candidate)
			}
		}
		if len(kept) == 1 {
			return never(x)
		}
		return in(kept...)
	})
}

// textsIn returns the elements of a parameter's value, if that is a list of nothing but text and NULLs.
func textsIn(given any) (texts []string, hasNull bool) {
	value, _ := plainParameter(given) // running the query reports any error
	values, _ := value.([]any)
	for _, element := range values {
		spelling, isText := textIn(element)
		switch {
		case isText:
			texts = append(texts, spelling)
		case element != nil:
			return nil, false
		}
	}
	return texts, slices.Contains(values, nil)
}

// membershipChecks is fractionChecks for a test of whether x is among some texts.
func (q *Query) membershipChecks(x node, texts []string, hasNull bool) ([]any, error) {
	needed := 0
	scales := make([]int, len(texts))
	for i, spelling := range texts {
		scales[i] = parseNumeral(spelling).scale
		needed = max(needed, scales[i])
	}
	return q.checksOnScale(x, needed, func(scale int) node {
		held := []string{}
		for i, spelling := range texts {
			if scales[i] <= scale {
				held = append(held, spelling)
			}
		}
		// The list is one string, so that it takes no more of the tree however long it is.
		spelled, _ := json.Marshal(held) // strings cannot fail
		candidates := callOf(textsFunction, constant("STRING", string(spelled)))
		found := callOf("list_contains", callOf("cast_to_type", candidates, callOf("list_value", x)), x)
		if hasNull {
			return conjunction("OR", found, null())
		}
		return found
	})
}
