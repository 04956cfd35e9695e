// Package files reads users' files into rows: CSV, TSV, JSON, JSON Lines, Parquet
// and Arrow IPC. It is part of the engine, and is not offered to users: its API
// changes without notice.
//
// It promises that a value is read as written or refused with its file, line and
// column, and that memory is bounded by the largest row and not by the file. It is
// pure Go, so it works without cgo.
//
// Start at [Set], which is the files of one ingest, and [Feed], which cuts a text
// into commits. Each format is a reader with two passes: survey finds the columns,
// and load converts the rows (guess.go makes one pass of the two).
// What a file looks like is decided in four places:
// detect.go (format), encoding.go (compression and encoding), layout.go (delimiter and
// header) and convention.go (numbers and dates that can be read in two ways).
package files
