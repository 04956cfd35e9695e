package codec

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/google/uuid"
)

// Row is a row, or a struct's value, by name. nil is NULL.
type Row map[string]any

// Literal is text, from a flag or a URL, that is parsed as whatever type its column
// has: see [Type.Format]. It is accepted wherever a Go value is.
type Literal string

// MapEntry is one entry of a map. A slice of them keeps a map's order, and allows any key.
type MapEntry struct{ Key, Value any }

// Cell returns a Go value as a cell of the type, or nil for NULL. A value that the
// type cannot hold exactly is refused, except that a float takes the nearest value,
// a timestamp is rounded down to its unit, and a DATE takes a time.Time's own calendar day.
func (t Type) Cell(v any) ([]byte, error) { return new(Writer).onlyCell(&t, v) }

// Value returns a cell as a Go value that shares no memory with it: nil for NULL,
// or a bool, int32, int64, uint64, *big.Int, float32, float64, [Decimal], string,
// []byte, uuid.UUID, time.Time in UTC, [TimeOfDay], [Interval], json.RawMessage,
// []any for a list, [Row] for a struct, or a slice of [MapEntry].
func (t Type) Value(cell []byte) any {
	if cell == nil {
		return nil
	}
	switch t.Kind {
	case KindBoolean:
		return cell[0] == 1
	case KindInteger:
		return int32(signed(cell))
	case KindBigInt:
		return signed(cell)
	case KindUBigInt:
		return le.Uint64(cell)
	case KindHugeInt:
		return t.number(cell).unscaled.BigInt()
	case KindFloat:
		return math.Float32frombits(le.Uint32(cell))
	case KindDouble:
		return float(cell)
	case KindDecimal:
		return Decimal{t.number(cell)}
	case KindText:
		return string(cell)
	case KindUUID:
		return uuid.UUID(cell)
	case KindDate, KindTimestamp, KindTimestampTZ, KindTimestampNS:
		return TimeOf(t.Kind, cell)
	case KindTime:
		return timeOfDayOf(cell)
	case KindInterval:
		return intervalOf(cell)
	case KindJSON:
		return json.RawMessage(bytes.Clone(cell))
	case KindList, KindStruct, KindMap:
		return t.nestedValue(cell)
	}
	return bytes.Clone(cell)
}

func (t *Type) nestedValue(cell []byte) any {
	values := make([]any, countCells(cell))
	for i := range values {
		var part []byte
		part, cell = NextCell(cell)
		values[i] = t.part(i).Value(part)
	}
	switch t.Kind {
	case KindStruct:
		row := make(Row, len(values))
		for i, v := range values {
			row[t.Fields[i].Name] = v
		}
		return row
	case KindMap:
		entries := make([]MapEntry, len(values)/2)
		for i := range entries {
			entries[i] = MapEntry{values[2*i], values[2*i+1]}
		}
		return entries
	}
	return values
}
