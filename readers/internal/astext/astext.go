// Package astext tells, from the names of two of DuckDB's types, whether it would compare their values as text.
//
// Alone, text or JSON takes the type of what it is compared with. Inside a row value, a struct, a list or a map it is
// the other value that becomes text, so 2 differs from '2.0'. Start with [Check].
//
// It is part of the engine, and is not offered to users.
package astext

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Place says where two values meet, and so which of their differences something else puts right.
type Place string

// The places.
const (
	// Alone is the two sides of a comparison. Text there takes the other's type, and so does JSON beside a plain value.
	Alone Place = "alone"
	// Part is two parts of values that are spelled out. JSON there is guarded, if the other is a number or a time.
	Part Place = "part"
	// Query is a value, and a row of the subquery in which it is looked for.
	Query Place = "query"
	// Element is a list or a map, and a value that is looked for in it.
	Element Place = "element"
	// GuardedElement is Element where the value is guarded as a Part is.
	GuardedElement Place = "guarded element"
)

// The types beside which JSON is guarded.
const (
	ExactNumberPattern = `^(U?[A-Z]+INT|U?INTEGER|DECIMAL\(\d+,\d+\))$`
	TimePattern        = `^(DATE|TIME[A-Z_ ]*)$`
)

var numberOrTime = regexp.MustCompile(ExactNumberPattern + "|" + TimePattern)

// IsGuarded reports whether the first type is JSON, and the second a number or a time that it is guarded beside.
func IsGuarded(json, other string) bool { return json == "JSON" && numberOrTime.MatchString(other) }

// Check returns an error that says what to cast, if values of two types would be compared as text though one is not.
func Check(place Place, left, right string) error {
	a, b := parse(left), parse(right)
	if place == Query && len(b.parts) == 1 {
		b = b.parts[0]
	}
	switch place {
	case Alone, Query:
		if a.name == "VARCHAR" || b.name == "VARCHAR" || a.parts == nil && b.parts == nil {
			return nil
		}
	case Part:
		if IsGuarded(a.name, b.name) || IsGuarded(b.name, a.name) {
			return nil
		}
	case Element, GuardedElement:
		if a.parts == nil || place == GuardedElement && IsGuarded(b.name, a.parts[0].name) {
			return nil
		}
		a = a.parts[0]
	}
	return compare(a, b)
}

func compare(a, b shape) error {
	if b.isText() {
		a, b = b, a
	}
	if a.isText() && !b.isText() && b.isTyped() && !strings.HasPrefix(b.name, "ENUM") {
		what := "text"
		if a.name == "JSON" {
			what = "JSON"
		}
		return fmt.Errorf("%s and %.200s would be compared as text here: cast the %s to that type", what, b.name, what)
	}
	for i, part := range a.parts {
		j := i
		if a.fields != nil && b.fields != nil {
			j = slices.IndexFunc(b.fields, func(field string) bool { return strings.EqualFold(field, a.fields[i]) })
		}
		if j < 0 || j >= len(b.parts) {
			continue
		}
		if err := compare(part, b.parts[j]); err != nil {
			return err
		}
	}
	return nil
}
