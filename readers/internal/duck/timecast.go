//go:build cgo

package duck

// The Go bindings lack DuckDB's functions for casts, so they are declared here. Each handle is a pointer.

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef bool (*leat_cast)(void *info, uint64_t count, void *input, void *output);
bool leatCastTimes(void *info, uint64_t count, void *input, void *output);

void *duckdb_create_cast_function(void);
void duckdb_cast_function_set_source_type(void *cast, void *type);
void duckdb_cast_function_set_target_type(void *cast, void *type);
void duckdb_cast_function_set_function(void *cast, leat_cast function);
int duckdb_register_cast_function(void *connection, void *cast);
void duckdb_destroy_cast_function(void **cast);
void duckdb_cast_function_set_row_error(void *info, const char *error, uint64_t row, void *output);
*/
import "C"

import (
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// replaceTimeCasts makes text with a zone offset one instant in every type of timestamp. DuckDB's own casts
// drop the offset, unless the type has a zone. Literals and comparisons go through these casts too.
func (c *Conn) replaceTimeCasts() error {
	for to := range timestampUnits {
		source, target := capi.CreateLogicalType(capi.TypeVarchar), capi.CreateLogicalType(to)
		cast := C.duckdb_create_cast_function()
		C.duckdb_cast_function_set_source_type(cast, source.Ptr)
		C.duckdb_cast_function_set_target_type(cast, target.Ptr)
		C.duckdb_cast_function_set_function(cast, C.leat_cast(C.leatCastTimes))
		state := C.duckdb_register_cast_function(c.handle.Ptr, cast)
		C.duckdb_destroy_cast_function(&cast) //nolint:gocritic // the finding is in the code that cgo generates
		destroyTypes([]capi.LogicalType{source, target})
		if capi.State(state) == capi.StateError {
			return messages.ErrUnavailable.Errorf("cannot give DuckDB our casts of text to timestamps")
		}
	}
	return nil
}

// leatCastTimes casts a flat vector of text, and reports whether every value could be cast.
//
//export leatCastTimes
func leatCastTimes(info unsafe.Pointer, count C.uint64_t, input, output unsafe.Pointer) C.bool {
	in, out := capi.Vector{Ptr: input}, capi.Vector{Ptr: output}
	target := capi.VectorGetColumnType(out)
	unit := timestampUnits[capi.GetTypeId(target)]
	capi.DestroyLogicalType(&target)

	capi.VectorEnsureValidityWritable(out)
	texts, given := capi.VectorGetData(in), capi.VectorGetValidity(in)
	counts, valid := capi.VectorGetData(out), capi.VectorGetValidity(out)
	all := true
	for row := range int(count) {
		word, bit := row/64, uint64(1)<<(row%64)
		*slotAt[uint64](valid, word) &^= bit
		if given != nil && *slotAt[uint64](given, word)&bit == 0 {
			continue
		}
		text := string(stringAt(texts, row))
		if ticks, ok := unit.parse(text); ok {
			*slotAt[int64](counts, row) = ticks
			*slotAt[uint64](valid, word) |= bit
			continue
		}
		if all { // only the first failure is reported
			message := C.CString(unit.refusal(text))
			C.duckdb_cast_function_set_row_error(info, message, C.uint64_t(row), output)
			C.free(unsafe.Pointer(message))
		}
		all = false
	}
	return C.bool(all)
}
