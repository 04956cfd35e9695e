//go:build cgo

package planner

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
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// boundRelation is a relation as a query knows it, or a plain view within that.
type boundRelation struct {
	*journal.Relation
	at timeline.Moment // whose columns it has
}

func (r boundRelation) columns() []catalog.BoundColumn { return r.ColumnsAt(r.at) }

// referenced returns the relation that has one of the names which were found when the query was described.
func (p *planner) referenced(name string) boundRelation {
	target, moment := sqlcolumns.Bind(p.state, name, p.boundAt)
	relation, _ := p.state.Lookup(target)
	return boundRelation{relation, moment}
}

// boundSources returns a resolver that shows each relation with the names that it and its columns had at a moment,
// so that DuckDB gives every name and star the meaning that it had then. A column that has been dropped
// keeps its position, and is NULL: see [planner.checkDropped]. current reads relations as they are now.
func boundSources(state *journal.State, moment timeline.Moment, current rewrite.Resolver) rewrite.Resolver {
	null := func(*journal.Relation, catalog.BoundColumn) string { return "NULL" }
	return boundSourcesWith(state, moment, current, null)
}

// boundSourcesWith is boundSources with another expression for each column that has been dropped.
func boundSourcesWith(
	state *journal.State, boundAt timeline.Moment, current rewrite.Resolver,
	dropped func(*journal.Relation, catalog.BoundColumn) string,
) rewrite.Resolver {
	return func(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		target, moment := sqlcolumns.Bind(state, reference.Name, boundAt)
		relation, err := state.Find(target)
		if err != nil {
			return rewrite.Source{}, err
		}
		columns := relation.ColumnsAt(moment)
		ordered := slices.Contains(reference.System, rewrite.OrderColumn)
		source := sqlcolumns.Source(relation.NamedAt(moment), reference)
		reference.Name = relation.NameAt(state.Moment())
		source.Columns, source.Types, source.View = nil, nil, sqlcolumns.View(state, relation)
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
			value := "bound." + messages.QuoteName(c.Current)
			if c.Dropped() {
				value = sqlcolumns.Cast(dropped(relation, c), c.Type)
			}
			source.Columns = append(source.Columns, c.Name)
			source.Types = append(source.Types, c.Type)
			items = append(items, value+" AS "+messages.QuoteName(c.Name))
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

// currentTerms returns the terms on a relation's bound or system columns, with those columns' current names.
func currentTerms(terms []rewrite.Term, columns []catalog.BoundColumn, system []string) (current []rewrite.Term) {
	for _, term := range terms {
		c, isBound := boundColumn(columns, term.Column)
		switch {
		case isBound && !c.Dropped():
			term.Column = c.Current
			current = append(current, term)
		case slices.Contains(system, messages.FoldName(term.Column)):
			current = append(current, term)
		}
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

// rowOrder returns the expression that breaks ties between a relation's rows. A table's rows are not
// put in commit order, because an update that changes nothing would then move a row.
func rowOrder(relation *journal.Relation) string {
	if !relation.HasRows() {
		return messages.SeqColumn
	}
	names := relation.Definition().RowKey()
	if len(names) == 0 {
		names = sqlcolumns.Own(relation)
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
	system, err := read.Project(relation.Entry, sqlcolumns.System(relation.Definition()))
	if err != nil {
		return nil, err
	}
	var columns []messages.Column
	for _, c := range bound {
		columns = append(columns, c.Column)
	}
	return messages.NewSchema(append(columns, system.Schema().Columns()...)...)
}
