//go:build cgo

package readers

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// insert streams the rows of a VALUES list or a query into one commit. on is nil unless it has ON CONFLICT.
func (e *engine) insert(
	ctx context.Context, s plan.Statement, insert statement.Insert, on *onConflict,
) (messages.Receipt, error) {
	target, err := insertTarget(s.State, messages.Target{Name: insert.Relation})
	if err != nil {
		return messages.Receipt{}, err
	}
	s.Text, insert = asQuery(s.Text, insert, target)
	terms := messages.Terms{SkipExisting: insert.OrIgnore}
	if insert.OrReplace && target.Kind == messages.Table && len(target.PrimaryKey) == 0 {
		on = &onConflict{replaces: true}
	}
	switch {
	case on != nil:
		onlySkips, err := on.onlySkips(target)
		if err != nil {
			return messages.Receipt{}, err
		}
		if !onlySkips {
			return (&upsert{onConflict: on, engine: e, insert: insert}).commit(ctx, s, target)
		}
		terms.SkipExisting = true
	case insert.OrReplace && target.Kind != messages.Table:
		return messages.Receipt{}, messages.ErrInvalid.Errorf(
			"INSERT OR REPLACE needs a table with a primary key, and %q is %s", target.Name, withArticle(target.Kind))
	case insert.OrReplace:
		terms.Action = messages.UpsertRows
	}
	rows, err := e.insertedRows(ctx, s, insert, target)
	if err != nil {
		return messages.Receipt{}, err
	}
	if insert.OrReplace && (rows.hasDefault || rows.columns.Len() < target.Schema().Len()) {
		return e.reviseBy(ctx, s, insert, target, rows, replaceColumns)
	}
	defer rows.close()
	relation := messages.Target{Name: insert.Relation, Generation: target.Generation()}
	write := func(ctx context.Context, ingest *messages.Ingest) (messages.Reply, error) {
		return s.Write(ctx, ingest)
	}
	return rows.send(ctx, write, &messages.Ingest{Relation: relation, Terms: terms})
}

// asQuery returns a text in which an INSERT's Query is a query and nothing else, and the INSERT as of that text.
func asQuery(text string, insert statement.Insert, target *journal.Relation) (string, statement.Insert) {
	switch into := insert.Into; {
	case insert.Defaults && !target.NameOnly():
		insert.Columns = sqlcolumns.Own(target) // all of them, so that OR REPLACE keeps none of a row's values
		text = "VALUES (DEFAULT" + strings.Repeat(", DEFAULT", len(insert.Columns)-1) + ")"
		insert.Query.Range = statement.Range{End: len(text)}
	case into.End > 0: // blanks, so that errors still give the right lines and columns
		blanked := []byte(text)
		for i := into.Start; i < into.End; i++ {
			if blanked[i] != '\n' {
				blanked[i] = ' '
			}
		}
		text = string(blanked)
	}
	return text, insert
}

// send makes the rows the source of an ingest, and has write carry that out.
func (in *inserted) send(
	ctx context.Context, write func(context.Context, *messages.Ingest) (messages.Reply, error), ingest *messages.Ingest,
) (messages.Receipt, error) {
	// The ingest reads the rows on a goroutine of its own.
	var failure atomic.Pointer[error]
	ingest.Source = func(yield func(messages.Rows, error) bool) {
		for page, err := range in.pages {
			if err != nil {
				failure.Store(&err)
			}
			if !yield(page, err) {
				return
			}
		}
	}
	reply, err := write(ctx, ingest)
	if failure := failure.Load(); failure != nil {
		// Rows that never reached their end cannot have been committed, so the write's own error adds nothing.
		return messages.Receipt{}, in.orDamage(ctx, *failure)
	}
	return receiptOf(reply, err)
}

func insertTarget(state *journal.State, target messages.Target) (*journal.Relation, error) {
	relation, err := state.Find(target)
	// A stalled relation refuses reads but takes writes, as does one that a token may only insert into.
	if errors.Is(err, messages.ErrStalled) || errors.Is(err, messages.ErrUnauthorized) {
		return state.Lookup(target)
	}
	return relation, err
}

// inserted is the rows of an INSERT.
type inserted struct {
	columns *messages.Schema // the target's columns that the rows fill
	pages   iter.Seq2[messages.Rows, error]
	query   *sharedRows // nil for a VALUES list
	session *session
	// hasDefault is set if a value is DEFAULT. Its column is absent from that row.
	hasDefault bool
}

func (in *inserted) orDamage(ctx context.Context, failure error) error {
	if in.session == nil {
		return failure
	}
	return in.session.orDamage(ctx, failure)
}

func (in *inserted) close() {
	if in.session != nil {
		in.query.Close()
		in.session.Close()
	}
}

func (e *engine) insertedRows(
	ctx context.Context, s plan.Statement, insert statement.Insert, target *journal.Relation,
) (*inserted, error) {
	if list, ok := insert.Query.ValueList(s.Text); ok && !insert.ByName {
		columns, err := insertColumns(target, insert.Columns)
		if err != nil {
			return nil, err
		}
		return e.listedRows(ctx, s, insert, list, columns)
	}
	in, err := e.queriedRows(ctx, s, insert.Query)
	if err != nil {
		return nil, err
	}
	if err := in.match(insert, target); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

// queriedRows starts a query. Its rows can be read once they have been matched to a target.
func (e *engine) queriedRows(ctx context.Context, s plan.Statement, query statement.Query) (*inserted, error) {
	session, err := e.prepare(ctx, s, query)
	if err != nil {
		return nil, err
	}
	reading, stop := context.WithCancel(ctx)
	rows, err := session.rows(reading, s.Params)
	if err != nil {
		stop()
		defer session.Close()
		return nil, session.orDamage(ctx, err)
	}
	return &inserted{query: &sharedRows{rows: rows, interrupt: stop}, session: session}, nil
}

// match gives the query's columns the names of those that they are written to.
func (in *inserted) match(insert statement.Insert, target *journal.Relation) (err error) {
	given := in.query.Schema().Columns()
	names := make([]string, len(given))
	for i, column := range given {
		names[i] = column.Name
	}
	if insert.ByName {
		insert.Columns = names
	}
	in.columns, err = insertColumns(target, insert.Columns)
	if err != nil {
		return err
	}
	if in.columns.Len() != len(given) {
		return errWidth(len(given), in.columns, insert)
	}
	for i := range given {
		column := in.columns.Column(i)
		if column.Type.Equal(given[i].Type) {
			given[i] = column // so that a page of whole rows is stored as it is
		} else {
			given[i].Name = column.Name
		}
	}
	schema, err := messages.NewSchema(given...)
	if err != nil {
		return err
	}
	origins := in.session.query.Origins(in.query.Schema())
	in.pages = func(yield func(messages.Rows, error) bool) {
		for page, err := range pages(in.query) {
			if !yield(assign.Rows{Page: page, Origins: origins}, err) {
				return
			}
		}
	}
	return in.query.rows.ReadAs(schema)
}

func errWidth(values int, columns *messages.Schema, insert statement.Insert) error {
	return messages.ErrInvalid.Errorf("there are %d values, for %d columns of %q",
		values, columns.Len(), insert.Relation)
}

// insertColumns returns the target's columns that have some names or, for nil, all of them.
func insertColumns(target *journal.Relation, names []string) (*messages.Schema, error) {
	if names == nil {
		return target.Schema(), nil
	}
	columns, err := writtenColumns(target, names)
	if err != nil {
		return nil, err
	}
	return messages.NewSchema(columns...)
}

// writtenColumns returns the columns that a statement names to write to.
func writtenColumns(target *journal.Relation, names []string) ([]messages.Column, error) {
	schema := target.Schema()
	var columns []messages.Column
	for _, name := range names {
		i := schema.Index(name)
		switch {
		case slices.Contains(sqlcolumns.System(target.Definition()), messages.FoldName(name)):
			return nil, messages.ErrInvalid.Errorf("%q is a system column, which only the store writes", name)
		case i < 0:
			hint := suggest.Hint(name, sqlcolumns.Own(target))
			return nil, messages.ErrInvalid.Errorf("%q has no column %.300q%s", target.Name, name, hint)
		case hasColumn(columns, schema.Column(i).Name):
			return nil, messages.ErrInvalid.Errorf("the column %q is named twice", name)
		}
		columns = append(columns, schema.Column(i))
	}
	return columns, nil
}

func receiptOf(reply messages.Reply, err error) (messages.Receipt, error) {
	if err != nil {
		return messages.Receipt{}, err
	}
	appended, ok := reply.(*messages.Appended)
	if !ok {
		return messages.Receipt{}, messages.ErrOutcomeUnknown.Errorf(
			"the INSERT ended without a receipt: read the relation to see whether it was written")
	}
	return appended.Receipt, nil
}

// sharedRows is rows that an ingest reads on its own goroutine, which may still be
// reading when the write is refused or cancelled.
type sharedRows struct {
	mu        sync.Mutex
	rows      *duck.Rows
	interrupt context.CancelFunc
}

func (s *sharedRows) Schema() *messages.Schema { return s.rows.Schema() }

func (s *sharedRows) Next() (*messages.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows.Next()
}

func (s *sharedRows) Close() {
	s.interrupt()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows.Close()
}
