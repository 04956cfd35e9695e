package journal

import (
	"bytes"
	"iter"

	"github.com/leatdb/leat/messages"
)

// Editor works out one commit to a table: its changes, and the state after them. It does no I/O.
type Editor struct {
	name    string
	version *Version
	state   *State
	commit  *Stamp
	changes []byte
	rows    int // that it has been given
	skipped uint64
}

// Edit begins a commit that follows a state of the relation.
func (r *Relation) Edit(after *State) *Editor {
	return &Editor{name: r.Name, version: r.Version(), state: after.fork(), commit: new(Stamp)}
}

func (e *Editor) put(key string, row []byte, mayReplace bool) (replaced bool) {
	if !mayReplace {
		if _, exists := e.state.rows.Get(key); exists {
			return true
		}
	}
	e.state.seq++
	old, replaced := e.state.rows.Set(key, currentRow{data: bytes.Clone(row), version: e.version, seq: e.state.seq, commit: e.commit})
	if replaced {
		e.changes = appendChange(e.changes, messages.Update, row, old.as(e.version))
	} else {
		e.changes = appendChange(e.changes, messages.Insert, row, nil)
	}
	return replaced
}

func (e *Editor) delete(key string) (existed bool) {
	old, existed := e.state.rows.Delete(key)
	if existed {
		e.state.seq++
		e.changes = appendChange(e.changes, messages.Delete, old.as(e.version), nil)
	}
	return existed
}

func (e *Editor) refuse(code messages.Code, key, problem string) error {
	refusal := code.Errorf("%q %s with the primary key %s", e.name, problem, e.version.rowKey.Format([]byte(key)))
	if refusal.Row = e.rows; code == messages.ErrConflict {
		existing, _ := e.state.rows.Get(key)
		refusal.Actual = existing.seq
	}
	return refusal
}

// Apply takes more rows, with the columns of [Version.Input].
func (e *Editor) Apply(rows *messages.Batch, action messages.Action, skipExisting bool) error {
	columns := e.version.Input(action).rowKey
	var encoded []byte
	for i := range rows.Len() {
		encoded = columns.AppendRow(encoded[:0], rows, i)
		key, row := string(encoded), rows.EncodedRow(i)
		switch e.rows++; {
		case action == messages.DeleteRows:
			if !e.delete(key) {
				e.skipped++
			}
		case action == messages.InsertRows:
			if exists := e.put(key, row, false); exists && !skipExisting {
				return e.refuse(messages.ErrConflict, key, "already has a row")
			} else if exists {
				e.skipped++
			}
		case !e.put(key, row, true) && action == messages.UpdateRows:
			return e.refuse(messages.ErrNotFound, key, "has no row")
		}
	}
	return nil
}

func keysAndRows(v *Version, batches []*messages.Batch) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, rows := range batches {
			for i := range rows.Len() {
				if !yield(string(v.rowKey.AppendRow(nil, rows, i)), rows.EncodedRow(i)) {
					return
				}
			}
		}
	}
}

// Revise takes a revision that was read with a version's columns. Rows that get another
// primary key are all deleted before any is inserted, so that keys can be shifted or swapped.
func (e *Editor) Revise(revision *Revision, read *Version) error {
	var keys []string
	for key := range keysAndRows(e.version.Input(messages.DeleteRows), revision.Keys) {
		row, _ := e.state.rows.Get(key) // its number is 0 if there is none
		if row.seq != revision.Seqs[len(keys)] || read != e.version {
			return ErrStale
		}
		keys = append(keys, key)
	}
	moved, i := make([]bool, len(keys)), 0
	for key := range keysAndRows(e.version, revision.Rows) {
		moved[i], i = key != keys[i], i+1
	}
	for i, key := range keys {
		if revision.Rows == nil || moved[i] {
			e.delete(key)
		}
	}
	for key, row := range keysAndRows(e.version, revision.Rows) {
		if e.rows++; e.put(key, row, !moved[e.rows-1]) && moved[e.rows-1] {
			return e.refuse(messages.ErrConflict, key, "already has a row")
		}
	}
	return nil
}

// Size returns the bytes of the changes since [Editor.Take] was last called.
func (e *Editor) Size() int { return len(e.changes) }

// Take returns the changes since it was last called.
func (e *Editor) Take() *messages.Batch {
	changes := batchOf(e.version.stored, e.changes)
	e.changes = nil
	return changes
}

// Fill gives a commit, which has the changes, its state. It returns that too.
func (e *Editor) Fill(op *Append) *State {
	op.state, op.commit, op.Skipped = e.state, e.commit, e.skipped
	return e.state
}
