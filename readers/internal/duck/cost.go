//go:build cgo

package duck

/*
void leatCheckCost(void *info, void *input, void *output);
*/
import "C"

import (
	"context"
	"fmt"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

const (
	// One call may build, and one row of a result may take, the memory limit divided by valueShare.
	valueShare = 4
	// maxSteps bounds the time for which a call cannot be interrupted.
	maxSteps = 1 << 32
	// A function that keeps a table of all its steps takes this much for each cell, and is slower by cellSteps.
	cellBytes = 8
	cellSteps = 4
)

// tooCostly starts the messages of _leat_allow_cost, so that they can be given their own code.
const tooCostly = "too costly: "

// defineCostCheck defines _leat_allow_cost(function, unit, amount), which is true unless it fails the query.
// It adds up the amounts of the rows that DuckDB evaluates together, since DuckDB holds all their
// results at once, and looks for an interrupt only after the last. The units are:
//
//   - bytes that the function builds;
//   - steps that it takes;
//   - cells of a table that it fills for each row, and then frees.
func (c *Conn) defineCostCheck() error {
	parameters := []capi.Type{capi.TypeBigInt, capi.TypeVarchar, capi.TypeVarchar, capi.TypeDouble}
	if err := c.defineCheck("_leat_check_cost", C.leatCheckCost, parameters); err != nil {
		return err
	}
	return c.Exec(context.Background(), fmt.Sprintf(
		"CREATE MACRO _leat_allow_cost(name, unit, amount) AS _leat_check_cost(%d, name, unit, coalesce(amount, 0))",
		c.db.maxValueBytes()))
}

func (db *DB) maxValueBytes() int64 { return db.config.Memory / valueShare }

// leatCheckCost is DuckDB's callback for _leat_check_cost(limit, function, unit, amount).
// It takes flat vectors, of which all but the last hold one value throughout.
//
//export leatCheckCost
func leatCheckCost(info, input, output unsafe.Pointer) {
	chunk := capi.DataChunk{Ptr: input}
	rows := int(capi.DataChunkGetSize(chunk))
	var data [4]unsafe.Pointer
	for i := range data {
		vector := capi.DataChunkGetVector(chunk, capi.IdxT(i))
		data[i] = capi.VectorGetData(vector)
		// Only a query that calls the function itself can pass a NULL, whose slot may hold anything.
		valid := capi.VectorGetValidity(vector)
		if rows == 0 || valid != nil && *slotAt[uint64](valid, 0)&1 == 0 {
			return
		}
	}
	var total, largest float64
	results := capi.VectorGetData(capi.Vector{Ptr: output})
	for row := range rows {
		if amount := *slotAt[float64](data[3], row); amount > 0 {
			total, largest = total+amount, max(largest, amount)
		}
		*slotAt[bool](results, row) = true
	}
	maxBytes := *slotAt[int64](data[0], 0)
	name, unit := string(stringAt(data[1], 0)), string(stringAt(data[2], 0))
	if refusal := refuseCost(unit, total, largest, maxBytes); refusal != "" {
		capi.ScalarFunctionSetError(capi.FunctionInfo{Ptr: info}, tooCostly+name+"() "+refusal)
	}
}

// refuseCost says why some rows' amounts are too much, or returns "".
func refuseCost(unit string, total, largest float64, maxBytes int64) string {
	var bytes, steps float64
	switch unit {
	case "bytes":
		bytes = total
	case "steps":
		steps = total
	case "cells":
		bytes, steps = largest*cellBytes, total*cellSteps
	}
	switch {
	case bytes > float64(maxBytes):
		return fmt.Sprintf("would take %.0f bytes at once, and the limit is %d, a quarter of the SQL memory limit",
			bytes, maxBytes)
	case steps > maxSteps:
		return fmt.Sprintf("would take %.0f steps that cannot be interrupted, and the limit is %d: "+
			"give it shorter texts", steps, int64(maxSteps))
	}
	return ""
}
