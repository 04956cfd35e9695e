package commit

import (
	"cmp"
	"context"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file decides what CHECK constraints have to say about a relation's creation and its alteration.

// afterPreparing calls next once a new relation's checks are known to be valid. If that takes SQL, a reader finds out.
func (s *Streams) afterPreparing(c *run.Call, definition messages.Definition, next func()) error {
	var all *checks
	if len(definition.Constraints) > 0 {
		blank, err := s.env.Journal.State().Blank(definition)
		if err != nil {
			return err
		}
		all = checksOf(s.env, blank.Entry, nil)
	}
	if !all.mayBlock() {
		next()
		return nil
	}
	prepare := func(inner *run.Call) error {
		return inner.Read(func(context.Context) (run.Output, error) { return run.Output{}, all.prepare() })
	}
	c.Then(prepare, func(messages.Reply) error {
		next()
		return nil
	})
	return nil
}

// keepChecks refuses an alteration after which a check would not be valid, or would not hold for the rows that exist.
// It may block.
func keepChecks(env *run.Env, stored *journal.Relation, alter *op.Alter) (err error) {
	if alter.Columns == nil && alter.Constraints == nil {
		return nil
	}
	next := stored.Entry
	if alter.Columns != nil {
		if err := dropChecksWithColumns(env, stored.Entry, alter); err != nil {
			return err
		}
		if next, err = next.Migrated(catalog.VersionRecord{Columns: alter.Columns}); err != nil {
			return messages.ErrInvalid.Wrap(err)
		}
	}
	if alter.Constraints != nil {
		next = next.Constrained(alter.Constraints)
	}
	if alter.Columns != nil {
		if err := checksOf(env, next, nil).prepare(); err != nil {
			return err
		}
	}
	added := checksOf(env, next, stored.Checks)
	if err := added.prepare(); err != nil || added == nil {
		return err
	}
	if stored.Kind == messages.Table {
		return added.testCurrent(stored)
	}
	return added.testStored(stored.Extents())
}

// dropChecksWithColumns does as DuckDB does: a check goes with its column if that is the only one that it uses.
func dropChecksWithColumns(env *run.Env, stored *catalog.Entry, alter *op.Alter) error {
	for _, c := range readyChecks(env, stored) {
		prepared, err := c.prepared(env)
		if err != nil {
			return err
		}
		for _, name := range prepared.Uses() {
			column := stored.Version().Column(c.columns.Index(name))
			if slices.ContainsFunc(alter.Columns, func(kept catalog.Column) bool { return kept.ID == column.ID }) {
				continue
			}
			if len(prepared.Uses()) > 1 {
				return messages.ErrInvalid.Errorf(
					"the constraint %q has the column %q: drop the constraint first", c.Name, column.Name)
			}
			alter.Constraints = cmp.Or(alter.Constraints, new(catalog.ConstraintChange))
			alter.Constraints.Drop = append(alter.Constraints.Drop, c.Name)
		}
	}
	return nil
}

// testCurrent tests a table's current rows.
func (all *checks) testCurrent(stored *journal.Relation) error {
	const rowsAtOnce = 8192
	current, err := stored.Table().RowsAt(stored.Head())
	if err != nil {
		return err
	}
	current.Ascend("", func(_ string, row table.Row) bool {
		all.add(row.As(all.entry.Version()), 0)
		if len(all.rows) == rowsAtOnce {
			err = all.test()
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	return all.test()
}

// testStored tests a stream's rows. The row of a refusal is its sequence number.
func (all *checks) testStored(stored *extent.Set) error {
	projection, err := read.Project(all.entry, nil)
	if err != nil {
		return err
	}
	return stored.Each(timeline.Span{From: stored.First(), Through: stored.Head.Last}, func(run *extent.Run) error {
		batch, err := projection.Apply(run)
		if err != nil {
			return err
		}
		all.addBatch(batch, int(run.First)-1)
		return all.test()
	})
}
