package actors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// live is the actor that serves one live query. It has a plan give the first result, and
// then either feeds it its source's commits, from a subscription of its own, or has it refresh
// when any source has changed. It may block, and that holds up nobody else.
type live struct {
	store   *Store
	self    *ref
	call    *call
	request messages.Live
	ctx     context.Context
	cancel  context.CancelFunc

	resumed  *Resumed            // until it is first planned
	cut      *cut                // that it is waiting for
	shown    *messages.Schema    // the last announced
	bound    []*journal.Relation // the sources that it was last planned on
	binding  timeline.Moment     // whose columns its names mean; 0 until it is first planned
	failed   *planFailure        // why the last attempt ended, if its plan failed
	stall    toldStall
	*attempt // nil until it is planned, and after each reset
}

// attempt is one plan's life.
type attempt struct {
	plan    Plan
	shape   Shape
	sources []*journal.Relation // as the consumer's result has them, or as they were planned on
	state   *journal.State      // pinned while the first result is being given
	place   liveCursor

	feed     Flow
	waiting  []*messages.Delivery // the last is nil if the feed has ended, with failure
	failure  error
	last     messages.Commit // the position of the last cursor sent, as the source has it
	open     bool            // the last step sent has More set
	owed     messages.Commit // progress that has not been reported
	caughtUp bool
	seen     uint64 // the row inside a commit after which the feed starts, if any

	watcher
	resting bool // a timer is set, before which it neither refreshes nor reports progress
}

// To a live query. Each is ignored unless it is of the current attempt.
type (
	fed struct {
		attempt *attempt
		reply   messages.Reply
	}
	restOver struct{ attempt *attempt }
)

func (s *Store) live(c *call, r *messages.Live) error {
	if s.Planner == nil {
		return messages.ErrUnsupported.Errorf("this store runs without SQL")
	}
	if err := s.track(c); err != nil {
		return err
	}
	a := &live{store: s, call: c, request: *r}
	a.request.Params = slices.Clone(r.Params)
	a.resumed = c.from().Resumed
	if a.resumed != nil {
		a.request.After, a.stall = a.resumed.After, toldStall(a.resumed.Stalled)
	}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	s.spawn("live query", func(self *ref, _ bool) behavior {
		a.self = self
		return a
	})
	return nil
}

func (a *live) start() {
	a.call.onWake(func() {
		if a.call.ended() != nil {
			a.cancel()
		}
		a.self.send(wake{})
	})
	a.receive(wake{})
}

func (a *live) receive(message any) {
	if a.call.finished.Load() {
		return
	}
	a.note(message)
	var err error
	if a.call.ended() == nil {
		err = a.advance()
	}
	if errors.Is(err, errReset) {
		a.store.reached("live query reset")
		a.release()
		a.self.send(wake{})
		err = nil
	}
	if cause := a.call.ended(); cause != nil {
		err = cause
	}
	if err != nil {
		a.end(err)
	}
}

func (a *live) note(message any) {
	switch m := message.(type) {
	case fed:
		if delivery, ok := m.reply.(*messages.Delivery); ok && m.attempt == a.attempt {
			a.waiting = append(a.waiting, delivery)
		} else if failed, ok := m.reply.(*messages.Failed); ok && m.attempt == a.attempt {
			a.waiting, a.failure = append(a.waiting, nil), failed.Err
		}
	case *watch:
		if a.attempt != nil {
			a.heard(m)
		}
	case restOver:
		m.attempt.resting = false
	}
}

// advance does one thing, if there is one to do, and comes back for more.
func (a *live) advance() (err error) {
	if a.attempt != nil {
		// A feed says so itself, after the commits that came before.
		if err := a.checkSources(a.store.journal.State()); err != nil && (a.feed == nil || !a.call.hasCredit()) {
			return err
		}
	}
	switch {
	case !a.call.hasCredit():
		return nil
	case a.attempt == nil:
		state := a.moment()
		if state == nil {
			return nil
		}
		err = a.begin(state)
	case a.state != nil:
		err = a.opening()
	case len(a.waiting) > 0:
		err = a.absorb()
	case a.resting:
		return nil
	case a.changed:
		return a.refresh()
	case a.owed.Marker != "":
		a.send(a.owed)
		a.rest(a.store.Tuning.SweepEvery)
		return nil
	default:
		return nil
	}
	if a.attempt == nil || a.state != nil || len(a.waiting) > 0 || a.changed || a.owed.Marker != "" && !a.resting {
		a.self.send(wake{})
	}
	return err
}

func (a *live) checkSources(state *journal.State) error {
	for _, source := range a.sources {
		if state.Relation(source.Generation()) == nil {
			return catalog.ErrDropped(source.Name)
		}
	}
	return nil
}

func (a *live) rest(d time.Duration) {
	a.resting = true
	at := a.attempt
	a.store.Clock.AfterFunc(d, func() { a.self.send(restOver{at}) })
}

// send gives steps to the consumer. One with a cursor makes any progress that was owed needless.
func (a *live) send(steps ...messages.Commit) {
	for i := range steps {
		step := &steps[i]
		if step.Rows != nil {
			step.Schema, a.open = a.shape.Schema, step.More
		}
		if step.Cursor != "" {
			a.last = messages.Commit{Last: step.Last, Time: step.Time, Cursor: step.Cursor}
			step.Cursor, a.owed = a.place.wrap(step.Cursor), messages.Commit{}
		}
	}
	if len(steps) > 0 {
		a.call.reply(&messages.Delivery{ID: a.call.id, Commits: steps})
	}
}

// opening gives a page of the first result.
func (a *live) opening() error {
	inserts, more, err := a.plan.Next(a.ctx)
	if err != nil {
		return a.startOver(err, true)
	}
	if inserts.Rows.Len() > 0 {
		inserts.More, inserts.Time = true, a.state.Moment().Time()
		a.send(inserts)
	}
	if more {
		return nil
	}
	caughtUp := a.here(a.state)
	caughtUp.Marker, a.caughtUp, a.open = messages.CaughtUp, true, false
	from, stalls := caughtUp.Cursor, a.sourceStalls(a.state)
	a.send(append(a.stall.update(cmp.Or(stalls...), caughtUp), caughtUp)...)
	a.unpin()
	if a.shape.Feed == nil {
		a.watch(a.store, a.self, a.sources, stalls)
	} else {
		a.follow(messages.Start{After: from})
	}
	return nil
}

// here returns a step with the position of a view, which has the sources.
func (a *live) here(state *journal.State) messages.Commit {
	if len(a.sources) == 0 {
		return messages.Commit{Time: state.Moment().Time(), Cursor: "-"}
	}
	step := marker("", a.sources[0], a.sources[0].HeadStamp())
	if a.shape.Feed == nil {
		step.Time = state.Moment().Time()
	}
	if len(a.sources) > 1 {
		step.Last = 0
	}
	return step
}

func (a *live) unpin() {
	if state := a.state; state != nil {
		a.state = nil
		state.Unpin()
	}
}

// release ends the current attempt.
func (a *live) release() {
	at := a.attempt
	if at == nil {
		return
	}
	if plan := at.plan; plan != nil {
		at.plan = nil
		plan.Close()
	}
	if at.feed != nil {
		at.feed.Cancel()
	}
	a.unwatch(a.store)
	a.unpin()
	a.attempt = nil
}

func (a *live) end(err error) {
	if a.cut != nil {
		a.cut.giveUp()
	}
	a.release()
	a.cancel()
	a.call.fail(err)
	a.self.stop()
}

func (a *live) abandon(any) {
	a.end(messages.ErrUnavailable.Errorf("the live query's actor failed: start it again after the last cursor"))
}
