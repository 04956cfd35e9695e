package live

import (
	"errors"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// feedStart is where a feed begins.
type feedStart struct {
	messages.Start
	after uint64 // the sequence number of the cursor, if it starts at one
	seen  uint64 // the last row that the consumer has, if that is inside the next commit
}

// fed is a reply of the feed. It is ignored unless it is of the current attempt.
type fed struct {
	attempt *attempt
	reply   messages.Reply
	version *catalog.Version // of its rows
}

// follow subscribes to the source, with the columns that it had when the query was planned. That state is pinned.
func (q *query) follow(from feedStart) error {
	source, current := q.sources[0], q.attempt
	if err := q.driver.Follow(source, max(from.after, min(from.seen, source.Head()))); err != nil {
		return q.feedFailed(err)
	}
	resumed := &call.Resumed{Seen: from.seen, Stalled: string(q.stall)}
	feed := &deliver.Feed{
		Source: source, Selector: q.driver.Selector, Projection: q.driver.Projection, From: from.Start,
		History: q.driver.Feed.History,
		Origin:  &call.Origin{Scope: q.call.Origin.Scope, Peer: q.call.Origin.Peer, Resumed: resumed},
		To:      func(reply messages.Reply, version *catalog.Version) { q.self.Send(fed{current, reply, version}) },
	}
	if !q.driver.Feed.History && !source.HasRows() { // a trim takes rows out of a stream's result
		feed.First = source.First()
	}
	var start func()
	q.feed, start = q.Feeds.Feed(feed)
	start()
	return nil
}

// feedFailed returns the error with which to go on after the feed's own.
func (q *query) feedFailed(err error) error {
	// A feed may take a column that the result does not depend on, and planning again tells.
	outdated := errors.Is(err, messages.ErrTrimmed) || errors.Is(err, messages.ErrSchemaChanged)
	if outdated && !q.driver.Feed.History {
		return deliver.ErrRestart
	}
	return err
}

// absorb takes the feed's next reply.
func (q *query) absorb() error {
	next := q.waiting[0]
	q.waiting[0], q.waiting = fed{}, q.waiting[1:]
	switch reply := next.reply.(type) {
	case *messages.Failed:
		return q.feedFailed(reply.Err)
	case *messages.Delivery:
		err := q.apply(reply.Commits, next.version)
		q.feed.Handled(call.Weight(reply))
		return q.startOver(err, false)
	}
	return nil
}

// apply passes the source's steps through the plan, and sends what comes of them, up to one that fails.
func (q *query) apply(sourceSteps []messages.Commit, version *catalog.Version) (err error) {
	var steps []messages.Commit
	open, owed, none := q.open, q.owed, messages.Commit{}
	for i := range sourceSteps {
		source := &sourceSteps[i]
		var step messages.Commit
		if source.Marker == "" {
			if step, err = q.driver.Apply(q.ctx, plan.Change{Step: *source, Version: version}); err != nil {
				break
			}
		}
		step.Last, step.Time, step.Cursor, step.More = source.Last, source.Time, source.Cursor, source.More
		switch {
		case source.Marker == messages.SchemaMarker:
		case source.Marker == messages.Erased && q.driver.Feed.History:
			steps, owed = append(steps, *source), none
		case source.Marker == messages.CaughtUp && !q.caughtUp:
			step.Marker, q.caughtUp = messages.CaughtUp, true
			steps, owed = append(steps, step), none
		case source.Marker == messages.Stalled || source.Marker == messages.Resumed:
			steps, owed = append(steps, q.stall.Update(source.Reason, step)...), none
		case step.Rows.Len() > 0 || open && !step.More: // a commit that was begun is ended, even with no rows
			if step.Rows == nil {
				step.Rows = messages.NewBuilder(q.driver.Schema, messages.Limits{}).Batch()
			}
			steps, open, owed = append(steps, step), step.More, none
		case !step.More && step.Last > q.last.Last:
			owed = messages.Commit{Marker: messages.Progress, Last: step.Last, Time: step.Time, Cursor: step.Cursor}
		}
	}
	q.send(steps...)
	q.owed = owed
	return err
}
