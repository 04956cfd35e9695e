package assign

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// Origin says where a written value comes from. The zero Origin is [Passed].
type Origin struct {
	Kind  Kind
	Value any      // of a [Constant]: a [Number], a [String], a bool, nil, or a parameter's value
	Parts []Origin // a list's elements, a struct's fields, or a map's keys and values in turn
	Names []string // of a [Struct]'s fields

	choices *choices     // of an origin that [OneOf] made
	numbers []numberType // those of the columns and casts that it may pass on
}

// Kind is the family of an [Origin].
type Kind uint8

// The kinds. Their order matters: from Constant on, the statement spells the value
// out, and after Constant it does so part by part.
const (
	Passed   Kind = iota // handed on unchanged, as a stored column is
	Computed             // made by an operator or a function
	Quoted               // one of several string literals
	Null                 // one of several NULLs
	Constant             // one literal or parameter
	List
	Struct
	Tuple // a struct whose fields have no names
	Map
)

// Number is a numeric literal as it was written.
type Number string

// String is the contents of a string literal, which may spell a value of any type.
type String string

// Known reports whether the origin has the whole value, so that DuckDB need not work it out.
func (o Origin) Known() bool {
	return o.Kind >= Constant && !slices.ContainsFunc(o.Parts, func(part Origin) bool { return !part.Known() })
}

// OneOf returns the origin of a value that may come from any of several, or from a part of one.
func OneOf(origins ...Origin) Origin {
	if len(origins) == 0 {
		return Origin{}
	}
	if len(origins) == 1 && origins[0].Kind < Constant {
		return origins[0]
	}
	return Origin{Kind: kindOf(origins...), choices: &choices{slices.Clone(origins)}, numbers: numbersIn(origins)}
}

// kindOf returns the kind of [OneOf].
func kindOf(origins ...Origin) Kind {
	quoted := false            // some origin is a string literal
	other := len(origins) == 0 // some origin is neither that nor NULL
	for _, o := range origins {
		if o.Kind > Constant {
			o = Origin{Kind: kindOf(o.Parts...)}
		}
		_, isString := o.Value.(String)
		switch {
		case o.Kind == Computed:
			return Computed
		case o.Kind == Quoted, isString:
			quoted = true
		case o.Kind == Passed, o.Value != nil:
			other = true
		}
	}
	switch {
	case other:
		return Passed
	case quoted:
		return Quoted
	}
	return Null
}

// part returns the origin of a nested value's i-th part, given the value's type.
func (o Origin) part(i int, t messages.Type) Origin {
	if o.Kind > Constant && i < len(o.Parts) {
		return o.Parts[i]
	}
	return Origin{Kind: kindOf(o), numbers: within(stepTo(t, i%len(t.Fields)), o.numbers)}
}

// Cast returns the origin of a value that has been cast to a type with some parts.
// It has the type that was asked for, so it is not a literal.
func (o Origin) Cast(parts ...messages.Type) Origin {
	cast := Origin{Kind: kindOf(o, Origin{})}
	for i := 0; cast.Kind == Passed && i < len(parts); i++ {
		cast = cast.OrTypedAs(OfType(parts[i]))
	}
	return cast
}
