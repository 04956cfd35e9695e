package deliver

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
)

// member is a subscriber, for as long as it stays in a router. A subscriber that rejoins is a new member.
type member struct {
	subscriber *run.Ref
	selector   *read.Selector
	version    *catalog.Version // that the subscriber has announced
	stall      string           // the relation's, when the subscriber last looked
	first      uint64           // if not 0, it is evicted when a trim makes the relation start elsewhere

	// Kept by the router:
	audience *audience
	place    int    // in audience.members
	index    int    // in routes.members
	told     uint64 // the last sequence number whose cursor it has had
}

// audience is the members with one selection. Rows are matched and cut once for all of them.
type audience struct {
	signature string
	selector  *read.Selector
	members   []*member
	rows      []int // of the run being routed
}

// routeIndex finds audiences by a row's value of one set of columns.
type routeIndex struct {
	route     read.Route
	audiences map[string][]*audience // by the encoded value, not by its hash
}

// routes is a router's table. Matching a row costs a lookup for each set of columns
// in use, however many members there are. Nothing in it depends on a map's order.
type routes struct {
	members   []*member
	audiences map[string]*audience // by signature
	indexes   []*routeIndex
	unindexed []*audience
}

func (t *routes) add(m *member) {
	signature := m.selector.Signature()
	a := t.audiences[signature]
	if a == nil {
		a = &audience{signature: signature, selector: m.selector}
		t.addAudience(a)
	}
	m.audience, m.place, m.index = a, len(a.members), len(t.members)
	a.members, t.members = append(a.members, m), append(t.members, m)
}

func (t *routes) addAudience(a *audience) {
	if t.audiences == nil {
		t.audiences = map[string]*audience{}
	}
	t.audiences[a.signature] = a
	route, values := a.selector.Route()
	if values == nil {
		t.unindexed = append(t.unindexed, a)
		return
	}
	i := t.indexOf(route)
	if i < 0 {
		i, t.indexes = len(t.indexes), append(t.indexes, &routeIndex{route: route, audiences: map[string][]*audience{}})
	}
	for _, value := range values {
		t.indexes[i].audiences[value] = append(t.indexes[i].audiences[value], a)
	}
}

func (t *routes) indexOf(route read.Route) int {
	return slices.IndexFunc(t.indexes, func(index *routeIndex) bool { return index.route == route })
}

// remove takes a member out, if it is in.
func (t *routes) remove(m *member) {
	if m.index >= len(t.members) || t.members[m.index] != m {
		return
	}
	a := m.audience
	t.members[len(t.members)-1].index, a.members[len(a.members)-1].place = m.index, m.place
	t.members, a.members = removeUnordered(t.members, m.index), removeUnordered(a.members, m.place)
	if len(a.members) == 0 {
		t.removeAudience(a)
	}
}

func removeUnordered[T any](s []*T, i int) []*T {
	last := len(s) - 1
	s[i] = s[last]
	s[last] = nil
	return s[:last]
}

func (t *routes) removeAudience(a *audience) {
	delete(t.audiences, a.signature)
	route, values := a.selector.Route()
	if values == nil {
		t.unindexed = removeUnordered(t.unindexed, slices.Index(t.unindexed, a))
		return
	}
	i := t.indexOf(route)
	index := t.indexes[i].audiences
	for _, value := range values {
		index[value] = removeUnordered(index[value], slices.Index(index[value], a))
		if len(index[value]) == 0 {
			delete(index, value)
		}
	}
	if len(index) == 0 {
		t.indexes = removeUnordered(t.indexes, i)
	}
}

// match calls visit with each audience that a run has rows for, and those rows.
func (t *routes) match(run *extent.Run, visit func(*audience, *extent.Run)) {
	for _, a := range t.unindexed {
		if rows := a.selector.Apply(run); rows != nil {
			visit(a, rows)
		}
	}
	var found []*audience
	for _, index := range t.indexes {
		index.route.Each(run, func(row int, value []byte) {
			for _, a := range index.audiences[string(value)] {
				if a.rows == nil {
					found = append(found, a)
				}
				if n := len(a.rows); n == 0 || a.rows[n-1] != row { // an update has two values
					a.rows = append(a.rows, row)
				}
			}
		})
	}
	for _, a := range found {
		rows := a.selector.Among(run, a.rows)
		a.rows = nil
		if rows != nil {
			visit(a, rows)
		}
	}
}
