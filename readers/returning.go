//go:build cgo

package readers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// returning gives the result of a RETURNING clause. Only the store knows which rows a write stores, and their
// numbers and defaults, so they are read back once they are durable. That is too late to refuse the write. So a
// clause that computes anything is bound first, and is tried on the rows as they go to the store.
type returning struct {
	engine    *engine
	statement plan.Statement // with the clause as a query
	relation  *journal.Relation
	deletes   bool
	schema    *messages.Schema

	plain   bool     // it only names columns, and so needs no DuckDB
	columns []string // those; none for a star
}

func (e *engine) newReturning(
	ctx context.Context, s plan.Statement, write statement.Statement,
	clause *statement.Returning, values statement.Part,
) (_ *returning, err error) {
	r := &returning{engine: e, statement: s}
	var name, alias string
	switch write := write.(type) {
	case statement.Insert:
		name, alias = write.Relation, cmp.Or(write.Alias, write.Relation)
	case statement.Revise:
		name, alias, r.deletes = write.Table, write.Alias, write.Set == nil
	}
	if r.relation, err = insertTarget(s.State, messages.Target{Name: name}); err != nil {
		return nil, err
	}
	if r.relation.Derived != nil { // it may have no columns
		return nil, r.relation.Writable()
	}
	if err := s.State.Scope().CheckRead(r.relation); err != nil {
		return nil, err
	}
	if projection, err := read.Project(r.relation.Entry, clause.Columns); clause.Plain && err == nil {
		r.plain, r.columns, r.schema = true, clause.Columns, projection.Schema()
		return r, nil
	}
	r.statement.Params = values.Params
	r.statement.Text = fmt.Sprintf("SELECT %s FROM %s AS %s",
		values.Text, messages.QuoteName(name), messages.QuoteName(alias))
	none, err := r.try(ctx, r.relation, catalog.TrustedBatch(r.relation.Schema(), nil))
	if refusal, ok := errors.AsType[*messages.Error](err); ok && errorPosition.MatchString(refusal.Message) {
		return nil, cmp.Or(e.syntaxError(ctx, s), withoutPosition(refusal))
	}
	if err != nil {
		return nil, err
	}
	if none.Len() > 0 {
		return nil, messages.ErrInvalid.Errorf("RETURNING cannot have an aggregate")
	}
	r.schema = none.Schema()
	return r, nil
}

// evaluate returns the clause's values for some rows that have all of a relation's own and system columns.
func (r *returning) evaluate(
	ctx context.Context, relation *journal.Relation, rows *messages.Batch,
) (*messages.Batch, error) {
	session, err := r.engine.prepareOver(ctx, r.statement, &given{clause: "RETURNING", relation: relation, rows: rows})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	text, err := session.query.SQL(ctx)
	if err != nil {
		return nil, err
	}
	return session.All(ctx, text, r.statement.Params)
}

// try is evaluate for rows that are not stored yet. Their system columns are as if they were the next commit.
func (r *returning) try(
	ctx context.Context, relation *journal.Relation, rows *messages.Batch,
) (*messages.Batch, error) {
	all, err := read.Project(relation.Entry, sqlcolumns.All(relation))
	if err != nil {
		return nil, err
	}
	commit := timeline.Stamp{Last: relation.Head() + uint64(rows.Len()), Time: r.statement.State.Moment()}
	run := &extent.Run{
		Version: relation.Version(), Rows: rows, First: relation.Head() + 1, Commits: []timeline.Stamp{commit},
	}
	if rows, err = all.Apply(run); err != nil {
		return nil, err
	}
	return r.evaluate(ctx, relation, rows)
}

// tryFirst returns a statement whose writes are refused if the clause fails on one of their rows.
func (r *returning) tryFirst(s plan.Statement) plan.Statement {
	if r.plain {
		return s
	}
	trying := s
	trying.Write = func(ctx context.Context, request messages.Request) (messages.Reply, error) {
		ingest := *request.(*messages.Ingest)
		var stop func()
		ingest.Source, stop = r.trySource(ctx, ingest.Source)
		defer stop()
		return s.Write(ctx, &ingest)
	}
	trying.Revise = func(
		ctx context.Context, of *journal.Relation, revision table.Revision,
	) (messages.Receipt, *journal.State, error) {
		if err := r.tryRevision(ctx, of, &revision); err != nil {
			return messages.Receipt{}, nil, err
		}
		return s.Revise(ctx, of, revision)
	}
	return trying
}

type rowSource = iter.Seq2[messages.Rows, error]

// trySource tries the clause on each page of an insert. The ingest reads those on its own goroutine, and may still
// be doing so when it is answered. After stop, that no longer uses DuckDB.
func (r *returning) trySource(ctx context.Context, source rowSource) (_ rowSource, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var mu sync.Mutex
	tryPage := func(page messages.Rows) error {
		mu.Lock()
		defer mu.Unlock()
		rows, refusal := messages.Encode(r.relation.Schema(), unlimited, page)
		if refusal == nil {
			rows, refusal = r.statement.Defaults(rows)
		}
		if refusal != nil || ctx.Err() != nil { // the write gives the refusal, with its row's number
			return ctx.Err()
		}
		_, err := r.try(ctx, r.relation, rows)
		return err
	}
	tried := func(yield func(messages.Rows, error) bool) {
		for page, err := range source {
			if err == nil {
				err = tryPage(page)
			}
			if !yield(page, err) {
				return
			}
		}
	}
	return tried, func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
	}
}

func (r *returning) tryRevision(ctx context.Context, of *journal.Relation, revision *table.Revision) error {
	batches := revision.Rows
	if r.deletes {
		current, err := currentRows(r.statement, of)
		if err != nil {
			return err
		}
		for keys := range slices.Chunk(revision.RowKeys(of.Version()), pageRows) {
			var data []byte
			for _, key := range keys {
				row, _ := current.Get(key)
				data = append(data, row.As(of.Version())...)
			}
			batches = append(batches, catalog.TrustedBatch(of.Schema(), data))
		}
	}
	for _, rows := range batches {
		if _, err := r.try(ctx, of, rows); err != nil {
			return err
		}
	}
	return nil
}

// rows starts to read back what a write has stored.
func (r *returning) rows(ctx context.Context, receipt messages.Receipt) (_ plan.Source, err error) {
	if receipt.Last == 0 {
		return &onePage{schema: r.schema}, nil
	}
	r.statement.State = r.statement.Written()
	relation := r.statement.State.Relation(r.relation.Generation())
	if relation == nil {
		return nil, catalog.ErrDropped(r.relation.Name)
	}
	var own *read.Own
	if r.statement.Within != nil {
		if own, err = r.statement.Within.Read(relation, nil); err != nil {
			return nil, err
		}
	}
	columns := r.columns
	if !r.plain {
		columns = sqlcolumns.All(relation)
	}
	scan, err := read.ScanWritten(relation, own, receipt, r.deletes, columns)
	switch {
	case err != nil:
		return nil, err
	case r.plain:
		return scan, nil
	}
	r.relation = relation
	return &returned{ctx: ctx, returning: r, written: scan}, nil
}

// returned is the clause's values for the rows that were written.
type returned struct {
	*returning
	ctx     context.Context
	written *read.Scan
}

func (r *returned) Schema() *messages.Schema { return r.schema }

func (r *returned) Next() (*messages.Batch, error) {
	page, err := r.written.Next()
	if page.Len() == 0 || err != nil {
		return page, err
	}
	page, err = r.evaluate(r.ctx, r.relation, page)
	return page, rewrite.Restate(err)
}

func (r *returned) Close() { r.written.Close() }
