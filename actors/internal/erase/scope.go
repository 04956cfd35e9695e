package erase

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// scope is the relations that an erasure concerns, in one state.
type scope struct {
	matched []*journal.Relation // those in which the condition picks rows, with the one that it names first
	timers  *journal.Relation
	parking []parking
	// followers are the views and transforms that read what it erases, however indirectly.
	followers []uint64
	// unnamed are the targets of those transforms that have read anything, unless the request says what to do there.
	unnamed []string
	// outlived are the views that cannot be built again, unless the request says to leave them.
	outlived []string
}

// parking is the parked stream of a shared subscription, and the relation whose changes it has.
type parking struct{ stream, source *journal.Relation }

// companions has the endings of the names of the tables in which an owner keeps more about its stream's keys.
var companions = map[messages.Owner][]string{
	messages.Entities:          {"_snapshots", "_due"},
	messages.EntitiesWithState: {"_snapshots", "_due", "_state"},
	messages.PersistentActors:  {"_snapshots"},
}

func scopeOf(state *journal.State, request plan.Erasure) (*scope, error) {
	named := state.Relation(request.Relation.Generation)
	switch {
	case named == nil:
		return nil, catalog.ErrDropped(request.Relation.Name)
	case named.Derived != nil:
		return nil, messages.ErrInvalid.Errorf(
			"only a stream or a table takes ERASE: erase from what the %s %q reads", named.Kind, named.Name)
	}
	if err := state.ErrSoleCopy(named); err != nil {
		return nil, err
	}
	s := &scope{matched: []*journal.Relation{named}, timers: state.Relation(catalog.TimersGeneration)}
	if ownsKeys(named) {
		for _, ending := range companions[named.Owner] {
			if r, _ := state.Lookup(messages.Target{Name: named.Name + ending}); r != nil && r.Kind == messages.Table {
				s.matched = append(s.matched, r)
			}
		}
	}
	changing := run.With(generationsOf(s.matched), catalog.TimersGeneration)
	for i := 0; i < len(changing); i++ {
		for _, r := range state.Dependents(changing[i]) {
			if slices.Contains(r.Derived.Sources, changing[i]) {
				changing = run.With(changing, s.add(state, r, request)...)
			}
		}
	}
	return s, nil
}

func ownsKeys(r *journal.Relation) bool {
	return r.Kind == messages.Stream && companions[r.Owner] != nil
}

// add takes in what reads a relation that loses rows, and returns any further relation that does.
func (s *scope) add(state *journal.State, reader *journal.Relation, request plan.Erasure) []uint64 {
	if reader.IsShared() {
		stream := state.Relation(reader.Derived.Parked)
		if stream == nil {
			return nil
		}
		if source := state.Relation(reader.Derived.Sources[0]); source.Kind != messages.View { // a view sees to its own
			s.parking = append(s.parking, parking{stream, source})
		}
		return []uint64{stream.Generation()}
	}
	if !reader.Maintained() {
		return nil
	}
	s.followers = run.With(s.followers, reader.Generation())
	output, covered := state.Relation(reader.Output()), reader.Progress().Covered
	switch {
	case reader.KeepsTrimmed() && reader.Outlives(state.Relation(reader.Derived.Sources[0])):
		if !request.Only {
			s.outlived = append(s.outlived, reader.Name)
		}
		return nil
	case reader.Kind == messages.View:
	case request.Only, len(covered) == 0, covered[0].Last == 0, slices.Contains(s.matched, output):
		return nil
	case request.Cascade:
		s.matched = append(s.matched, output)
	case !slices.Contains(s.unnamed, output.Name):
		s.unnamed = append(s.unnamed, output.Name)
	}
	return []uint64{output.Generation()}
}

// check refuses an erasure that would leave copies of its rows unawares, or an entity with a part of its history.
func (s *scope) check(condition plan.Condition) error {
	named := s.matched[0]
	if len(s.unnamed) > 0 {
		return messages.ErrConflict.Errorf("transforms have copied from %q to %q: add CASCADE to erase by the same "+
			"condition there too, or write ERASE FROM ONLY to leave them as they are", named.Name, s.unnamed)
	}
	for _, r := range s.matched {
		if ownsKeys(r) && !namesOnlyKey(condition, r) {
			return messages.ErrInvalid.Errorf("%q has the events of %s, which must each be erased whole: "+
				"the condition can name only %q", r.Name, r.Owner, r.RoutingKey())
		}
	}
	return nil
}

// errOutlived refuses an erasure that some views could not follow.
func errOutlived(views []string) error {
	return messages.ErrConflict.Errorf("the views %q keep what trimmed rows gave, and so cannot be built again. "+
		"If they hold nothing that must go, write ERASE FROM ONLY to leave them as they are. Otherwise move each to a "+
		"table (CREATE TABLE kept AS FROM %[2]s; DROP MATERIALIZED VIEW %[2]s), and erase from that table too",
		views, messages.QuoteName(views[0]))
}

// written returns the relations whose writers must wait for the erasure.
func (s *scope) written() []*journal.Relation {
	all := append(slices.Clip(s.matched), s.timers)
	for _, p := range s.parking {
		all = append(all, p.stream)
	}
	return all
}

func generationsOf(relations []*journal.Relation) (generations []uint64) {
	for _, r := range relations {
		generations = append(generations, r.Generation())
	}
	return generations
}

// systemColumns are those that only a stored row has values of.
var systemColumns = []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn}

func namesSystemColumn(condition plan.Condition) bool {
	return slices.ContainsFunc(systemColumns, condition.Names)
}

// namesOnlyKey reports whether a row's routing key alone says if it meets a condition.
func namesOnlyKey(condition plan.Condition, r *journal.Relation) bool {
	other := func(c messages.Column) bool {
		return !slices.Contains(r.RoutingKey(), c.Name) && condition.Names(c.Name)
	}
	return !slices.ContainsFunc(r.Schema().Columns(), other) && !namesSystemColumn(condition) &&
		!condition.Names(messages.IDColumn)
}
