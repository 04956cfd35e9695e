package table

import (
	"bytes"
	"sync"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// Rows is the current rows of a relation after some sequence number. It is immutable once it
// is shared, and successive ones share most of their memory.
type Rows struct {
	seq  uint64
	tree *btree.Map[string, Row] // by the encoding of the row key
	// bytes is about how much memory the tree takes.
	bytes int64
	// unique has the trees that have been built. Shared rows may still gain one, under mu.
	unique []*uniqueTree
	// others, if set, finds holders among the rows that these stand in for.
	others Others

	mu       sync.Mutex // copying a tree writes to it
	building sync.Mutex // held while a unique tree is built, so that many at once do that once
}

// Row is a current row. It keeps the columns that it was written with, so a migration touches none.
type Row struct {
	Seq     uint64          // of its last change
	Commit  *timeline.Stamp // shared by a commit's rows, and filled in before any reader sees them
	data    []byte
	version *catalog.Version
}

// degree is small, as each commit copies the nodes that it changes.
const degree = 12

func newRows() *Rows {
	return &Rows{tree: btree.NewMap[string, Row](degree)}
}

func (r *Rows) fork() *Rows {
	r.mu.Lock()
	defer r.mu.Unlock()
	fork := &Rows{seq: r.seq, tree: r.tree.Copy(), bytes: r.bytes, others: r.others}
	for _, u := range r.unique {
		fork.unique = append(fork.unique, u.fork())
	}
	return fork
}

// Seq returns the sequence number that the rows are as of.
func (r *Rows) Seq() uint64 { return r.seq }

// Len returns the number of rows.
func (r *Rows) Len() int { return r.tree.Len() }

// Get returns the row with a key.
func (r *Rows) Get(key string) (Row, bool) { return r.tree.Get(key) }

// Others returns the holder of a value in a unique index, among rows that have not been borrowed.
type Others func(x *catalog.Index, value []byte) (_ Holder, exists bool)

// None returns rows as of the same sequence number that have none yet. With [Rows.Borrow] they can stand in for
// these, for an editor that uses only some keys.
func (r *Rows) None(others Others) *Rows {
	none := newRows()
	none.seq, none.others = r.seq, others
	return none
}

// Borrow gives rows that are not shared the row that a key has in others, if it has one.
func (r *Rows) Borrow(from *Rows, key string) {
	if row, exists := from.tree.Get(key); exists {
		r.put(key, row)
		r.reindex(key, Row{}, row)
	}
}

// After returns the rows as some later runs leave them.
func (r *Rows) After(runs []*extent.Run) *Rows {
	after := r.fork()
	for _, run := range runs {
		after.fold(run, nil)
	}
	return after
}

// Ascend calls visit with each row from a key on, in the order of their keys, until it returns false.
func (r *Rows) Ascend(from string, visit func(key string, row Row) bool) { r.tree.Ascend(from, visit) }

// As returns the row's encoding with a version's columns.
func (r Row) As(v *catalog.Version) []byte { return v.Conform(r.data, r.version) }

// set makes a copy of an encoded row the current one under a key, as of the last change.
func (r *Rows) set(key string, v *catalog.Version, row []byte, commit *timeline.Stamp) (old Row, replaced bool) {
	current := Row{Seq: r.seq, Commit: commit, data: bytes.Clone(row), version: v}
	old, replaced = r.put(key, current)
	r.reindex(key, old, current)
	return old, replaced
}

func (r *Rows) remove(key string) (old Row, existed bool) {
	old, existed = r.take(key)
	r.reindex(key, old, Row{})
	return old, existed
}

// rowOverhead is about what the tree takes for a row, beside its key and its cells.
const rowOverhead = 112

func (r *Rows) put(key string, row Row) (old Row, replaced bool) {
	old, replaced = r.tree.Set(key, row)
	r.bytes += int64(len(row.data) - len(old.data))
	if !replaced {
		r.bytes += int64(rowOverhead + len(key))
	}
	return old, replaced
}

func (r *Rows) take(key string) (old Row, existed bool) {
	old, existed = r.tree.Delete(key)
	if existed {
		r.bytes -= int64(rowOverhead + len(key) + len(old.data))
	}
	return old, existed
}

// fold applies a run of changes, or of an attribute table's observations. If effects is
// set, it is given what each of those did to its current row.
func (r *Rows) fold(run *extent.Run, effects *extent.Changes) {
	v := run.Version
	var key []byte
	var commit *timeline.Stamp
	for i := range run.Rows.Len() {
		r.seq = run.Seq(i)
		if commit == nil || commit.Last < r.seq {
			commit = new(run.CommitOf(r.seq))
		}
		if v.Keyless {
			r.changeKeyless(v, keylessChangeAt(v, run.Rows, i), commit)
			continue
		}
		if v.RowKey == nil {
			op, row, old := run.Change(i)
			r.changeView(v, op, row, old, commit)
			continue
		}
		key = v.RowKey.AppendRow(key[:0], run.Rows, i)
		op, row, old := messages.Insert, rows.Encoded(run.Rows, i), []byte(nil)
		if run.HasChanges() {
			op, row, _ = run.Change(i)
		} else if earlier, observed := r.tree.Get(string(key)); observed {
			op, old = messages.Update, earlier.As(v)
			row = overlay(old, row)
		}
		if op == messages.Delete {
			r.remove(string(key))
		} else {
			r.set(string(key), v, row, commit)
		}
		if effects != nil {
			effects.Add(op, row, old)
		}
	}
}

// overlay returns a row with each cell that an observation has in place of its own.
func overlay(row, observed []byte) (merged []byte) {
	for len(row) > 0 {
		var cell, newer []byte
		cell, row = codec.NextCell(row)
		newer, observed = codec.NextCell(observed)
		if newer != nil {
			cell = newer
		}
		merged = codec.AppendCell(merged, cell)
	}
	return merged
}
