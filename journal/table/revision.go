package table

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// Revision replaces or deletes some of a table's rows, provided that none has changed since it was read.
type Revision struct {
	// Keys has the primary key's columns, in order, of each row as it was read, and Seqs its _leat_seq then.
	// That is 0 for a key that had no row, which the revision inserts. A table with no primary key gives its
	// routing key's columns instead, or no Keys if it has none.
	Keys []*messages.Batch
	Seqs []uint64
	// Rows, with the table's columns, replace those one for one, and may have other primary
	// keys. They are nil for a delete. The batches need not be cut where those of Keys are.
	Rows []*messages.Batch
	// Replaces lets a row for a key that had none replace an earlier one of Rows. Otherwise that is a conflict.
	Replaces bool
	// Unique, if set, is the index in which the rows that it inserts had no match when they were read. Their keys were
	// not looked up.
	Unique *catalog.Index
}

// ErrStale refuses a revision.
var ErrStale = messages.ErrConflict.Errorf(
	"a row was changed by another writer while the statement ran: nothing was written")

// keysAndRows yields the row key and the encoding of each row of some batches.
func keysAndRows(v *catalog.Version, batches ...*messages.Batch) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, batch := range batches {
			for i := range batch.Len() {
				if !yield(string(v.RowKey.AppendRow(nil, batch, i)), rows.Encoded(batch, i)) {
					return
				}
			}
		}
	}
}

// Keys yields the row key of each row of some batches.
func Keys(v *catalog.Version, batches ...*messages.Batch) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range keysAndRows(v, batches...) {
			if !yield(key) {
				return
			}
		}
	}
}

// ChangedKeys yields the row keys whose rows a run of changes makes or ends.
func ChangedKeys(run *extent.Run) iter.Seq[string] {
	v := run.Version
	if !v.Keyless {
		return Keys(v, run.Rows)
	}
	return func(yield func(string) bool) {
		for i := range run.Rows.Len() {
			c := keylessChangeAt(v, run.Rows, i)
			if c.ends != nil && !yield(keylessKey(v, c.ends, c.ended)) {
				return
			}
			if c.row != nil && !yield(keylessKey(v, c.row, run.Seq(i))) {
				return
			}
		}
	}
}

// RowKeys returns those of the rows that it revises, given the version that it was read with.
func (r *Revision) RowKeys(v *catalog.Version) []string {
	keys := make([]string, 0, len(r.Seqs))
	keys = slices.AppendSeq(keys, Keys(v.Input(messages.DeleteRows), r.Keys...))
	if !v.Keyless {
		return keys
	}
	keys = keys[:len(r.Seqs)] // empty, where there is no routing key
	for i, seq := range r.Seqs {
		keys[i] = string(binary.BigEndian.AppendUint64([]byte(keys[i]), seq))
	}
	return keys
}

// Revise takes a revision that was read with a version's columns. Rows that get another
// primary key are all deleted before any is inserted, so that keys can be shifted or swapped.
func (e *Editor) Revise(revision *Revision, read *catalog.Version) error {
	if read != e.version {
		return ErrStale
	}
	keys := revision.RowKeys(read)
	if e.isStale(revision, keys) {
		return ErrStale
	}
	if e.version.Keyless && revision.Rows != nil {
		for _, batch := range revision.Rows {
			for i := range batch.Len() {
				e.given++
				e.putKeyless(keys[e.given-1], rows.Encoded(batch, i))
			}
		}
		return nil
	}
	var moved []bool
	for key := range keysAndRows(e.version, revision.Rows...) {
		moved = append(moved, key != keys[len(moved)])
	}
	for i, key := range keys {
		if revision.Rows == nil || moved[i] {
			e.delete(key)
		}
	}
	for key, row := range keysAndRows(e.version, revision.Rows...) {
		e.given++
		if !moved[e.given-1] && (revision.Seqs[e.given-1] != 0 || revision.Replaces) {
			e.put(key, row)
		} else if err := e.insert(key, row); err != nil {
			return err
		}
	}
	return nil
}

// isStale reports whether a revision would not find its rows as it did, given their keys.
func (e *Editor) isStale(revision *Revision, keys []string) bool {
	for i, key := range keys {
		row, _ := e.rows.tree.Get(key) // its number is 0 if there is none
		wasRead := revision.Seqs[i] != 0 || revision.Unique == nil
		if wasRead && row.Seq != revision.Seqs[i] {
			return true
		}
	}
	x := revision.Unique
	if x == nil {
		return false
	}
	if !e.entry.HasIndex(x.Generation) {
		return true
	}
	seqs := revision.Seqs
	for _, batch := range revision.Rows {
		for i := range batch.Len() {
			if seqs[i] != 0 {
				continue
			}
			value := e.entry.AppendValue(nil, x, e.version, rows.Encoded(batch, i))
			if _, taken := e.rows.Holder(e.entry, x, value); taken {
				return true
			}
		}
		seqs = seqs[batch.Len():]
	}
	return false
}

// Replacement returns the revision that upserts rows with only some of a table's columns. The other
// columns keep their values in a row that exists, and are NULL in a new one. Only so many of the given columns
// replace values: the rest are for new rows.
func (r *Rows) Replacement(version *catalog.Version, given *messages.Batch, replacing int) (Revision, error) {
	unlimited := messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}
	keyed := version.Input(messages.DeleteRows)
	keys, whole := messages.NewBuilder(keyed.Schema, unlimited), messages.NewBuilder(version.Schema, unlimited)
	keySources, sources := sourcesIn(given.Schema(), keyed.Schema), sourcesIn(given.Schema(), version.Schema)
	cells := make([][]byte, given.Schema().Len())
	for i := range given.Len() {
		given.Cells(i, cells)
		if err := keys.AppendCells(replaced(nil, keySources, cells)...); err != nil {
			return Revision{}, err
		}
	}
	revision := Revision{Keys: []*messages.Batch{keys.Batch()}, Replaces: true}
	for key := range keysAndRows(keyed, revision.Keys...) {
		row, exists := r.tree.Get(key)
		old, taken := []byte(nil), cells
		if exists {
			old, taken = row.As(version), cells[:replacing]
		}
		given.Cells(whole.Len(), taken)
		for i, source := range sources {
			if source >= 0 && source < len(taken) && rows.IsAbsent(given, whole.Len(), source) {
				rows.MarkAbsent(whole, i) // so that a producer's digest leaves a default out
			}
		}
		if err := whole.AppendCells(replaced(old, sources, taken)...); err != nil {
			return Revision{}, err
		}
		revision.Seqs = append(revision.Seqs, row.Seq)
	}
	revision.Rows = []*messages.Batch{whole.Batch()}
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
			cells[i], row = codec.NextCell(row)
		}
		if source >= 0 && source < len(given) {
			cells[i] = given[source]
		}
	}
	return cells
}
