//go:build cgo

package readers

import (
	"cmp"
	"context"
	"fmt"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// given is rows in memory that a clause of a write reads in place of their relation's. They have all of its own
// and system columns.
type given struct {
	clause   string // its name, for errors
	relation *journal.Relation
	rows     *messages.Batch
	// excluded, if set, has a row with the same sequence number for each of rows. Its columns follow that row's.
	excluded *messages.Batch
}

// prepareOver is [engine.prepare] for a query that selects from given rows.
func (e *engine) prepareOver(ctx context.Context, s plan.Statement, g *given) (*session, error) {
	session, err := e.newSession(s)
	if err != nil {
		return nil, err
	}
	resolved := false
	resolve := func(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		if resolved {
			return rewrite.Source{}, messages.ErrInvalid.Errorf(
				"%s cannot have a subquery that reads a relation", g.clause)
		}
		resolved = true
		return session.sourceOf(ctx, g, reference)
	}
	session.query, err = views(s).New(ctx, session, resolve, s.Text, statement.Range{End: len(s.Text)}, s.Params)
	if err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

func (s *session) sourceOf(ctx context.Context, g *given, reference rewrite.Reference) (rewrite.Source, error) {
	source := sqlcolumns.Source(g.relation, reference)
	from, err := s.handOver(ctx, g.relation, g.rows)
	if err != nil {
		return source, err
	}
	from = "(" + from + ") AS stored"
	columns := g.relation.Schema().Columns()
	values := map[string]string{} // of the columns that are not the stored row's
	if g.excluded != nil {
		excluded, err := s.handOver(ctx, g.relation, g.excluded)
		if err != nil {
			return source, err
		}
		from += fmt.Sprintf(" JOIN (%s) AS excluded USING (%s)", excluded, messages.SeqColumn)
		for _, c := range g.relation.Schema().Columns() {
			value := "excluded." + messages.QuoteName(c.Name)
			c.Name = statement.Excluded + c.Name
			if g.relation.Schema().Index(c.Name) >= 0 {
				return source, messages.ErrUnsupported.Errorf(
					"DO UPDATE cannot be used beside a column named %q", c.Name)
			}
			columns, values[c.Name] = append(columns, c), value
			source.Columns, source.Types = append(source.Columns, c.Name), append(source.Types, c.Type)
		}
	}
	if source.Schema, err = messages.NewSchema(columns...); err != nil {
		return source, err
	}
	for _, name := range source.System {
		columns = append(columns, messages.Column{Name: name})
	}
	source.SQL = sqlcolumns.Select(columns, func(c messages.Column) string {
		return cmp.Or(values[c.Name], "stored."+messages.QuoteName(c.Name))
	}) + " FROM " + from
	return source, nil
}

// handOver gives DuckDB rows that have all of a relation's columns, and returns the query for them.
func (s *session) handOver(ctx context.Context, relation *journal.Relation, rows *messages.Batch) (string, error) {
	d := demand{columns: rows.Schema().Columns()}
	var parts []part
	for from := 0; from < rows.Len(); from += duck.MaxAppendRows {
		found, err := s.copies.Found(ctx, relation, rows.Slice(from, min(from+duck.MaxAppendRows, rows.Len())))
		if err != nil {
			return "", err
		}
		parts = append(parts, part{uint64(from), found.SQL(d.columns)})
	}
	return d.union(parts), nil
}
