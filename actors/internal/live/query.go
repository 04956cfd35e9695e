// Package live serves live queries. Each is an actor that has a plan give the first result, and then keeps that up to
// date in one of two ways: it feeds the plan its source's commits (feed.go), or has it run again when any source
// has changed (refresh.go). It may block, and that holds up nobody else.
package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Views is the views and transforms that a query may read. It is a [derive.Maintainers].
type Views interface {
	StallOf(generation uint64) string
	CutForSQL(reader *run.Call, sql string, several bool, notify func()) deliver.Cut
	// Completes reports whether a follower works out a reader's cuts by itself. Only then does several change one.
	Completes(reader *run.Call) bool
}

// Feeds subscribes to a query's source. It is a [deliver.Subscriptions].
type Feeds interface {
	Feed(*deliver.Feed) (flow call.Flow, start func())
}

// Queries starts those of a store.
type Queries struct {
	Env     *run.Env
	Planner plan.Planner // nil in a store with no SQL
	Views   Views
	Feeds   Feeds
	Routers *deliver.Routers
}

// Start serves a live query. It does not block.
func (all *Queries) Start(c *run.Call, r *messages.Live) error {
	if all.Planner == nil {
		return plan.ErrNoSQL
	}
	if err := c.Track(); err != nil {
		return err
	}
	q := &query{Queries: all, call: c, request: *r, resumed: c.Origin.Resumed}
	q.request.Params = slices.Clone(r.Params)
	if q.resumed != nil {
		q.request.After, q.stall = q.resumed.After, deliver.KnownStall(q.resumed.Stalled)
	}
	q.ctx, q.cancel = context.WithCancel(context.Background())
	all.Env.Spawn("live query", func(self *run.Ref, _ bool) run.Behavior {
		q.self = self
		return q
	})
	return nil
}

// query is the actor.
type query struct {
	*Queries
	self    *run.Ref
	call    *run.Call
	request messages.Live
	ctx     context.Context
	cancel  context.CancelFunc

	resumed   *call.Resumed       // until it is first planned
	cut       deliver.Cut         // that it is waiting for
	shown     *messages.Schema    // the last announced
	plannedOn []*journal.Relation // its sources, when it was last planned
	binding   timeline.Moment     // whose columns its names mean; 0 until it is first planned
	failed    *planFailure        // why the last attempt ended, if its plan failed
	several   bool                // it had more than one source when it was last planned
	stall     deliver.KnownStall
	*attempt  // nil until it is planned, and after each reset
}

// attempt is one plan's life.
type attempt struct {
	driver  *plan.Driver
	sources []*journal.Relation // as the consumer's result has them, or as they were planned on
	views   []*journal.Relation // the plain ones that it was planned on
	opening *journal.State      // pinned while the first result is being given
	prefix  cursorPrefix
	started messages.Cursor // after which it began, if any

	last     messages.Commit // the position of the last cursor sent, as the source has it
	open     bool            // the last step sent has More set
	owed     messages.Commit // progress that has not been reported
	caughtUp bool
	noResult bool // it began during a stall, so it starts over after that
	resting  bool // a timer is set, before which it neither refreshes nor reports progress

	feed    call.Flow
	waiting []fed // from the feed, in order
	watcher *deliver.Watcher
	// viewWatcher only wakes the actor, which looks at its views each time.
	viewWatcher *deliver.Watcher
}

// restOver is ignored unless it is of the current attempt.
type restOver struct{ attempt *attempt }

func (q *query) Start() {
	q.call.OnWake(func() {
		if q.call.Ended() != nil {
			q.cancel()
		}
		q.self.Wake()
	})
	q.Receive(run.Wake{})
}

func (q *query) Receive(message any) {
	if q.call.Finished() {
		return
	}
	switch m := message.(type) {
	case fed:
		if m.attempt == q.attempt {
			q.waiting = append(q.waiting, m)
		}
	case *deliver.Watch:
		if q.attempt != nil {
			q.watcher.Heard(m)
		}
	case restOver:
		m.attempt.resting = false
	}
	var err error
	if q.call.Ended() == nil {
		err = q.advance()
	}
	if errors.Is(err, deliver.ErrRestart) {
		q.Env.Reach("live query reset")
		q.keepPlace()
		q.endAttempt()
		q.self.Wake()
		err = nil
	}
	if err = cmp.Or(q.call.Ended(), err); err != nil {
		q.end(err)
	}
}

// keepPlace has the next attempt at a history go on from where this one is, as nothing that it gave has changed.
func (q *query) keepPlace() {
	if q.attempt == nil || q.feed == nil || !q.driver.Feed.History {
		return
	}
	q.request.After, q.resumed = q.started, &call.Resumed{Greeted: true, CaughtUp: q.caughtUp}
	if q.last.Cursor != "" {
		q.request.After = q.prefix.wrap(q.last.Cursor)
	}
}

// advance does one thing, if there is one to do, and comes back for more.
func (q *query) advance() (err error) {
	if q.attempt != nil {
		if err := q.checkViews(q.Env.Journal.State()); err != nil {
			return err
		}
		// A feed says so itself, after the commits that came before.
		dropped := checkExist(q.sources, q.Env.Journal.State())
		if dropped != nil && (q.feed == nil || !q.call.HasCredit()) {
			return dropped
		}
	}
	switch {
	case !q.call.HasCredit():
		if q.attempt != nil {
			q.call.Keeps(q.opening)
		}
		return nil
	case q.attempt == nil:
		state := q.now()
		if state == nil {
			return nil
		}
		err = q.begin(state)
		if errors.Is(err, errAwaitRebuild) {
			q.endAttempt()
			q.Env.Clock.AfterFunc(q.Env.Tuning.ProgressEvery, q.self.Wake)
			return nil
		}
	case q.opening != nil:
		err = q.giveFirstResult()
	case len(q.waiting) > 0:
		err = q.absorb()
	case q.resting:
		return nil
	case q.watcher.Changed:
		return q.refresh()
	case q.owed.Marker != "":
		q.send(q.owed)
		q.rest(q.Env.Tuning.ProgressEvery)
		return nil
	default:
		return nil
	}
	if q.opening != nil || len(q.waiting) > 0 || q.watcher.Changed || q.owed.Marker != "" && !q.resting {
		q.self.Wake()
	}
	return err
}

func checkExist(sources []*journal.Relation, state *journal.State) error {
	for _, source := range sources {
		if state.Relation(source.Generation()) == nil {
			return catalog.ErrDropped(source.Name)
		}
	}
	return nil
}

// now returns this moment, pinned, with the views that the query names as of it. If those
// are behind it returns nil, and the actor is woken to ask again.
func (q *query) now() *journal.State {
	if q.cut == nil {
		q.cut = q.Views.CutForSQL(q.call, q.request.SQL, q.several, q.self.Wake)
		q.cut.Start()
	}
	state := q.cut.Take()
	if state == nil {
		return nil
	}
	q.cut = nil
	return state.Narrowed(q.call.Origin.Scope)
}

func (q *query) rest(d time.Duration) {
	q.resting = true
	over := restOver{q.attempt}
	q.Env.Clock.AfterFunc(d, func() { q.self.Send(over) })
}

// send gives steps to the consumer. One with a cursor makes any progress that was owed needless.
func (q *query) send(steps ...messages.Commit) {
	for i := range steps {
		step := &steps[i]
		if step.Rows != nil {
			step.Schema, q.open = q.driver.Schema, step.More
		}
		if step.Cursor != "" {
			q.last = messages.Commit{Last: step.Last, Time: step.Time, Cursor: step.Cursor}
			step.Cursor, q.owed = q.prefix.wrap(step.Cursor), messages.Commit{}
		}
	}
	if len(steps) > 0 {
		q.call.Reply(&messages.Delivery{ID: q.call.ID, Commits: steps})
	}
}

// giveFirstResult gives a page of it. After the last, it begins to follow the sources.
func (q *query) giveFirstResult() error {
	inserts, more, err := q.driver.Next(q.ctx)
	if err != nil {
		return q.startOver(err, true)
	}
	if inserts.Rows.Len() > 0 {
		inserts.More, inserts.Time = true, q.opening.Moment().Time()
		q.send(inserts)
	}
	if more {
		return nil
	}
	caughtUp := q.positionIn(q.opening)
	caughtUp.Marker, q.caughtUp, q.open = messages.CaughtUp, true, false
	stalls := q.sourceStalls(q.opening)
	q.send(append(q.stall.Update(cmp.Or(stalls...), caughtUp), caughtUp)...)
	defer q.unpin()
	if q.driver.Feed == nil {
		q.watchSources(q.opening, stalls)
		return nil
	}
	return q.follow(feedStart{Start: messages.Start{After: caughtUp.Cursor}, after: caughtUp.Last})
}

// positionIn returns a step with the position of a state, which has the attempt's sources.
func (q *query) positionIn(state *journal.State) messages.Commit {
	if len(q.sources) == 0 {
		return messages.Commit{Time: state.Moment().Time(), Cursor: "-"}
	}
	first := q.sources[0].Stored()
	step := deliver.Marker("", first, first.HeadStamp())
	if q.driver.Feed == nil {
		step.Time = state.Moment().Time()
	}
	if len(q.sources) > 1 {
		step.Last = 0
	}
	return step
}

func (q *query) unpin() {
	if state := q.opening; state != nil {
		q.opening = nil
		q.call.Keeps(nil)
		state.Unpin()
	}
}

func (q *query) endAttempt() {
	if q.attempt == nil {
		return
	}
	if driver := q.driver; driver != nil {
		q.driver = nil
		driver.Close()
	}
	if q.feed != nil {
		q.feed.Cancel()
	}
	q.watcher.Stop()
	q.viewWatcher.Stop()
	q.unpin()
	q.attempt = nil
}

func (q *query) end(err error) {
	if q.cut != nil {
		q.cut.GiveUp()
	}
	q.endAttempt()
	q.cancel()
	q.call.Fail(err)
	q.self.Stop()
}

func (q *query) Abandon(any) {
	q.end(messages.ErrUnavailable.Errorf("the live query's actor failed: start it again after the last cursor"))
}
