//go:build cgo

package readers

import (
	"context"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/readers/statement"
)

// access is a row of EXPLAIN: how a query reads one relation.
type access struct {
	Relation string `leat:"relation"`
	Plan     string `leat:"plan"`
	Rows     int64  `leat:"rows"`    // the most rows that the plan reads
	Files    int64  `leat:"files"`   // how many files a scan reads
	Skipped  int64  `leat:"skipped"` // and how many it leaves out
}

// explain binds a query, so that it fails as running it would, and lists its reads.
func (e *engine) explain(ctx context.Context, s plan.Statement, explain statement.Explain) (plan.Source, error) {
	session, err := e.newSession(s)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	session.explaining = true
	if err := session.rewrite(ctx, s, explain.Query); err != nil {
		return nil, err
	}
	if _, err := session.columns(ctx, s.Params); err != nil {
		return nil, err
	}
	return resultOf(session.reads)
}

// followed is a row of EXPLAIN STREAM: how a live query follows one relation.
type followed struct {
	Relation string `leat:"relation"`
	Plan     string `leat:"plan"`
	Filters  string `leat:"filters"` // the columns by which the router leaves changes out
}

func (e *engine) explainLive(ctx context.Context, s plan.Statement, query statement.Live) (plan.Source, error) {
	s.Ordered = true // as it is for a live query
	planned, err := e.planLive(ctx, s, query)
	if err != nil {
		return nil, err
	}
	defer planned.Close()
	shape := planned.Shape()
	line := followed{Plan: "recomputed"}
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
		lines[i].Relation = s.State.Relation(generation).Definition().Name
	}
	return resultOf(lines)
}
