package web

import (
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/jsonscan"
)

// maxValues bounds the memory of parameters, which is many times that of their text.
const maxValues = 1 << 20

// statementOf reads the body of a request to run SQL, which need not be a live query.
func statementOf(body []byte) (*messages.Live, error) {
	request, err := decode[struct {
		SQL    *string          `json:"sql"`
		Params json.RawMessage  `json:"params"`
		Cursor *messages.Cursor `json:"cursor"`
	}](body, `a body such as {"sql":"SELECT ?","params":[1]}`)
	switch {
	case err != nil:
		return nil, err
	case request.SQL == nil:
		return nil, messages.ErrInvalid.Errorf(`the body has no "sql"`)
	case request.Cursor == nil:
		request.Cursor = new(messages.Cursor)
	case *request.Cursor == "":
		return nil, errEmptyCursor
	}
	params, err := paramsOf(request.Params)
	return &messages.Live{SQL: *request.SQL, Params: params, After: *request.Cursor}, err
}

func paramsOf(text json.RawMessage) (params []any, _ error) {
	if countValues(text) > maxValues {
		return nil, messages.ErrTooLarge.Errorf(
			"the parameters hold over %d values: write them to a relation, and join with that", maxValues)
	}
	if text != nil && text[0] == '[' {
		return listOf(text, 0)
	}
	var named map[string]json.RawMessage
	if text != nil && json.Unmarshal(text, &named) != nil {
		return nil, messages.ErrInvalid.Errorf(`"params" is an array of values, or an object for parameters with names`)
	}
	if name, found := repeatedName(text); found {
		return nil, messages.ErrInvalid.Errorf("the parameter %.100q is given twice", name)
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		value, err := paramOf(named[name], 0)
		if err != nil {
			return nil, err
		}
		params = append(params, sql.Named(name, value))
	}
	return params, nil
}

// countValues returns about how many values there are in JSON.
func countValues(text []byte) int {
	n := 0
	for _, c := range jsonscan.OutsideStrings(text) {
		if c == ',' || c == '[' {
			n++
		}
	}
	return n
}

// paramOf returns valid JSON as a parameter. A number keeps its digits, and a string is read as
// the type that its place suggests, as a row's would be: a time, a decimal, or bytes in base64.
func paramOf(value json.RawMessage, depth int) (any, error) {
	switch value[0] {
	case 'n':
		return nil, nil
	case 't', 'f':
		return value[0] == 't', nil
	case '{':
		return value, nil
	case '[':
		return listOf(value, depth+1)
	case '"':
		var text messages.Literal
		err := json.Unmarshal(value, &text)
		return text, err
	}
	// An int is as untyped as a literal. A list needs one type for all of its numbers.
	if n, err := strconv.Atoi(string(value)); err == nil && depth == 0 {
		return n, nil
	}
	return json.Number(value), nil
}

func listOf(array json.RawMessage, depth int) ([]any, error) {
	if depth > messages.MaxNesting {
		return nil, messages.ErrTooLarge.Errorf("a parameter nests deeper than %d", messages.MaxNesting)
	}
	var elements []json.RawMessage
	if err := json.Unmarshal(array, &elements); err != nil {
		return nil, err
	}
	values := make([]any, len(elements))
	for i, element := range elements {
		value, err := paramOf(element, depth)
		if err != nil {
			return nil, err
		}
		values[i] = value
	}
	if depth > 0 {
		unifyNumbers(values)
	}
	return values, nil
}

// unifyNumbers gives a list's numbers one type, as JSON does not tell 1 from 1.0: all stay
// integers if they can, or else become decimals, or else doubles.
func unifyNumbers(values []any) {
	integers, decimals, hugeInts := true, true, true
	for _, value := range values {
		if n, ok := value.(json.Number); ok {
			_, notInteger := n.Int64()
			_, notDecimal := messages.ParseDecimal(string(n))
			integers = integers && notInteger == nil
			decimals = decimals && notDecimal == nil
			_, notHugeInt := messages.Type{Kind: messages.KindHugeInt}.Cell(n)
			hugeInts = hugeInts && notHugeInt == nil && !strings.ContainsAny(string(n), ".eE")
		}
	}
	if integers || hugeInts && !decimals {
		return
	}
	for i, value := range values {
		n, ok := value.(json.Number)
		if !ok {
			continue
		}
		// A number that fits neither is left as it is, for the store to refuse.
		if decimals {
			values[i], _ = messages.ParseDecimal(string(n))
		} else if f, err := n.Float64(); err == nil {
			values[i] = f
		}
	}
}
