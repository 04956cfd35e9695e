package rewrite

import (
	"context"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// View is the query of a materialized view, whose columns may hold copies of a _leat_id.
type View struct {
	SQL     string
	Views   Views
	Resolve Resolver // gives the relations that it reads, with the columns that it was made with
}

// holdsKeys reports whether any column of a source may be a key.
func holdsKeys(s Source) bool { return s.View != nil || hasName(s.System, messages.IDColumn) }

// keyTables returns what is known of the keys in each source.
func (q *Query) keyTables(ctx context.Context, sources []Source) []keyTable {
	tables := make([]keyTable, len(sources))
	views := map[string]keyTable{}
	for i, source := range sources {
		if _, traced := views[source.Relation]; source.View != nil && !traced {
			views[source.Relation] = q.keysOfView(ctx, source.View)
		}
		made := views[source.Relation]
		byPosition := made.keys()
		for j, name := range source.Columns {
			key, _ := findColumn([]keyTable{made}, "", name)
			if len(byPosition) == len(source.Columns) {
				key = byPosition[j]
			}
			tables[i].columns = append(tables[i].columns, keyColumn{name: name, key: key})
		}
		if hasName(source.System, messages.IDColumn) {
			key := identity{relations: map[string]string{source.Identity: source.Relation}}
			tables[i].columns = append(tables[i].columns, keyColumn{name: messages.IDColumn, key: key, hidden: true})
		}
	}
	return tables
}

// keysOfView follows the keys through a view's query. If that cannot be read, nothing is known of them.
func (q *Query) keysOfView(ctx context.Context, view *View) keyTable {
	made, err := view.Views.parse(ctx, q.duck, view.SQL, statement.Range{End: len(view.SQL)}, nil, 0)
	if err != nil {
		return keyTable{partial: true}
	}
	w := walker{Query: made, ctx: ctx}
	sources, err := w.run(view.Resolve)
	if err != nil {
		return keyTable{partial: true}
	}
	t := keyTracer{sources: q.keyTables(ctx, sources)}
	return t.query(made.root, nil)
}
