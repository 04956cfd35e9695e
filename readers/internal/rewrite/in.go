package rewrite

import (
	"context"
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/readers/statement"
)

// DuckDB parses "x IN list" as contains(list, x), which also searches a text or a map, and which
// ignores the NULLs in a list. A printed tree cannot tell that from a call that the user wrote. So
// each such IN is spelled out as soon as it is parsed, in terms that mean the same when parsed again.

// anyListFunction is the name of list_contains that is used where the list may be of any type,
// so that DuckDB's refusal of another type can be told apart.
const anyListFunction = "array_has"

// notAList matches that refusal, and captures the type.
var notAList = regexp.MustCompile(`^No function matches .*? '` + anyListFunction + `\((\w+)[(,][^\]']*'`)

// inSpeller spells out the INs of one query.
type inSpeller struct {
	editor
	long []statement.List
}

// spellIns rewrites each "x IN list". long has the lists that [statement.TakeLists] took out of the query's text.
func (q *Query) spellIns(ctx context.Context, long []statement.List) error {
	s := &inSpeller{editor: editor{Query: q, ctx: ctx}, long: long}
	s.picks = func(n node) bool { return isInList(n) || s.longListIn(n) != nil }
	s.change = func(n node) error {
		if n["type"] == "COMPARE_IN" {
			return s.inLongList(n)
		}
		return s.in(n)
	}
	if err := q.refuseNullLists(); err != nil {
		return err
	}
	return s.edit(q.root)
}

// refuseNullLists refuses a parameter that is NULL where IN, ANY or ALL takes a list. DuckDB would take
// it for the empty list in ANY and ALL, so a missing value would make "x <> ALL(?)" true of every row.
func (q *Query) refuseNullLists() (err error) {
	visit(q.root, func(n node) bool {
		candidates := unnestedIn(n)
		if isInList(n) {
			candidates = argumentsOf(n)[0]
		}
		parameter := withoutCasts(candidates)
		if value, given := q.parameterValue(parameter); given && value == nil && err == nil {
			err = messages.ErrInvalid.Errorf("the parameter $%s is NULL, which is not a list: "+
				"for no values, pass an empty slice or an empty JSON array", text(parameter, "identifier"))
		}
		return err == nil
	})
	return err
}

func withoutCasts(n node) node {
	for n["class"] == "CAST" {
		n = child(n, "child")
	}
	return n
}

// isInList reports whether a node was written as "x IN list": only then does the call's
// second argument come before its first in the text.
func isInList(n node) bool {
	if !isCallOf(n, "contains") {
		return false
	}
	sides := argumentsOf(n)
	return len(sides) == 2 && firstLocation(sides[1]) < firstLocation(sides[0], n["query_location"])
}

// firstLocation returns the least offset in the text of some parts of a tree, or of offsets themselves.
func firstLocation(parts ...any) uint64 {
	first := uint64(math.MaxUint64)
	note := func(value any) {
		number, _ := value.(json.Number)
		if location, err := strconv.ParseUint(string(number), 10, 64); err == nil {
			first = min(first, location)
		}
	}
	for _, part := range parts {
		note(part)
		visit(part, func(n node) bool {
			note(n["query_location"])
			return true
		})
	}
	return first
}

// in rewrites one "x IN list".
func (s *inSpeller) in(n node) error {
	candidates, value := argumentsOf(n)[0], argumentsOf(n)[1]
	switch {
	case candidates["class"] == "PARAMETER":
		return s.inParameter(n, candidates)
	case child(candidates, "literal")["kind"] == "STRING":
		return messages.ErrInvalid.Errorf("%s, but was given a string: to search a text, use contains()", inTakes)
	case isCallOf(candidates, "list_value") && len(argumentsOf(candidates)) > 0:
		children := append([]node{value}, argumentsOf(candidates)...)
		become(n, node{"class": "OPERATOR", "type": "COMPARE_IN", "children": listOf(children...)})
		return s.inLongList(n)
	}
	form := "(" + anyListFunction + "(#1, #2) OR CASE WHEN list_count(#1) < len(#1) THEN NULL ELSE false END) " +
		"AND len(#1) > 0"
	if s.isNilSlice(withoutCasts(candidates)) {
		form = anyListFunction + "(#1, #2) AND false"
	}
	spelled, err := s.formula(s.ctx, form, candidates, value)
	if err != nil {
		return err
	}
	become(n, spelled)
	return nil
}

const inTakes = "IN takes a list, or values in parentheses"

// inParameter leaves the call alone if the list has values and no NULL, so that an index can serve it.
// A nil slice is the empty list, though DuckDB is given NULL for it.
func (s *inSpeller) inParameter(n, parameter node) error {
	given, ok := s.params[parameterName(parameter)]
	if !ok {
		return nil // running the query reports the missing value
	}
	value, err := plainParameter(given)
	if err != nil {
		return err
	}
	values, isList := value.([]any)
	_, isBytes := value.([]byte)
	_, isJSON := value.(json.RawMessage)
	_, isMap := value.([]messages.MapEntry)
	switch {
	case reflect.ValueOf(value).Kind() != reflect.Slice, isBytes, isJSON, isMap:
		return messages.ErrInvalid.Errorf("%s, but the parameter $%s is not a list: pass a slice or a JSON array, "+
			"or compare with =", inTakes, text(parameter, "identifier"))
	case !isList || len(values) == 0:
		become(n, conjunction("AND", aliased(n, ""), constant("BOOLEAN", "false")))
	case slices.Contains(values, nil):
		become(n, conjunction("OR", aliased(n, ""), null()))
	}
	return nil
}

func (q *Query) isNilSlice(n node) bool {
	value, _ := q.parameterValue(n)
	values, isList := value.([]any)
	return isList && values == nil
}

// parameterValue returns the plain value of a node that is a parameter. It reports false
// for a parameter with no value or a bad one too, which running the query refuses.
func (q *Query) parameterValue(n node) (any, bool) {
	given, ok := q.params[parameterName(n)]
	if !ok || n["class"] != "PARAMETER" {
		return nil, false
	}
	value, err := plainParameter(given)
	return value, err == nil
}

// plainParameter returns a parameter's value in the one form that it has wherever it came from.
func plainParameter(given any) (any, error) {
	value, err := codec.DetachValue(given)
	if detached, ok := value.(codec.Detached); ok {
		return detached.Value, err
	}
	return value, err
}
