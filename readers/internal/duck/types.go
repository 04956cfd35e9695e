//go:build cgo

package duck

import (
	"fmt"
	"slices"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// plainTypes are DuckDB's types for the kinds that take no parameters in DuckDB.
var plainTypes = map[messages.Kind]capi.Type{
	messages.KindBoolean:     capi.TypeBoolean,
	messages.KindInteger:     capi.TypeInteger,
	messages.KindBigInt:      capi.TypeBigInt,
	messages.KindUBigInt:     capi.TypeUBigInt,
	messages.KindHugeInt:     capi.TypeHugeInt,
	messages.KindFloat:       capi.TypeFloat,
	messages.KindDouble:      capi.TypeDouble,
	messages.KindText:        capi.TypeVarchar,
	messages.KindBlob:        capi.TypeBlob,
	messages.KindUUID:        capi.TypeUUID,
	messages.KindDate:        capi.TypeDate,
	messages.KindTimestamp:   capi.TypeTimestamp,
	messages.KindTimestampTZ: capi.TypeTimestampTZ,
	messages.KindTimestampNS: capi.TypeTimestampNS,
	messages.KindTime:        capi.TypeTime,
	messages.KindInterval:    capi.TypeInterval,
}

// widenings are the kinds that hold every value of a type that we lack. The rest become text.
var widenings = map[capi.Type]messages.Kind{
	capi.TypeSQLNull:       messages.KindInteger,
	capi.TypeTinyInt:       messages.KindInteger,
	capi.TypeSmallInt:      messages.KindInteger,
	capi.TypeUTinyInt:      messages.KindInteger,
	capi.TypeUSmallInt:     messages.KindInteger,
	capi.TypeUInteger:      messages.KindBigInt,
	capi.TypeTimestampS:    messages.KindTimestamp,
	capi.TypeTimestampMS:   messages.KindTimestamp,
	capi.TypeTimestampTZNS: messages.KindTimestampNS,
}

const jsonAlias = "JSON"

// Held returns the type that DuckDB reports for a column of type t.
func Held(t messages.Type) messages.Type {
	held, _ := ourType(logicalType(t))
	return held
}

// TypeSQL spells the DuckDB type that holds t.
func TypeSQL(t messages.Type) string {
	switch t.Kind {
	case messages.KindBytes:
		return "BLOB"
	case messages.KindList:
		return TypeSQL(t.Fields[0].Type) + "[]"
	case messages.KindMap:
		return fmt.Sprintf("MAP(%s, %s)", TypeSQL(t.Fields[0].Type), TypeSQL(t.Fields[1].Type))
	case messages.KindStruct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = messages.QuoteName(f.Name) + " " + TypeSQL(f.Type)
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")"
	}
	return t.String()
}

// logicalType returns the DuckDB type that holds t. The caller destroys it.
func logicalType(t messages.Type) capi.LogicalType {
	parts, names := make([]capi.LogicalType, len(t.Fields)), make([]string, len(t.Fields))
	for i, f := range t.Fields {
		parts[i], names[i] = logicalType(f.Type), f.Name
	}
	defer destroyTypes(parts)
	switch t.Kind {
	case messages.KindDecimal:
		return capi.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	case messages.KindBytes:
		return capi.CreateLogicalType(capi.TypeBlob)
	case messages.KindJSON:
		text := capi.CreateLogicalType(capi.TypeVarchar)
		capi.LogicalTypeSetAlias(text, jsonAlias)
		return text
	case messages.KindList:
		return capi.CreateListType(parts[0])
	case messages.KindMap:
		return capi.CreateMapType(parts[0], parts[1])
	case messages.KindStruct:
		return capi.CreateStructType(parts, names)
	}
	return capi.CreateLogicalType(plainTypes[t.Kind])
}

func destroyTypes(types []capi.LogicalType) {
	for i := range types {
		capi.DestroyLogicalType(&types[i])
	}
}

// ourType destroys a DuckDB type, and returns the type that holds its values. If
// same is false, they must be cast to it before their vectors can be read.
func ourType(logical capi.LogicalType) (t messages.Type, same bool) {
	defer capi.DestroyLogicalType(&logical)
	same = true
	add := func(name string, part capi.LogicalType) {
		partType, partSame := ourType(part)
		t.Fields = append(t.Fields, messages.Field{Name: name, Type: partType})
		same = same && partSame
	}
	switch id := capi.GetTypeId(logical); {
	case id == capi.TypeVarchar && capi.LogicalTypeGetAlias(logical) == jsonAlias:
		t.Kind = messages.KindJSON
	case id == capi.TypeDecimal:
		t.Kind = messages.KindDecimal
		t.Precision, t.Scale = int(capi.DecimalWidth(logical)), int(capi.DecimalScale(logical))
	case id == capi.TypeList:
		t.Kind = messages.KindList
		add("", capi.ListTypeChildType(logical))
	case id == capi.TypeArray:
		t.Kind, same = messages.KindList, false
		add("", capi.ArrayTypeChildType(logical))
	case id == capi.TypeMap:
		t.Kind = messages.KindMap
		add("", capi.MapTypeKeyType(logical))
		add("", capi.MapTypeValueType(logical))
	case id == capi.TypeStruct && capi.StructTypeChildCount(logical) > 0:
		t.Kind = messages.KindStruct
		for i := range capi.StructTypeChildCount(logical) {
			add(capi.StructTypeChildName(logical, i), capi.StructTypeChildType(logical, i))
		}
		nameTuple(t.Fields)
	case widenings[id] != 0:
		t.Kind, same = widenings[id], false
	default:
		for kind, plain := range plainTypes {
			if plain == id {
				return messages.Type{Kind: kind}, true
			}
		}
		t.Kind, same = messages.KindText, false
	}
	return t, same
}

// nameTuple names the fields of a value such as (1, 'a'), which have no names of their own.
func nameTuple(fields []messages.Field) {
	if slices.ContainsFunc(fields, func(f messages.Field) bool { return f.Name == "" }) {
		for i := range fields {
			fields[i].Name = fmt.Sprintf("v%d", i+1)
		}
	}
}
