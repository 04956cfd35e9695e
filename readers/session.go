//go:build cgo

package readers

import (
	"context"
	"errors"
	"iter"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// session is what one statement holds: a connection, and the copies that it reads.
type session struct {
	*duck.Conn
	cache *cache
	state *journal.State
	query *rewrite.Query

	held       []*rowCopy
	files      []*extent.Segment // that DuckDB reads
	explaining bool
	reads      []access // for EXPLAIN, in the order that they were met
}

// connect starts a session that has no query yet.
func (e *engine) connect(s actors.Statement) (*session, error) {
	c, err := e.start()
	if err != nil {
		return nil, err
	}
	if s.Write != nil { // a snapshot's view may be too old to say what is dropped
		c.evict(func(t *rowCopy) bool { return t.outdatedIn(s.View) })
	}
	conn, err := c.db.Connect()
	if err != nil {
		return nil, err
	}
	return &session{Conn: conn, cache: c, state: s.View}, nil
}

// open rewrites a statement's query, and makes the relations that it names ready to read.
func (e *engine) open(ctx context.Context, s actors.Statement, query statement.Query) (*session, error) {
	opened, err := e.connect(s)
	if err != nil {
		return nil, err
	}
	if err := opened.rewrite(ctx, s, query); err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}

func (s *session) rewrite(ctx context.Context, whole actors.Statement, query statement.Query) (err error) {
	s.query, err = rewrite.New(ctx, s, s.source, whole.Text, query.Span, whole.Params)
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
		return nil, s.blame(ctx, err)
	}
	return none.Schema().Columns(), nil
}

func (s *session) close() {
	s.Release()
	s.cache.release(s.held)
}

// hold returns a copy that serves some contents, and keeps it for as long as the session.
func (s *session) hold(relation *journal.Relation, of contents) *rowCopy {
	t := s.cache.hold(relation, of)
	s.held = append(s.held, t)
	return t
}

// blame returns the damage behind a query's failure, if a file has changed since it was
// checked. DuckDB reports that in many ways, most of which sound like the query's fault.
func (s *session) blame(ctx context.Context, failure error) error {
	for i := 0; failure != nil && !errors.Is(failure, messages.ErrOutcomeUnknown) && i < len(s.files); i++ {
		if err := s.files[i].Reader.Check(ctx); errors.Is(err, messages.ErrCorrupt) {
			return err
		}
	}
	return failure
}

// All returns the result of a query that has few rows.
func (s *session) All(ctx context.Context, query string, params []any) (*messages.Batch, error) {
	rows, err := s.Query(ctx, query, params)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []*messages.Batch{messages.NewBuilder(rows.Schema(), messages.Limits{}).Batch()}
	for page, err := range pages(rows) {
		if err != nil {
			return nil, err
		}
		all = append(all, page)
	}
	return messages.Concat(all...), nil
}

// pages yields what is left of a source. An error is the last thing that it yields.
func pages(source actors.Source) iter.Seq2[*messages.Batch, error] {
	return func(yield func(*messages.Batch, error) bool) {
		for {
			page, err := source.Next()
			if (page == nil && err == nil) || !yield(page, err) || err != nil {
				return
			}
		}
	}
}
