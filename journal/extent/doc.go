// Package extent holds a relation's rows, wherever they are.
//
// An extent is adjacent rows with one version of the columns: a [Run] in memory and in the log, or a
// [Segment] in a Parquet file. A [Set] is all the extents of one relation at one moment, and is
// immutable once it is shared. The runs of a set are its tail. They need not come last: a bulk
// commit goes straight to segments, after runs that are not sealed yet.
//
// A [FileStore] keeps each file for as long as a pinned [Listing] has it.
//
// Start with set.go, then run.go and segment.go.
package extent
