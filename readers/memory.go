//go:build cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/messages"
)

// MemoryBytes implements [plan.Measured]. It does not start DuckDB.
func (e *engine) MemoryBytes(ctx context.Context) int64 {
	db := e.running()
	if db == nil || e.options.Simulated { // simulated stores share one, whose memory no seed decides
		return 0
	}
	conn, err := db.Connect()
	if err != nil {
		return 0
	}
	defer conn.Release()
	result, err := conn.Query(ctx, "SELECT sum(memory_usage_bytes)::BIGINT FROM duckdb_memory()", nil)
	if err != nil {
		return 0
	}
	defer result.Close()
	page, err := result.Next()
	if err != nil || page.Len() == 0 {
		return 0
	}
	bytes, err := messages.Decode[int64](page)
	if err != nil {
		return 0
	}
	return bytes[0]
}
