//go:build cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// replaceColumns commits an INSERT OR REPLACE that leaves columns out, and closes its rows. Those columns keep
// their values, so like an UPDATE it runs again if another writer changes one of its rows first.
func (e *engine) replaceColumns(
	ctx context.Context, s actors.Statement, insert statement.Insert, table *journal.Relation, rows *inserted,
) (messages.Receipt, error) {
	target := messages.Target{Name: table.Name, Generation: table.Generation()}
	return e.commitRevision(ctx, s, func(view *journal.View) (_ *journal.Relation, revision journal.Revision, err error) {
		if rows == nil {
			s.View = view
			if table, err = insertTarget(view, target); err != nil {
				return nil, revision, err
			}
			if rows, err = e.insertedRows(ctx, s, insert, table); err != nil {
				return nil, revision, err
			}
		}
		given, err := rows.all(ctx)
		rows.close()
		rows = nil
		if err != nil {
			return nil, revision, err
		}
		revision, err = table.Replacement(given)
		return table, revision, err
	})
}

func (in *inserted) all(ctx context.Context) (*messages.Batch, error) {
	all := messages.NewBuilder(in.columns, unlimited)
	for page, err := range in.pages {
		if err != nil {
			return nil, in.blame(ctx, err)
		}
		if err := page.AppendTo(all); err != nil {
			return nil, err
		}
	}
	return all.Batch(), nil
}
