// Package statement splits SQL scripts and parses the statements that are Leat's own. It reads only
// Leat's keywords and clauses: a query is handed on as text, for DuckDB to parse. It also measures a
// query, and reads long lists of literals itself, so that DuckDB's parser is never given too much.
//
// It promises that what is inside a string, a quoted name or a comment is never taken for SQL, and
// that any text gives a statement or a coded error. It is pure Go, and is not offered to users.
//
// Start with [Parse] in grammar.go. The tokens are in lexer.go, and the steps that every rule uses in parser.go.
package statement
