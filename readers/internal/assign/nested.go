package assign

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// isJSON reports whether a value of the type is written as JSON.
func isJSON(t messages.Type) bool { return t.Kind == messages.KindJSON }

// nested returns a list, a struct or a map of n parts, as the Go value for a column of a type. If the
// type has no place for a part, that is asked for as the zero type, and converting the whole refuses it.
func nested(
	kind Kind, names []string, n int, to messages.Type, part func(int, messages.Type) (any, error),
) (any, error) {
	if kind == Tuple {
		if to.Kind != messages.KindStruct {
			kind = List
		} else if n != len(to.Fields) {
			return nil, messages.ErrInvalid.Errorf("%.200s cannot hold %d values", to.String(), n)
		}
	}
	values := make([]any, n)
	for i := range values {
		var err error
		if values[i], err = part(i, partType(kind, names, i, to)); err != nil {
			return nil, err
		}
	}
	if kind == List {
		return values, nil
	}
	var entries []messages.MapEntry
	for i, value := range values {
		switch {
		case kind == Tuple:
			entries = append(entries, messages.MapEntry{Key: to.Fields[i].Name, Value: value})
		case kind == Struct:
			entries = append(entries, messages.MapEntry{Key: names[i], Value: value})
		case i%2 == 1:
			entries = append(entries, messages.MapEntry{Key: values[i-1], Value: value})
		}
	}
	return keyed(entries, to)
}

// partType returns the type in which a column keeps a value's i-th part.
func partType(kind Kind, names []string, i int, to messages.Type) messages.Type {
	switch {
	case isJSON(to):
		return to
	case kind == List && to.Kind == messages.KindList:
		return to.Fields[0].Type
	case kind == Map && to.Kind == messages.KindMap:
		return to.Fields[i%2].Type
	case kind == Struct && to.Kind == messages.KindMap:
		return to.Fields[1].Type
	case kind == Tuple:
		return to.Fields[i].Type
	case kind == Struct && to.Kind == messages.KindStruct:
		named := func(f messages.Field) bool { return messages.FoldName(f.Name) == messages.FoldName(names[i]) }
		if at := slices.IndexFunc(to.Fields, named); at >= 0 {
			return to.Fields[at].Type
		}
	}
	return messages.Type{}
}

// keyed returns the entries of a struct or a map in the form that a column of a type takes.
func keyed(entries []messages.MapEntry, to messages.Type) (any, error) {
	switch to.Kind {
	case messages.KindMap:
		return append([]messages.MapEntry{}, entries...), nil
	case messages.KindJSON:
		return object{entries}, nil
	case messages.KindStruct:
		row := make(messages.Row, len(entries))
		for _, entry := range entries {
			name := fmt.Sprint(entry.Key)
			if _, twice := row[name]; twice {
				return nil, messages.ErrInvalid.Errorf("the field %.60q is given twice", name)
			}
			row[name] = entry.Value
		}
		return row, nil
	}
	return nil, messages.ErrInvalid.Errorf("%.200s cannot hold a struct or a map", to.String())
}

// object is a JSON object whose members keep their order.
type object struct{ members []messages.MapEntry }

func (o object) MarshalJSON() ([]byte, error) {
	text := bytes.NewBufferString("{")
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	for i, member := range o.members {
		if i > 0 {
			text.WriteByte(',')
		}
		if err := encoder.Encode(fmt.Sprint(member.Key)); err != nil {
			return nil, err
		}
		text.WriteByte(':')
		if err := encoder.Encode(member.Value); err != nil {
			return nil, err
		}
	}
	return append(text.Bytes(), '}'), nil
}
