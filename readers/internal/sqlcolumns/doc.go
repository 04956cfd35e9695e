// Package sqlcolumns says which columns a relation has in SQL, and writes them as SQL text.
//
// The rows of one relation reach a query from files, from copies in DuckDB and from parameters.
// All of those build their select lists here, so that they agree on names, order and types.
package sqlcolumns
