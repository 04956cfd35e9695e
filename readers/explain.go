//go:build cgo

package readers

import (
	"context"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// access says how a query is served from one relation.
type access struct {
	Relation string `leat:"relation"`
	Plan     string `leat:"plan"`
	Rows     int64  `leat:"rows"`    // the most that the plan reads
	Files    int64  `leat:"files"`   // that a scan reads
	Skipped  int64  `leat:"skipped"` // the files that it does not
}

// explain binds a query, so that it fails as running it would, and lists its reads.
func (e *engine) explain(ctx context.Context, s actors.Statement, explain statement.Explain) (actors.Source, error) {
	session, err := e.connect(s)
	if err != nil {
		return nil, err
	}
	defer session.close()
	session.explaining = true
	if err := session.rewrite(ctx, s, explain.Query); err != nil {
		return nil, err
	}
	if _, err := session.columns(ctx, s.Params); err != nil {
		return nil, err
	}
	return explanation(session.reads)
}

// followed says how a live query follows one relation.
type followed struct {
	Relation string `leat:"relation"`
	Plan     string `leat:"plan"`
	Filters  string `leat:"filters"` // the columns by which the router leaves changes out
}

func (e *engine) explainLive(ctx context.Context, s actors.Statement, query statement.Live) (actors.Source, error) {
	plan, err := e.plan(ctx, s, query)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	shape, line := plan.Shape(), followed{Plan: "recomputed"}
	if shape.Feed != nil {
		line.Plan = "incremental"
		if shape.Feed.Resumes {
			line.Plan = "routed"
		}
		var columns []string
		for _, filter := range shape.Feed.Selection.Filters {
			columns = append(columns, filter.Column)
		}
		line.Filters = strings.Join(slices.Compact(columns), ", ")
	}
	lines := slices.Repeat([]followed{line}, max(1, len(shape.Sources)))
	for i, generation := range shape.Sources {
		lines[i].Relation = s.View.Relation(generation).Definition().Name
	}
	return explanation(lines)
}

// explanation returns the result of an EXPLAIN, a SHOW or a DESCRIBE.
func explanation[Line any](lines []Line) (actors.Source, error) {
	definition, err := messages.DefinitionOf[Line]("explanation")
	if err != nil {
		return nil, err
	}
	schema, err := messages.NewSchema(definition.Columns...)
	if err != nil {
		return nil, err
	}
	page, err := messages.Encode(schema, messages.Limits{}, messages.Structs(lines))
	if err != nil {
		return nil, err
	}
	return &onePage{schema: schema, page: page}, nil
}

// onePage is a result that is already in hand.
type onePage struct {
	schema *messages.Schema
	page   *messages.Batch
}

func (p *onePage) Schema() *messages.Schema { return p.schema }

func (p *onePage) Next() (*messages.Batch, error) {
	page := p.page
	p.page = nil
	return page, nil
}

func (p *onePage) Close() {}
