package deliver

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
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
	advance      struct{ final *journal.Relation }
	stallChanged struct{}
	progressDue  struct{ life *router }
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
// published state, so it sees only what is durable, and falling behind costs it no memory.
type router struct {
	*Routers
	self       *run.Ref
	generation uint64
	// armed is set while the router wants to hear of the next commit. The router sets it and then
	// reads the state; the committer publishes a state and then clears it.
	armed *atomic.Bool

	routes     routes
	watches    []*Watch
	first      uint64
	version    *catalog.Version
	head       timeline.Stamp // up to which commits have been routed
	timerSet   bool
	turn       int // the next member to report progress to
	unreported int // members left to report to since the head last moved
}

// Published is called by the committer. It tells the routers of generations that have changed, if they are listening.
func (all *Routers) Published(generations []uint64) { all.actors.SendIfArmed(generations, advance{}) }

func (*router) Start() {}

func (r *router) Receive(message any) {
	switch m := message.(type) {
	case join:
		if r.catchUp(nil) && r.admits(m.member) {
			m.member.told = r.head.Last
			r.routes.add(m.member)
			if r.unreported > 0 {
				r.unreported++
			}
			m.member.subscriber.Send(joined{member: m.member, head: r.head.Last})
		} else {
			m.member.subscriber.Send(evicted{member: m.member})
		}
	case leave:
		r.routes.remove(m.member)
		if r.unreported > 0 { // another member has taken its turn
			r.oweProgressToAll()
		}
	case *Watch:
		r.watches = append(r.watches, m)
		r.alert()
	case unwatch:
		r.watches = slices.DeleteFunc(r.watches, func(w *Watch) bool { return w == m.watch })
	case advance:
		if len(r.routes.members) > 0 {
			r.catchUp(m.final)
		}
		r.alert()
	case stallChanged:
		stall := r.stallOf(r.generation)
		outdated := slices.ContainsFunc(r.routes.members, func(m *member) bool { return m.stall != stall })
		if outdated && r.catchUp(nil) {
			r.evictAll(r.head.Last)
		}
		r.alert()
	case progressDue:
		if m.life == r {
			r.reportProgress()
		}
	case run.Quit:
		r.releaseAll()
		r.self.Stop()
	}
}

// admits reports whether a subscriber's version, first row and stall are current. Routing tells it of none of those.
func (r *router) admits(m *member) bool {
	return m.version == r.version && (m.first == 0 || m.first == r.first) && m.stall == r.stallOf(r.generation)
}

// alert sends back the watches that are due.
func (r *router) alert() {
	if len(r.watches) == 0 {
		return
	}
	r.armed.Store(true)
	now := r.env.Journal.State().Relation(r.generation)
	stall := sync.OnceValue(func() string { return r.stallOf(r.generation) })
	due := func(w *Watch) bool { return w.due(now) || w.stall != nil && *w.stall != stall() }
	for _, w := range r.watches {
		if due(w) {
			w.to.Send(w)
		}
	}
	r.watches = slices.DeleteFunc(r.watches, due)
}

// catchUp routes new commits. If relation is nil it takes the published one, and reports false if that is gone.
func (r *router) catchUp(relation *journal.Relation) bool {
	if relation == nil {
		r.armed.Store(true)
		relation = r.env.Journal.State().Relation(r.generation)
		if relation == nil {
			return false
		}
	}
	if len(r.routes.members) > 0 {
		if runs, ok := relation.Extents().RunsAfter(r.head.Last); ok && relation.Version() == r.version {
			r.route(relation, runs)
		} else {
			r.env.Reach("router sent its members to storage")
			r.evictAll(r.head.Last)
		}
	}
	if relation.First() != r.first {
		for _, m := range slices.Clone(r.routes.members) {
			if m.first != 0 {
				m.subscriber.Send(evicted{member: m})
				r.routes.remove(m)
			}
		}
		r.oweProgressToAll()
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
		if bytes < r.env.Tuning.PageBytes && i < len(runs)-1 {
			continue
		}
		through := run.Commits[len(run.Commits)-1]
		for _, a := range audiences {
			steps := commits[a]
			for _, m := range a.members {
				m.told = steps[len(steps)-1].Last
				m.subscriber.Send(routed{member: m, commits: steps, through: through})
			}
		}
		clear(commits)
		r.head, audiences, bytes = through, audiences[:0], 0
	}
	r.oweProgressToAll()
}

// oweProgressToAll makes sure that each member is visited once more.
func (r *router) oweProgressToAll() {
	r.unreported = len(r.routes.members)
	r.setProgressTimer()
}

func (r *router) setProgressTimer() {
	if !r.timerSet && r.unreported > 0 {
		r.timerSet = true
		r.env.Clock.AfterFunc(r.env.Tuning.ProgressEvery, func() { r.self.Send(progressDue{life: r}) })
	}
}

// reportProgress reports progress to a bounded number of members, whatever the commit rate.
func (r *router) reportProgress() {
	r.timerSet = false
	members := r.routes.members
	r.unreported = min(r.unreported, len(members))
	for range min(r.unreported, r.env.Tuning.ProgressBatch) {
		r.turn %= len(members)
		if m := members[r.turn]; m.told < r.head.Last {
			m.told = r.head.Last
			m.subscriber.Send(routed{member: m, through: r.head})
		}
		r.turn, r.unreported = r.turn+1, r.unreported-1
	}
	r.setProgressTimer()
}

func (r *router) evictAll(through uint64) {
	for _, m := range r.routes.members {
		m.subscriber.Send(evicted{member: m, through: through})
	}
	r.routes = routes{}
}

// releaseAll lets go of everyone.
func (r *router) releaseAll() {
	r.evictAll(0)
	for _, w := range r.watches {
		w.to.Send(w)
	}
	r.watches = nil
}

func (r *router) Abandon(message any) {
	r.releaseAll()
	switch m := message.(type) {
	case join:
		m.member.subscriber.Send(evicted{member: m.member})
	case run.Quit:
		r.self.Stop()
	}
}
