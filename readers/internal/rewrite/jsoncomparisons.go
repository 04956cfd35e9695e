package rewrite

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// DuckDB rounds JSON to the integer or decimal that it is compared with, and compares it with a time as text.
// JSON's casts cannot be replaced as those of text are. So a side that may be JSON is put in a CASE on typeof, which
// fails in those cases. The comparison itself stays, so that a join on it is still a hash join.

const (
	exactNumberPattern = `^(U?[A-Z]+INT|U?INTEGER|DECIMAL\(\d+,\d+\))$`
	timePattern        = `^(DATE|TIME[A-Z_ ]*)$`

	// numeralInJSON is the text of the number that #1 is or quotes, and otherwise NULL.
	numeralInJSON = `regexp_extract_all(CAST(#1 AS VARCHAR), '^\s*"?\s*([-+.\d][^"]*)', 1)[1]`

	// In jsonGuard, #1 is the side and #2 has the other's type. A number is read as text is, which fails if that would
	// round it. It is then spelled as the other would be, since in a row value or IN (SELECT …) they meet as JSON.
	jsonGuard = `CASE WHEN typeof(#1) = 'JSON' AND regexp_matches(typeof(#2), '` + timePattern + `') ` +
		`THEN error('JSON cannot be compared with a ' || typeof(#2) || ': cast the JSON to that type') ` +
		`WHEN typeof(#1) = 'JSON' AND regexp_matches(typeof(#2), '` + exactNumberPattern + `') ` +
		`THEN coalesce(cast_to_type(to_json(cast_to_type(` + numeralInJSON + `, #2)), #1), #1) ELSE #1 END`
)

var numberOrTime = regexp.MustCompile(exactNumberPattern + "|" + timePattern)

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

// noteJSONColumns keeps the names that a query has for those of a relation's columns that hold JSON.
func (w *walker) noteJSONColumns(names []string, types []messages.Type) {
	for i, t := range types {
		if holdsJSON(t) {
			w.jsonNames = append(w.jsonNames, names[i])
		}
	}
}

func holdsJSON(t messages.Type) bool {
	return t.Kind == messages.KindJSON ||
		slices.ContainsFunc(t.Fields, func(f messages.Field) bool { return holdsJSON(f.Type) })
}

// noteJSON takes the names that a table gives to its columns, and keeps them if it may have JSON.
func (w *walker) noteJSON(source node, names ...string) {
	if len(names) > 0 && contains(source, w.seemsJSON) {
		w.jsonNames = append(w.jsonNames, names...)
	}
}

// guardJSON guards the sides of an expression, if it compares them.
func (w *walker) guardJSON(n node) error {
	var sides []node
	switch arguments := argumentsOf(n); {
	case n["class"] == "COMPARISON":
		sides = []node{child(n, "left"), child(n, "right")}
	case n["type"] == "COMPARE_BETWEEN":
		sides = []node{child(n, "input"), child(n, "lower"), child(n, "upper")}
	case n["type"] == "COMPARE_IN":
		sides = elements[node](n["children"])
	case isCallOf(n, "nullif") && len(arguments) == 2:
		sides = arguments
	case isCallOf(n, listSearches...) && len(arguments) == 2 && arguments[0]["class"] != "PARAMETER":
		return w.guardSide(arguments[1], callOf("list_extract", arguments[0], integer(1)))
	case n["subquery_type"] == "ANY":
		return w.guardSubquery(child(n, "child"), child(n, "subquery"))
	default:
		return nil
	}
	return w.guardSides(sides[0], sides[1:]...)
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

// checkMergedJSON refuses a join that merges a column of JSON with one of numbers or times, since it has no condition
// to guard. It refuses nothing if a side cannot be bound alone.
func (w *walker) checkMergedJSON(join node, at place) error {
	merged := elements[string](join["using_columns"])
	if join["ref_type"] == "NATURAL" {
		merged = w.jsonNames
	}
	for _, name := range merged {
		if !hasName(w.jsonNames, name) {
			continue
		}
		left, leftErr := w.columnType(child(join, "left"), name, at)
		right, rightErr := w.columnType(child(join, "right"), name, at)
		if err := errors.Join(leftErr, rightErr); err != nil {
			return err
		}
		if left == "JSON" && numberOrTime.MatchString(right) || right == "JSON" && numberOrTime.MatchString(left) {
			return messages.ErrInvalid.Errorf("a join cannot merge the columns %q, which are %s and %s: "+
				"cast the JSON to the other type", name, left, right)
		}
	}
	return nil
}

// columnType returns the type of a table's column as DuckDB spells it, or "" if DuckDB cannot bind it.
func (w *walker) columnType(table node, name string, at place) (string, error) {
	none := selectFrom(table, callOf("typeof", callOf("first", columnNamed(name))))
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
