package actors

import (
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// follow subscribes to the source, with the columns that it had when the query was planned.
func (a *live) follow(from messages.Start) {
	source, feed := a.sources[0], a.shape.Feed
	resumed := &Resumed{Seen: a.seen, Stalled: string(a.stall)}
	origin := &Origin{Access: ReadOnly, Peer: a.call.from().Peer, Resumed: resumed}
	c := &call{store: a.store, internal: true, origin: origin, sink: feedSink{a.self, a.attempt}}
	a.feed = c
	a.store.run(c, func() error {
		request := &messages.Subscribe{
			Relation: messages.Target{Name: source.Name, Generation: source.Generation()}, From: from, Selection: feed.Selection, Columns: feed.Columns,
		}
		return a.store.subscribeFor(c, request, &feeding{planned: source, feed: feed}, nil)
	})
}

// feeding is what a subscriber needs in order to serve a live query.
type feeding struct {
	planned *journal.Relation
	feed    *Feed
	merger  *table.Merger
}

// first returns the first row that a stream must still hold for the plan to be right, or 0 if any will do.
func (f *feeding) first() uint64 {
	if f == nil || f.feed.History || f.planned.HasRows() {
		return 0
	}
	return f.planned.First()
}

type feedSink struct {
	to      *ref
	attempt *attempt
}

func (s feedSink) Deliver(reply messages.Reply, _ bool) { s.to.send(fed{s.attempt, reply}) }

// errReset ends a feed whose plan can no longer follow it.
var errReset = messages.ErrUnavailable.Errorf("the live query must start afresh")

// absorb passes one delivery of the feed through the plan.
func (a *live) absorb() error {
	delivery := a.waiting[0]
	a.waiting[0], a.waiting = nil, a.waiting[1:]
	if delivery == nil {
		// A feed may take a column that the result does not depend on, and planning again tells.
		outdated := errors.Is(a.failure, messages.ErrTrimmed) || errors.Is(a.failure, messages.ErrSchemaChanged)
		if outdated && !a.shape.Feed.History {
			return errReset
		}
		return a.failure
	}
	var steps []messages.Commit
	var err error
	open, owed := a.open, a.owed
	for i := 0; i < len(delivery.Commits) && err == nil; i++ {
		source := &delivery.Commits[i]
		step := messages.Commit{}
		if source.Marker == "" {
			step, err = a.plan.Apply(a.ctx, source)
		}
		step.Last, step.Time, step.Cursor, step.More = source.Last, source.Time, source.Cursor, source.More
		switch {
		case err != nil || source.Marker == messages.SchemaMarker:
		case source.Marker == messages.CaughtUp && !a.caughtUp:
			step.Marker, a.caughtUp = messages.CaughtUp, true
			steps, owed = append(steps, step), messages.Commit{}
		case source.Marker == messages.Stalled || source.Marker == messages.Resumed:
			steps, owed = append(steps, a.stall.update(source.Reason, step)...), messages.Commit{}
		case step.Rows.Len() > 0 || open && !step.More:
			if step.Rows == nil {
				step.Rows = messages.NewBuilder(a.shape.Schema, messages.Limits{}).Batch()
			}
			steps, open, owed = append(steps, step), step.More, messages.Commit{}
		case !step.More && step.Last > a.last.Last:
			owed = messages.Commit{Marker: messages.Progress, Last: step.Last, Time: step.Time, Cursor: step.Cursor}
		}
	}
	a.send(steps...)
	a.owed = owed
	a.feed.Handled(Weight(delivery))
	return a.startOver(err, false)
}
