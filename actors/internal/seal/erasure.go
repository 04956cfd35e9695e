package seal

import (
	"maps"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file finishes erasures. The lanes purge a relation, which leaves no listed file with an erased row. A wipe
// then sees to the files that are not listed, and to the dead records and free pages.

// readersGrace is how long a wipe waits for the reads that pin its files, before it ends them.
const readersGrace = time.Second

// erasures is what one life of the sealer knows of those that are not finished.
type erasures struct {
	unwiped map[uint64]*journal.Relation // by generation, as last seen, since it may be dropped
	waiting []*purgeRequest
	wipe    *wipe // in progress
}

// purgeRequest waits for some relations' erasures.
type purgeRequest struct {
	call      *run.Call
	relations []*journal.Relation // as they were when it was made
}

// wipe is for some relations that were purged, or dropped, by the time of a listing.
type wipe struct {
	relations []*journal.Relation
	listing   uint64
	timed     bool // a graceOver is on its way
	submitted bool
}

// To the actor.
type (
	graceOver struct{ wipe *wipe }
	wiped     struct {
		wipe *wipe
		err  error
	}
)

// Purge answers a call once no file of the store has a row that has been erased so far. It waits for every reader of
// the old files, so the call must have no state pinned. If the call ends first, the work goes on without it.
func (s *Sealer) Purge(c *run.Call) error {
	state, asked := s.env.Journal.State(), &purgeRequest{call: c}
	for _, generation := range state.Generations() {
		if r := state.Relation(generation); r.Wiped < r.Erased {
			asked.relations = append(asked.relations, r)
		}
	}
	if err := c.Track(); err != nil {
		return err
	}
	s.actor.Send(asked)
	return nil
}

func (a *sealer) acceptPurge(p *purgeRequest) (generations []uint64) {
	a.erasures.waiting = append(a.erasures.waiting, p)
	a.resting.Store(false)
	p.call.OnWake(func() { a.Nudge() })
	for _, r := range p.relations {
		a.erasures.unwiped[r.Generation()] = r
		delete(a.damage, r.Generation())
		generations = append(generations, r.Generation())
	}
	for i := range a.lanes {
		a.lanes[i].due = run.With(a.lanes[i].due, generations...)
	}
	return generations
}

// finishErasures moves them on, and answers the requests that need wait no longer.
func (a *sealer) finishErasures(changed []uint64) {
	state, e := a.env.Journal.State(), &a.erasures
	for _, generation := range slices.AppendSeq(slices.Clip(changed), maps.Keys(e.unwiped)) {
		if r := state.Relation(generation); r != nil && r.Wiped < r.Erased {
			e.unwiped[generation] = r
		} else if r != nil {
			delete(e.unwiped, generation)
		}
	}
	if e.wipe == nil && len(e.unwiped) > 0 && !a.resting.Load() {
		a.beginWipe(state)
	}
	if e.wipe != nil && !e.wipe.submitted {
		a.continueWipe(e.wipe)
	}
	unfinished := func(asked *journal.Relation) bool {
		now := e.unwiped[asked.Generation()]
		return now != nil && now.Wiped < asked.Erased
	}
	e.waiting = slices.DeleteFunc(e.waiting, func(p *purgeRequest) bool {
		if !slices.ContainsFunc(p.relations, unfinished) {
			p.call.Finish(&messages.Done{ID: p.call.ID})
		} else if cause := p.call.Ended(); cause != nil {
			p.call.Fail(errUnfinished(cause))
		}
		return p.call.Finished()
	})
}

func (a *sealer) beginWipe(state *journal.State) {
	w := &wipe{listing: state.Listing()}
	for _, generation := range slices.Sorted(maps.Keys(a.erasures.unwiped)) {
		if r := a.erasures.unwiped[generation]; r.Wiped < r.Purged || state.Relation(generation) == nil {
			w.relations = append(w.relations, r)
		}
	}
	if len(w.relations) > 0 {
		a.erasures.wipe = w
	}
}

func (a *sealer) continueWipe(w *wipe) {
	files := a.env.Journal.State().Files()
	isPinned := func(r *journal.Relation) bool { return files.PinnedBefore(w.listing, r.Generation()) }
	if slices.ContainsFunc(w.relations, isPinned) {
		if !w.timed {
			w.timed = true
			a.env.Clock.AfterFunc(readersGrace, func() { a.self.Send(graceOver{w}) })
		}
		return
	}
	a.env.Reach("erasure wiped")
	w.submitted = true
	done := func(err error) { a.self.Send(wiped{w, err}) }
	removed, err := files.Wipe(a.rest, func(name string) bool {
		return slices.ContainsFunc(w.relations, func(r *journal.Relation) bool { return r.Spelling(name) != "" })
	})
	if err != nil {
		done(err)
		return
	}
	if len(removed) > 0 {
		a.env.Logger.Warn("leat: an erasure has removed files that were set aside", "files", removed)
	}
	a.committer.Scrub(func(err error) {
		if err != nil {
			done(err)
			return
		}
		for _, r := range w.relations { // if one of these is not stored, the wipe is made again
			a.committer.Submit(&op.Purge{Generation: r.Generation(), Wiped: r.Purged}, func(journal.Result, error) {})
		}
		a.committer.Submit(nil, func(_ journal.Result, err error) { done(err) })
	})
}

func (a *sealer) endGrace(w *wipe) {
	if w == a.erasures.wipe && !w.submitted {
		w.timed = false
		for _, r := range w.relations {
			a.env.EndKeepers(w.listing, r.Generation())
		}
	}
}

func (a *sealer) endWipe(m wiped) {
	if m.wipe != a.erasures.wipe {
		return
	}
	a.erasures.wipe = nil
	for _, r := range m.wipe.relations {
		if m.err != nil {
			a.failPurges(r.Generation(), m.err)
		} else if a.env.Journal.State().Relation(r.Generation()) == nil {
			delete(a.erasures.unwiped, r.Generation())
		}
	}
	if m.err != nil {
		a.report(0, erasing, m.err)
		a.restAfterFailure()
	} else {
		a.env.Resolve(failing(0, erasing))
	}
}

// failPurges fails the requests that wait for a relation.
func (a *sealer) failPurges(generation uint64, cause error) {
	a.erasures.waiting = slices.DeleteFunc(a.erasures.waiting, func(p *purgeRequest) bool {
		if slices.ContainsFunc(p.relations, func(r *journal.Relation) bool { return r.Generation() == generation }) {
			p.call.Fail(errUnfinished(cause))
		}
		return p.call.Finished()
	})
}

func errUnfinished(cause error) error {
	return messages.ErrOutcomeUnknown.Errorf("the rows are erased from every read, but files may still have them "+
		"(%v): the store goes on removing them, and the same request waits for that again", cause)
}
