// Package table works out the current rows of tables, attribute tables and views from their changes.
//
// Only the changes and checkpoints are stored. The current rows are a copy-on-write tree in memory: every
// write needs the row that it replaces, and a lookup in Parquet would be far too slow for that. A writer
// edits a copy, and readers share the result with no lock. Whatever this package keeps is a cache, and
// can be made again from a relation's extents.
//
// Start with table.go for reads, and editor.go for writes.
package table
