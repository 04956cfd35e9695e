package read

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Selector is a [messages.Selection] bound to one generation's columns. It is immutable. The zero one takes every row.
type Selector struct {
	keys      []string // encoded routing keys, sorted; nil for any
	keysGiven bool     // they were asked for, and do not just follow from the filters
	filters   []filter
	access
}

// filter is a [messages.Filter] with its values as cells, in the column's order.
type filter struct {
	column   catalog.Column
	operator messages.Operator
	cells    [][]byte
}

// Select binds a selection to a relation's current columns.
func Select(e *catalog.Entry, selection messages.Selection) (*Selector, error) {
	s := &Selector{keysGiven: len(selection.Keys) > 0}
	for _, key := range selection.Keys {
		encoded, err := e.EncodeKey(key)
		if err != nil {
			return nil, err
		}
		if err := e.Version().Key.CheckKey(key...); err != nil {
			return nil, err
		}
		s.keys = append(s.keys, encoded)
	}
	slices.Sort(s.keys)
	s.keys = slices.Compact(s.keys)

	for _, f := range selection.Filters {
		column, err := e.Column(f.Column)
		if err != nil {
			return nil, err
		}
		bound, err := bindFilter(column, f)
		if err != nil {
			return nil, inColumn(err, column.Name)
		}
		s.filters = append(s.filters, bound)
	}
	s.chooseAccess(e)
	return s, nil
}

// KeyFilter returns the filter that finds the rows with a value of a key's column. Unlike the value of a
// plain filter, it is converted as in a [messages.Key].
func KeyFilter(e *catalog.Entry, name string, value any) (messages.Filter, error) {
	f := messages.Filter{Column: name, Operator: messages.Equal, Values: []any{value}}
	column, err := e.Column(name)
	if err != nil {
		return f, err
	}
	if err := codec.CheckKey(column.Type, value); err != nil {
		return f, inColumn(err, column.Name)
	}
	if column.Type.Kind == messages.KindDate {
		cell, err := column.Type.Cell(value)
		if err != nil {
			return f, inColumn(err, column.Name)
		}
		f.Values[0] = column.Type.Value(cell)
	}
	return f, nil
}

func inColumn(err error, name string) error {
	refusal := *messages.ErrInvalid.Wrap(err)
	refusal.Column = name
	return &refusal
}

func bindFilter(column catalog.Column, f messages.Filter) (filter, error) {
	want := 1
	switch f.Operator {
	case messages.Equal, messages.NotEqual:
	case messages.Less, messages.LessOrEqual, messages.Greater, messages.GreaterOrEqual:
	case messages.IsNull, messages.IsNotNull:
		want = 0
	case messages.In:
		f.Values = spread(f.Values, column.Type)
		want = len(f.Values)
	default:
		return filter{}, messages.ErrInvalid.Errorf(
			"%.40q is not an operator: use =, !=, <, <=, >, >=, in, is null or is not null", f.Operator)
	}
	if len(f.Values) != want {
		return filter{}, messages.ErrInvalid.Errorf(
			"the operator %q takes %d values, and got %d", f.Operator, want, len(f.Values))
	}
	bound := filter{column: column, operator: f.Operator}
	for _, value := range f.Values {
		if err := bound.add(value); err != nil {
			return filter{}, err
		}
	}
	slices.SortFunc(bound.cells, column.Type.Compare)
	return bound, nil
}

func (f *filter) add(value any) error {
	cell, between, err := codec.Operand(f.column.Type, value)
	if err != nil {
		return err
	}
	if cell == nil {
		return messages.ErrInvalid.Errorf("nothing compares with NULL: use the operator %q", messages.IsNull)
	}
	if between {
		f.operator = operatorForEarlier(f.operator)
		if f.operator == messages.In || f.operator == messages.IsNotNull {
			return nil
		}
	}
	f.cells = append(f.cells, slices.Clone(cell))
	return nil
}

// operatorForEarlier takes a comparison with a time that lies between two of a column's values. It returns the
// one that passes the same rows given the earlier of the two or, for In and IsNotNull, given neither.
func operatorForEarlier(operator messages.Operator) messages.Operator {
	switch operator {
	case messages.Less:
		return messages.LessOrEqual
	case messages.GreaterOrEqual:
		return messages.Greater
	case messages.Equal:
		return messages.In
	case messages.NotEqual:
		return messages.IsNotNull
	}
	return operator
}

// spread returns the elements of a lone slice that is not itself a value of the type.
func spread(values []any, t messages.Type) []any {
	if len(values) != 1 {
		return values
	}
	list := reflect.ValueOf(values[0])
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() == reflect.Uint8 {
		return values
	}
	if _, _, err := codec.Operand(t, values[0]); err == nil {
		return values
	}
	elements := make([]any, list.Len())
	for i := range elements {
		elements[i] = list.Index(i).Interface()
	}
	return elements
}

// Stored returns the selection as the catalog records it.
func (s *Selector) Stored() *catalog.Selection {
	var keys [][]byte
	if s.keysGiven {
		for _, key := range s.keys {
			keys = append(keys, []byte(key))
		}
	}
	var filters []catalog.Filter
	for _, f := range s.filters {
		filters = append(filters, catalog.NewFilter(&f.column, f.operator, f.cells))
	}
	return catalog.NewSelection(keys, filters)
}

// Signature is the same for two selectors only if they match the same rows.
func (s *Selector) Signature() string {
	signature := binary.AppendUvarint(nil, uint64(len(s.keys)))
	for _, key := range s.keys {
		signature = codec.AppendCell(signature, []byte(key))
	}
	for _, f := range s.filters {
		signature = binary.AppendVarint(signature, int64(f.column.ID))
		signature = binary.AppendVarint(signature, int64(f.column.Widenings()))
		signature = codec.AppendCell(signature, []byte(f.operator))
		signature = binary.AppendUvarint(signature, uint64(len(f.cells)))
		for _, cell := range f.cells {
			signature = codec.AppendCell(signature, cell)
		}
	}
	return string(signature)
}
