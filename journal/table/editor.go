package table

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// Editor works out one commit to a table or a view: its changes, and the rows after them. It does no I/O.
type Editor struct {
	// RowLimit, if not 0, is the most bytes that a row may have once it has the stored values of its absent columns.
	RowLimit int64
	// Watch, if set, is shown each whole row that would be stored, with its number in its write. It may keep the row.
	Watch func(row []byte, number int)

	entry   *catalog.Entry
	version *catalog.Version
	rows    *Rows
	commit  *timeline.Stamp
	first   uint64 // the number of the first change
	changes []byte
	merged  []byte // scratch space for completed
	given   int    // rows, so far
	skipped uint64
	clashes []clash
	value   []byte // scratch space for valueOf
}

// NewEditor begins a commit that follows some current rows of a relation.
func NewEditor(e *catalog.Entry, after *Rows) *Editor {
	after.Index(e)
	own := after.fork()
	own.unique = slices.DeleteFunc(own.unique, func(u *uniqueTree) bool { return !e.HasIndex(u.index.Generation) })
	return &Editor{
		entry:   e,
		version: e.Version(),
		rows:    own,
		commit:  new(timeline.Stamp),
		first:   after.seq + 1,
	}
}

// Apply takes more rows, with the columns of [catalog.Version.Input]. Where a row replaces
// another, the columns that are absent from it keep their values.
func (e *Editor) Apply(batch *messages.Batch, action messages.Action, skipExisting bool) error {
	if e.version.Keyless {
		return e.applyKeyless(batch, action, skipExisting)
	}
	rowKey := e.version.Input(action).RowKey
	replaces := action == messages.UpsertRows || action == messages.UpdateRows
	var encoded []byte
	for i := range batch.Len() {
		e.given++
		encoded = rowKey.AppendRow(encoded[:0], batch, i)
		key, row := string(encoded), rows.Encoded(batch, i)
		if replaces && rows.HasAbsent(batch, i) {
			row = e.completed(key, batch, i)
			if e.RowLimit > 0 && int64(len(row)) > e.RowLimit {
				problem := fmt.Sprintf("would have over %d bytes, counting the columns kept, in the row", e.RowLimit)
				return e.refuse(messages.ErrTooLarge, key, problem)
			}
		}
		if err := e.applyRow(key, row, action, skipExisting); err != nil {
			return err
		}
	}
	return nil
}

// completed returns a batch's i-th row, with the values that its key's current row has in the absent columns.
func (e *Editor) completed(key string, batch *messages.Batch, i int) []byte {
	given := rows.Encoded(batch, i)
	current, exists := e.rows.tree.Get(key)
	if !exists {
		return given
	}
	stored := current.As(e.version)
	e.merged = e.merged[:0]
	for column := range e.version.IDs {
		var cell, kept []byte
		cell, given = codec.NextCell(given)
		kept, stored = codec.NextCell(stored)
		if rows.IsAbsent(batch, i, column) {
			cell = kept
		}
		e.merged = codec.AppendCell(e.merged, cell)
	}
	return bytes.Clone(e.merged)
}

func (e *Editor) applyRow(key string, row []byte, action messages.Action, skipExisting bool) error {
	switch action {
	case messages.DeleteRows:
		if !e.delete(key) {
			e.skipped++
		}
	case messages.InsertRows:
		if skipExisting && (e.has(key) || e.isTaken(row)) {
			e.show(row)
			e.skipped++
			return nil
		}
		return e.insert(key, row)
	default:
		replaced := e.put(key, row)
		if !replaced && action == messages.UpdateRows {
			return e.refuse(messages.ErrNotFound, key, "has no row")
		}
	}
	return nil
}

func (e *Editor) has(key string) bool {
	_, exists := e.rows.tree.Get(key)
	return exists
}

func (e *Editor) insert(key string, row []byte) error {
	if existing, exists := e.rows.tree.Get(key); exists {
		refusal := e.refuse(messages.ErrConflict, key, "already has a row")
		refusal.Actual = existing.Seq
		return refusal
	}
	e.put(key, row)
	return nil
}

func (e *Editor) show(row []byte) {
	if e.Watch != nil {
		e.Watch(row, e.given)
	}
}

func (e *Editor) put(key string, row []byte) (replaced bool) {
	e.show(row)
	e.rows.seq++
	old, replaced := e.rows.set(key, e.version, row, e.commit)
	e.noteClashes(key, old, row)
	if replaced {
		e.changes = catalog.AppendChange(e.changes, messages.Update, row, old.As(e.version))
	} else {
		e.changes = catalog.AppendChange(e.changes, messages.Insert, row, nil)
	}
	return replaced
}

func (e *Editor) delete(key string) (existed bool) {
	old, existed := e.rows.remove(key)
	if !existed {
		return false
	}
	e.rows.seq++
	e.changes = catalog.AppendChange(e.changes, messages.Delete, old.As(e.version), nil)
	if e.version.Keyless {
		e.changes = catalog.AppendEnded(e.changes, old.Seq)
	}
	return true
}

func (e *Editor) refuse(code messages.Code, key, problem string) *messages.Error {
	refusal := code.Errorf("%q %s with the primary key %s", e.entry.Name, problem, e.version.RowKey.Format([]byte(key)))
	refusal.Row = e.given
	return refusal
}

// Replay makes changes that another editor has worked out, from rows in which theirs were the same.
// That editor numbered them on from after.
func (e *Editor) Replay(changes *messages.Batch, after uint64) {
	var encoded []byte
	for i := range changes.Len() {
		if e.version.Keyless {
			e.replayKeyless(keylessChangeAt(e.version, changes, i), after)
			continue
		}
		encoded = e.version.RowKey.AppendRow(encoded[:0], changes, i)
		if op, row, _ := e.version.SplitChange(rows.Encoded(changes, i)); op == messages.Delete {
			e.delete(string(encoded))
		} else {
			e.put(string(encoded), row)
		}
	}
}

// Given returns how many rows of the current write it has taken.
func (e *Editor) Given() int { return e.given }

// Take returns the changes since it was last called.
func (e *Editor) Take() *messages.Batch {
	changes := catalog.TrustedBatch(e.version.Stored, e.changes)
	e.changes = nil
	return changes
}

// Skipped returns how many of the rows that it was given made no change.
func (e *Editor) Skipped() uint64 { return e.skipped }

// Finish returns the result. The editor must not be used after it.
func (e *Editor) Finish() Edit {
	return Edit{Generation: e.entry.Generation(), Rows: e.rows, commit: e.commit, changed: e.rows.seq >= e.first}
}

// Edit is a table's rows after a commit that has no time yet. The next commit may be worked out
// from them, but nobody may read them until [Edit.Committed] has been called.
type Edit struct {
	Generation uint64
	Rows       *Rows
	commit     *timeline.Stamp
	changed    bool
}

// Erasing returns the table's rows after an erasure, if they are in memory. Its writers then need not wait for them
// to be read again.
func (t Table) Erasing(erased timeline.Numbers) (_ Edit, inMemory bool) {
	before := t.InMemory()
	if before == nil {
		return Edit{}, false
	}
	after := before.fork()
	after.seq++
	before.tree.Scan(func(key string, row Row) bool {
		if erased.Has(row.Seq) {
			after.remove(key)
		}
		return true
	})
	return Edit{Generation: t.Generation(), Rows: after, commit: new(timeline.Stamp), changed: true}, true
}

// Committed gives the edit's rows their time, from the table that has just had the commit added.
// If no later commit came with it, they become that table's rows.
func (e Edit) Committed(t *Table) error {
	if !e.changed {
		return nil
	}
	commit, err := t.CommitOf(e.Rows.seq) // which is in the tail, or is a whole segment, so this reads nothing
	if err != nil {
		return err
	}
	*e.commit = commit
	if commit == t.Head {
		t.AtHead = e.Rows
	}
	return nil
}

// ForgetRows frees the rows that a reader worked out.
func (c *Cache) ForgetRows() { c.last.Store(nil) }
