package rewrite

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// longListIn returns the list whose mark is the right side of an IN, or nil for any other node.
func (s *inSpeller) longListIn(n node) *statement.List {
	sides := list(n, "children")
	if n["type"] != "COMPARE_IN" || len(sides) != 2 {
		return nil
	}
	mark := elements[node](sides)[1]
	if !isCallOf(mark, statement.ListMark) || len(argumentsOf(mark)) != 1 {
		return nil
	}
	i, err := strconv.Atoi(text(child(argumentsOf(mark)[0], "literal"), "text"))
	if err != nil || i < 0 || i >= len(s.long) {
		return nil
	}
	return &s.long[i]
}

// textsFunction turns a JSON array of strings into a list. Package duck defines it.
const textsFunction = "_leat_texts"

// inLongList puts a list that [statement.TakeLists] took out back into its IN, as one constant.
// It leaves any other node alone.
func (s *inSpeller) inLongList(n node) error {
	long := s.longListIn(n)
	if long == nil {
		return nil
	}
	value := elements[node](n["children"])[0]
	texts, err := json.Marshal(long.Values)
	if err != nil {
		return messages.ErrInvalid.Wrap(err)
	}
	candidates := fmt.Sprintf("%s(#2)::%s[]", textsFunction, typeOf(long))
	// Bare strings take the type of what they are compared with, if that has one of its own.
	isTyped := value["class"] != "PARAMETER" && !isNullLiteral(value)
	if !long.Numbers && long.Type == "" && isTyped {
		candidates = "cast_to_type(" + candidates + ", [#1])"
	}
	found, err := s.formula(s.ctx, "list_contains("+candidates+", #1)", value, constant("STRING", string(texts)))
	if err != nil {
		return err
	}
	if !long.Numbers && long.Type == "" && !isUntyped(value) {
		exact := func(t timeType) node { return exactMembership(t, value, reflect.ValueOf(long.Values)) }
		checks, err := s.checksOnType(value, exact)
		if err != nil {
			return err
		}
		onScale, err := s.membershipChecks(value, long.Values, false)
		if err != nil {
			return err
		}
		checks = append(checks, onScale...)
		if checks != nil {
			found = caseOf(checks, found)
		}
	}
	if long.HasNull {
		found = conjunction("OR", found, null())
	}
	become(n, found)
	return nil
}

// hashLongLists turns each search of a long list into a subquery, which DuckDB hashes. In many places it
// would otherwise go through the list for every row. This waits until the query is about to run, because
// a query with a subquery cannot be followed a commit at a time.
func (q *Query) hashLongLists(ctx context.Context) error {
	e := &editor{Query: q, ctx: ctx, picks: func(n node) bool { return searchedTexts(n) != nil }}
	e.change = func(n node) error {
		if slices.ContainsFunc(e.around, forbidsSubquery) {
			return nil
		}
		candidates, value := argumentsOf(n)[0], argumentsOf(n)[1]
		form := "#1 IN (SELECT unnest(#2))"
		if candidates["class"] != "CAST" { // the list takes the value's type, which a subquery cannot know
			form = "CASE WHEN typeof(#1) = 'VARCHAR' THEN #1::VARCHAR IN (SELECT unnest(#2)) ELSE #3 END"
		}
		hashed, err := q.formula(ctx, form, value, searchedTexts(n), aliased(n, ""))
		if err != nil {
			return err
		}
		become(n, hashed)
		return nil
	}
	return e.edit(q.root)
}

func forbidsSubquery(outer node) bool {
	return outer["class"] == "LAMBDA" || outer["type"] == "OPERATOR_TRY"
}

// searchedTexts returns the cast constant in a search that inLongList made, or nil for any other node.
func searchedTexts(n node) node {
	if !isCallOf(n, "list_contains") || len(argumentsOf(n)) != 2 {
		return nil
	}
	candidates := argumentsOf(n)[0]
	if isCallOf(candidates, "cast_to_type") && len(argumentsOf(candidates)) > 0 {
		candidates = argumentsOf(candidates)[0]
	}
	if candidates["class"] != "CAST" || !isCallOf(child(candidates, "child"), textsFunction) {
		return nil
	}
	return candidates
}

// typeOf returns the type that DuckDB would find for all of a list's literals.
func typeOf(long *statement.List) string {
	switch {
	case long.Type != "":
		return long.Type
	case !long.Numbers:
		return "VARCHAR"
	}
	const decimalDigits = 38
	var wholeDigits, scale int
	integerBits := 32
	for _, numeral := range long.Values {
		if strings.ContainsAny(numeral, "eE") {
			return "DOUBLE"
		}
		whole, fraction, _ := strings.Cut(numeral, ".")
		wholeDigits = max(wholeDigits, len(strings.TrimLeft(whole, "+-0")))
		scale = max(scale, len(fraction))
		for integerBits <= 64 && !fitsInteger(whole, integerBits) {
			integerBits *= 2
		}
	}
	switch {
	case scale == 0 && integerBits == 32:
		return "INTEGER"
	case scale == 0 && integerBits == 64:
		return "BIGINT"
	case scale == 0:
		return "HUGEINT"
	case wholeDigits+scale > decimalDigits:
		return "DOUBLE"
	}
	return fmt.Sprintf("DECIMAL(%d,%d)", wholeDigits+scale, scale)
}

func fitsInteger(numeral string, bits int) bool {
	_, err := strconv.ParseInt(numeral, 10, bits)
	return err == nil
}
