package journal

import (
	"math"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
)

// Revision replaces or deletes some of a table's rows, provided that none has changed since it was read.
type Revision struct {
	// Keys has the primary key's columns, in order, of each row as it was read, and Seqs its _leat_seq then.
	// That is 0 for a key that had no row, which the revision inserts.
	Keys []*messages.Batch
	Seqs []uint64
	// Rows, with the table's columns, replace those one for one, and may have other primary
	// keys. They are nil for a delete. The batches need not be cut where those of Keys are.
	Rows []*messages.Batch
}

// ErrStale refuses a revision.
var ErrStale = messages.ErrConflict.Errorf("a row was changed by another writer while the statement ran: nothing was written")

// Replacement returns the revision that upserts rows with only some of a table's columns. The other
// columns keep their values in a row that exists, and are NULL in a new one.
func (r *Relation) Replacement(given *messages.Batch) (Revision, error) {
	state, err := r.StateAt(r.Head())
	if err != nil {
		return Revision{}, err
	}
	version, unlimited := r.Version(), messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}
	keyed := version.Input(messages.DeleteRows)
	keys, rows := messages.NewBuilder(keyed.Schema, unlimited), messages.NewBuilder(version.Schema, unlimited)
	keySources, sources := sourcesIn(given.Schema(), keyed.Schema), sourcesIn(given.Schema(), version.Schema)
	cells := make([][]byte, given.Schema().Len())
	for i := range given.Len() {
		given.Cells(i, cells)
		if err := keys.AppendCells(replaced(nil, keySources, cells)...); err != nil {
			return Revision{}, err
		}
	}
	revision := Revision{Keys: []*messages.Batch{keys.Batch()}}
	for key := range keysAndRows(keyed, revision.Keys) {
		var old []byte
		current, exists := state.rows.Get(key)
		if exists {
			old = current.as(version)
		}
		given.Cells(rows.Len(), cells)
		if err := rows.AppendCells(replaced(old, sources, cells)...); err != nil {
			return Revision{}, err
		}
		revision.Seqs = append(revision.Seqs, current.seq)
	}
	revision.Rows = []*messages.Batch{rows.Batch()}
	return revision, nil
}

// sourcesIn returns where each of the wanted columns is among the given ones, or -1.
func sourcesIn(given, wanted *messages.Schema) []int {
	sources := make([]int, wanted.Len())
	for i := range sources {
		sources[i] = given.Index(wanted.Column(i).Name)
	}
	return sources
}

// replaced returns the cells of an encoded row, or NULLs for none, with those that have a source taken from given.
func replaced(row []byte, sources []int, given [][]byte) [][]byte {
	cells := make([][]byte, len(sources))
	for i, source := range sources {
		if len(row) > 0 {
			cells[i], row = framing.Next(row)
		}
		if source >= 0 {
			cells[i] = given[source]
		}
	}
	return cells
}
