package assign

import (
	"math"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// A stored column or a cast takes the type of the values beside it too, and we see only the result. So an origin
// keeps the types of the numbers that it may pass on, and a result is refused if one of them could have lost digits.

// numberType is the type of a number that a value may be, or may hold.
type numberType struct {
	path          string // the fields that lead to it, each with a NUL after it. A list counts as its elements.
	isFloat       bool
	digits, scale int
}

// The names in a path for the two parts of a map's entry.
const mapKey, mapValue = "\x01key", "\x01value"

var integerDigits = map[messages.Kind]int{
	messages.KindInteger: 10, messages.KindBigInt: 19, messages.KindUBigInt: 20, messages.KindHugeInt: 39,
}

func isFloat(t messages.Type) bool {
	return t.Kind == messages.KindFloat || t.Kind == messages.KindDouble
}

// OfType returns the origin of a value that is passed on from a column or a cast.
func OfType(t messages.Type) Origin {
	var o Origin
	switch {
	case isFloat(t):
		o.numbers = []numberType{{isFloat: true}}
	case isExact(t):
		o.numbers = []numberType{{digits: max(t.Precision, integerDigits[t.Kind]), scale: t.Scale}}
	}
	for i, field := range t.Fields {
		o.numbers = append(o.numbers, under(stepTo(t, i), OfType(field.Type).numbers)...)
	}
	return o
}

// OrTypedAs returns the origin of a value that may also be any number that others pass on.
func (o Origin) OrTypedAs(others ...Origin) Origin {
	o.numbers = numbersIn(append([]Origin{{numbers: o.numbers}}, others...))
	return o
}

// numbersIn returns the types of the numbers that some origins pass on, each once.
func numbersIn(origins []Origin) []numberType {
	var all []numberType
	seen := map[numberType]bool{}
	add := func(numbers []numberType) {
		for _, n := range numbers {
			if !seen[n] {
				seen[n] = true
				all = append(all, n)
			}
		}
	}
	for _, o := range origins {
		add(o.numbers)
		for i := range o.Parts {
			var step string // a tuple's part may become any field
			switch o.Kind {
			case Struct:
				step = messages.FoldName(o.Names[i])
			case Map:
				step = []string{mapKey, mapValue}[i%2]
			}
			add(under(step, numbersIn(o.Parts[i:i+1])))
		}
	}
	return all
}

// stepTo returns the name in a path of one of a type's fields, which is empty for a list's element.
func stepTo(t messages.Type, field int) string {
	if t.Kind == messages.KindMap {
		return []string{mapKey, mapValue}[field]
	}
	return messages.FoldName(t.Fields[field].Name)
}

// under puts a step before the paths of some numbers, in place.
func under(step string, numbers []numberType) []numberType {
	for i := 0; step != "" && i < len(numbers); i++ {
		numbers[i].path = step + "\x00" + numbers[i].path
	}
	return numbers
}

// within returns the numbers that a step leads to. One with no path may be in any part.
func within(step string, numbers []numberType) []numberType {
	if step == "" {
		return numbers
	}
	var found []numberType
	for _, n := range numbers {
		if first, rest, _ := strings.Cut(n.path, "\x00"); first == step || first == "" {
			n.path = rest
			found = append(found, n)
		}
	}
	return found
}

// checkScales refuses numbers with more digits after the point than the type that DuckDB gave them.
// It drops those where its widest decimal has no room for them, and no cell shows that it did.
func checkScales(numbers []numberType, from messages.Type) error {
	const widest = 38
	for _, n := range numbers {
		if from.Precision == widest && n.scale > from.Scale {
			return errMayBeChanged("a decimal", "would be rounded by becoming a "+from.String())
		}
	}
	for i, field := range from.Fields {
		if err := checkScales(within(stepTo(from, i), numbers), field.Type); err != nil {
			return err
		}
	}
	return nil
}

// checkNumber refuses a cell that may be a number which was passed on, and that would not be stored as it was.
func (o Origin) checkNumber(to, from messages.Type, cell []byte) error {
	if len(o.numbers) == 0 || from.Equal(to) || !isFloat(from) && from.Kind != messages.KindDecimal {
		return nil
	}
	// A float column takes the nearest value in any case.
	takesNearest := to.Kind == messages.KindFloat || to.Kind == messages.KindDouble && from.Kind != messages.KindFloat
	mayHaveLost := func(n numberType) bool { return n.mayHaveLost(from, cell) }
	if !takesNearest && slices.ContainsFunc(o.numbers, mayHaveLost) {
		return errMayBeChanged(from.Format(cell), "may have lost digits by becoming a "+from.String())
	}
	isFiner := func(n numberType) bool { return n.isFloat || n.scale > to.Scale }
	if o.Kind == Computed && isExact(to) && slices.ContainsFunc(o.numbers, isFiner) {
		if _, err := to.Cell(from.Value(cell)); err != nil {
			return errMayBeChanged(from.Format(cell), "may be a stored number, which "+to.String()+" cannot hold")
		}
	}
	return nil
}

// mayHaveLost reports whether several numbers of the type become one cell of a float.
func (n numberType) mayHaveLost(from messages.Type, cell []byte) bool {
	var size, limit float64
	switch value := from.Value(cell).(type) {
	case float32:
		size, limit = math.Abs(float64(value)), 1<<24
	case float64:
		size, limit = math.Abs(value), 1<<53
	default:
		return false
	}
	if n.scale > 0 {
		limit /= 2 // a decimal falls between floats, so telling it from the next takes one more bit
	}
	units := size * math.Pow10(n.scale)
	return !n.isFloat && units >= limit && units < 2*math.Pow10(n.digits)
}

func errMayBeChanged(value, why string) error {
	return messages.ErrInvalid.Errorf("%s %s, since a column or a cast meets values of another type here: "+
		"cast them all to the type that you mean", value, why)
}
