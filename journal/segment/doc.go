// Package segment writes and reads a store's immutable Parquet files and their side
// indexes. It is part of the engine, and is not offered to users.
//
// A segment's [Info] is the root of a tree of checksums, so a read checks only the pages
// that it touches and parses no footer. The same calls to this package always write the
// same bytes through the same calls to the files. No lock is held during a call to the files.
//
// arrow-go writes the schema, the footer and the page index. Pages go straight between
// cells and Parquet's encodings, since a detour through Arrow arrays costs more than a
// seal or a lookup may. docs/internals/segments.md has the format. Start with segment.go, then
// writer.go and reader.go.
package segment
