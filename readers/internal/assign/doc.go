// Package assign turns the values of a SQL statement into those of the columns that it writes.
//
// DuckDB's casts lose digits, fields and times of day in silence, so none is used for this. A value is
// converted as an append converts it, and only a number that the statement computed is rounded.
//
// Start with [Origin], which says where a value came from, and then [Origin.Convert].
package assign
