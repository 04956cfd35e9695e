//go:build cgo

package readers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// insert streams a query's rows, cast to the target's types, into one commit.
func (e *engine) insert(ctx context.Context, s actors.Statement, insert statement.Insert) (messages.Receipt, error) {
	if s.Write == nil {
		return messages.Receipt{}, errSnapshotWrite
	}
	target, err := s.View.Find(messages.Target{Name: insert.Relation})
	if errors.Is(err, messages.ErrStalled) { // which holds up only reads
		target, err = s.View.Lookup(messages.Target{Name: insert.Relation})
	}
	if err != nil {
		return messages.Receipt{}, err
	}
	terms := messages.Terms{SkipExisting: insert.OrIgnore}
	if insert.OrReplace {
		if terms.Action = messages.UpsertRows; target.Kind != messages.Table {
			return messages.Receipt{}, messages.ErrInvalid.Errorf("INSERT OR REPLACE needs a table with a primary key, and %q is %s", target.Name, aKind(target.Kind))
		}
	}
	ingest := &messages.Ingest{Relation: messages.Target{Name: insert.Relation, Generation: target.Generation()}, Terms: terms}
	if columns, err := insertColumns(target, insert.Columns); err == nil && !insert.ByName {
		if listed := e.listedRows(ctx, s, columns, insert.Query); listed != nil {
			ingest.Source = func(yield func(messages.Rows, error) bool) {
				for _, page := range listed {
					if !yield(page, nil) {
						return
					}
				}
			}
			return receiptOf(s.Write(ctx, ingest))
		}
	}
	return e.insertQuery(ctx, s, insert, target, ingest)
}

// insertQuery has DuckDB make the rows.
func (e *engine) insertQuery(ctx context.Context, s actors.Statement, insert statement.Insert, target *journal.Relation, ingest *messages.Ingest) (messages.Receipt, error) {
	session, err := e.open(ctx, s, insert.Query)
	if err != nil {
		return messages.Receipt{}, err
	}
	defer session.close()
	given, err := session.query.Columns(ctx, s.Params)
	if err != nil {
		return messages.Receipt{}, err
	}
	if insert.ByName {
		insert.Columns = given
	}
	columns, err := insertColumns(target, insert.Columns)
	if err != nil {
		return messages.Receipt{}, err
	}
	if columns.Len() != len(given) {
		return messages.Receipt{}, messages.ErrInvalid.Errorf("each row has %d values, for %d columns of %q", len(given), columns.Len(), insert.Relation)
	}
	in := insertion{session: session, statement: s, columns: columns}
	receipt, err := in.run(ctx, ingest)
	if err = session.blame(ctx, err); errors.Is(err, duck.ErrConversion) {
		err = in.locate(ctx, err)
	}
	return receipt, err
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
		case slices.Contains(systemColumns(target.Definition()), messages.FoldName(name)):
			return nil, messages.ErrInvalid.Errorf("%q is a system column, which only the store writes", name)
		case i < 0:
			return nil, messages.ErrInvalid.Errorf("%q has no column %.300q%s", target.Name, name, suggest.Hint(name, ownColumns(target)))
		case slices.ContainsFunc(columns, func(c messages.Column) bool { return c.Name == schema.Column(i).Name }):
			return nil, messages.ErrInvalid.Errorf("the column %q is named twice", name)
		}
		columns = append(columns, schema.Column(i))
	}
	return columns, nil
}

// insertion is an INSERT whose columns are settled.
type insertion struct {
	session   *session
	statement actors.Statement
	columns   *messages.Schema
}

func (in insertion) cast(i int, value string) string {
	return cast(value, in.columns.Column(i).Type)
}

func (in insertion) start(ctx context.Context, form rewrite.Form) (*duck.Rows, error) {
	text, err := in.session.query.Map(ctx, in.columns.Len(), form)
	if err != nil {
		return nil, err
	}
	return in.session.Query(ctx, text, in.statement.Params)
}

func (in insertion) run(ctx context.Context, ingest *messages.Ingest) (messages.Receipt, error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	rows, err := in.start(reading, in.cast)
	if err != nil {
		return messages.Receipt{}, err
	}
	source := &sharedRows{rows: rows, interrupt: stop}
	defer source.Close()
	if err := rows.ReadAs(in.columns); err != nil {
		return messages.Receipt{}, err
	}
	ingest.Source = func(yield func(messages.Rows, error) bool) {
		for page, err := range pages(source) {
			if !yield(page, err) {
				return
			}
		}
	}
	reply, err := in.statement.Write(ctx, ingest)
	if failure := source.failure.Load(); failure != nil {
		// Rows that never reached their end cannot have been committed, so their error is the whole story.
		return messages.Receipt{}, *failure
	}
	return receiptOf(reply, err)
}

func receiptOf(reply messages.Reply, err error) (messages.Receipt, error) {
	if err != nil {
		return messages.Receipt{}, err
	}
	appended, ok := reply.(*messages.Appended)
	if !ok {
		return messages.Receipt{}, messages.ErrOutcomeUnknown.Errorf("the INSERT ended without a receipt: read the relation to see whether it was written")
	}
	return appended.Receipt, nil
}

// locate adds the row and column to a failed cast, which DuckDB does not name, by
// running the query again to ask which casts fail. If that cannot be done, failure stands.
func (in insertion) locate(ctx context.Context, failure error) error {
	rows, err := in.start(ctx, func(i int, value string) string {
		return fmt.Sprintf("%s IS NOT NULL AND TRY(%s) IS NULL", value, in.cast(i, value))
	})
	if err != nil {
		return failure
	}
	defer rows.Close()
	row, failed := 0, make([][]byte, in.columns.Len())
	for page, err := range pages(rows) {
		if err != nil {
			break
		}
		for i := range page.Len() {
			row++
			page.Cells(i, failed)
			if column := slices.IndexFunc(failed, func(cell []byte) bool { return len(cell) == 1 && cell[0] == 1 }); column >= 0 {
				located := *messages.ErrInvalid.Wrap(failure)
				located.Row, located.Column = row, in.columns.Column(column).Name
				// That would be DuckDB's name for the value in our query.
				located.Message, _, _ = strings.Cut(located.Message, " when casting from source column ")
				return &located
			}
		}
	}
	return failure
}

// sharedRows is rows that an ingest reads on its own goroutine, which may still be at
// it when the write is refused or cancelled.
type sharedRows struct {
	mu        sync.Mutex
	rows      *duck.Rows
	interrupt context.CancelFunc
	failure   atomic.Pointer[error]
}

func (s *sharedRows) Schema() *messages.Schema { return s.rows.Schema() }

func (s *sharedRows) Next() (*messages.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	page, err := s.rows.Next()
	if err != nil {
		s.failure.Store(&err)
	}
	return page, err
}

func (s *sharedRows) Close() {
	s.interrupt()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows.Close()
}
