//go:build cgo

package readers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// boundSources returns a resolver that shows each relation with the columns that it had at a moment, so
// that DuckDB gives every name and star the meaning that it had then. A column that has been dropped
// keeps its place, and is NULL: see [planner.checkDropped]. current reads relations as they are now.
func boundSources(state *journal.State, moment timeline.Moment, current rewrite.Resolver) rewrite.Resolver {
	return func(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		relation, err := state.Find(messages.Target{Name: reference.Name})
		if err != nil {
			return rewrite.Source{}, err
		}
		columns := relation.ColumnsAt(moment)
		source, ordered := columnsFor(relation, reference), slices.Contains(reference.System, rewrite.OrderColumn)
		source.Columns = nil
		reference.Terms = currentTerms(reference.Terms, columns, source.System)
		if ordered && !relation.HasRows() {
			reference.System = append(slices.Clip(reference.System), messages.SeqColumn)
		}
		rows, err := current(ctx, reference)
		if err != nil {
			return source, err
		}
		var items []string
		for _, c := range columns {
			value := cast("NULL", c.Type)
			if !c.Dropped() {
				value = "bound." + messages.QuoteName(c.Current)
			}
			source.Columns, items = append(source.Columns, c.Name), append(items, value+" AS "+messages.QuoteName(c.Name))
		}
		items = append(items, source.System...)
		if ordered {
			source.System = append(source.System, rewrite.OrderColumn)
			items = append(items, rowOrder(relation)+" AS "+rewrite.OrderColumn)
		}
		source.SQL = fmt.Sprintf("SELECT %s FROM (%s) AS bound", strings.Join(items, ", "), rows.SQL)
		return source, nil
	}
}

// currentTerms returns the terms that are of a relation's bound or system columns, under their current names.
func currentTerms(terms []rewrite.Term, columns []catalog.BoundColumn, system []string) (current []rewrite.Term) {
	for _, term := range terms {
		if c, ok := boundColumn(columns, term.Column); ok && !c.Dropped() {
			term.Column = c.Current
		} else if !slices.Contains(system, messages.FoldName(term.Column)) {
			continue
		}
		current = append(current, term)
	}
	return current
}

func boundColumn(columns []catalog.BoundColumn, name string) (catalog.BoundColumn, bool) {
	for _, c := range columns {
		if messages.FoldName(c.Name) == messages.FoldName(name) {
			return c, true
		}
	}
	return catalog.BoundColumn{}, false
}

// rowOrder returns the expression that breaks ties between a relation's rows. A table's are not
// in commit order, because an update that changes nothing would move one.
func rowOrder(relation *journal.Relation) string {
	if !relation.HasRows() {
		return messages.SeqColumn
	}
	names := relation.Definition().RowKey()
	if len(names) == 0 {
		names = ownColumns(relation)
	}
	terms := make([]string, len(names))
	for i, name := range names {
		terms[i] = "bound." + messages.QuoteName(name)
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return "row(" + strings.Join(terms, ", ") + ")"
}

// boundInput returns a relation's bound columns, and then its system columns.
func boundInput(relation *journal.Relation, bound []catalog.BoundColumn) (*messages.Schema, error) {
	system, err := read.Project(relation.Entry, systemColumns(relation.Definition()))
	if err != nil {
		return nil, err
	}
	var columns []messages.Column
	for _, c := range bound {
		columns = append(columns, c.Column)
	}
	return messages.NewSchema(append(columns, system.Schema().Columns()...)...)
}

// checkDropped returns schema_changed if the query's result depends on a column that has been dropped.
//
// Only DuckDB knows what a name or a star resolves to, and its optimizer removes each column that has
// no effect. So every source gains rows about which the optimizer can assume nothing, with a mark in each
// column, and the query needs the columns whose marks are still in its plan. The plan is never run.
func (p *planner) checkDropped(ctx context.Context) error {
	lost := func(r *journal.Relation) bool { return r.DroppedSince(p.bound) }
	if !slices.ContainsFunc(p.relations, lost) {
		return nil
	}
	text, err := p.rewritten(ctx, p.written, p.marked)
	if err != nil {
		return err
	}
	plan, err := p.Explain(ctx, text, p.written.Params)
	if err != nil {
		return err
	}
	for _, relation := range p.relations {
		for i, c := range relation.ColumnsAt(p.bound) {
			if c.Dropped() && strings.Contains(plan, columnMark(relation, i)) {
				return relation.ErrLost(c.Name)
			}
		}
	}
	return nil
}

func columnMark(relation *journal.Relation, position int) string {
	return fmt.Sprintf("_leat_mark_%d_%d_", relation.Generation(), position)
}

// marked is the resolver of [planner.checkDropped].
func (p *planner) marked(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	source, err := boundSources(p.state, p.bound, p.blank)(ctx, reference)
	if err != nil {
		return source, err
	}
	relation, err := p.state.Find(messages.Target{Name: reference.Name})
	if err != nil {
		return source, err
	}
	input, err := boundInput(relation, relation.ColumnsAt(p.bound))
	if err != nil {
		return source, err
	}
	var items []string
	for i, name := range slices.Concat(source.Columns, source.System) {
		// A plan shows an expression or its alias, so both have the mark.
		mark := columnMark(relation, i)
		items = append(items, cast("error('"+mark+"')", input.Column(input.Index(name)).Type)+" AS "+mark)
	}
	source.SQL += " UNION ALL SELECT " + strings.Join(items, ", ") + " FROM range(1000) WHERE random() > 2"
	return source, nil
}
