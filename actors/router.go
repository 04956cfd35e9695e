package actors

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// To a router:
type (
	join  struct{ member *member }
	leave struct{ member *member }
	// advance says that the relation has changed. final is its last state, if it was dropped.
	advance struct{ final *journal.Relation }
	sweep   struct{ life *router }
)

// From a router. A subscriber ignores those for a member that it no longer is.
type (
	// joined says that the member gets every matching commit after head.
	joined struct {
		member *member
		head   uint64
	}
	// routed gives all of the member's commits up to through. With none, it is progress.
	routed struct {
		member  *member
		commits []messages.Commit
		through timeline.Stamp
	}
	// evicted says that the member is out, and should read from storage. If through is
	// set, it has had all of its commits up to there.
	evicted struct {
		member  *member
		through uint64
	}
)

// router is the actor that fans one generation's commits out. It takes them from the
// published view, so it sees only what is durable, and falling behind costs it no memory.
type router struct {
	store      *Store
	self       *ref
	generation uint64
	armed      *atomic.Bool

	routes   routes
	watches  []*watch
	first    uint64
	version  *catalog.Version
	head     timeline.Stamp // up to which commits have been routed
	sweeping bool           // a sweep is due
	turn     int            // the next member to sweep
	unswept  int            // members left to sweep since the head last moved
}

func (*router) start() {}

func (r *router) receive(message any) {
	switch m := message.(type) {
	case join:
		if r.catchUp(nil) && r.admits(m.member) {
			m.member.told = r.head.Last
			r.routes.add(m.member)
			if r.unswept > 0 {
				r.unswept++
			}
			m.member.subscriber.send(joined{member: m.member, head: r.head.Last})
		} else {
			m.member.subscriber.send(evicted{member: m.member})
		}
	case leave:
		r.routes.remove(m.member)
		if r.unswept > 0 { // another member has taken its turn
			r.scheduleSweep()
		}
	case *watch:
		r.watches = append(r.watches, m)
		r.alert()
	case unwatch:
		r.watches = slices.DeleteFunc(r.watches, func(w *watch) bool { return w == m.watch })
	case advance:
		if len(r.routes.members) > 0 {
			r.catchUp(m.final)
		}
		r.alert()
	case stallsChanged:
		stall := r.store.crew.stallOf(r.generation)
		if slices.ContainsFunc(r.routes.members, func(m *member) bool { return m.stall != stall }) && r.catchUp(nil) {
			r.evictAll(r.head.Last)
		}
		r.alert()
	case sweep:
		if m.life == r {
			r.sweep()
		}
	case quit:
		r.release()
		r.self.stop()
	}
}

// admits reports whether a subscriber knows all about the relation that routing would not tell it.
func (r *router) admits(m *member) bool {
	return m.version == r.version && (m.first == 0 || m.first == r.first) && m.stall == r.store.crew.stallOf(r.generation)
}

// alert sends back the watches that are due.
func (r *router) alert() {
	if len(r.watches) == 0 {
		return
	}
	r.armed.Store(true)
	now := r.store.journal.State().Relation(r.generation)
	stall := sync.OnceValue(func() string { return r.store.crew.stallOf(r.generation) })
	due := func(w *watch) bool { return w.due(now) || w.stall != nil && *w.stall != stall() }
	for _, w := range r.watches {
		if due(w) {
			w.to.send(w)
		}
	}
	r.watches = slices.DeleteFunc(r.watches, due)
}

// catchUp routes what is new. It reports false if the relation is gone.
func (r *router) catchUp(relation *journal.Relation) bool {
	if relation == nil {
		r.armed.Store(true)
		relation = r.store.journal.State().Relation(r.generation)
		if relation == nil {
			return false
		}
	}
	if len(r.routes.members) > 0 {
		if runs, ok := relation.Extents().RunsAfter(r.head.Last); ok && relation.Version() == r.version {
			r.route(relation, runs)
		} else {
			r.store.reached("router sent its members to storage")
			r.evictAll(r.head.Last)
		}
	}
	if relation.First() != r.first {
		for _, m := range slices.Clone(r.routes.members) {
			if m.first != 0 {
				m.subscriber.send(evicted{member: m})
				r.routes.remove(m)
			}
		}
		r.scheduleSweep()
	}
	r.version, r.head, r.first = relation.Version(), relation.HeadStamp(), relation.First()
	return true
}

func (r *router) route(relation *journal.Relation, runs []*extent.Run) {
	if len(runs) == 0 {
		return
	}
	var audiences []*audience
	commits, bytes := map[*audience][]messages.Commit{}, 0
	for i, run := range runs {
		r.routes.match(run, func(a *audience, rows *extent.Run) {
			if commits[a] == nil {
				audiences = append(audiences, a)
			}
			commits[a] = read.AppendSteps(commits[a], rows, relation.Cursors())
		})
		bytes += len(run.Rows.Bytes())
		if bytes < r.store.Tuning.PageBytes && i < len(runs)-1 {
			continue
		}
		through := run.Commits[len(run.Commits)-1]
		for _, a := range audiences {
			steps := commits[a]
			for _, m := range a.members {
				m.told = steps[len(steps)-1].Last
				m.subscriber.send(routed{member: m, commits: steps, through: through})
			}
		}
		clear(commits)
		r.head, audiences, bytes = through, audiences[:0], 0
	}
	r.scheduleSweep()
}

// scheduleSweep makes sure that each member is visited once more.
func (r *router) scheduleSweep() {
	r.unswept = len(r.routes.members)
	r.armSweep()
}

func (r *router) armSweep() {
	if !r.sweeping && r.unswept > 0 {
		r.sweeping = true
		r.store.Clock.AfterFunc(r.store.Tuning.SweepEvery, func() { r.self.send(sweep{life: r}) })
	}
}

// sweep reports progress to a bounded number of members, whatever the commit rate.
func (r *router) sweep() {
	r.sweeping = false
	members := r.routes.members
	r.unswept = min(r.unswept, len(members))
	for range min(r.unswept, r.store.Tuning.SweepSize) {
		r.turn %= len(members)
		if m := members[r.turn]; m.told < r.head.Last {
			m.told = r.head.Last
			m.subscriber.send(routed{member: m, through: r.head})
		}
		r.turn, r.unswept = r.turn+1, r.unswept-1
	}
	r.armSweep()
}

func (r *router) evictAll(through uint64) {
	for _, m := range r.routes.members {
		m.subscriber.send(evicted{member: m, through: through})
	}
	r.routes = routes{}
}

// release lets go of everyone.
func (r *router) release() {
	r.evictAll(0)
	for _, w := range r.watches {
		w.to.send(w)
	}
	r.watches = nil
}

func (r *router) abandon(message any) {
	r.release()
	switch m := message.(type) {
	case join:
		m.member.subscriber.send(evicted{member: m.member})
	case quit:
		r.self.stop()
	}
}
