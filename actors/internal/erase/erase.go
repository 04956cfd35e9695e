// Package erase finds all that must go when a user erases rows, and sees the erasure through.
//
// A round searches while writers carry on. It then has the streams to itself, searches what they wrote meanwhile, and
// commits one operation for all of the relations, with their timers and parked changes. That is all that a crash must
// not split: views follow by themselves, and the sealer clears the files. A second round takes what transforms had
// on its way during the first.
//
// Start with [Eraser.Erase].
package erase

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/seal"
	"github.com/leatdb/leat/actors/internal/ship"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// Eraser serves a store's erasures.
type Eraser struct {
	Env     *run.Env
	Streams *commit.Streams
	Views   *derive.Maintainers
	Sealer  *seal.Sealer
	Shipper *ship.Shipper
	Copier  plan.Copier // may be nil
	// AwaitWipes is set in a cluster. It gives the addresses of the nodes that may still have erased rows.
	AwaitWipes func(done func(pending []string))
}

const (
	rounds = 2
	// An erasure pauses so many times for a view that fails to be tried again or emptied, and for queries to stop
	// spilling.
	mostPauses = 300
	pauseTime  = 100 * time.Millisecond
)

// erasure is one request. Its steps follow one another, each on the goroutine where the one before it ended.
type erasure struct {
	*Eraser
	plan.Erasure
	call *run.Call

	scope    *scope
	searches map[uint64]*search // by generation
	round    int                // how many have ended
	pauses   int
	stored   bool   // something may have been erased
	erased   uint64 // from the relation that it names
}

// Erase finishes a call with Done once no file has the rows. The call must have no state pinned.
func (e *Eraser) Erase(c *run.Call, request plan.Erasure) (err error) {
	if request.Cascade && request.Only {
		return messages.ErrInvalid.Errorf("an erasure takes Only or Cascade, and not both")
	}
	named, err := e.Streams.Alterable(request.Relation)
	if err != nil {
		return err
	}
	request.Relation.Generation = named.Generation()
	one := &erasure{Eraser: e, Erasure: request, call: c, searches: map[uint64]*search{}}
	if one.scope, err = scopeOf(e.Env.Journal.State(), request); err != nil {
		return err
	}
	if err := c.Track(); err != nil {
		return err
	}
	one.awaitViews()
	return nil
}

// then has begin serve a call of the store's own, and next go on from its outcome.
func (e *erasure) then(begin func(*run.Call) error, next func()) {
	e.thenUnless(nil, begin, next)
}

// thenUnless is then, except that the round begins again after an error.
func (e *erasure) thenUnless(again error, begin func(*run.Call) error, next func()) {
	inner := e.Env.NewInternalCall(call.OnLast(func(reply messages.Reply) {
		e.call.Continue(func() error {
			switch err := call.Failure(context.Background(), reply); {
			case err == nil:
				next()
			case again != nil && errors.Is(err, again):
				e.search()
			default:
				return e.explain(err)
			}
			return nil
		})
	}))
	e.call.PassEndTo(inner)
	inner.Open(func() error {
		if cause := inner.Ended(); cause != nil {
			return cause
		}
		return begin(inner)
	})
}

func (e *erasure) explain(cause error) error {
	switch {
	case e.stored && !errors.Is(cause, messages.ErrOutcomeUnknown):
		return messages.ErrOutcomeUnknown.Errorf(
			"the erasure was committed, but was not seen through (%v): run it again to be sure of it", cause)
	case errors.Is(cause, context.Canceled):
		return run.ErrCancelled
	}
	return cause
}

// blocking returns the beginning of a call that does some work on an actor of its own.
func blocking(work func(context.Context) error) func(*run.Call) error {
	return func(c *run.Call) error {
		return c.Read(func(ctx context.Context) (run.Output, error) { return run.Output{}, work(ctx) })
	}
}

// awaitViews lets the views and transforms that follow the relations catch up, and then goes on.
func (e *erasure) awaitViews() {
	followers := e.scope.followers
	wanted := func(_ *journal.State, r *journal.Relation) bool { return slices.Contains(followers, r.Generation()) }
	cut := func(c *run.Call) error {
		return e.Views.AfterCut(c, wanted, func() error {
			c.Finish(new(messages.Done))
			return nil
		})
	}
	e.then(cut, func() {
		switch view := e.Views.HoldingErased(wanted); {
		case view != nil && e.round > 0:
			e.Views.CatalogChanged()
			e.pause(messages.ErrUnavailable.Errorf("the view %q could not be built again", view.Name), e.awaitViews)
		case e.round < rounds:
			e.search()
		default:
			e.clearFiles()
		}
	})
}

// pause goes on after a while, or fails with an error if it has done that too often.
func (e *erasure) pause(tooLong error, next func()) {
	e.then(func(c *run.Call) error {
		e.pauses++
		if e.pauses > mostPauses {
			return tooLong
		}
		e.Env.Clock.AfterFunc(pauseTime, func() { c.Finish(new(messages.Done)) })
		return nil
	}, next)
}

// search does most of a round's reading. It goes twice, so that little is left for when writers wait.
func (e *erasure) search() {
	once := func(ctx context.Context) (err error) {
		state := e.Env.Journal.Pin()
		defer state.Unpin()
		if e.scope, err = scopeOf(state, e.Erasure); err != nil {
			return err
		}
		_, err = e.find(ctx, state, e.scope)
		return err
	}
	e.then(blocking(func(ctx context.Context) error {
		if err := once(ctx); err != nil {
			return err
		}
		return once(ctx)
	}), e.commit)
}

func (e *erasure) commit() {
	var erase *op.Erase
	last := func(state *journal.State) (*op.Erase, error) {
		now, err := scopeOf(state, e.Erasure)
		if err != nil {
			return nil, err
		}
		if !slices.Equal(generationsOf(now.written()), generationsOf(e.scope.written())) {
			return nil, journal.ErrOutdated
		}
		erase, err = e.find(context.Background(), state, now)
		return erase, err
	}
	begin := func(c *run.Call) error { return e.Streams.Erase(c, e.scope.written(), last) }
	e.thenUnless(journal.ErrOutdated, begin, func() {
		e.round++
		if erase != nil {
			e.noteStored(erase)
		}
		e.awaitViews()
	})
}

func (e *erasure) noteStored(erase *op.Erase) {
	e.stored = true
	for _, part := range erase.Parts {
		if part.Generation == e.Relation.Generation {
			e.erased += uint64(part.Rows.Len())
		}
	}
	for _, s := range e.searches {
		s.committed()
	}
}

// clearFiles waits for the sealer, which waits for every read of the erased rows. So no copy of them is then in use.
func (e *erasure) clearFiles() {
	var gone func() bool
	dropCopies := blocking(func(context.Context) error {
		gone = e.Copier.DropErased(e.Env.Journal.State())
		return nil
	})
	e.then(e.Sealer.Purge, func() {
		if e.Copier == nil {
			e.finish()
			return
		}
		e.then(dropCopies, func() { e.awaitSpills(gone) })
	})
}

var errSpilled = messages.ErrOutcomeUnknown.Errorf("the rows are erased, but a query that is still running holds a " +
	"spill file which may have them: run the erasure again once that query has ended")

// awaitSpills finishes once the files that SQL had spilled to are gone.
func (e *erasure) awaitSpills(gone func() bool) {
	var cleared bool
	look := blocking(func(context.Context) error {
		cleared = gone()
		return nil
	})
	e.then(look, func() {
		if cleared {
			e.finish()
		} else {
			e.pause(errSpilled, func() { e.awaitSpills(gone) })
		}
	})
}

// finish answers once the archive, if there is one, has nothing from before, and a cluster's nodes have had their time.
func (e *erasure) finish() {
	answer := func(pending []string) {
		receipt := messages.Receipt{Erased: e.erased, PendingNodes: messages.Addresses(strings.Join(pending, ","))}
		e.call.Finish(&messages.Done{ID: e.call.ID, Receipt: receipt})
	}
	e.then(e.Shipper.Erase, func() {
		if e.AwaitWipes == nil {
			answer(nil)
		} else {
			e.AwaitWipes(answer)
		}
	})
}
