//go:build cgo

package readers

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// upsert works out an INSERT with ON CONFLICT as a revision. So it holds only if the rows that it met are unchanged
// when it commits, and the keys that it found free still are.
type upsert struct {
	*onConflict
	engine  *engine
	insert  statement.Insert
	skipped uint64 // by the last revision
}

func (u *upsert) commit(ctx context.Context, s plan.Statement, target *journal.Relation) (messages.Receipt, error) {
	receipt, err := u.engine.reviseBy(ctx, s, u.insert, target, nil, u.revision)
	if err == nil {
		receipt.Skipped = u.skipped
	}
	return receipt, err
}

// revision is a [revisionFunc]. Its updates come before its inserts.
func (u *upsert) revision(
	ctx context.Context, s plan.Statement, relation *journal.Relation, current *table.Rows, in *inserted,
) (revision table.Revision, err error) {
	key, err := u.keyIn(relation)
	if err != nil {
		return revision, err
	}
	proposed, err := in.toMeet(ctx, s, relation, relation.Schema())
	if err != nil {
		return revision, err
	}
	met, fresh, err := u.divide(s, key, current, proposed)
	if err != nil {
		return revision, err
	}
	if u.updates() {
		s.Params = u.update.Params
		r := &reviser{engine: u.engine, statement: s, table: relation, only: met}
		if r.Revise, err = u.asUpdate(in.columns); err != nil {
			return revision, err
		}
		if err := r.readRows(ctx); err != nil {
			return revision, err
		}
		revision = r.revision
	}
	revision.Unique = key.index
	err = addInserts(&revision, relation, fresh)
	u.skipped = uint64(proposed.Len() - len(revision.Seqs))
	return revision, err
}

// asUpdate returns the UPDATE of the rows that are met, given the columns that the INSERT has values for.
func (u *upsert) asUpdate(inserted *messages.Schema) (statement.Revise, error) {
	name, alias := u.insert.Relation, cmp.Or(u.insert.Alias, u.insert.Relation)
	if !u.replaces {
		return statement.ConflictUpdate(u.update.Text, name, alias)
	}
	update := statement.Revise{Table: name, Alias: alias}
	for _, c := range inserted.Columns() {
		value := messages.QuoteName(statement.Excluded + c.Name)
		update.Set = append(update.Set, statement.Assignment{Column: c.Name, Value: value})
	}
	return update, nil
}

// divide returns the proposed rows that meet a current one, each beside that, and then those that meet none.
func (u *upsert) divide(
	s plan.Statement, key uniqueKey, current *table.Rows, proposed *messages.Batch,
) (*given, *messages.Batch, error) {
	relation, v := key.relation, key.relation.Version()
	var stored, excluded []byte
	var fresh []int
	seen := map[string]bool{}
	for i := range proposed.Len() {
		value := key.valueOf(proposed, i)
		switch {
		case value == nil || !seen[string(value)]:
			seen[string(value)] = true
		case u.updates():
			return nil, nil, assign.Locate(errProposedTwice, i+1, "")
		default:
			continue
		}
		row, exists := key.find(current, value)
		if !exists {
			fresh = append(fresh, i)
			continue
		}
		if err := noteRead(s, relation, row); err != nil {
			return nil, nil, err
		}
		stored = row.AppendStamps(append(stored, row.As(v)...))
		excluded = row.AppendStamps(append(excluded, rows.Encoded(proposed, i)...))
	}
	all, err := read.Project(relation.Entry, sqlcolumns.All(relation))
	if err != nil {
		return nil, nil, err
	}
	met := &given{
		clause: "DO UPDATE", relation: relation,
		rows: catalog.TrustedBatch(all.Schema(), stored), excluded: catalog.TrustedBatch(all.Schema(), excluded),
	}
	return met, rows.Pick(proposed, fresh), nil
}

// errProposedTwice refuses what DuckDB lets pass by dropping all but the first of the rows, which would lose a count.
var errProposedTwice = messages.ErrInvalid.Errorf(
	"an earlier row of the INSERT has the same key, and an upsert changes a row only once: group the rows first")

// noteRead tells a transaction of a row that has decided its statement, which need not go on to change it.
func noteRead(s plan.Statement, relation *journal.Relation, row table.Holder) error {
	if s.Within == nil || row.Seq > relation.Head() { // that is its own
		return nil
	}
	stored, err := relation.Table().Current()
	if err == nil {
		_, _, err = s.Within.ReadRow(relation, stored, row.Key)
	}
	return err
}

// addInserts adds new rows to a revision.
func addInserts(revision *table.Revision, relation *journal.Relation, fresh *messages.Batch) error {
	revision.Seqs = append(revision.Seqs, make([]uint64, fresh.Len())...)
	revision.Rows = append(revision.Rows, fresh)
	names := revisionKey(relation)
	if len(names) == 0 {
		return nil
	}
	key, err := read.Project(relation.Entry, names)
	if err != nil {
		return err
	}
	keys, err := key.Apply(&extent.Run{Version: relation.Version(), Rows: fresh})
	revision.Keys = append(revision.Keys, keys)
	return err
}
