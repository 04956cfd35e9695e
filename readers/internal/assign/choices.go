package assign

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Where a value may come from several places, as in a UNION, a list or a CASE, DuckDB gives them all one type.
// That may change a literal before we see it, and a literal beside a computed number would be rounded as that is.
// No row says which place it came from, so each literal is checked by itself, whether or not a row has it.

// choices is the origins that a value may have. Several origins may share one.
type choices struct{ of []Origin }

// OrSpelledAs returns an origin of the same kind, whose value may also be any literal that others may be.
func (o Origin) OrSpelledAs(others ...Origin) Origin {
	return Origin{Kind: kindOf(o), choices: &choices{append([]Origin{o}, others...)}}.OrTypedAs(o)
}

// Field returns the origin of a struct's field, or of a map's value.
func (o Origin) Field(name string) Origin {
	numbers := numbersIn([]Origin{o})
	return Origin{
		Kind:    kindOf(o),
		choices: &choices{fieldsOf(spelledIn([]Origin{o}, true), name, -1)},
		numbers: slices.Concat(within(messages.FoldName(name), numbers), within(mapValue, numbers)),
	}
}

// spelledIn returns the values that are spelled out among some origins and their choices.
// With unnest, a list counts as its elements.
func spelledIn(origins []Origin, unnest bool) []Origin {
	var spelled []Origin
	seen := map[*choices]bool{}
	var add func([]Origin)
	add = func(origins []Origin) {
		for _, o := range origins {
			switch {
			case o.Kind == List && unnest:
				add(o.Parts)
			case o.Kind >= Constant:
				spelled = append(spelled, o)
			case o.choices != nil && !seen[o.choices]:
				seen[o.choices] = true
				add(o.choices.of)
			}
		}
	}
	add(origins)
	return spelled
}

// fieldsOf returns the parts of some values that have a name or, where they have no names, an index.
func fieldsOf(spelled []Origin, name string, index int) []Origin {
	var fields []Origin
	for _, o := range spelled {
		for i, part := range o.Parts {
			isNamed := o.Kind == Struct && messages.FoldName(o.Names[i]) == messages.FoldName(name)
			if isNamed || o.Kind == Tuple && i == index || o.Kind == Map && index < 0 && i%2 == 1 {
				fields = append(fields, part)
			}
		}
	}
	return fields
}

// Check refuses an origin with a literal, a parameter or a decimal that would be stored as another value,
// once DuckDB has given it the type from. [Origin.Convert] cannot tell that from the cell.
func (o Origin) Check(to, from messages.Type) error {
	if err := checkScales(numbersIn([]Origin{o}), from); err != nil {
		return err
	}
	if o.Kind < Constant && o.choices == nil || o.Known() {
		return nil
	}
	return o.checkAll([]Origin{o}, to, from)
}

// checkAll checks the literals of some origins, any of which may have given the value that o is the origin of.
func (o Origin) checkAll(origins []Origin, to, from messages.Type) error {
	spelled := spelledIn(origins, from.Kind != messages.KindList)
	if len(from.Fields) == 0 {
		for _, literal := range spelled {
			if err := o.checkLiteral(literal, to, from); err != nil {
				return err
			}
		}
		return nil
	}
	if o.Kind > Constant { // each part has an origin of its own
		for i, part := range o.Parts {
			field := i % len(from.Fields)
			if err := part.Check(storedType(to, from, field, o.Kind == Tuple), from.Fields[field].Type); err != nil {
				return err
			}
		}
		return nil
	}
	isTuple := slices.ContainsFunc(spelled, func(value Origin) bool { return value.Kind == Tuple })
	for i, field := range from.Fields {
		if err := o.checkAll(partsAt(spelled, from, i), storedType(to, from, i, isTuple), field.Type); err != nil {
			return err
		}
	}
	return nil
}

// partsAt returns the parts of some values that have the type of one of t's fields.
func partsAt(spelled []Origin, t messages.Type, field int) []Origin {
	if t.Kind == messages.KindStruct {
		return fieldsOf(spelled, t.Fields[field].Name, field)
	}
	var parts []Origin
	for _, o := range spelled {
		for i, part := range o.Parts {
			if o.Kind == List || o.Kind == Map && t.Kind == messages.KindMap && i%2 == field {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// storedType returns the type that one of from's fields is stored as. If the column has no such part,
// that is JSON, which holds any value: writing the row refuses whatever does not fit.
func storedType(to, from messages.Type, field int, byPosition bool) messages.Type {
	for i, candidate := range to.Fields {
		matches := i == field
		if from.Kind == messages.KindStruct && !byPosition {
			matches = messages.FoldName(candidate.Name) == messages.FoldName(from.Fields[field].Name)
		}
		if matches && to.Kind == from.Kind {
			return candidate.Type
		}
	}
	return messages.Type{Kind: messages.KindJSON}
}

// checkLiteral refuses a literal unless it is stored as it would be alone, or is refused when a row has it.
func (o Origin) checkLiteral(literal Origin, to, from messages.Type) error {
	isNumber, isChecked := classify(literal.Value)
	switch {
	case !isChecked, isJSON(from), from.Kind == messages.KindText && !isNumber:
		return nil
	case isNumber && isExact(from) && from.Kind != messages.KindDecimal:
		return nil // a number becomes an integer only if it is one
	case from.Kind == messages.KindText:
		_, err := literal.Cell(to)
		return err
	}
	met, err := literal.Cell(from)
	if err != nil {
		return errChanged(literal, from)
	}
	if isJSON(to) || to.Kind == messages.KindText { // these keep a spelling, which may differ for one value
		if number, ok := literal.Value.(Number); ok && !sameNumber(number.value(to).String(), from.Format(met)) {
			return errChanged(literal, from)
		}
		return nil
	}
	stored, err := Origin{Kind: o.Kind}.Convert(to, from, met)
	if err != nil {
		return nil //nolint:nilerr // writing refuses the row that has it, and says which that is
	}
	alone, err := literal.Cell(to)
	if err == nil && !slices.Equal(alone, stored) {
		return errChanged(literal, from)
	}
	return err
}

// classify tells whether a constant is a number, and whether it is that, text or a boolean.
// No other value is changed by the type that DuckDB finds for it.
func classify(value any) (isNumber, isChecked bool) {
	switch value.(type) {
	case Number:
		return true, true
	case String:
		return false, true
	}
	plain, _ := codec.DetachValue(value) // running the query has reported any error
	if detached, ok := plain.(codec.Detached); ok {
		plain = detached.Value
	}
	switch plain.(type) {
	case int, int32, int64, uint64, float32, float64, json.Number, *big.Int, messages.Decimal, time.Duration:
		return true, true
	case bool, string, messages.Literal:
		return false, true
	}
	return false, false
}

// sameNumber reports whether two numerals have one value.
func sameNumber(a, b string) bool {
	const bits = 256 // which is more than any of DuckDB's numbers has
	x, _, errA := big.ParseFloat(a, 10, bits, big.ToNearestEven)
	y, _, errB := big.ParseFloat(b, 10, bits, big.ToNearestEven)
	return errA == nil && errB == nil && x.Cmp(y) == 0
}

func errChanged(literal Origin, from messages.Type) error {
	return messages.ErrInvalid.Errorf("%.60s would be changed by becoming a %s, as the values beside it are: "+
		"cast them all to the type that you mean", fmt.Sprint(literal.Value), from)
}
