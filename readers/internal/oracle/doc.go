// Package oracle has only a test. It runs the same random statements, constraints and migrations on a store and on
// DuckDB's own tables, with seals and reopenings between them, and expects the same rows and the same refusals.
//
//	go test ./readers/internal/oracle -seeds 300
//	go test ./readers/internal/oracle -first 17 -seeds 1
//
// The two may differ only as "Differences from DuckDB" in docs/reference/sql.md says. Start with oracle_test.go.
package oracle
