package codec

import (
	"reflect"

	"github.com/leatdb/leat/messages/fault"
)

func (t *Type) setNested(cell []byte, v reflect.Value) error {
	rt := v.Type()
	parts := splitCells(cell)
	switch kind := rt.Kind(); {
	case t.Kind == KindList && (kind == reflect.Slice || (kind == reflect.Array && v.Len() == len(parts))):
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(rt, len(parts), len(parts)))
		}
		for i, part := range parts {
			if err := Set(t.part(i), part, v.Index(i)); err != nil {
				return t.inPart(err, i)
			}
		}
		return nil
	case t.Kind == KindStruct && kind == reflect.Struct:
		return t.setFields(parts, v)
	case t.Kind == KindStruct && kind == reflect.Map && rt.Key().Kind() == reflect.String,
		t.Kind == KindMap && kind == reflect.Map:
		return t.setEntries(parts, v)
	}
	return t.notHeld(cell, rt)
}

func (t *Type) setFields(parts [][]byte, v reflect.Value) error {
	s := structOf(v.Type())
	if s.err != nil {
		return s.err
	}
	v.SetZero()
	var nulls []int // of the fields
	for n := range s.fields {
		f := &s.fields[n]
		i := t.field(f.Name, n)
		if i < 0 {
			return errUnknownField(f.Name)
		}
		if IsNullFor(t.part(i), parts[i], f.GoType) {
			nulls = append(nulls, n)
		} else if err := Set(t.part(i), parts[i], f.Reach(v)); err != nil {
			return t.inPart(err, i)
		}
	}
	for _, n := range nulls {
		i := t.field(s.fields[n].Name, n)
		if err := SetNullField(t.part(i), &s.fields[n], v); err != nil {
			return t.inPart(err, i)
		}
	}
	return nil
}

func (t *Type) setEntries(parts [][]byte, v reflect.Value) error {
	rt := v.Type()
	v.Set(reflect.MakeMap(rt))
	key := reflect.New(rt.Key()).Elem()
	value := reflect.New(rt.Elem()).Elem()
	for i := 0; i < len(parts); i++ {
		if t.Kind == KindStruct {
			key.SetString(t.Fields[i].Name)
		} else {
			if err := Set(t.part(i), parts[i], key); err != nil {
				return t.inPart(err, i)
			}
			if !key.Comparable() || v.MapIndex(key).IsValid() {
				return fault.ErrInvalid.Errorf("a Go %s cannot keep these keys apart: use []MapEntry", rt)
			}
			i++
		}
		if err := Set(t.part(i), parts[i], value); err != nil {
			return t.inPart(err, i)
		}
		v.SetMapIndex(key, value)
	}
	return nil
}
