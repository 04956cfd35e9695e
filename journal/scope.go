package journal

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Scope is what the bearer of a scoped token may reach. It is immutable, and nil reaches everything.
// This file says which relations that is, and scoperows.go which of their rows.
type Scope struct {
	Token   string    // its name
	Seq     uint64    // of its row, which tells it from a later token of that name
	Expires time.Time // zero for never
	Grants  []catalog.Grant
}

// Grant returns that for a generation. One that is not in the scope allows nothing.
func (sc *Scope) Grant(generation uint64) catalog.Grant {
	if sc == nil {
		return catalog.Grant{Read: true, Write: true}
	}
	for _, g := range sc.Grants {
		if g.Generation == generation {
			return g
		}
	}
	return catalog.Grant{Read: generation == catalog.StreamGeneration || generation == catalog.TimersGeneration}
}

// seesTimers reports whether the scope has leat_timers. A timer holds rows of any key, so a scope with keys is given
// none. It does not get the empty table either, whose numbers and cursors count the whole store's timers.
func (sc *Scope) seesTimers() bool {
	reads := slices.ContainsFunc(sc.Grants, func(g catalog.Grant) bool { return g.Read })
	return reads && !slices.ContainsFunc(sc.Grants, func(g catalog.Grant) bool { return g.Keys != nil })
}

// CheckRead returns nil if the scope may read some of a relation's rows.
func (sc *Scope) CheckRead(r *Relation) error {
	if !sc.Grant(r.Generation()).Read {
		return messages.ErrUnauthorized.Errorf("this token may not read %q, only insert into it", r.Name)
	}
	return nil
}

// Narrowed returns the state, under the same pins, in which no name but those of a scope exists. So whatever finds,
// lists or suggests relations by name needs no check of its own. [State.Relation] still gives any generation.
func (s *State) Narrowed(scope *Scope) *State {
	if scope == nil {
		return s
	}
	narrow := *s
	narrow.scope, narrow.whole, narrow.names = scope, s, new(btree.Map[string, uint64])
	narrow.show(catalog.StreamGeneration)
	if scope.seesTimers() {
		narrow.show(catalog.TimersGeneration)
	}
	var waiting []*Relation // for their sources to be shown
	for _, g := range scope.Grants {
		r := s.Relation(g.Generation)
		switch {
		case r == nil:
		case r.NameOnly():
			waiting = append(waiting, r)
		case r.Kind != messages.View || g.Keys == nil || slices.EqualFunc(g.KeyColumns, r.RoutingKey(), codec.SameName):
			narrow.show(g.Generation)
		}
	}
	// A plain view or a subscription is only another way to read its sources.
	for before := 0; len(waiting) != before; {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(r *Relation) bool {
			return narrow.ReadsSources(r) && narrow.show(r.Generation())
		})
	}
	narrow.renamed = slices.DeleteFunc(slices.Clone(s.renamed), func(g uint64) bool { return !narrow.Shows(g) })
	return &narrow
}

// show gives a narrowed state a relation's name, if the whole state has that, and reports whether it does.
func (s *State) show(generation uint64) bool {
	name := messages.FoldName(s.Relation(generation).Name)
	holder, _ := s.whole.names.Get(name)
	if holder == generation {
		s.names.Set(name, generation)
	}
	return holder == generation
}

// Scope returns that to which the state is narrowed, or nil.
func (s *State) Scope() *Scope { return s.scope }

// Shows reports whether a generation exists, and has not been left out by [State.Narrowed].
func (s *State) Shows(generation uint64) bool {
	r := s.Relation(generation)
	if r == nil || s.scope == nil {
		return r != nil
	}
	holder, _ := s.names.Get(messages.FoldName(r.Name))
	return holder == generation
}

// shown is [State.Relation] for a generation that a request gives.
func (s *State) shown(generation uint64) *Relation {
	if !s.Shows(generation) {
		return nil
	}
	return s.Relation(generation)
}

// ReadsSources reports whether the state's scope may read all that a relation is derived from. If not, the
// relation's query would tell of what is out of scope.
func (s *State) ReadsSources(r *Relation) bool {
	barred := func(source uint64) bool { return !s.Shows(source) || !s.scope.Grant(source).Read }
	return s.scope == nil || r.Derived == nil || !slices.ContainsFunc(r.Derived.Sources, barred)
}
