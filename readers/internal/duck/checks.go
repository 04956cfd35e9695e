//go:build cgo

package duck

/*
void leatCheckTypes(void *info, void *input, void *output);
*/
import "C"

import (
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/astext"
)

// defineCheck defines a function that is true unless it fails the query.
func (c *Conn) defineCheck(name string, callback unsafe.Pointer, parameters []capi.Type) error {
	function := capi.CreateScalarFunction()
	defer capi.DestroyScalarFunction(&function)
	capi.ScalarFunctionSetName(function, name)
	for _, t := range parameters {
		logical := capi.CreateLogicalType(t)
		capi.ScalarFunctionAddParameter(function, logical)
		capi.DestroyLogicalType(&logical)
	}
	result := capi.CreateLogicalType(capi.TypeBoolean)
	defer capi.DestroyLogicalType(&result)
	capi.ScalarFunctionSetReturnType(function, result)
	capi.ScalarFunctionSetFunction(function, callback)
	if capi.RegisterScalarFunction(c.handle, function) == capi.StateError {
		return messages.ErrUnavailable.Errorf("cannot give DuckDB our function %s", name)
	}
	return nil
}

// defineTypeCheck defines _leat_check_types(place, type, type), which is [astext.Check].
func (c *Conn) defineTypeCheck() error {
	parameters := []capi.Type{capi.TypeVarchar, capi.TypeVarchar, capi.TypeVarchar}
	return c.defineCheck("_leat_check_types", C.leatCheckTypes, parameters)
}

// leatCheckTypes is DuckDB's callback for that. It takes flat vectors, each of which holds one value throughout.
//
//export leatCheckTypes
func leatCheckTypes(info, input, output unsafe.Pointer) {
	chunk := capi.DataChunk{Ptr: input}
	rows := int(capi.DataChunkGetSize(chunk))
	results := capi.VectorGetData(capi.Vector{Ptr: output})
	for row := range rows {
		*slotAt[bool](results, row) = true
	}
	var arguments [3]string
	for i := range arguments {
		vector := capi.DataChunkGetVector(chunk, capi.IdxT(i))
		// Only a query that calls the function itself can pass a NULL, whose slot may hold anything.
		valid := capi.VectorGetValidity(vector)
		if rows == 0 || valid != nil && *slotAt[uint64](valid, 0)&1 == 0 {
			return
		}
		arguments[i] = string(stringAt(capi.VectorGetData(vector), 0))
	}
	if err := astext.Check(astext.Place(arguments[0]), arguments[1], arguments[2]); err != nil {
		capi.ScalarFunctionSetError(capi.FunctionInfo{Ptr: info}, err.Error())
	}
}
