package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages/fault"
)

// Kind is the family of a [Type].
type Kind uint8

// The kinds. Package messages gives the bytes of each one's cells.
const (
	KindBoolean Kind = iota + 1
	KindInteger
	KindBigInt
	KindUBigInt
	KindHugeInt
	KindFloat
	KindDouble
	KindDecimal
	KindText
	KindBlob
	KindBytes
	KindUUID
	KindDate
	KindTimestamp
	KindTimestampTZ
	KindTimestampNS
	KindJSON
	KindList
	KindStruct
	KindMap
	KindTime
	KindInterval
)

var kinds = [...]struct {
	name  string
	width int  // bytes in a cell, or 0 if that varies
	keyed bool // may be part of an identity or a key
}{
	KindBoolean:     {"BOOLEAN", 1, true},
	KindInteger:     {"INTEGER", 4, true},
	KindBigInt:      {"BIGINT", 8, true},
	KindUBigInt:     {"UBIGINT", 8, true},
	KindHugeInt:     {"HUGEINT", 16, true},
	KindFloat:       {"FLOAT", 4, false},
	KindDouble:      {"DOUBLE", 8, false},
	KindDecimal:     {"DECIMAL", 16, false},
	KindText:        {"TEXT", 0, true},
	KindBlob:        {"BLOB", 0, true},
	KindBytes:       {"BYTES", 0, true},
	KindUUID:        {"UUID", 16, true},
	KindDate:        {"DATE", 4, true},
	KindTimestamp:   {"TIMESTAMP", 8, true},
	KindTimestampTZ: {"TIMESTAMPTZ", 8, true},
	KindTimestampNS: {"TIMESTAMP_NS", 8, true},
	KindJSON:        {"JSON", 0, false},
	KindList:        {"LIST", 0, false},
	KindStruct:      {"STRUCT", 0, false},
	KindMap:         {"MAP", 0, false},
	KindTime:        {"TIME", 8, true},
	KindInterval:    {"INTERVAL", 16, false},
}

func (k Kind) known() bool { return k > 0 && int(k) < len(kinds) }

func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kinds[k].name
}

// Type is the type of a column. Write a simple one as Type{Kind: KindText}, or
// get any from its SQL spelling with [ParseType].
type Type struct {
	Kind             Kind
	Precision, Scale int // of a decimal
	Size             int // of BYTES(n)

	// Fields are a struct's fields, a list's one element, or a map's key and
	// value. Only a struct's have names.
	Fields []Field
}

// Field is a part of a nested type. Any may be NULL, except a map's key.
type Field struct {
	Name string
	Type Type
}

const (
	maxPrecision = 38
	maxBytesSize = 1 << 20
)

// Width returns the size of every cell of the type, or 0 if their sizes vary.
func (t Type) Width() int {
	if t.Kind == KindBytes {
		return t.Size
	}
	return kinds[t.Kind].width
}

// Equal reports whether two types hold the same values in the same cells.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.sameParameters(&other) &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
			return FoldName(a.Name) == FoldName(b.Name) && a.Type.Equal(b.Type)
		})
}

func (t *Type) sameParameters(other *Type) bool {
	return t.Precision == other.Precision && t.Scale == other.Scale && t.Size == other.Size
}

// String returns the type as SQL spells it, which [ParseType] reads back.
func (t Type) String() string {
	switch {
	case t.Kind == KindDecimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Kind == KindBytes:
		return fmt.Sprintf("BYTES(%d)", t.Size)
	case t.Kind == KindList && len(t.Fields) == 1:
		return t.Fields[0].Type.String() + "[]"
	case t.Kind == KindMap && len(t.Fields) == 2:
		return fmt.Sprintf("MAP(%s, %s)", t.Fields[0].Type, t.Fields[1].Type)
	case t.Kind == KindStruct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = QuoteName(f.Name) + " " + f.Type.String()
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")"
	}
	return t.Kind.String()
}

// MarshalText writes the type as SQL spells it.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads the type from its SQL spelling.
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// validate refuses a malformed type. depth counts the nested types around it.
func validate(t Type, depth int) error {
	if !t.Kind.known() {
		return fault.ErrInvalid.Errorf("the type is missing or unknown")
	}
	if len(t.Fields) > 0 && depth >= MaxNesting {
		return fault.ErrTooLarge.Errorf("the type nests deeper than %d", MaxNesting)
	}
	plain := Type{Kind: t.Kind}
	switch t.Kind {
	case KindDecimal:
		if t.Precision < 1 || t.Precision > maxPrecision || t.Scale < 0 || t.Scale > t.Precision {
			return fault.ErrInvalid.Errorf("%s needs a precision from 1 to %d and a scale from 0 to the precision",
				t, maxPrecision)
		}
		plain.Precision, plain.Scale = t.Precision, t.Scale
	case KindBytes:
		if t.Size < 1 || t.Size > maxBytesSize {
			return fault.ErrInvalid.Errorf("%s needs a size from 1 to %d", t, maxBytesSize)
		}
		plain.Size = t.Size
	case KindList, KindMap, KindStruct:
		return t.validateFields(depth)
	}
	if !t.Equal(plain) {
		return fault.ErrInvalid.Errorf("%s has parameters that it does not take", t)
	}
	return nil
}

func (t Type) validateFields(depth int) error {
	switch n := len(t.Fields); {
	case t.Kind == KindList && n != 1, t.Kind == KindMap && n != 2, n == 0:
		return fault.ErrInvalid.Errorf("a %s cannot have %d fields", t.Kind, n)
	case n > MaxColumns:
		return fault.ErrTooLarge.Errorf("a struct has %d fields, and the limit is %d", n, MaxColumns)
	case t.Precision != 0 || t.Scale != 0 || t.Size != 0:
		return fault.ErrInvalid.Errorf("a %s has parameters that it does not take", t.Kind)
	}
	seen := make(map[string]bool, len(t.Fields))
	for _, f := range t.Fields {
		if t.Kind == KindStruct {
			if err := CheckName("field", f.Name); err != nil {
				return err
			}
			if seen[FoldName(f.Name)] {
				return fault.ErrInvalid.Errorf("a struct has two fields named %q", f.Name)
			}
			seen[FoldName(f.Name)] = true
		} else if f.Name != "" {
			return fault.ErrInvalid.Errorf("the parts of a %s have no names", t.Kind)
		}
		if err := validate(f.Type, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// Contains reports whether the type is of a kind or has a part that is.
func Contains(t Type, kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields, func(f Field) bool { return Contains(f.Type, kind) })
}

// Clone returns a copy of a type that shares no Fields with it.
func Clone(t Type) Type {
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = Clone(t.Fields[i].Type)
	}
	return t
}

// Validate refuses a type that is malformed or passes a limit.
func Validate(t Type) error { return validate(t, 0) }

// Keyable reports whether a column of a valid type may be part of an identity or a key.
func Keyable(t Type) bool { return kinds[t.Kind].keyed }
