//go:build cgo

package readers

import (
	"context"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// value is a cell with its type.
type value struct {
	messages.Type
	cell []byte
}

// valueAt returns the first value in a row.
func valueAt(rows *messages.Batch, row int) value {
	return value{rows.Schema().Column(0).Type, rows.Cell(row, 0)}
}

// castAll has DuckDB cast one or more values that have one type.
func (s *session) castAll(ctx context.Context, values []value, to messages.Type) ([]value, error) {
	list := duck.Typed{Type: messages.Type{Kind: messages.KindList, Fields: []messages.Field{{Type: values[0].Type}}}}
	for _, v := range values {
		list.Cell = codec.AppendCell(list.Cell, v.cell)
	}
	elements := "unnest(" + sqlcolumns.Cast("$1", list.Type) + ")"
	rows, err := s.All(ctx, "SELECT "+sqlcolumns.Cast(elements, to), []any{list})
	if err != nil {
		return nil, err
	}
	results := make([]value, len(values))
	for i := range results {
		results[i] = valueAt(rows, i)
	}
	return results, nil
}

func isInteger(t messages.Type) bool {
	switch t.Kind {
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt:
		return true
	}
	return false
}

// as returns the value as a cell of a column, or nil unless DuckDB compares the two without loss.
func (v value) as(column messages.Type) []byte {
	if v.cell == nil || !v.comparesExactlyWith(column) {
		return nil
	}
	cell, err := column.Cell(v.Value(v.cell))
	if err != nil {
		return nil
	}
	return cell
}

const (
	// Any two decimals of up to this many digits have a common type that holds both exactly.
	shortDecimalDigits = 18
	// DuckDB rounds a decimal of up to this many digits to the nearest DOUBLE, as we do.
	doubleDigits = 15
)

func (v value) comparesExactlyWith(column messages.Type) bool {
	is := func(kinds ...messages.Kind) bool { return slices.Contains(kinds, v.Kind) }
	switch column.Kind {
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt:
		return isInteger(v.Type)
	case messages.KindBoolean, messages.KindText, messages.KindUUID, messages.KindDate, messages.KindFloat,
		messages.KindTime, messages.KindInterval:
		return is(column.Kind)
	case messages.KindBlob, messages.KindBytes:
		return is(messages.KindBlob, messages.KindBytes)
	case messages.KindDouble:
		if is(messages.KindDecimal) {
			return v.Precision <= doubleDigits
		}
		return is(messages.KindDouble, messages.KindInteger, messages.KindBigInt)
	case messages.KindDecimal:
		if !is(messages.KindDecimal, messages.KindInteger, messages.KindBigInt) || v.Precision > shortDecimalDigits {
			return false
		}
		// A wide decimal is itself the common type if it has room for any short decimal or BIGINT.
		hasRoom := column.Precision-column.Scale > shortDecimalDigits && v.Scale <= column.Scale
		return column.Precision <= shortDecimalDigits || hasRoom
	case messages.KindTimestamp, messages.KindTimestampTZ:
		return is(messages.KindDate, messages.KindTimestamp, messages.KindTimestampTZ)
	case messages.KindTimestampNS:
		return is(messages.KindTimestamp, messages.KindTimestampNS)
	}
	return false
}
