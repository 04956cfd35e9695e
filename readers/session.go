//go:build cgo

package readers

import (
	"context"
	"errors"
	"iter"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/copies"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/planner"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// session is what one statement holds: a connection, and the copies and files that it reads.
type session struct {
	*duck.Conn
	db     *database
	state  *journal.State
	query  *rewrite.Query
	within plan.Transaction // nil outside one

	copies     copies.Lease
	files      []*extent.Segment // those that DuckDB reads
	feeds      []*duck.Feed
	releases   []func() // of the feeds, and of the files that are held on the disk
	explaining bool
	reads      []access // for EXPLAIN, in the order that they were met
}

// newSession returns a session that has no query yet.
func (e *engine) newSession(s plan.Statement) (*session, error) {
	db, err := e.start()
	if err != nil {
		return nil, err
	}
	if s.Write != nil && s.Within == nil { // a snapshot's or a transaction's state may be too old to tell
		db.copies.EvictOutdated(s.State)
	}
	conn, err := db.Connect()
	if err != nil {
		return nil, err
	}
	lease := db.copies.Lease(conn)
	if s.State != nil && s.State.Scope() != nil {
		lease.KeepApart()
	}
	return &session{Conn: conn, db: db, state: s.State, within: s.Within, copies: lease}, nil
}

// prepare returns a session in which a statement's query is rewritten, and its relations are ready to read.
func (e *engine) prepare(ctx context.Context, s plan.Statement, query statement.Query) (*session, error) {
	session, err := e.newSession(s)
	if err != nil {
		return nil, err
	}
	if err := session.rewrite(ctx, s, query); err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

// rewrite sets the session's query.
func (s *session) rewrite(ctx context.Context, whole plan.Statement, query statement.Query) (err error) {
	resolve := planner.WithinViews(s.state, s.Resolve)
	s.query, err = views(whole).New(ctx, s, resolve, whole.Text, query.Range, whole.Params)
	return err
}

// rows starts the query.
func (s *session) rows(ctx context.Context, params []any) (*duck.Rows, error) {
	text, err := s.query.SQL(ctx)
	if err != nil {
		return nil, err
	}
	return s.Query(ctx, text, params)
}

// columns binds the query, and reads no row.
func (s *session) columns(ctx context.Context, params []any) ([]messages.Column, error) {
	text, err := s.query.SQL(ctx)
	if err != nil {
		return nil, err
	}
	none, err := s.All(ctx, "SELECT * FROM ("+text+") LIMIT 0", params)
	if err != nil {
		return nil, err
	}
	return none.Schema().Columns(), nil
}

// Close gives back the connection, the copies and the files.
func (s *session) Close() {
	s.Release()
	s.copies.Release()
	for _, release := range s.releases {
		release()
	}
	s.releases = nil
}

// orDamage returns a query's failure, unless a feed has failed or one of the files that it read has been damaged since
// it was checked. It then returns that. DuckDB reports it in many ways, most of which sound like the query's fault.
func (s *session) orDamage(ctx context.Context, failure error) error {
	if failure == nil || errors.Is(failure, messages.ErrOutcomeUnknown) {
		return failure
	}
	for _, feed := range s.feeds {
		if err := feed.Failure(); err != nil && ctx.Err() == nil {
			return err
		}
	}
	for _, file := range s.files {
		if err := file.Reader.Check(ctx); errors.Is(err, messages.ErrCorrupt) {
			return err
		}
	}
	return failure
}

// All returns the result of a query that has few rows.
func (s *session) All(ctx context.Context, query string, params []any) (*messages.Batch, error) {
	result, err := s.Query(ctx, query, params)
	if err != nil {
		return nil, s.orDamage(ctx, err)
	}
	defer result.Close()
	all := []*messages.Batch{messages.NewBuilder(result.Schema(), messages.Limits{}).Batch()}
	for page, err := range pages(result) {
		if err != nil {
			return nil, s.orDamage(ctx, err)
		}
		all = append(all, page)
	}
	return rows.Concat(all...), nil
}

// pages yields what is left of a source. An error is the last thing that it yields.
func pages(source plan.Source) iter.Seq2[*messages.Batch, error] {
	return func(yield func(*messages.Batch, error) bool) {
		for {
			page, err := source.Next()
			if page == nil && err == nil {
				return
			}
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}
