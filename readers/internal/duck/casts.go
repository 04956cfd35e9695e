//go:build cgo

package duck

// The Go bindings lack DuckDB's functions for casts, so they are declared here. Each handle is a pointer.

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef bool (*leat_cast)(void *info, uint64_t count, void *input, void *output);
bool leatCastText(void *info, uint64_t count, void *input, void *output);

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

// textTarget is a type that we cast text to.
type textTarget interface {
	// store puts the value that text spells in a row of a vector's data, and reports whether the type has one.
	store(text string, data unsafe.Pointer, row int) bool
	refusal(text string) string
}

// replaceTextCasts replaces those of DuckDB's casts that lose a part of what text says: a timestamp's offset, unless
// the type has a zone, a date's time of day, and the digits that a number's type lacks. Literals and
// comparisons go through these casts too.
func (c *Conn) replaceTextCasts() error {
	targets := append(exactNumberTypes(), capi.CreateLogicalType(capi.TypeDate))
	for id := range timestampUnits {
		targets = append(targets, capi.CreateLogicalType(id))
	}
	defer destroyTypes(targets)
	source := capi.CreateLogicalType(capi.TypeVarchar)
	defer capi.DestroyLogicalType(&source)
	for _, target := range targets {
		cast := C.duckdb_create_cast_function()
		C.duckdb_cast_function_set_source_type(cast, source.Ptr)
		C.duckdb_cast_function_set_target_type(cast, target.Ptr)
		C.duckdb_cast_function_set_function(cast, C.leat_cast(C.leatCastText))
		state := C.duckdb_register_cast_function(c.handle.Ptr, cast)
		C.duckdb_destroy_cast_function(&cast) //nolint:gocritic // the finding is in the code that cgo generates
		if capi.State(state) == capi.StateError {
			return messages.ErrUnavailable.Errorf("cannot give DuckDB our casts of text")
		}
	}
	return c.defineRoundingTypes()
}

// defineRoundingTypes gives text and each integer a second name. Our casts do not apply to a type with
// another name, so a rewritten query goes by way of these wherever the user wrote a cast, which is meant to round.
func (c *Conn) defineRoundingTypes() error {
	names := map[capi.Type]string{capi.TypeVarchar: "VARCHAR"}
	for id, integer := range integerTypes {
		names[id] = integer.name
	}
	for id, name := range names {
		logical := capi.CreateLogicalType(id)
		capi.LogicalTypeSetAlias(logical, "_leat_rounding_"+name)
		state := capi.RegisterLogicalType(c.handle, logical, capi.CreateTypeInfo{})
		capi.DestroyLogicalType(&logical)
		if state == capi.StateError {
			return messages.ErrUnavailable.Errorf("cannot give DuckDB our types for casts that round")
		}
	}
	return nil
}

func textTargetOf(vector capi.Vector) textTarget {
	logical := capi.VectorGetColumnType(vector)
	defer capi.DestroyLogicalType(&logical)
	if unit, isTimestamp := timestampUnits[capi.GetTypeId(logical)]; isTimestamp {
		return unit
	}
	if capi.GetTypeId(logical) == capi.TypeDate {
		return exactDate{}
	}
	return exactNumberOf(logical)
}

// leatCastText casts a flat vector of text, and reports whether every value could be cast.
//
//export leatCastText
func leatCastText(info unsafe.Pointer, count C.uint64_t, input, output unsafe.Pointer) C.bool {
	in, out := capi.Vector{Ptr: input}, capi.Vector{Ptr: output}
	target := textTargetOf(out)

	capi.VectorEnsureValidityWritable(out)
	texts, given := capi.VectorGetData(in), capi.VectorGetValidity(in)
	values, valid := capi.VectorGetData(out), capi.VectorGetValidity(out)
	all := true
	for row := range int(count) {
		word, bit := row/64, uint64(1)<<(row%64)
		*slotAt[uint64](valid, word) &^= bit
		if given != nil && *slotAt[uint64](given, word)&bit == 0 {
			continue
		}
		text := string(stringAt(texts, row))
		if target.store(text, values, row) {
			*slotAt[uint64](valid, word) |= bit
			continue
		}
		if all { // only the first failure is reported
			message := C.CString(target.refusal(text))
			C.duckdb_cast_function_set_row_error(info, message, C.uint64_t(row), output)
			C.free(unsafe.Pointer(message))
		}
		all = false
	}
	return C.bool(all)
}
