package iceberg

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// This file has a relation's columns as Iceberg sees them, and says which files it can read as those.

// unsigned stands for a UBIGINT, since Iceberg has no unsigned type.
var unsigned = messages.Type{Kind: messages.KindDecimal, Precision: 20}

var typeNames = map[messages.Kind]string{
	messages.KindBoolean: "boolean", messages.KindInteger: "int", messages.KindBigInt: "long",
	messages.KindFloat: "float", messages.KindDouble: "double", messages.KindBlob: "binary", messages.KindUUID: "uuid",
	messages.KindText: "string", messages.KindJSON: "string",
	messages.KindHugeInt: "string", messages.KindInterval: "string",
	messages.KindDate: "date", messages.KindTime: "time", messages.KindTimestamp: "timestamp",
	messages.KindTimestampTZ: "timestamptz", messages.KindTimestampNS: "timestamp_ns",
}

// object is a part of a schema's JSON.
type object = map[string]any

// systemFields returns the system columns of a version.
func systemFields(v *catalog.Version) []catalog.Field {
	field := func(id int32, name string, t messages.Type) catalog.Field {
		return catalog.Field{ID: id, Name: name, Type: t, NotNull: true}
	}
	fields := []catalog.Field{
		field(segment.IDField, messages.IDColumn, messages.Type{Kind: messages.KindBytes, Size: 16}),
		field(segment.SeqField, messages.SeqColumn, messages.Type{Kind: messages.KindBigInt}),
		field(segment.CommitField, messages.CommitColumn, messages.Type{Kind: messages.KindBigInt}),
		field(segment.TimeField, messages.TimeColumn, messages.Type{Kind: messages.KindTimestampTZ}),
	}
	if v.Identity == nil {
		return fields[1:]
	}
	return fields
}

// schemaOf returns a version as a schema, whose id is the version's number.
func schemaOf(v *catalog.Version) object {
	// Where the old row nests too deeply for a struct it is a blob, which only Leat can read.
	isOpaque := func(f catalog.Field) bool {
		return v.Position(catalog.ColumnID(f.ID)) < 0 && f.Type.Kind == messages.KindBlob
	}
	schema := structOf(append(slices.DeleteFunc(slices.Clone(v.Fields()), isOpaque), systemFields(v)...))
	schema["schema-id"] = v.Number
	return schema
}

func structOf(fields []catalog.Field) object {
	described := make([]object, len(fields))
	for i, f := range fields {
		described[i] = object{"id": f.ID, "name": f.Name, "required": f.NotNull, "type": typeOf(f)}
	}
	return object{"type": "struct", "fields": described}
}

// typeOf returns a type's name, or an object for a nested one.
func typeOf(f catalog.Field) any {
	switch t := signed(f.Type); t.Kind {
	case messages.KindStruct:
		return structOf(f.Parts)
	case messages.KindList:
		element := f.Parts[0]
		return object{"type": "list", "element-id": element.ID, "element": typeOf(element), "element-required": false}
	case messages.KindMap:
		key, value := f.Parts[0], f.Parts[1]
		return object{
			"type": "map", "key-id": key.ID, "key": typeOf(key),
			"value-id": value.ID, "value": typeOf(value), "value-required": false,
		}
	case messages.KindDecimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	case messages.KindBytes:
		return fmt.Sprintf("fixed[%d]", t.Size)
	default:
		return typeNames[t.Kind]
	}
}

// signed returns a type with a decimal in place of each UBIGINT.
func signed(t messages.Type) messages.Type {
	if t.Kind == messages.KindUBigInt {
		return unsigned
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = signed(t.Fields[i].Type)
	}
	return t
}

func has(t messages.Type, kind messages.Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields, func(f messages.Field) bool { return has(f.Type, kind) })
}

func versionHas(v *catalog.Version, kind messages.Kind) bool {
	return slices.ContainsFunc(v.Columns(), func(c catalog.Column) bool { return has(c.Type, kind) })
}

// formatOf returns the lowest version of Iceberg's format that can describe a relation.
func formatOf(e *catalog.Entry) int {
	hasNanoseconds := func(v *catalog.Version) bool { return versionHas(v, messages.KindTimestampNS) }
	if slices.ContainsFunc(e.Versions(), hasNanoseconds) {
		return 3
	}
	return 2
}

// evolves reports whether Iceberg's readers make of a file of one version what Leat's do in a later one. They give
// NULL for a column that the file lacks, and know fewer widenings.
func evolves(from, to *catalog.Version) bool {
	hasFill := func(c catalog.Column) bool { return c.Fill != nil && from.Position(c.ID) < 0 }
	return from == to || !slices.ContainsFunc(to.Columns(), hasFill) && fieldsEvolve(from.Fields(), to.Fields())
}

func fieldsEvolve(from, to []catalog.Field) bool {
	shareOne := false // or else a reader could not tell whether their struct is NULL
	for _, f := range to {
		i := slices.IndexFunc(from, func(earlier catalog.Field) bool { return earlier.ID == f.ID })
		if i >= 0 && !fieldEvolves(from[i], f) {
			return false
		}
		shareOne = shareOne || i >= 0
	}
	return shareOne
}

func fieldEvolves(from, to catalog.Field) bool {
	switch was, is := from.Type, to.Type; {
	case was.Kind != is.Kind:
		return was.Kind == messages.KindInteger && is.Kind == messages.KindBigInt ||
			was.Kind == messages.KindFloat && is.Kind == messages.KindDouble
	case is.Kind == messages.KindMap && !was.Fields[0].Type.Equal(is.Fields[0].Type):
		return false
	case len(to.Parts) > 0:
		return fieldsEvolve(from.Parts, to.Parts)
	default:
		return was.Scale == is.Scale
	}
}
