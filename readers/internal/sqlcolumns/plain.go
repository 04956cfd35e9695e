//go:build cgo

package sqlcolumns

import (
	"fmt"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// boundName is the form of a name that a plain view's query has for a relation: its generation, and the view's binding.
const boundName = rewrite.BoundPrefix + "%d_%d"

// Bind returns what a name means in a query that was bound at a moment: a relation, and the moment whose columns of
// that the query sees. That is the view's moment if the name comes from a plain view.
func Bind(state *journal.State, name string, moment timeline.Moment) (messages.Target, timeline.Moment) {
	if !rewrite.IsBound(name) {
		return state.TargetAt(name, moment), moment
	}
	var generation uint64
	var bound timeline.Moment
	_, _ = fmt.Sscanf(name, boundName, &generation, &bound) // a user's query cannot have such a name
	if relation := state.Relation(generation); relation != nil {
		return relation.Target(), bound
	}
	return messages.Target{Name: "a view's relation", Generation: generation}, bound
}

// Views returns the plain views of a state, for a query that was bound at a moment. met is given each
// relation that is asked for, and whether the query names it itself. An error of met's is the query's.
func Views(
	state *journal.State, moment timeline.Moment, met func(r *journal.Relation, direct bool) error,
) rewrite.Views {
	return func(name string) (*rewrite.PlainView, error) {
		target, bound := Bind(state, name, moment)
		relation, _ := state.Lookup(target) // the query's resolver reports one that is absent
		if relation == nil {
			return nil, nil
		}
		if met != nil {
			if err := met(relation, !rewrite.IsBound(name)); err != nil {
				return nil, err
			}
		}
		if relation.Kind != messages.PlainView {
			return nil, nil
		}
		return plainView(state, relation, bound)
	}
}

// plainView returns a view as it is defined now, with the columns that it had at a moment.
func plainView(state *journal.State, r *journal.Relation, moment timeline.Moment) (*rewrite.PlainView, error) {
	view := &rewrite.PlainView{Name: r.Name, SQL: r.Derived.SQL, Sources: map[string]string{}}
	for _, c := range r.ColumnsAt(moment) {
		if c.Dropped() {
			return nil, r.ErrLost(c.Name)
		}
		given := r.Derived.Columns[r.Schema().Index(c.Current)]
		view.Columns = append(view.Columns, rewrite.ViewColumn{Name: c.Name, Given: given})
	}
	for _, generation := range r.Derived.Sources {
		name := state.Relation(generation).NameAt(r.Bound())
		view.Sources[messages.FoldName(name)] = fmt.Sprintf(boundName, generation, r.Bound())
	}
	return view, nil
}
