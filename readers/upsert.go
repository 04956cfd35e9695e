//go:build cgo

package readers

import (
	"cmp"
	"context"
	"slices"
	"strings"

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

// onConflict is an ON CONFLICT clause.
type onConflict struct {
	columns []string       // nil for any constraint
	update  statement.Part // empty for DO NOTHING
}

// upsert works out an INSERT with ON CONFLICT as a revision. So it holds only if the rows that it met are unchanged
// when it commits, and the keys that it found free still are.
type upsert struct {
	engine  *engine
	update  *statement.Revise // nil for DO NOTHING
	params  []any             // of the update
	skipped uint64            // by the last revision
}

// upsert returns nil if all that the clause asks is what the store does to skip existing rows.
func (on *onConflict) upsert(e *engine, insert statement.Insert, target *journal.Relation) (*upsert, error) {
	if err := on.check(target); err != nil || on.update.Text == "" {
		return nil, err
	}
	if target.Kind != messages.Table {
		return nil, messages.ErrInvalid.Errorf("only a table takes DO UPDATE, and %q is %s: use DO NOTHING",
			target.Name, withArticle(target.Kind))
	}
	update, err := statement.ConflictUpdate(on.update.Text, insert.Relation, cmp.Or(insert.Alias, insert.Relation))
	return &upsert{engine: e, update: &update, params: on.update.Params}, err
}

// check refuses a clause that names nothing unique.
func (on *onConflict) check(target *journal.Relation) error {
	key := slices.Concat(target.PrimaryKey, target.Identity)
	if len(key) == 0 {
		return messages.ErrInvalid.Errorf(
			"ON CONFLICT needs a primary key, an identity or a unique constraint, and %q has none", target.Name)
	}
	if on.columns == nil {
		return nil
	}
	columns, err := writtenColumns(target, on.columns)
	if err == nil && !areColumns(key, columns) {
		return messages.ErrInvalid.Errorf("%q has no primary key, identity or unique constraint of just (%s)",
			target.Name, strings.Join(on.columns, ", "))
	}
	return err
}

// areColumns reports whether some names are those of some columns, in any order.
func areColumns(names []string, columns []messages.Column) bool {
	lacking := func(name string) bool { return !hasColumn(columns, name) }
	return len(names) == len(columns) && !slices.ContainsFunc(names, lacking)
}

func (u *upsert) commit(
	ctx context.Context, s plan.Statement, insert statement.Insert, target *journal.Relation,
) (messages.Receipt, error) {
	receipt, err := u.engine.reviseBy(ctx, s, insert, target, nil, u.revision)
	if err == nil {
		receipt.Skipped = u.skipped
	}
	return receipt, err
}

// revision is a [revisionFunc]. Its updates come before its inserts.
func (u *upsert) revision(
	ctx context.Context, s plan.Statement, relation *journal.Relation, current *table.Rows, in *inserted,
) (revision table.Revision, err error) {
	proposed, err := in.all(ctx, s, relation.Schema())
	if err != nil {
		return revision, err
	}
	met, fresh, err := u.divide(s, relation, current, proposed)
	if err != nil {
		return revision, err
	}
	if u.update != nil {
		s.Params = u.params
		r := &reviser{engine: u.engine, statement: s, Revise: *u.update, table: relation, only: met}
		if err := r.readRows(ctx); err != nil {
			return revision, err
		}
		revision = r.revision
	}
	err = addInserts(&revision, relation, fresh)
	u.skipped = uint64(proposed.Len() - len(revision.Seqs))
	return revision, err
}

// divide returns the proposed rows that meet a current one, each beside that, and then those that meet none.
func (u *upsert) divide(
	s plan.Statement, relation *journal.Relation, current *table.Rows, proposed *messages.Batch,
) (*given, *messages.Batch, error) {
	v := relation.Version()
	var stored, excluded []byte
	var fresh []int
	seen := map[string]bool{}
	for i := range proposed.Len() {
		key := string(v.RowKey.AppendRow(nil, proposed, i))
		if seen[key] {
			return nil, nil, assign.Locate(errProposedTwice, i+1, "")
		}
		seen[key] = true
		row, exists := current.Get(key)
		if !exists {
			fresh = append(fresh, i)
			continue
		}
		if err := noteRead(s, relation, key, row); err != nil {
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
	"an earlier row of the INSERT has the same key, and DO UPDATE changes a row only once: group the rows first")

// noteRead tells a transaction of a row that has decided its statement, which need not go on to change it.
func noteRead(s plan.Statement, relation *journal.Relation, key string, row table.Row) error {
	if s.Within == nil || row.Seq > relation.Head() { // that is its own
		return nil
	}
	stored, err := relation.Table().Current()
	if err == nil {
		_, _, err = s.Within.ReadRow(relation, stored, key)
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
