// Package statement splits SQL scripts and parses the statements that are Leat's
// own. It reads only Leat's keywords and clauses: a query is handed on as text, for
// DuckDB to parse. It is pure Go, and part of the engine: it is not offered to users.
//
// Start with [Parse].
package statement
