package rewrite

import (
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Inside a row value, a struct or a list, text does not take the type of what it is compared with, so DuckDB
// compares the two as text. Nor does a time learn there that it is compared with a DATE. So such a part is
// compared by itself: one side gets -1, 0 or 1 in its place, and the other gets 0.

// spellsAnotherType matches text that may be a number, a time or a UUID. Those have several spellings.
var spellsAnotherType = regexp.MustCompile(`^\s*[-+]?\.?\d|^[[:xdigit:]-]{32,36}$`)

// mayBeMisread reports whether an expression is a value that needs to know what it is compared with.
func (q *Query) mayBeMisread(n node) bool {
	if spelling, isText := q.textOf(n); isText {
		return spellsAnotherType.MatchString(spelling)
	}
	value, _ := q.parameterValue(n)
	_, isTime := value.(time.Time)
	return isTime
}

// holdsMisread reports whether an expression spells out a nested value with such a value in it.
func (q *Query) holdsMisread(n node) bool {
	isOrHolds := func(part node) bool { return q.mayBeMisread(part) || q.holdsMisread(part) }
	return slices.ContainsFunc(partsOf(n), isOrHolds)
}

func isList(n node) bool {
	return n["type"] == "ARRAY_CONSTRUCTOR" || isCallOf(n, "list_value", "list_pack")
}

// partsOf returns the parts of a row value, a struct or a list that is spelled out, and otherwise nil.
func partsOf(n node) []node {
	switch {
	case n["type"] == "ARRAY_CONSTRUCTOR":
		return elements[node](n["children"])
	case isList(n), isCallOf(n, "row", "struct_pack"):
		return argumentsOf(n)
	}
	return nil
}

// fieldNames returns the names of a struct's fields, or nil unless it is spelled out with all of them.
func fieldNames(n node) []string {
	var names []string
	for _, argument := range elements[node](n["arguments"]) {
		names = append(names, text(argument, "name"))
	}
	if !isCallOf(n, "struct_pack") || slices.Contains(names, "") {
		return nil
	}
	return names
}

// pairedParts returns the parts of two values that are spelled out, so that those which are compared
// have the same index. It returns nil unless the values have one shape.
func pairedParts(left, right node) (lefts, rights []node) {
	lefts, rights = partsOf(left), partsOf(right)
	if len(lefts) == 0 || len(rights) == 0 || isList(left) != isList(right) {
		return nil, nil
	}
	if isList(left) { // the lengths settle what the elements that both have leave open
		shared := min(len(lefts), len(rights))
		return append(lefts[:shared], integer(len(lefts))), append(rights[:shared], integer(len(rights)))
	}
	if len(lefts) != len(rights) {
		return nil, nil
	}
	leftNames, rightNames := fieldNames(left), fieldNames(right)
	if leftNames == nil || rightNames == nil {
		return lefts, rights
	}
	var byName []node
	for _, name := range leftNames {
		i := slices.IndexFunc(rightNames, func(other string) bool { return sameName(name, other) })
		if i < 0 {
			return nil, nil
		}
		byName = append(byName, rights[i])
	}
	return lefts, byName
}

// compareParts is [walker.spellOut] for a comparison.
func (q *Query) compareParts(kind string, left, right node) (spelled node, comparisons []node) {
	if !q.holdsMisread(left) && !q.holdsMisread(right) || hasClass([]any{left, right}, "STAR") {
		return nil, nil
	}
	_, isOrdering := mirrored[kind]
	lefts, rights := pairedParts(left, right)
	if lefts == nil {
		if isOrdering { // DuckDB refuses to order a nested value by one that has text for its parts
			return nil, nil
		}
		return q.compareWithWhole(kind, left, right)
	}
	for i, a := range lefts {
		b := rights[i]
		test := func(kind string) node {
			comparisons = append(comparisons, comparison(kind, clone(aliased(a, "")), clone(aliased(b, ""))))
			return comparisons[len(comparisons)-1]
		}
		switch needsType := q.mayBeMisread(a) || q.mayBeMisread(b) || q.holdsMisread(a) || q.holdsMisread(b); {
		case !needsType, isNullLiteral(a), isNullLiteral(b):
			lefts[i], rights[i] = aliased(a, ""), aliased(b, "")
		case isOrdering:
			// A NULL is greater than any other part, and only the side that is not spelled out can be one.
			ifNull := 1
			if q.mayBeMisread(a) || q.holdsMisread(a) {
				ifNull = -1
			}
			lefts[i] = choice(integer(ifNull), when(test("COMPARE_LESSTHAN"), integer(-1)),
				when(test("COMPARE_EQUAL"), integer(0)), when(test("COMPARE_GREATERTHAN"), integer(1)))
			rights[i] = integer(0)
		default:
			lefts[i], rights[i] = test("COMPARE_EQUAL"), constant("BOOLEAN", "true")
		}
	}
	if comparisons == nil {
		return nil, nil
	}
	return comparison(kind, callOf("row", lefts...), callOf("row", rights...)), comparisons
}

// compareWithWhole is compareParts for a test of equality in which one side, such as a column, is not spelled out.
func (q *Query) compareWithWhole(kind string, whole, other node) (spelled node, comparisons []node) {
	if q.holdsMisread(whole) {
		whole, other = other, whole
	}
	if partsOf(whole) != nil || isList(whole) || isUntyped(whole) || whole["class"] == "SUBQUERY" {
		return nil, nil
	}
	parts, sameShape := takeApart(whole, other)
	byParts := clone(comparison(kind, callOf("row", parts...), callOf("row", partsOf(other)...)))
	return choice(comparison(kind, whole, other), when(clone(sameShape), byParts)), []node{byParts}
}

// takeApart returns the parts of a value that match those of one which is spelled out,
// and a test of whether they are all that there is to it.
func takeApart(whole, like node) (parts []node, sameShape node) {
	hasTypeLike := func(pattern string) node {
		return callOf("regexp_matches", callOf("typeof", whole), constant("STRING", pattern))
	}
	switch names := fieldNames(like); {
	case isList(like):
		for i := range partsOf(like) {
			parts = append(parts, subscript(whole, integer(i+1)))
		}
		sameLength := comparison("COMPARE_EQUAL", callOf("len", whole), integer(len(parts)))
		return parts, conjunction("AND", hasTypeLike(`\]$`), sameLength)
	case names != nil:
		rebuilt := clone(like)
		for i, field := range argumentsOf(rebuilt) {
			parts = append(parts, subscript(whole, constant("STRING", names[i])))
			become(field, parts[i])
		}
		hasNoOthers := comparison("COMPARE_EQUAL", whole, callOf("cast_to_type", rebuilt, whole))
		return parts, conjunction("AND", hasTypeLike(`^STRUCT`), hasNoOthers)
	}
	for i := range partsOf(like) {
		parts = append(parts, callOf("struct_extract_at", whole, integer(i+1)))
	}
	return parts, comparison("COMPARE_DISTINCT_FROM", whole, null())
}

func subscript(whole, key node) node {
	return node{"class": "OPERATOR", "type": "ARRAY_EXTRACT", "alias": "", "children": listOf(whole, key)}
}

func integer(i int) node { return constant("INTEGER", strconv.Itoa(i)) }
