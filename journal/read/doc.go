// Package read finds rows in a relation: for scans, lookups, replays and the router.
//
// A [Selector] picks the same rows from a live run as from a stored one. It uses an index or a segment's
// bounds where it can, and then applies every filter anyway, so neither can change an answer. Each read
// goes a bounded step at a time, and the state that its relation came from must be pinned throughout.
//
// Start with scan.go or replay.go, then reader.go.
package read

import (
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
)

// Relation is what reading needs of a relation at one moment.
type Relation interface {
	Extents() *extent.Set
	Table() table.Table // if it has current rows
	Cursors() timeline.Cursors
}
