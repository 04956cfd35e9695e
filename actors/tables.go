package actors

import (
	"context"
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// edit is what a write does to a table. Its changes depend on the table's state, so they
// are worked out only when it is sequenced.
type edit struct {
	skip bool
	// It has one of these. Rows have the columns of the write's version.
	rows     *messages.Batch
	spool    *journal.Spool
	revision *journal.Revision
}

// change turns a write's edit into its commit, and returns the state after that. If
// spill is set, it is given the changes as they come.
func (w *write) change(stored *journal.Relation, before *journal.State, spill func(*messages.Batch) error) (*journal.State, error) {
	e, editor, input := w.edit, stored.Edit(before), stored.Version().Input(w.action)
	apply := func(rows *messages.Batch) (err error) {
		if input != w.version { // a migration has overtaken the write
			if rows, err = input.Conform(w.version, rows); err != nil {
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
	w.version, w.commit.Rows = stored.Version(), editor.Take()
	if spill != nil {
		err = spill(w.commit.Rows)
	}
	return editor.Fill(&w.commit), err
}

// planEdit works out a commit that is too large for the tail, with its table held.
func (s *Store) planEdit(w *write, stored *journal.Relation) error {
	state, err := stored.StateAt(stored.Head())
	if err != nil {
		return err
	}
	s.reached("bulk commit to a table")
	w.bulk = stored.NewBulk(s.Tuning.Sizes, false)
	if _, err = w.change(stored, state, func(changes *messages.Batch) error { return w.bulk.Add(changes, stored) }); err == nil {
		err = w.bulk.Finish()
	}
	if err != nil {
		w.bulk.Discard()
		return err
	}
	skipped := w.commit.Skipped
	w.bulk.Fill(&w.commit, s.Limits.Commit)
	w.commit.Skipped = skipped
	return nil
}

// bulkAbove returns the bytes of rows beyond which a write with no limit goes to files.
func (s *Store) bulkAbove() int64 { return min(s.Tuning.BulkBytes, s.Limits.Commit) }

// reviser returns [Statement.Revise] for a statement's call.
func (s *Store) reviser(statement *call, sql string) func(context.Context, *journal.Relation, journal.Revision) (messages.Receipt, *journal.View, error) {
	return func(ctx context.Context, table *journal.Relation, revision journal.Revision) (messages.Receipt, *journal.View, error) {
		if err := ctx.Err(); err != nil {
			return messages.Receipt{}, nil, err
		}
		replies := make(lastReply, 1)
		s.revise(&call{store: s, sink: replies, origin: statement.origin}, table, revision)
		reply := <-replies
		if appended, ok := reply.(*messages.Appended); ok {
			return appended.Receipt, nil, nil
		}
		err := Failure(ctx, reply)
		if !errors.Is(err, journal.ErrStale) {
			return messages.Receipt{}, nil, err
		}
		newer, failure := s.crew.await(ctx, s.named(sql))
		if failure != nil {
			return messages.Receipt{}, nil, failure
		}
		statement.view.Unpin()
		statement.view = newer
		return messages.Receipt{}, newer, err
	}
}

// Revise starts a revision of a table as it was read, which is answered as an append is.
func (s *Store) Revise(table *journal.Relation, revision journal.Revision, sink Sink) {
	s.revise(&call{store: s, sink: sink}, table, revision)
}

func (s *Store) revise(c *call, table *journal.Relation, revision journal.Revision) {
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
			if rows, bytes = rows+batch.Len(), bytes+len(batch.Bytes()); !batch.Schema().Equal(table.Schema()) {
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
