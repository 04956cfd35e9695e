//go:build cgo

package sqlcolumns

import (
	"context"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// View returns how a relation was made, or nil unless it is a view with a column that could hold a _leat_id.
func View(state *journal.State, view *journal.Relation) *rewrite.View {
	isBytes := func(c messages.Column) bool {
		return c.Type.Kind == messages.KindBlob || c.Type.Kind == messages.KindBytes
	}
	if view.Kind != messages.View || !state.ReadsSources(view) {
		return nil
	}
	if !slices.ContainsFunc(view.Schema().Columns(), isBytes) {
		return nil
	}
	resolve := func(_ context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		target, bound := Bind(state, reference.Name, view.Bound())
		relation, err := state.Lookup(target)
		if err != nil {
			return rewrite.Source{}, err
		}
		source := Source(relation, reference)
		system, err := read.Project(relation.Entry, System(relation.Definition()))
		if err != nil {
			return source, err
		}
		var columns []messages.Column
		source.Columns, source.Types = nil, nil
		for _, c := range relation.ColumnsAt(bound) {
			columns = append(columns, c.Column)
			source.Columns = append(source.Columns, c.Name)
			source.Types = append(source.Types, c.Type)
		}
		for _, name := range source.System {
			columns = append(columns, system.Schema().Column(system.Schema().Index(name)))
		}
		source.SQL, source.View = NoRows(columns), View(state, relation)
		return source, nil
	}
	return &rewrite.View{SQL: view.Derived.SQL, Views: Views(state, view.Bound(), nil), Resolve: resolve}
}
