//go:build cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// replaceColumns commits an INSERT OR REPLACE that leaves columns out, and closes its rows. Those columns keep
// their values, so like an UPDATE it runs again if another writer changes one of its rows first.
func (e *engine) replaceColumns(
	ctx context.Context, s plan.Statement, insert statement.Insert, relation *journal.Relation, rows *inserted,
) (messages.Receipt, error) {
	target := messages.Target{Name: relation.Name, Generation: relation.Generation()}
	revise := func(state *journal.State) (_ *journal.Relation, revision table.Revision, err error) {
		if rows == nil { // the first try has used up the rows that the caller gave
			s.State = state
			relation, err = insertTarget(state, target)
			if err != nil {
				return nil, revision, err
			}
			rows, err = e.insertedRows(ctx, s, insert, relation)
			if err != nil {
				return nil, revision, err
			}
		}
		given, err := rows.all(ctx)
		rows.close()
		rows = nil
		if err != nil {
			return nil, revision, err
		}
		current, err := currentRows(s, relation)
		if err != nil {
			return nil, revision, err
		}
		revision, err = current.Replacement(relation.Version(), given)
		return relation, revision, err
	}
	return e.commitRevision(ctx, s, revise)
}

// currentRows returns a table's rows as a statement sees them.
func currentRows(s plan.Statement, relation *journal.Relation) (*table.Rows, error) {
	stored, err := relation.Table().Current()
	if err != nil || s.Within == nil {
		return stored, err
	}
	own, err := s.Within.Read(relation, nil) // the write itself notes which rows it has read
	return own.Over(stored), err
}

// all reads the rows into one batch.
func (in *inserted) all(ctx context.Context) (*messages.Batch, error) {
	all := messages.NewBuilder(in.columns, unlimited)
	for page, err := range in.pages {
		if err != nil {
			return nil, in.orDamage(ctx, err)
		}
		if err := page.AppendTo(all); err != nil {
			return nil, err
		}
	}
	return all.Batch(), nil
}
