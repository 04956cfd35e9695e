package erase

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// EraseSelected is [Eraser.Erase] for a message.
func (e *Eraser) EraseSelected(c *run.Call, r *messages.Erase) error {
	if len(r.Keys)+len(r.Filters) == 0 {
		return messages.ErrInvalid.Errorf("an erasure needs a key or a filter")
	}
	named, err := e.Streams.Alterable(r.Relation)
	if err != nil {
		return err
	}
	condition := &selection{keyColumns: named.RoutingKey()}
	for _, key := range r.Keys {
		condition.Keys = append(condition.Keys, slices.Clone(key))
	}
	for _, f := range r.Filters {
		f.Values = slices.Clone(f.Values)
		condition.Filters = append(condition.Filters, f)
	}
	return e.Erase(c, plan.Erasure{Relation: r.Relation, Condition: condition, Cascade: r.Cascade, Only: r.Only})
}

// selection is the [plan.Condition] of some keys and filters.
type selection struct {
	messages.Selection
	keyColumns []string // what the keys are values of, in any relation
}

func sameName(a, b string) bool { return messages.FoldName(a) == messages.FoldName(b) }

func (s *selection) Names(column string) bool {
	inKey := slices.ContainsFunc(s.keyColumns, func(name string) bool { return sameName(name, column) })
	return inKey && len(s.Keys) > 0 ||
		slices.ContainsFunc(s.Filters, func(f messages.Filter) bool { return sameName(f.Column, column) })
}

func (s *selection) Bind(_ context.Context, _ *journal.State, r *journal.Relation) (plan.Test, error) {
	bound, err := s.in(r)
	if err != nil {
		return plan.Test{}, err
	}
	selector, err := read.Select(r.Entry, bound)
	if err != nil {
		if column := messages.ErrInvalid.Wrap(err).Column; column != "" { // that error may quote the value
			err = messages.ErrInvalid.Errorf("the column %q cannot be compared like that, or with that value", column)
		}
	}
	return plan.Test{Selector: selector}, err
}

// in returns the selection for a relation, whose own key may have other columns.
func (s *selection) in(r *journal.Relation) (messages.Selection, error) {
	if len(s.Keys) == 0 || slices.EqualFunc(s.keyColumns, r.RoutingKey(), sameName) {
		return s.Selection, nil
	}
	if len(s.keyColumns) > 1 && len(s.Keys) > 1 {
		return messages.Selection{}, messages.ErrInvalid.Errorf("it has another key: erase one key at a time")
	}
	filters := slices.Clone(s.Filters)
	for i, column := range s.keyColumns {
		f := messages.Filter{Column: column, Operator: messages.In}
		for _, key := range s.Keys { // the relation that is named has been bound first, and so has checked them
			f.Values = append(f.Values, key[i])
		}
		filters = append(filters, f)
	}
	return messages.Selection{Filters: filters}, nil
}
