package assign

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Cell returns the value of an origin that is [Origin.Known] as a cell of a type.
func (o Origin) Cell(to messages.Type) ([]byte, error) {
	value, err := o.knownValue(to)
	if err != nil {
		return nil, err
	}
	return to.Cell(value)
}

// Convert returns a cell that DuckDB gave for the origin as a cell of another type.
func (o Origin) Convert(to, from messages.Type, cell []byte) ([]byte, error) {
	if cell == nil || o.Kind < Constant && from.Equal(to) {
		return cell, nil
	}
	value, err := o.value(to, from, cell)
	if err != nil {
		return nil, err
	}
	return to.Cell(value)
}

// knownValue returns the Go value that an append would be given for a column of a type.
func (o Origin) knownValue(to messages.Type) (any, error) {
	if o.Kind != Constant {
		return nested(o.Kind, o.Names, len(o.Parts), to, func(i int, to messages.Type) (any, error) {
			return o.Parts[i].knownValue(to)
		})
	}
	switch literal := o.Value.(type) {
	case Number:
		return literal.value(to), nil
	case String:
		return literal.value(to)
	}
	return o.Value, nil
}

// value is knownValue for a cell that DuckDB gave.
func (o Origin) value(to, from messages.Type, cell []byte) (any, error) {
	switch {
	case cell == nil:
		return nil, nil //nolint:nilnil // nil is NULL
	case o.Known(): // DuckDB may have rounded a long number, or given a list's elements one type
		return o.knownValue(to)
	case len(from.Fields) > 0:
		return o.nestedValue(to, from, cell)
	}
	if err := o.checkNumber(to, from, cell); err != nil {
		return nil, err
	}
	switch {
	case o.Kind == Quoted && from.Kind == messages.KindText:
		return String(cell).value(to)
	case to.Kind == messages.KindDate && isTimestamp(from):
		return wholeDay(from, cell)
	case from.Kind == messages.KindDate && isJSON(to):
		return json.RawMessage(`"` + from.Format(cell) + `"`), nil
	case o.Kind == Computed:
		return computedValue(to, from, cell), nil
	}
	return from.Value(cell), nil
}

func (o Origin) nestedValue(to, from messages.Type, cell []byte) (any, error) {
	var cells [][]byte
	for len(cell) > 0 {
		var part []byte
		part, cell = codec.NextCell(cell)
		cells = append(cells, part)
	}
	kind := Struct
	names := make([]string, len(from.Fields))
	for i, field := range from.Fields {
		names[i] = field.Name
	}
	switch {
	case from.Kind == messages.KindList:
		kind = List
	case from.Kind == messages.KindMap:
		kind = Map
	case o.Kind == Tuple:
		kind = Tuple
	}
	return nested(kind, names, len(cells), to, func(i int, to messages.Type) (any, error) {
		return o.part(i, from).value(to, from.Fields[i%len(from.Fields)].Type, cells[i])
	})
}

func isTimestamp(t messages.Type) bool {
	return t.Kind == messages.KindTimestamp || t.Kind == messages.KindTimestampTZ || t.Kind == messages.KindTimestampNS
}

// wholeDay returns a timestamp that a DATE holds with no loss.
func wholeDay(from messages.Type, cell []byte) (any, error) {
	at := from.Value(cell).(time.Time)
	if at.Nanosecond() != 0 || at.Unix()%(24*60*60) != 0 {
		return nil, messages.ErrInvalid.Errorf("DATE cannot hold the time of day in %s: cast it to DATE",
			from.Format(cell))
	}
	return at, nil
}

// computedValue rounds a number to the scale of its column. It also makes the conversions that an append
// lacks and that lose nothing, since an expression's type is DuckDB's choice and not the user's.
func computedValue(to, from messages.Type, cell []byte) any {
	value := from.Value(cell)
	switch from.Kind {
	case messages.KindFloat, messages.KindDouble, messages.KindDecimal:
		if isExact(to) {
			return rounded(value, from.Format(cell), to)
		}
	case messages.KindText:
		if to.Kind == messages.KindBoolean || len(to.Fields) > 0 {
			return messages.Literal(cell)
		}
	}
	hasOneSpelling := isExact(from) || from.Kind == messages.KindBoolean || from.Kind == messages.KindDate
	switch {
	case from.Kind == messages.KindDecimal && isJSON(to):
		return json.Number(from.Format(cell))
	case to.Kind == messages.KindText && hasOneSpelling:
		return from.Format(cell)
	}
	return value
}

func isExact(t messages.Type) bool {
	switch t.Kind {
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt, messages.KindDecimal:
		return true
	}
	return false
}

// rounded rounds as DuckDB's casts do: a half goes away from zero, but from a float to the even integer.
func rounded(value any, numeral string, to messages.Type) any {
	if to.Kind != messages.KindDecimal {
		switch f := value.(type) {
		case float32:
			return math.RoundToEven(float64(f))
		case float64:
			return math.RoundToEven(f)
		}
	}
	_, fraction, _ := strings.Cut(numeral, ".")
	if len(fraction) <= to.Scale && !strings.Contains(numeral, "e") {
		return value
	}
	exact, finite := new(big.Rat).SetString(numeral)
	if !finite {
		return value
	}
	return json.Number(exact.FloatString(to.Scale))
}

func (n Number) value(to messages.Type) json.Number {
	numeral := strings.ReplaceAll(string(n), "_", "")
	if isJSON(to) && !json.Valid([]byte(numeral)) { // such as .5 or 007
		if decimal, err := messages.ParseDecimal(numeral); err == nil {
			numeral = decimal.String()
		}
	}
	return json.Number(numeral)
}

func (s String) value(to messages.Type) (any, error) {
	if to.Kind != messages.KindBlob && to.Kind != messages.KindBytes {
		return messages.Literal(s), nil
	}
	// SQL writes a byte as \x00, where the other forms of text have base64.
	bytes := []byte{}
	rest := string(s)
	for {
		plain, escape, found := strings.Cut(rest, `\`)
		bytes = append(bytes, plain...)
		if !found {
			return bytes, nil
		}
		if len(escape) < 3 || escape[0] != 'x' {
			return nil, s.errBadEscape(to)
		}
		var err error
		bytes, err = hex.AppendDecode(bytes, []byte(escape[1:3]))
		if err != nil {
			return nil, s.errBadEscape(to)
		}
		rest = escape[3:]
	}
}

func (s String) errBadEscape(to messages.Type) error {
	return messages.ErrInvalid.Errorf(`%.60q is not a %s: a backslash starts a byte, as in \x5C`, string(s), to)
}
