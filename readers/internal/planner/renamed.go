//go:build cgo

package planner

import (
	"context"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// Renamed returns the query of a view or a transform in the names that its sources have now, or "" if it needs no
// change. If outputs is set, the query's columns take those names.
func Renamed(
	ctx context.Context, db rewrite.DuckDB, state *journal.State, r *journal.Relation, outputs []string,
) (string, error) {
	functions, err := listFunctions(ctx, db)
	if err != nil {
		return "", err
	}
	sql := r.Derived.SQL
	outline, err := rewrite.Views(nil).NewOutline(ctx, db, functions, sql, statement.Range{End: len(sql)}, nil)
	if err != nil {
		return "", err
	}
	renamingOf := func(name string) rewrite.Renaming {
		source, _ := state.Lookup(state.TargetAt(name, r.Bound()))
		if source == nil {
			return rewrite.Renaming{Name: name}
		}
		return renaming(source, r.Bound())
	}
	return outline.Renamed(ctx, renamingOf, outputs, r.Kind == messages.Transform)
}

func renaming(source *journal.Relation, since timeline.Moment) rewrite.Renaming {
	r := rewrite.Renaming{Name: source.Name, System: sqlcolumns.System(source.Definition())}
	var unchanged []string
	for i, c := range source.ColumnsAt(since) {
		if !c.Dropped() {
			r.Columns = append(r.Columns, rewrite.ViewColumn{Name: c.Name, Given: c.Current})
		}
		if c.Name == c.Current && source.Schema().Index(c.Current) <= i {
			unchanged = append(unchanged, c.Current)
		} else {
			r.Changed = append(r.Changed, c.Name)
		}
	}
	for _, name := range sqlcolumns.Own(source) {
		if !slices.Contains(unchanged, name) {
			r.Changed = append(r.Changed, name)
		}
	}
	return r
}
