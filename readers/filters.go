//go:build cgo

package readers

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// A term becomes a filter only where the journal's comparison is sure to agree with
// DuckDB's. Anything doubtful, or that fails, makes no filter: the query then applies
// the term to every row, and reports what is wrong with it.

// filters returns filters that pass every row that the terms do.
func (s *session) filters(ctx context.Context, columns *messages.Schema, terms []rewrite.Term) []messages.Filter {
	var filters []messages.Filter
	for _, term := range terms {
		i := columns.Index(term.Column)
		if i < 0 {
			continue
		}
		column := columns.Column(i)
		values := s.TermValues(ctx, column.Type, term)
		if anyBetween(column.Type, term.Operands) {
			values = timeBounds(column.Type, term)
		}
		switch {
		case len(values) == 0:
		case term.Operators[0] == messages.In:
			filters = append(filters, messages.Filter{Column: column.Name, Operator: messages.In, Values: values})
		default:
			for j, operator := range term.Operators {
				operand := values[j : j+1]
				filters = append(filters, messages.Filter{Column: column.Name, Operator: operator, Values: operand})
			}
		}
	}
	return filters
}

// TermValues returns a term's operands as values of the column's type. It returns nil
// unless comparing those in Go is sure to agree with DuckDB.
func (s *session) TermValues(ctx context.Context, column messages.Type, term rewrite.Term) []any {
	operands := term.Operands
	if term.List {
		operands = elementsOf(operands[0])
	}
	if anyBetween(column, operands) || isInteger(column) && slices.ContainsFunc(operands, rewrite.Operand.HasFraction) {
		return nil
	}
	if len(operands) > 0 && slices.Contains(parsedKinds, column.Kind) && !slices.ContainsFunc(operands, isTyped) {
		return s.literalValues(ctx, column, operands)
	}
	values := make([]value, len(operands))
	texts := 0
	for i, operand := range operands {
		values[i] = operandValue(ctx, column, operand)
		if values[i].cell == nil {
			return nil
		}
		if values[i].Kind == messages.KindText {
			texts++
		}
	}
	// DuckDB casts a string to the column's type, unless another operand or its list gives it a type.
	if texts > 0 && texts == len(values) && !term.List && slices.Contains(parsedKinds, column.Kind) {
		var err error
		values, err = s.castAll(ctx, values, column)
		if err != nil {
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

// anyBetween reports whether some operand is a time more precise than the column, which so lies
// between two of the column's possible values.
func anyBetween(column messages.Type, operands []rewrite.Operand) bool {
	return slices.ContainsFunc(operands, func(operand rewrite.Operand) bool {
		_, between, err := codec.Operand(column, operand.Value)
		return between && err == nil
	})
}

// timeBounds returns the ends of a range of times as they were given, or nil. A filter compares them exactly.
func timeBounds(column messages.Type, term rewrite.Term) []any {
	var bounds []any
	for i, operand := range term.Operands {
		cell, _, err := codec.Operand(column, operand.Value)
		if term.Operators[i] == messages.In || term.Operators[i] == messages.Equal || cell == nil || err != nil {
			return nil
		}
		bounds = append(bounds, operand.Value)
	}
	return bounds
}

// isTyped reports whether an operand has a type of its own, or may get one elsewhere in the query.
// Only a [messages.Literal] that is used once has none.
func isTyped(operand rewrite.Operand) bool {
	_, literal := operand.Value.(messages.Literal)
	return !literal || operand.Repeated
}

// literalValues is TermValues for operands that are not typed. When the query runs, we parse such an operand
// if DuckDB suggests the column's type for it, and otherwise DuckDB casts it. So both must give the same value.
func (s *session) literalValues(ctx context.Context, column messages.Type, operands []rewrite.Operand) []any {
	texts := make([]value, len(operands))
	for i, operand := range operands {
		t, cell, err := duck.Argument(operand.Value, messages.Type{})
		if err != nil {
			return nil
		}
		texts[i] = value{t, cell}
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

// elementsOf returns the elements of a parameter that is a list, and otherwise nil.
func elementsOf(list rewrite.Operand) []rewrite.Operand {
	v := reflect.ValueOf(list.Value)
	t, _, err := duck.Argument(list.Value, messages.Type{})
	if err != nil || t.Kind != messages.KindList || v.Kind() != reflect.Slice {
		return nil
	}
	elements := make([]rewrite.Operand, v.Len())
	for i := range elements {
		elements[i] = rewrite.Operand{Value: v.Index(i).Interface(), Parameter: true, Repeated: list.Repeated}
	}
	return elements
}

// operandValue returns what DuckDB will compare with the column. The cell is nil if that is
// NULL, or if we cannot be sure of it.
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
	// A parameter is converted to the type that DuckDB suggests for it, if DuckDB suggests one, so it must
	// mean the same either way. One that the query uses more than once could be converted to any type.
	if operand.Repeated && !isInteger(t) && (t.Kind != messages.KindText || !plainText(operand.Value)) {
		return value{}
	}
	t, cell, err = duck.Argument(operand.Value, column)
	if err != nil {
		return value{}
	}
	if t.Equal(own.Type) {
		return own
	}
	exact, converted := own.as(column), value{t, cell}.as(column)
	if exact == nil || !bytes.Equal(exact, converted) {
		return value{}
	}
	return own
}

// plainText reports whether a value is a string that reads the same as text and as bytes.
func plainText(v any) bool {
	text, ok := v.(string)
	return ok && !strings.Contains(text, `\`)
}

// parsedKinds are the kinds of column for which DuckDB casts a string that is compared with it.
var parsedKinds = []messages.Kind{
	messages.KindBoolean, messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt,
	messages.KindBlob, messages.KindBytes, messages.KindUUID, messages.KindTime, messages.KindInterval,
	messages.KindDate, messages.KindTimestamp, messages.KindTimestampTZ, messages.KindTimestampNS,
}
