package rewrite

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// neverJSON are functions that often give what is cast to a timestamp, and never give JSON.
var neverJSON = []string{"+", "-", "->>", "json_extract_string", "date_trunc", "strptime", "to_timestamp"}

// mayHoldJSON is false of an expression whose type is sure to have no JSON in it. Those need not be copied into a CASE.
func (q *Query) mayHoldJSON(n node) bool {
	switch n["class"] {
	case "CONSTANT":
		return false
	case "PARAMETER":
		value, _ := q.parameterValue(n)
		return holdsRawJSON(value)
	case "CAST":
		return contains(n["type_expr"], func(part node) bool { return sameName(text(part, "type_name"), "JSON") })
	case "CASE":
		return slices.ContainsFunc(branchesOf(n), q.mayHoldJSON)
	case "FUNCTION":
		name := functionName(n)
		if slices.Contains(neverJSON, name) {
			return false
		}
		// In a.f() and in f() WITHIN GROUP (ORDER BY a), a is an argument too.
		hasOthers := len(path(n)) > 1 || len(list(child(n, "order_bys"), "orders")) > 0
		makesJSON := name == "->" || strings.Contains(name, "json")
		return hasOthers || makesJSON || slices.ContainsFunc(argumentsOf(n), q.mayHoldJSON)
	}
	return true
}

// holdsRawJSON takes what [plainParameter] gives.
func holdsRawJSON(value any) bool {
	switch value := value.(type) {
	case json.RawMessage:
		return true
	case []any:
		return slices.ContainsFunc(value, holdsRawJSON)
	case messages.Row:
		for _, field := range value {
			if holdsRawJSON(field) {
				return true
			}
		}
	}
	return false
}
