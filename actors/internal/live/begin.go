package live

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// errAwaitRebuild ends an attempt that is to be made again after a while.
var errAwaitRebuild = errors.New("a view must first be built afresh")

// begin plans the query in a pinned state, the first time or after a reset, and greets the consumer.
func (q *query) begin(state *journal.State) error {
	q.attempt = &attempt{
		opening: state, watcher: q.Routers.NewWatcher(q.self), viewWatcher: q.Routers.NewWatcher(q.self),
	}
	if err := checkExist(q.plannedOn, state); err != nil {
		return err
	}
	resumed := q.resumed
	q.resumed = nil
	if resumed != nil {
		if err := resumed.Check(state, messages.Target{}); err != nil {
			return err
		}
	}
	// A query that goes on is told of a stall by a marker. A new one is refused, as any read is.
	goesOn := q.shown != nil || resumed != nil || q.request.After != ""
	if goesOn {
		state = state.WithoutStalls()
	}
	if q.binding == 0 {
		q.binding = q.earlierBinding(resumed)
	}
	err := q.prepare(state)
	if goesOn && errors.Is(err, deliver.ErrNotRebuilt) {
		q.resumed = resumed
		return errAwaitRebuild
	}
	if err != nil {
		return err
	}
	if several := len(q.sources) > 1; several != q.several {
		q.several = several
		if q.Views.Completes(q.call) { // the cut was of the other kind
			q.resumed = resumed
			return deliver.ErrRestart
		}
	}
	from, err := q.resumeFrom()
	if err != nil {
		return err
	}
	if anchored := q.call.Origin.Anchored; anchored != nil && q.shown == nil {
		anchored(call.Anchor{Generations: q.driver.Sources, Bound: q.binding})
	}
	q.plannedOn = slices.Concat(q.sources, q.views)
	if len(q.sources) > 1 && q.waitOutStall(resumed) {
		return nil
	}
	q.greet(resumed, &from)
	q.started = q.request.After
	q.shown, q.request.After = q.driver.Schema, ""
	if from.Start == (messages.Start{}) {
		return nil
	}
	defer q.unpin()
	return q.follow(from)
}

// waitOutStall leaves the consumer with the result that it has, if one of the sources is behind the others, and
// reports whether it does. A result of those might show a transaction through one of them and not through another.
func (q *query) waitOutStall(resumed *call.Resumed) bool {
	behind := func(source *journal.Relation) bool {
		_, err := q.opening.Find(source.Target())
		return errors.Is(err, messages.ErrStalled)
	}
	if !slices.ContainsFunc(q.sources, behind) {
		return false
	}
	defer q.unpin()
	if greeted := q.shown != nil || resumed != nil && resumed.Greeted; !greeted {
		q.send(q.greeting())
	}
	q.shown, q.request.After = q.driver.Schema, ""
	q.last, q.noResult = q.positionIn(q.opening), true
	stalls := q.sourceStalls(q.opening)
	q.send(q.stall.Update(cmp.Or(stalls...), q.last)...)
	q.awaitChange(q.opening, stalls, 0)
	return true
}

// earlierBinding returns the binding of the query that this one carries on, or 0 if it is new.
func (q *query) earlierBinding(resumed *call.Resumed) timeline.Moment {
	if resumed != nil {
		return resumed.Bound
	}
	was, _, err := unwrap(q.request.After)
	if err != nil { // resumeFrom refuses a cursor that is not one
		return 0
	}
	return was.binding
}

// prepare gives the attempt its plan, which must have all the columns that the consumer has been shown.
func (q *query) prepare(state *journal.State) (err error) {
	statement := plan.Statement{Text: q.request.SQL, Bound: q.binding, Params: q.request.Params, State: state}
	statement.Ordered = true
	if failed := q.failed; failed != nil {
		q.failed = nil
		if err := q.checkPlainQuery(statement, failed); err != nil {
			return err
		}
		statement.Recompute = failed.atStart
	}
	q.driver, err = plan.Start(q.ctx, q.Planner, statement)
	if q.shown != nil && errors.Is(err, messages.ErrInvalid) {
		return messages.ErrSchemaChanged.Errorf(
			"after a migration the query no longer holds: %s", messages.ErrInvalid.Wrap(err).Message)
	}
	if err != nil {
		return err
	}
	for _, generation := range q.driver.Sources {
		q.sources = append(q.sources, q.opening.Relation(generation))
	}
	for _, generation := range q.driver.Views {
		q.views = append(q.views, q.opening.Relation(generation))
	}
	q.watchViews()
	q.binding = cmp.Or(q.binding, min(journal.BindingOf(slices.Concat(q.sources, q.views)...), state.Moment()))
	q.prefix = prefixOf(q.driver.Shape, q.sources, q.views, q.binding)
	for i := 0; q.shown != nil && i < q.shown.Len(); i++ {
		if name := q.shown.Column(i).Name; q.driver.Schema.Index(name) < 0 {
			return messages.ErrSchemaChanged.Errorf("the column %q was dropped", name)
		}
	}
	return nil
}

// planFailure is an error of a plan with a feed, which the plain query may not have.
type planFailure struct {
	cause   error
	atStart bool // it was in the first result, so the same plan would fail again
}

// startOver returns the error with which to go on after a plan's own.
func (q *query) startOver(err error, atStart bool) error {
	if !q.driver.MayNotRecur(err) {
		return err
	}
	q.failed = &planFailure{cause: err, atStart: atStart}
	return deliver.ErrRestart
}

// checkPlainQuery runs it after a failure, so that a consumer is not told to forget its result only to get an error.
func (q *query) checkPlainQuery(statement plan.Statement, failed *planFailure) error {
	statement.Recompute = true
	plain, err := plan.Start(q.ctx, q.Planner, statement)
	if err == nil {
		defer plain.Close()
		_, _, err = plain.Next(q.ctx)
	}
	// The first commit that failed says more than a later state, or than a result too large to run.
	if errors.Is(err, messages.ErrTooLarge) || errors.Is(err, messages.ErrInvalid) && !failed.atStart {
		return failed.cause
	}
	return err
}

// resumeFrom returns where the feed starts, or no start if the result is to be given first.
func (q *query) resumeFrom() (feedStart, error) {
	feed := q.driver.Feed
	history := feed != nil && feed.History
	if q.request.After == "" {
		return feedStart{Start: messages.Start{Beginning: history}}, nil
	}
	was, inner, err := unwrap(q.request.After)
	if err == nil && was.query != q.prefix.query {
		err = messages.ErrInvalid.Errorf("the cursor belongs to another query, or to other parameters")
	}
	redefined := len(q.views) > 0 && was.shape != q.prefix.shape // so it may have read other relations
	if err != nil || len(q.sources) == 0 || redefined {
		return feedStart{}, err
	}
	source, at, err := q.opening.WithoutStalls().Resume(messages.Target{Name: q.sources[0].Name}, inner)
	if err != nil {
		return feedStart{}, err
	}
	trimmed, erased := at.Last < source.Trimmed.Last, at.Last < source.Erased
	switch {
	case was.generations != q.prefix.generations:
		return feedStart{}, messages.ErrDropped.Errorf(
			"the cursor is from before one of the query's relations was dropped")
	case history && trimmed:
		return feedStart{}, source.ErrTrimmed()
	case feed == nil, !history && (!feed.Resumes || was.shape != q.prefix.shape || trimmed || erased):
		return feedStart{}, nil
	}
	return feedStart{Start: messages.Start{After: inner}, after: at.Last}, nil
}

// greet sends the schema, and a reset if the consumer has a result that it must forget. One that only
// carries on from an earlier connection is sent nothing.
func (q *query) greet(resumed *call.Resumed, from *feedStart) {
	greeting, reset := q.greeting(), messages.Commit{Marker: messages.Reset}
	greeted := resumed != nil && resumed.Greeted
	switch {
	case greeted && from.Start != messages.Start{}:
		q.caughtUp, q.open, from.seen = resumed.CaughtUp, resumed.Seen != 0, resumed.Seen
		if q.shown != nil { // it goes on with wider columns: see keepPlace
			q.send(greeting)
		}
	case greeted, q.shown != nil:
		q.send(reset, greeting)
	case q.request.After != "" && from.After == "":
		q.send(greeting, reset, greeting) // the schema always comes first, and always follows a reset
	default:
		q.send(greeting)
	}
}

func (q *query) greeting() messages.Commit {
	shape := q.driver.Shape
	return messages.Commit{
		Marker: messages.SchemaMarker, Schema: shape.Schema,
		Key: shape.Key, Order: shape.Order, PartialOrder: shape.PartialOrder,
	}
}
