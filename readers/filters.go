//go:build cgo

package readers

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// A term becomes a filter only where the journal's comparison is sure to agree with
// DuckDB's. Anything doubtful, or that fails, makes no filter: the query then applies
// the term to every row, and reports what is wrong with it.

// value is a cell with its type.
type value struct {
	messages.Type
	cell []byte
}

// valueAt returns the first value in a row.
func valueAt(rows *messages.Batch, row int) value {
	return value{rows.Schema().Column(0).Type, rows.Cell(row, 0)}
}

// filters returns filters that pass every row that the terms do.
func (s *session) filters(ctx context.Context, columns *messages.Schema, terms []rewrite.Term) []messages.Filter {
	var filters []messages.Filter
	for _, term := range terms {
		i := columns.Index(term.Column)
		if i < 0 {
			continue
		}
		column := columns.Column(i)
		values := s.termValues(ctx, column.Type, term)
		if anyBetween(column.Type, term.Operands) {
			values = timeBounds(column.Type, term)
		}
		switch {
		case len(values) == 0:
		case term.Operators[0] == messages.In:
			filters = append(filters, messages.Filter{Column: column.Name, Operator: messages.In, Values: values})
		default:
			for j, operator := range term.Operators {
				filters = append(filters, messages.Filter{Column: column.Name, Operator: operator, Values: values[j : j+1]})
			}
		}
	}
	return filters
}

// termValues returns all of a term's operands as values of the column's type, or nil.
func (s *session) termValues(ctx context.Context, column messages.Type, term rewrite.Term) []any {
	operands := term.Operands
	if term.List {
		operands = elementsOf(operands[0])
	}
	if anyBetween(column, operands) {
		return nil
	}
	if len(operands) > 0 && slices.Contains(parsedKinds, column.Kind) && !slices.ContainsFunc(operands, isTyped) {
		return s.literalValues(ctx, column, operands)
	}
	values, texts := make([]value, len(operands)), 0
	for i, operand := range operands {
		values[i] = operandValue(ctx, column, operand)
		if values[i].cell == nil {
			return nil
		}
		if values[i].Kind == messages.KindText {
			texts++
		}
	}
	// A string takes the column's type, unless a neighbour or its list gives it another.
	if texts > 0 && texts == len(values) && !term.List && slices.Contains(parsedKinds, column.Kind) {
		var err error
		if values, err = s.castAll(ctx, values, column); err != nil {
			return nil
		}
	}
	converted := make([]any, len(values))
	for i, v := range values {
		cell := v.as(column)
		if cell == nil {
			return nil
		}
		converted[i] = column.Value(cell)
	}
	return converted
}

// anyBetween reports whether some operand is a time that lies between two of a column's values.
func anyBetween(column messages.Type, operands []rewrite.Operand) bool {
	return slices.ContainsFunc(operands, func(operand rewrite.Operand) bool {
		_, between, err := column.Operand(operand.Value)
		return between && err == nil
	})
}

// timeBounds returns the ends of a range of times as they were given, or nil. A filter compares them exactly.
func timeBounds(column messages.Type, term rewrite.Term) []any {
	var bounds []any
	for i, operand := range term.Operands {
		cell, _, err := column.Operand(operand.Value)
		if term.Operators[i] == messages.In || term.Operators[i] == messages.Equal || cell == nil || err != nil {
			return nil
		}
		bounds = append(bounds, operand.Value)
	}
	return bounds
}

// isTyped reports whether an operand is anything but a [messages.Literal] that has no other place in the query.
func isTyped(operand rewrite.Operand) bool {
	_, literal := operand.Value.(messages.Literal)
	return !literal || operand.Repeated
}

// literalValues is termValues for operands that are not typed. We read one if DuckDB
// suggests the column's type for it, and else DuckDB casts it, so the two must agree.
func (s *session) literalValues(ctx context.Context, column messages.Type, operands []rewrite.Operand) []any {
	texts := make([]value, len(operands))
	for i, operand := range operands {
		var err error
		if texts[i].Type, texts[i].cell, err = duck.Argument(operand.Value, messages.Type{}); err != nil {
			return nil
		}
	}
	theirs, err := s.castAll(ctx, texts, column)
	if err != nil {
		return nil
	}
	converted := make([]any, len(operands))
	for i, operand := range operands {
		ours, err := column.Cell(operand.Value)
		if err != nil || ours == nil || !bytes.Equal(ours, theirs[i].as(column)) {
			return nil
		}
		converted[i] = column.Value(ours)
	}
	return converted
}

// elementsOf returns those of a parameter that is a list.
func elementsOf(list rewrite.Operand) []rewrite.Operand {
	v := reflect.ValueOf(list.Value)
	if t, _, err := duck.Argument(list.Value, messages.Type{}); err != nil || t.Kind != messages.KindList || v.Kind() != reflect.Slice {
		return nil
	}
	elements := make([]rewrite.Operand, v.Len())
	for i := range elements {
		elements[i] = rewrite.Operand{Value: v.Index(i).Interface(), Parameter: true, Repeated: list.Repeated}
	}
	return elements
}

// operandValue returns what DuckDB will compare with the column. Its cell is nil if that is NULL or unsure.
func operandValue(ctx context.Context, column messages.Type, operand rewrite.Operand) value {
	if operand.Evaluate != nil {
		row, err := operand.Evaluate(ctx)
		// Text may stand for a type that we lack, or carry a collation.
		if err != nil || valueAt(row, 0).Kind == messages.KindText {
			return value{}
		}
		return valueAt(row, 0)
	}
	t, cell, err := duck.Argument(operand.Value, messages.Type{})
	own := value{t, cell}
	if err != nil || cell == nil {
		return value{}
	}
	if !operand.Parameter {
		return own
	}
	// A parameter adapts to the type that its place suggests, if DuckDB works one out.
	// It must mean the same either way, and one that has other places may meet any type.
	if operand.Repeated && !isInteger(t) && (t.Kind != messages.KindText || !plainText(operand.Value)) {
		return value{}
	}
	t, cell, err = duck.Argument(operand.Value, column)
	if exact := own.as(column); err != nil || !t.Equal(own.Type) && (exact == nil || !bytes.Equal(exact, value{t, cell}.as(column))) {
		return value{}
	}
	return own
}

// plainText reports whether a value is a string that reads the same as text and as bytes.
func plainText(v any) bool {
	text, ok := v.(string)
	return ok && !strings.Contains(text, `\`)
}

// parsedKinds are those to which DuckDB casts a string that it compares with one.
var parsedKinds = []messages.Kind{
	messages.KindBoolean, messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindBlob, messages.KindBytes,
	messages.KindUUID, messages.KindDate, messages.KindTimestamp, messages.KindTimestampTZ, messages.KindTimestampNS,
}

// castAll has DuckDB cast one or more values that have one type.
func (s *session) castAll(ctx context.Context, values []value, to messages.Type) ([]value, error) {
	list := duck.Typed{Type: messages.Type{Kind: messages.KindList, Fields: []messages.Field{{Type: values[0].Type}}}}
	for _, v := range values {
		list.Cell = framing.Append(list.Cell, v.cell)
	}
	rows, err := s.All(ctx, "SELECT "+cast("unnest("+cast("$1", list.Type)+")", to), []any{list})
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
	return t.Kind == messages.KindInteger || t.Kind == messages.KindBigInt || t.Kind == messages.KindUBigInt || t.Kind == messages.KindHugeInt
}

// as returns the value as a cell of a column, or nil unless DuckDB compares the two without loss.
func (v value) as(column messages.Type) []byte {
	is := func(kinds ...messages.Kind) bool { return slices.Contains(kinds, v.Kind) }
	const shortDecimal = 18 // any two of these have a common type
	const doubleDigits = 15 // DuckDB rounds a decimal of so many to the nearest DOUBLE, as we do
	var lossless bool
	switch column.Kind {
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt:
		lossless = isInteger(v.Type)
	case messages.KindBoolean, messages.KindText, messages.KindUUID, messages.KindDate, messages.KindFloat:
		lossless = is(column.Kind)
	case messages.KindBlob, messages.KindBytes:
		lossless = is(messages.KindBlob, messages.KindBytes)
	case messages.KindDouble:
		lossless = is(messages.KindDouble, messages.KindInteger, messages.KindBigInt) || is(messages.KindDecimal) && v.Precision <= doubleDigits
	case messages.KindDecimal:
		// A wide one is the common type if it has room for any value of a short one, or of a BIGINT.
		roomy := column.Precision-column.Scale > shortDecimal && v.Scale <= column.Scale
		lossless = (column.Precision <= shortDecimal || roomy) && v.Precision <= shortDecimal && is(messages.KindDecimal, messages.KindInteger, messages.KindBigInt)
	case messages.KindTimestamp, messages.KindTimestampTZ:
		lossless = is(messages.KindDate, messages.KindTimestamp, messages.KindTimestampTZ)
	case messages.KindTimestampNS:
		lossless = is(messages.KindTimestamp, messages.KindTimestampNS)
	}
	if !lossless || v.cell == nil {
		return nil
	}
	cell, err := column.Cell(v.Value(v.cell))
	if err != nil {
		return nil
	}
	return cell
}
