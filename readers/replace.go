//go:build cgo

package readers

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// revisionFunc works out what an INSERT's rows change in a table, given its current rows.
type revisionFunc func(
	context.Context, plan.Statement, *journal.Relation, *table.Rows, *inserted,
) (table.Revision, error)

// replaceColumns is for an INSERT OR REPLACE that leaves columns out, or has DEFAULT. The columns that it leaves out
// keep their values, and have their defaults only in a new row.
func replaceColumns(
	ctx context.Context, s plan.Statement, relation *journal.Relation, current *table.Rows, rows *inserted,
) (table.Revision, error) {
	columns := rows.columns.Columns()
	for _, c := range relation.Schema().Columns() {
		if c.Default != "" && rows.columns.Index(c.Name) < 0 {
			columns = append(columns, c)
		}
	}
	schema, err := messages.NewSchema(columns...)
	if err != nil {
		return table.Revision{}, err
	}
	given, err := rows.toMeet(ctx, s, relation, schema)
	if err != nil {
		return table.Revision{}, err
	}
	return current.Replacement(relation.Version(), given, rows.columns.Len())
}

// reviseBy commits an INSERT that depends on the rows that it meets, and closes its own rows, which may be nil. Like
// an UPDATE, it runs again if another writer changes one of the table's first.
func (e *engine) reviseBy(
	ctx context.Context, s plan.Statement, insert statement.Insert,
	relation *journal.Relation, rows *inserted, work revisionFunc,
) (messages.Receipt, error) {
	target := messages.Target{Name: relation.Name, Generation: relation.Generation()}
	revise := func(state *journal.State) (_ *journal.Relation, revision table.Revision, err error) {
		if rows == nil { // each try uses its rows up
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
		defer func() {
			rows.close()
			rows = nil
		}()
		current, err := currentRows(s, relation)
		if err != nil {
			return nil, revision, err
		}
		revision, err = work(ctx, s, relation, current, rows)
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

// all reads the rows into one batch, which has at least their columns, and the defaults of any others.
func (in *inserted) all(ctx context.Context, s plan.Statement, columns *messages.Schema) (*messages.Batch, error) {
	all := messages.NewBuilder(columns, unlimited)
	for page, err := range in.pages {
		if err != nil {
			return nil, in.orDamage(ctx, err)
		}
		if err := page.AppendTo(all); err != nil {
			return nil, err
		}
	}
	return s.Defaults(all.Batch())
}

// toMeet is all for rows that are about to meet a table's. A token's scope is checked now, and not only at the commit,
// since an error in what is made of the rows that they meet could quote those.
func (in *inserted) toMeet(
	ctx context.Context, s plan.Statement, table *journal.Relation, columns *messages.Schema,
) (*messages.Batch, error) {
	given, err := in.all(ctx, s, columns)
	if err != nil {
		return nil, err
	}
	scope := s.State.Scope()
	return given, cmp.Or(scope.CheckWrite(table, messages.UpsertRows), scope.CheckRows(table, 0, given))
}
