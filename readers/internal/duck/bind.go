//go:build cgo

package duck

import (
	"encoding/binary"
	"math"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// argument is the value of one parameter. A NULL has a nil cell and needs no type.
type argument struct {
	t    messages.Type
	cell []byte
}

// Typed is a parameter's value that is a cell already. It is bound as it is.
type Typed struct {
	Type messages.Type
	Cell []byte
}

// Argument returns the type and the cell that a parameter's value is bound as. expected is
// the type that the parameter's place in the query suggests, or the zero type if it suggests none.
func Argument(value any, expected messages.Type) (messages.Type, []byte, error) {
	a, err := newArgument(value, expected)
	return a.t, a.cell, err
}

// argumentsFor matches Go values to a statement's parameters.
func argumentsFor(prepared capi.PreparedStatement, params []any, placed placing) ([]argument, error) {
	if placed.unsure {
		return nil, errUnsurePlaces
	}
	count := int(capi.NParams(prepared))
	if count != len(params)+placed.added {
		return nil, messages.ErrInvalid.Errorf("the statement has %d parameters, but %d values were given",
			count, len(params))
	}
	values := statement.Parameters(params)
	arguments := make([]argument, count)
	for i := range arguments {
		index := capi.IdxT(i + 1)
		name := capi.ParameterName(prepared, index)
		if name == "" {
			return nil, messages.ErrInvalid.Errorf("the statement has no parameter $%d: "+
				"number them from $1 without gaps", index)
		}
		expected := expectedType(prepared, index)
		if p, known := placed.places[messages.FoldName(name)]; known {
			name, expected = p.from, p.expected
		}
		value, given := values[messages.FoldName(name)]
		if !given {
			return nil, messages.ErrInvalid.Errorf("no value was given for the parameter $%s", name)
		}
		var err error
		if arguments[i], err = newArgument(value, expected); err != nil {
			refusal := messages.ErrInvalid.Wrap(err)
			return nil, refusal.Code.Errorf("parameter $%s: %s", name, refusal.Message)
		}
	}
	return arguments, nil
}

// expectedType returns the type that a parameter's place in the statement suggests,
// or the zero type if it suggests none of ours.
func expectedType(prepared capi.PreparedStatement, index capi.IdxT) messages.Type {
	if logical := capi.ParamLogicalType(prepared, index); logical.Ptr != nil {
		if t, same := ourType(logical); same {
			return t
		}
	}
	return messages.Type{}
}

func (c *Conn) bind(prepared capi.PreparedStatement, arguments []argument) error {
	for i, a := range arguments {
		value := newValue(a.t, a.cell)
		if value.Ptr == nil {
			return messages.ErrInvalid.Errorf("parameter %d: DuckDB cannot hold the value as %s", i+1, a.t)
		}
		state := capi.BindValue(prepared, capi.IdxT(i+1), value)
		capi.DestroyValue(&value)
		if state == capi.StateError {
			return c.db.failure(capi.PrepareError(prepared))
		}
	}
	return nil
}

// newValue returns a cell as a value for the caller to destroy, or one with a nil
// pointer if DuckDB refuses it.
func newValue(t messages.Type, cell []byte) capi.Value {
	if cell == nil {
		return capi.CreateNullValue()
	}
	var padded [16]byte
	copy(padded[:], cell)
	low, high := binary.LittleEndian.Uint64(padded[:]), int64(binary.LittleEndian.Uint64(padded[8:]))
	switch t.Kind {
	case messages.KindBoolean:
		return capi.CreateBool(low != 0)
	case messages.KindInteger:
		return capi.CreateInt32(int32(low))
	case messages.KindBigInt:
		return capi.CreateInt64(int64(low))
	case messages.KindUBigInt:
		return capi.CreateUInt64(low)
	case messages.KindHugeInt:
		return capi.CreateHugeInt(capi.NewHugeInt(low, high))
	case messages.KindFloat:
		return capi.CreateFloat(math.Float32frombits(uint32(low)))
	case messages.KindDouble:
		return capi.CreateDouble(math.Float64frombits(low))
	case messages.KindDecimal:
		return capi.CreateDecimal(capi.NewDecimal(uint8(t.Precision), uint8(t.Scale), capi.NewHugeInt(low, high)))
	case messages.KindText:
		return capi.CreateVarcharLength(string(cell), capi.IdxT(len(cell)))
	case messages.KindJSON:
		return newJSONValue(cell)
	case messages.KindBlob, messages.KindBytes:
		return capi.CreateBlob(cell)
	case messages.KindUUID:
		return capi.CreateUUID(capi.NewUHugeInt(binary.BigEndian.Uint64(cell[8:]), binary.BigEndian.Uint64(cell)))
	case messages.KindTime:
		return capi.CreateTime(capi.NewTime(int64(low)))
	case messages.KindInterval:
		return capi.CreateInterval(capi.NewInterval(int32(low), int32(low>>32), high))
	case messages.KindDate:
		return capi.CreateDate(capi.NewDate(int32(low)))
	case messages.KindTimestamp:
		return capi.CreateTimestamp(capi.NewTimestamp(int64(low)))
	case messages.KindTimestampTZ:
		return capi.CreateTimestampTZ(capi.NewTimestamp(int64(low)))
	case messages.KindTimestampNS:
		return capi.CreateTimestampNS(capi.NewTimestampNS(int64(low)))
	}
	return newNestedValue(t, cell)
}

// newJSONValue puts the text in a list of JSON and takes it out again, since the C API has no other
// way to make a JSON value. Left as text, it would be quoted again by the JSON functions.
func newJSONValue(cell []byte) capi.Value {
	text := newValue(messages.Type{Kind: messages.KindText}, cell)
	defer capi.DestroyValue(&text)
	logical := logicalType(messages.Type{Kind: messages.KindJSON})
	defer capi.DestroyLogicalType(&logical)
	list := capi.CreateListValue(logical, []capi.Value{text})
	defer capi.DestroyValue(&list)
	return capi.GetListChild(list, 0)
}

func newNestedValue(t messages.Type, cell []byte) capi.Value {
	cells := make([][][]byte, len(t.Fields))
	spread(cell, cells)
	var all []capi.Value // the values of the first field, then those of the second, and so on
	defer func() {
		for i := range all {
			capi.DestroyValue(&all[i])
		}
	}()
	for i, f := range t.Fields {
		for _, part := range cells[i] {
			value := newValue(f.Type, part)
			if value.Ptr == nil {
				return value
			}
			all = append(all, value)
		}
	}
	if t.Kind == messages.KindList {
		t = t.Fields[0].Type // DuckDB asks for the elements' type
		logical := logicalType(t)
		defer capi.DestroyLogicalType(&logical)
		return capi.CreateListValue(logical, all)
	}
	logical := logicalType(t)
	defer capi.DestroyLogicalType(&logical)
	if t.Kind == messages.KindMap {
		return capi.CreateMapValue(logical, all[:len(all)/2], all[len(all)/2:])
	}
	return capi.CreateStructValue(logical, all)
}
