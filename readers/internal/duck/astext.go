//go:build cgo

package duck

import (
	"cmp"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// textTypeNames name the types that we lack and read as text.
var textTypeNames = map[capi.Type]string{
	capi.TypeTimeNS:   "TIME_NS",
	capi.TypeTimeTZ:   "TIMETZ",
	capi.TypeEnum:     "ENUM",
	capi.TypeUHugeInt: "UHUGEINT",
	capi.TypeBigNum:   "BIGNUM",
	capi.TypeBit:      "BIT",
	capi.TypeUnion:    "UNION",
	capi.TypeVariant:  "VARIANT",
	capi.TypeGeometry: "GEOMETRY",
}

// textType returns the name of a type, or of its first part, whose values we can read only as
// their text. It returns "" if there is none.
func textType(logical capi.LogicalType) string {
	var parts []capi.LogicalType
	switch id := capi.GetTypeId(logical); {
	case id == capi.TypeList:
		parts = append(parts, capi.ListTypeChildType(logical))
	case id == capi.TypeArray:
		parts = append(parts, capi.ArrayTypeChildType(logical))
	case id == capi.TypeMap:
		parts = append(parts, capi.MapTypeKeyType(logical), capi.MapTypeValueType(logical))
	case id == capi.TypeStruct && capi.StructTypeChildCount(logical) > 0:
		for i := range capi.StructTypeChildCount(logical) {
			parts = append(parts, capi.StructTypeChildType(logical, i))
		}
	case id != capi.TypeDecimal && widenings[id] == 0 && !isPlain(id):
		return cmp.Or(textTypeNames[id], "a type of DuckDB's own")
	}
	defer destroyTypes(parts)
	for _, part := range parts {
		if name := textType(part); name != "" {
			return name
		}
	}
	return ""
}

func isPlain(id capi.Type) bool {
	for _, plain := range plainTypes {
		if plain == id {
			return true
		}
	}
	return false
}
