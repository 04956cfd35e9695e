package journal

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/leatdb/leat/messages"
)

// Selector is a [messages.Selection] bound to one generation's columns. It is
// immutable, and picks the same rows from a live run as from a stored one.
type Selector struct {
	keys  []string // encoded routing keys, sorted; nil for any
	terms []term

	// probe, if it has keys, holds every row that can match.
	probe probe
	// For a relation with current rows, rowKeys are the sorted prefixes of the keys of those that can match, or nil for any.
	rowKeys        []string
	current, exact bool // exact if they are whole keys
	// Failing those, a secondary index has them under one of these hashes.
	secondary *secondaryIndex
	rowHashes [][]byte
}

// term is a filter, with its values as cells in the column's order.
type term struct {
	column   entryColumn
	operator messages.Operator
	cells    [][]byte
}

// Select binds a selection to the relation's current columns.
func (r *Relation) Select(selection messages.Selection) (*Selector, error) {
	s := new(Selector)
	for _, key := range selection.Keys {
		encoded, err := r.EncodeKey(key)
		if err == nil {
			err = r.Version().Key.CheckKey(key...)
		}
		if err != nil {
			return nil, err
		}
		s.keys = append(s.keys, encoded)
	}
	slices.Sort(s.keys)
	s.keys = slices.Compact(s.keys)
	for _, f := range selection.Filters {
		t, err := r.term(f)
		if err != nil {
			return nil, err
		}
		s.terms = append(s.terms, t)
	}
	s.plan(r)
	return s, nil
}

// KeyFilter returns the filter that finds the rows with a value of a key's column. Unlike the value of a
// plain filter, it is converted as in a [messages.Key].
func (r *Relation) KeyFilter(name string, value any) (messages.Filter, error) {
	filter := messages.Filter{Column: name, Operator: messages.Equal, Values: []any{value}}
	column, err := r.column(name)
	if err != nil {
		return filter, err
	}
	if err := column.Type.CheckKey(value); err != nil {
		return filter, inColumn(err, column.Name)
	}
	if column.Type.Kind == messages.KindDate {
		cell, err := column.Type.Cell(value)
		if err != nil {
			return filter, inColumn(err, column.Name)
		}
		filter.Values[0] = column.Type.Value(cell)
	}
	return filter, nil
}

func inColumn(err error, name string) error {
	refusal := *messages.ErrInvalid.Wrap(err)
	refusal.Column = name
	return &refusal
}

func (r *Relation) term(f messages.Filter) (t term, err error) {
	t.operator = f.Operator
	if t.column, err = r.column(f.Column); err != nil {
		return t, err
	}
	refuse := func(err error) (term, error) { return t, inColumn(err, t.column.Name) }
	want := 1
	switch f.Operator {
	case messages.Equal, messages.NotEqual, messages.Less, messages.LessOrEqual, messages.Greater, messages.GreaterOrEqual:
	case messages.IsNull, messages.IsNotNull:
		want = 0
	case messages.In:
		f.Values = spread(f.Values, t.column.Type)
		want = len(f.Values)
	default:
		return refuse(messages.ErrInvalid.Errorf("%.40q is not an operator: use =, !=, <, <=, >, >=, in, is null or is not null", f.Operator))
	}
	if len(f.Values) != want {
		return refuse(messages.ErrInvalid.Errorf("the operator %q takes %d values, and got %d", f.Operator, want, len(f.Values)))
	}
	for _, value := range f.Values {
		cell, between, err := t.column.Type.Operand(value)
		if err != nil {
			return refuse(err)
		}
		if cell == nil {
			return refuse(messages.ErrInvalid.Errorf("nothing compares with NULL: use the operator %q", messages.IsNull))
		}
		if between {
			t.operator = operatorForEarlier(t.operator)
		}
		if !between || (t.operator != messages.In && t.operator != messages.IsNotNull) {
			t.cells = append(t.cells, slices.Clone(cell))
		}
	}
	slices.SortFunc(t.cells, t.column.Type.Compare)
	return t, nil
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
	if _, _, err := t.Operand(values[0]); err == nil || list.Kind() != reflect.Slice || list.Type().Elem().Kind() == reflect.Uint8 {
		return values
	}
	elements := make([]any, list.Len())
	for i := range elements {
		elements[i] = list.Index(i).Interface()
	}
	return elements
}

// Signature is the same for two selectors only if they match the same rows.
func (s *Selector) Signature() string {
	framed := func(dst []byte, part string) []byte {
		return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
	}
	signature := binary.AppendUvarint(nil, uint64(len(s.keys)))
	for _, key := range s.keys {
		signature = framed(signature, key)
	}
	for _, t := range s.terms {
		signature = framed(binary.AppendVarint(signature, int64(t.column.ID)), string(t.operator))
		signature = binary.AppendUvarint(signature, uint64(len(t.cells)))
		for _, cell := range t.cells {
			signature = framed(signature, string(cell))
		}
	}
	return string(signature)
}
