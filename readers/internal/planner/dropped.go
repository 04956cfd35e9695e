//go:build cgo

package planner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// checkDropped returns schema_changed if the query's result depends on a column that has been dropped.
//
// Only DuckDB knows what a name or a star resolves to, and its optimizer removes each column that has
// no effect. So every source gains rows about which the optimizer can assume nothing, with a mark in each
// column, and the query needs the columns whose marks EXPLAIN still shows. That query is never run.
func (p *planner) checkDropped(ctx context.Context) error {
	lost := func(r *journal.Relation) bool { return r.DroppedSince(p.boundAt) }
	if !slices.ContainsFunc(p.relations, lost) {
		return nil
	}
	text, err := p.rewritten(ctx, p.written, p.marked)
	if err != nil {
		return err
	}
	explained, err := p.session.Explain(ctx, text, p.written.Params)
	if err != nil {
		return err
	}
	for _, relation := range p.relations {
		for i, c := range relation.ColumnsAt(p.boundAt) {
			if c.Dropped() && strings.Contains(explained, columnMark(relation, i)) {
				return relation.ErrLost(c.Name)
			}
		}
	}
	return nil
}

func columnMark(relation *journal.Relation, position int) string {
	return fmt.Sprintf("_leat_mark_%d_%d_", relation.Generation(), position)
}

// marked is the resolver of [planner.checkDropped]: it adds the rows that have the marks.
func (p *planner) marked(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	source, err := p.boundWithoutRows()(ctx, reference)
	if err != nil {
		return source, err
	}
	relation, err := p.state.FindAt(reference.Name, p.boundAt)
	if err != nil {
		return source, err
	}
	input, err := boundInput(relation, relation.ColumnsAt(p.boundAt))
	if err != nil {
		return source, err
	}
	var items []string
	for i, name := range slices.Concat(source.Columns, source.System) {
		// EXPLAIN shows an expression or its alias, so both have the mark.
		mark := columnMark(relation, i)
		value := sqlcolumns.Cast("error('"+mark+"')", input.Column(input.Index(name)).Type)
		items = append(items, value+" AS "+mark)
	}
	source.SQL += " UNION ALL SELECT " + strings.Join(items, ", ") + " FROM range(1000) WHERE random() > 2"
	return source, nil
}
