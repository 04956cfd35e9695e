package actors

import (
	"context"
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// edit is what a write does to a table. Its changes depend on the table's state, so they
// are worked out only when it is sequenced.
type edit struct {
	skip bool
	// It has one of these. Rows have the columns of the write's version.
	rows     *messages.Batch
	spool    *extent.Spool
	revision *table.Revision
}

// change turns a write's edit into its commit, and returns the state after that. If
// spill is set, it is given the changes as they come.
func (w *write) change(stored *journal.Relation, before *table.Rows, spill func(*messages.Batch) error) (*table.Rows, error) {
	e, editor, input := w.edit, table.NewEditor(stored.Entry, before), stored.Version().Input(w.action)
	apply := func(rows *messages.Batch) (err error) {
		if input != w.version { // a migration has overtaken the write
			if rows, err = read.Conform(rows, w.version, input); err != nil {
				return err
			}
		}
		if err := editor.Apply(rows, w.action, e.skip); err != nil || spill == nil {
			return err
		}
		return spill(editor.Take())
	}
	var err error
	switch {
	case e.revision != nil:
		err = editor.Revise(e.revision, w.version)
	case e.spool != nil:
		err = e.spool.Each(apply)
	default:
		err = apply(e.rows)
	}
	if err != nil {
		return nil, err
	}
	w.version, w.rows = stored.Version(), editor.Take()
	if spill != nil {
		err = spill(w.rows)
	}
	w.edits, w.commit.Skipped = []table.Edit{editor.Finish()}, editor.Skipped()
	return w.edits[0].Rows, err
}

// planEdit works out a commit that is too large for the tail, with its table held.
func (s *Store) planEdit(w *write, stored *journal.Relation) error {
	state, err := stored.Table().RowsAt(stored.Head())
	if err != nil {
		return err
	}
	s.reached("bulk commit to a table")
	w.bulk = compact.NewBulk(stored.Extents(), s.Tuning.Sizes, false)
	if _, err = w.change(stored, state, func(changes *messages.Batch) error { return w.bulk.Add(changes, stored.Extents()) }); err == nil {
		err = w.bulk.Finish()
	}
	if err != nil {
		w.bulk.Discard()
		return err
	}
	w.setFiles(s.Limits.Commit)
	return nil
}

// bulkAbove returns the bytes of rows beyond which a write with no limit goes to files.
func (s *Store) bulkAbove() int64 { return min(s.Tuning.BulkBytes, s.Limits.Commit) }

// reviser returns [Statement.Revise] for a statement's call.
func (s *Store) reviser(statement *call, sql string) func(context.Context, *journal.Relation, table.Revision) (messages.Receipt, *journal.State, error) {
	return func(ctx context.Context, of *journal.Relation, revision table.Revision) (messages.Receipt, *journal.State, error) {
		if err := ctx.Err(); err != nil {
			return messages.Receipt{}, nil, err
		}
		replies := make(lastReply, 1)
		s.revise(&call{store: s, sink: replies, origin: statement.origin}, of, revision)
		reply := <-replies
		if appended, ok := reply.(*messages.Appended); ok {
			return appended.Receipt, nil, nil
		}
		err := Failure(ctx, reply)
		if !errors.Is(err, table.ErrStale) {
			return messages.Receipt{}, nil, err
		}
		newer, failure := s.crew.await(ctx, s.named(sql))
		if failure != nil {
			return messages.Receipt{}, nil, failure
		}
		statement.state.Unpin()
		statement.state = newer
		return messages.Receipt{}, newer, err
	}
}

// Revise starts a revision of a table as it was read, which is answered as an append is.
func (s *Store) Revise(table *journal.Relation, revision table.Revision, sink Sink) {
	s.revise(&call{store: s, sink: sink}, table, revision)
}

func (s *Store) revise(c *call, table *journal.Relation, revision table.Revision) {
	s.run(c, func() error {
		if err := c.from().allows(ReadWrite); err != nil {
			return err
		}
		w := &write{call: c, name: table.Name, version: table.Version(), edit: &edit{revision: &revision}}
		keys, rows, bytes := 0, 0, 0
		for _, batch := range revision.Keys {
			keys += batch.Len()
		}
		for _, batch := range revision.Rows {
			rows, bytes = rows+batch.Len(), bytes+len(batch.Bytes())
			if !batch.Schema().Equal(table.Schema()) {
				return messages.ErrInvalid.Errorf("a revision has other columns than %q", table.Name)
			}
			for i := range batch.Len() {
				if int64(len(batch.EncodedRow(i))) > s.Limits.Row {
					return messages.ErrTooLarge.Errorf("a row would be larger than the limit of %d bytes", s.Limits.Row)
				}
			}
		}
		if table.Kind != messages.Table || keys != len(revision.Seqs) || revision.Rows != nil && rows != keys {
			return messages.ErrInvalid.Errorf("a revision of %q has %d keys, %d numbers and %d rows", table.Name, keys, len(revision.Seqs), rows)
		}
		const usualRow = 64 // what a delete stores is not known yet
		if int64(max(2*bytes, usualRow*keys)) > s.bulkAbove() {
			w.plan = func(stored *journal.Relation) error { return s.planBulk(w, stored) }
		}
		return s.enqueue(table.Generation(), w)
	})
}
