package commit

import (
	"cmp"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// edit is what a write does to a table. Its changes depend on the table's rows, so they are worked out only
// when it is sequenced.
type edit struct {
	action       messages.Action
	skipExisting bool
	rowLimit     int64
	packed       bool // its rows or its spool have packed edits, each with its own action

	// It has one of these. Rows have the columns of the write's version.
	rows     *messages.Batch
	spool    *extent.Spool
	revision *table.Revision
	changes  *messages.Batch // that an open transaction has worked out
	after    uint64          // the number that those changes follow on from
}

// applyEdit turns a write's edit into its commit, and returns the table's rows after that. If spill is set,
// it is given the changes as they come.
func (w *write) applyEdit(
	stored *journal.Relation, before *table.Rows, spill func(*messages.Batch) error,
) (after *table.Rows, err error) {
	editor := table.NewEditor(stored.Entry, before)
	if w.checks != nil {
		editor.Watch = w.checks.add
	}
	err = w.feedAndCheck(editor, stored.Entry, spill)
	for i := 0; err == nil && w.part != nil && i < len(w.part.later); i++ {
		err = w.part.later[i].feedAndCheck(editor, stored.Entry, nil)
	}
	if err := cmp.Or(w.checks.testQuick(), err); err != nil {
		return nil, err
	}
	w.version, w.rows = stored.Version(), editor.Take()
	if spill != nil {
		err = spill(w.rows)
	}
	w.edits, w.commit.Skipped = []table.Edit{editor.Finish()}, editor.Skipped()
	return w.edits[0].Rows, err
}

// feedAndCheck gives an editor the write's edit, and has it judge the result as a whole.
func (w *write) feedAndCheck(editor *table.Editor, stored *catalog.Entry, spill func(*messages.Batch) error) error {
	if err := w.feed(editor, stored, spill); err != nil {
		return err
	}
	return editor.EndWrite()
}

// feed gives an editor the write's edit.
func (w *write) feed(editor *table.Editor, stored *catalog.Entry, spill func(*messages.Batch) error) error {
	e := w.edit
	editor.RowLimit = e.rowLimit
	apply := func(rows *messages.Batch) error {
		if err := w.applyRows(editor, stored, rows); err != nil || spill == nil {
			return err
		}
		return spill(editor.Take())
	}
	switch {
	case e.changes != nil:
		editor.Replay(e.changes, e.after)
		return nil
	case e.revision != nil:
		return editor.Revise(e.revision, w.version)
	case e.spool != nil:
		return e.spool.Each(func(page *messages.Batch) error { return w.eachFilled(page, editor.Given(), apply) })
	}
	return apply(e.rows)
}

func (w *write) applyRows(editor *table.Editor, stored *catalog.Entry, rows *messages.Batch) error {
	if w.edit.packed {
		return w.applyPacked(editor, stored, rows)
	}
	rows, err := w.conform(rows, w.version, stored.Version().Input(w.edit.action))
	if err != nil {
		return err
	}
	return editor.Apply(rows, w.edit.action, w.edit.skipExisting)
}

func (w *write) replacesRows() bool {
	return w.edit != nil && (w.edit.action == messages.UpsertRows || w.edit.action == messages.UpdateRows)
}

// Revise commits an UPDATE or a DELETE of a table as it was read. It is answered as an append is.
func (s *Streams) Revise(c *run.Call, of *journal.Relation, revision table.Revision) error {
	bytes, err := checkRevision(c, of, &revision, s.env.Limits)
	if err != nil {
		return err
	}
	w := revising(c, of, &revision)
	const usualRow = 64 // what a delete stores is not known yet
	if int64(max(2*bytes, usualRow*len(revision.Seqs))) > s.env.BulkAbove() {
		return s.enqueueCommit(of.Generation(), newExclusive(c, of.Name, &large{env: s.env, write: w}))
	}
	return s.enqueueCommit(of.Generation(), w)
}

func revising(c *run.Call, of *journal.Relation, revision *table.Revision) *write {
	return &write{request: request{call: c, name: of.Name}, version: of.Version(), edit: &edit{revision: revision}}
}

// checkRevision returns the size of a revision's new rows.
func checkRevision(
	c *run.Call, of *journal.Relation, revision *table.Revision, limits messages.Limits,
) (bytes int, err error) {
	scope := c.Origin.Scope
	err = cmp.Or(scope.CheckWrite(of, messages.UpdateRows),
		scope.CheckRows(of, 0, revision.Keys...), scope.CheckRows(of, 0, revision.Rows...))
	if err != nil {
		return 0, err
	}
	action := messages.UpdateRows
	switch {
	case of.Version().Keyless: // it takes no action that goes by key, but is revised wherever it takes rows
		action = messages.InsertRows
	case revision.Rows == nil:
		action = messages.DeleteRows
	}
	if err := of.Takes(action); err != nil {
		return 0, err
	}
	keyCount, rowCount := 0, 0
	for _, batch := range revision.Keys {
		keyCount += batch.Len()
	}
	if of.Version().Key == nil { // so its rows are found by their numbers alone
		keyCount = len(revision.Seqs)
	}
	for _, batch := range revision.Rows {
		rowCount, bytes = rowCount+batch.Len(), bytes+len(batch.Bytes())
		if !batch.Schema().Equal(of.Schema()) {
			return 0, messages.ErrInvalid.Errorf("a revision has other columns than %q", of.Name)
		}
		for i := range batch.Len() {
			if int64(len(rows.Encoded(batch, i))) > limits.Row {
				return 0, messages.ErrTooLarge.Errorf("a row would be larger than the limit of %d bytes", limits.Row)
			}
		}
	}
	if of.Kind != messages.Table || keyCount != len(revision.Seqs) || revision.Rows != nil && rowCount != keyCount {
		return 0, messages.ErrInvalid.Errorf(
			"a revision of %q has %d keys, %d numbers and %d rows", of.Name, keyCount, len(revision.Seqs), rowCount)
	}
	return bytes, nil
}
