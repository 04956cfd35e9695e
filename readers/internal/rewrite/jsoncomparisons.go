package rewrite

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/astext"
)

// DuckDB rounds JSON to the integer or decimal that it is compared with, and compares it with a time as text.
// JSON's casts cannot be replaced as those of text are. So a side that may be JSON is put in a CASE on typeof, which
// fails in those cases. The comparison itself stays, so that a join on it is still a hash join.

const (
	// numeralInJSON is the text of the number that #1 is or quotes, and otherwise NULL.
	numeralInJSON = `regexp_extract_all(CAST(#1 AS VARCHAR), '^\s*"?\s*([-+.\d][^"]*)', 1)[1]`

	// In jsonGuard, #1 is the side and #2 has the other's type. A number is read as text is, which fails if that would
	// round it. It is then spelled as the other would be, since in a row value or IN (SELECT …) they meet as JSON.
	jsonGuard = `CASE WHEN typeof(#1) = 'JSON' AND regexp_matches(typeof(#2), '` + astext.TimePattern + `') ` +
		`THEN error('JSON cannot be compared with a ' || typeof(#2) || ': cast the JSON to that type') ` +
		`WHEN typeof(#1) = 'JSON' AND regexp_matches(typeof(#2), '` + astext.ExactNumberPattern + `') ` +
		`THEN coalesce(cast_to_type(to_json(cast_to_type(` + numeralInJSON + `, #2)), #1), #1) ELSE #1 END`
)

// seemsJSON reports whether an expression makes JSON, or passes on a column that has the name of one with JSON.
func (w *walker) seemsJSON(n node) bool {
	switch n["class"] {
	case "COLUMN_REF":
		isJSON := func(name string) bool { return hasName(w.jsonNames, name) }
		return slices.ContainsFunc(elements[string](n["column_names"]), isJSON)
	case "LAMBDA":
		return !isLambda(n) // it is JSON's ->
	case "CAST", "PARAMETER":
		return w.mayHoldJSON(n)
	case "CASE":
		return slices.ContainsFunc(branchesOf(n), w.seemsJSON)
	case "OPERATOR":
		return slices.ContainsFunc(elements[node](n["children"]), w.seemsJSON)
	case "SUBQUERY":
		return n["subquery_type"] == "SCALAR" && w.selectsJSON(child(child(n, "subquery"), "node"))
	case "FUNCTION", "WINDOW":
		name := messages.FoldName(text(n, "function_name"))
		makesJSON := name == "->" || strings.Contains(name, "json")
		return !slices.Contains(neverJSON, name) && (makesJSON || slices.ContainsFunc(argumentsOf(n), w.seemsJSON))
	case "STAR", "POSITIONAL_REFERENCE":
		return len(w.jsonNames) > 0
	}
	return false
}

func (w *walker) selectsJSON(query node) bool {
	return slices.ContainsFunc(elements[node](query["select_list"]), w.seemsJSON) ||
		slices.ContainsFunc(elements[node](query["children"]), w.selectsJSON)
}

// noteColumns keeps the names that a query has for those of a relation's columns that hold JSON or are nested.
func (w *walker) noteColumns(names []string, types []messages.Type) {
	for i, t := range types {
		if holdsJSON(t) {
			w.jsonNames = append(w.jsonNames, names[i])
		}
		if len(t.Fields) > 0 {
			w.nestedNames = append(w.nestedNames, names[i])
		}
	}
}

func holdsJSON(t messages.Type) bool {
	return t.Kind == messages.KindJSON ||
		slices.ContainsFunc(t.Fields, func(f messages.Field) bool { return holdsJSON(f.Type) })
}

// noteNames takes the names that a table or a lambda gives to values, and keeps them if those may be JSON or nested.
func (w *walker) noteNames(source node, names ...string) {
	if len(names) > 0 && contains(source, w.seemsJSON) {
		w.jsonNames = append(w.jsonNames, names...)
	}
	if len(names) > 0 && w.seemsNested(source) {
		w.nestedNames = append(w.nestedNames, names...)
	}
}

// comparedIn returns a value and those that an expression compares it with, or nil if it is no such expression.
func comparedIn(n node) []node {
	switch arguments := argumentsOf(n); {
	case n["class"] == "COMPARISON":
		return []node{child(n, "left"), child(n, "right")}
	case n["type"] == "COMPARE_BETWEEN":
		return []node{child(n, "input"), child(n, "lower"), child(n, "upper")}
	case n["type"] == "COMPARE_IN":
		return elements[node](n["children"])
	case isCallOf(n, "nullif") && len(arguments) == 2:
		return arguments
	}
	return nil
}

// guardJSON guards the sides of an expression, if it compares them.
func (w *walker) guardJSON(n node) error {
	switch sides, arguments := comparedIn(n), argumentsOf(n); {
	case sides != nil:
		return w.guardSides(sides[0], sides[1:]...)
	case isCallOf(n, listSearches...) && len(arguments) == 2 && arguments[0]["class"] != "PARAMETER":
		return w.guardSide(arguments[1], callOf("list_extract", arguments[0], integer(1)))
	case n["subquery_type"] == "ANY":
		return w.guardSubquery(child(n, "child"), child(n, "subquery"))
	}
	return nil
}

// guardSides guards a value and those that it is compared with.
func (w *walker) guardSides(x node, others ...node) error {
	if partsOf(x) != nil {
		for _, other := range others {
			lefts, rights := pairedParts(x, other)
			for i := range lefts {
				if err := w.guardSides(lefts[i], rights[i]); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, other := range others {
		if err := w.guardSide(other, x); err != nil {
			return err
		}
	}
	typed := slices.DeleteFunc(slices.Clone(others), func(other node) bool { return !w.givesType(other) })
	if len(typed) == 0 {
		return nil
	}
	if len(typed) > 1 && !slices.ContainsFunc(typed, w.seemsJSON) && !hasClass(listOf(typed...), "COLUMN_REF") {
		// In x IN (1, 2.5), x takes the type that holds them all.
		return w.guardSide(x, node{"class": "OPERATOR", "type": "OPERATOR_COALESCE", "children": listOf(typed...)})
	}
	return w.guardSide(x, typed[0])
}

// guardSide guards one side, if it may be JSON and the other may be a number or a time.
func (w *walker) guardSide(side, other node) error {
	if !w.seemsJSON(side) || isUntyped(side) || !w.givesType(other) || other["class"] == "LAMBDA" {
		return nil
	}
	if value, isParameter := w.parameterValue(other); isParameter {
		switch value.(type) {
		case time.Time: // which would take its type from its place
			other = callOf("make_timestamp", integer(0))
		case []any, []byte, []messages.MapEntry, messages.Row, json.RawMessage: // these are read as JSON
			return nil
		}
	}
	guarded, err := w.formula(w.ctx, jsonGuard, aliased(side, ""), aliased(other, ""))
	if err != nil {
		return err
	}
	become(side, guarded)
	w.edits++
	return nil
}

// guardSubquery guards both sides of x IN (SELECT …), or of ANY or ALL.
func (w *walker) guardSubquery(x, holder node) error {
	query := child(holder, "node")
	if partsOf(x) != nil {
		return nil
	}
	if w.seemsJSON(x) {
		return w.guardSide(x, node{
			"class": "SUBQUERY", "type": "SUBQUERY", "subquery_type": "SCALAR", "comparison_type": "INVALID",
			"subquery": holder,
		})
	}
	if !w.selectsJSON(query) {
		return nil
	}
	const name = "_leat_candidate"
	w.jsonNames = append(w.jsonNames, name)
	candidate, candidates := columnNamed(name), subquery(query)
	candidates["alias"], candidates["column_name_alias"] = name+"s", listOf(name)
	holder["node"] = selectFrom(candidates, candidate)
	w.edits++
	return w.guardSide(candidate, x)
}

// checkMerged refuses a join that merges a column of JSON with one of numbers or times, or nested columns that would
// be compared as text, since it has no condition to guard. It refuses nothing if a side cannot be bound alone.
func (w *walker) checkMerged(join node, at place) error {
	merged := elements[string](join["using_columns"])
	suspects := slices.Concat(w.jsonNames, w.nestedNames)
	if join["ref_type"] == "NATURAL" {
		merged = slices.Compact(slices.Sorted(slices.Values(suspects)))
	}
	for _, name := range merged {
		if name == "" || !hasName(suspects, name) {
			continue
		}
		left, leftErr := w.typeIn(child(join, "left"), columnNamed(name), at)
		right, rightErr := w.typeIn(child(join, "right"), columnNamed(name), at)
		if err := errors.Join(leftErr, rightErr); err != nil {
			return err
		}
		if astext.IsGuarded(left, right) || astext.IsGuarded(right, left) {
			return messages.ErrInvalid.Errorf("a join cannot merge the columns %q, which are %s and %s: "+
				"cast the JSON to the other type", name, left, right)
		}
		if err := astext.Check(astext.Alone, left, right); err != nil && left != "" && right != "" {
			return messages.ErrInvalid.Errorf("a join cannot merge the columns %q, since %v", name, err)
		}
	}
	return nil
}
