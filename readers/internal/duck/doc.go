// Package duck is a sandboxed, in-memory DuckDB that takes and gives [messages.Batch]. It owns
// every call into DuckDB: connections, parameters, results, loading rows, and the codes of its errors.
//
// It promises that values pass in and out exactly, that a result is read a page at a time, that a
// statement returns soon after its context ends, and that DuckDB reads no file outside one folder.
//
// It calls DuckDB's C API and not the database/sql driver, which builds a result
// whole before its first row, boxes every value, rounds the numbers in JSON and runs
// all statements but the last when it prepares one. Here results stream, and cells
// are copied straight to and from DuckDB's vectors. Like every platform that DuckDB
// is built for, that copying is little-endian and 64-bit.
//
// Start with database.go and query.go, then rows.go for reading and load.go for writing.
// A parameter goes through places.go, argument.go and bind.go.
package duck
