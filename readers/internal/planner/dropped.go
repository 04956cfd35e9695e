//go:build cgo

package planner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// checkDropped returns schema_changed if the query's result depends on a column that has been dropped.
//
// Only DuckDB knows what a name or a star resolves to, and its optimizer removes each column that has
// no effect. So every source gains rows about which the optimizer can assume nothing, with a mark in each
// column, and the query needs the columns whose marks EXPLAIN still shows. That query is never run.
func (p *planner) checkDropped(ctx context.Context) error {
	lost := func(name string) bool {
		return slices.ContainsFunc(p.referenced(name).columns(), catalog.BoundColumn.Dropped)
	}
	if !slices.ContainsFunc(p.names, lost) {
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
	for _, name := range p.names {
		relation := p.referenced(name)
		for i, c := range relation.columns() {
			if c.Dropped() && strings.Contains(explained, columnMark(relation, i)) {
				return relation.ErrLost(c.Name)
			}
		}
	}
	return nil
}

func columnMark(relation boundRelation, position int) string {
	return fmt.Sprintf("_leat_mark_%d_%d_%d_", relation.Generation(), relation.VersionAt(relation.at).Number, position)
}

// marked is the resolver of [planner.checkDropped]: it adds the rows that have the marks.
func (p *planner) marked(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	source, err := p.boundWithoutRows()(ctx, reference)
	if err != nil {
		return source, err
	}
	relation := p.referenced(reference.Name)
	input, err := boundInput(relation.Relation, relation.columns())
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
