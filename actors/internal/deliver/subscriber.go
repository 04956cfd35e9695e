package deliver

import (
	"slices"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// subscriber is the actor that serves one subscription. It reads storage until it is
// at the head, then joins the router. Out of credit, it leaves, and later reads again.
// So for a slow consumer it keeps only a position.
type subscriber struct {
	*Subscriptions
	self       *run.Ref
	call       *run.Call
	name       string
	generation uint64
	bound      binding
	from       messages.Start
	since      time.Time // the start that was asked for, if that is a time
	ledger     *ledger   // if it is named
	feed       *feedSink // if it serves a live query

	at       read.Page        // every matching change up to its position has been delivered
	told     uint64           // the end of the last step delivered, which the position may be past
	version  *catalog.Version // the last one announced
	caughtUp bool
	stall    KnownStall
	cut      Cut     // set while caught_up waits for the relation's views and transforms
	member   *member // set while joining or joined
	gauge    gauge
}

func (a *subscriber) Start() {
	a.call.OnWake(a.self.Wake)
	// On a new connection, only a cut shows whether a stall that the consumer knows of still holds.
	unsure := !a.caughtUp || a.stall != ""
	if unsure && a.feed == nil && !a.call.Finished() && len(a.env.Journal.State().Writers(a.generation)) > 0 {
		a.cut = a.writers.CutFor(a.call, []uint64{a.generation}, a.self.Wake)
		a.cut.Start()
	}
	a.Receive(run.Wake{})
}

func (a *subscriber) Receive(message any) {
	if a.call.Finished() {
		return
	}
	err := a.call.Ended()
	if err == nil {
		err = a.handle(message)
	}
	if err != nil {
		a.end(err)
	}
	a.gauge.position.Store(a.at.Position)
	a.gauge.joined.Store(a.member != nil)
}

func (a *subscriber) handle(message any) error {
	switch m := message.(type) {
	case run.Wake:
		if err := a.takeCut(); err != nil {
			return err
		}
		if a.member == nil {
			return a.catchUp()
		}
	case joined:
		if m.member == a.member {
			return a.closeGap(m.head)
		}
	case routed:
		if m.member == a.member {
			return a.forward(m)
		}
	case evicted:
		if m.member == a.member {
			a.member, a.at.Position = nil, max(a.at.Position, m.through)
			return a.catchUp()
		}
	}
	return nil
}

// forward passes on what the router has sent.
func (a *subscriber) forward(m routed) error {
	if !a.call.HasCredit() {
		a.env.Reach("subscriber out of credit")
		a.leave()
		return nil
	}
	a.at.Position = m.through.Last
	if len(m.commits) > 0 {
		return a.deliver(m.commits...)
	}
	relation := a.env.Journal.State().Relation(a.generation)
	if relation == nil { // it has been dropped, and its last commits may still be in the mailbox
		return nil
	}
	return a.deliver(Marker(messages.Progress, relation, m.through))
}

// Marker returns a step with no rows, at a place in a relation.
func Marker(kind messages.Marker, relation *journal.Relation, at timeline.Stamp) messages.Commit {
	return messages.Commit{Marker: kind, Last: at.Last, Time: at.Time.Time(), Cursor: relation.Cursors().After(at)}
}

// deliver sends steps whose rows are of the subscriber's version. It does not change them: they may be shared.
func (a *subscriber) deliver(steps ...messages.Commit) error {
	steps = a.withoutEarly(steps)
	if len(steps) == 0 {
		return nil
	}
	if a.feed != nil {
		a.feed.version = a.version
	} else if p := a.bound.applied(); p != nil && !p.Keeps(a.version) {
		steps = slices.Clone(steps)
		for i := range steps {
			if err := p.Step(a.version, &steps[i]); err != nil {
				return err
			}
		}
	}
	if a.ledger != nil {
		if place, moved := a.ledger.delivered(steps); moved {
			a.committer.Submit(a.ledger.storing(place), ignoreOutcome)
		}
	}
	a.told = max(a.told, steps[len(steps)-1].Last)
	a.call.Reply(&messages.Delivery{ID: a.call.ID, Commits: steps})
	return nil
}

func ignoreOutcome(journal.Result, error) {}

// withoutEarly leaves out the commits from before the time that was asked for, but for the last one's cursor.
// A commit gets its time before it is synced, so one that was in flight at the start may be earlier than that.
func (a *subscriber) withoutEarly(steps []messages.Commit) []messages.Commit {
	isCommit := func(step *messages.Commit) bool { return step.Marker == "" || step.Marker == messages.Erased }
	for len(steps) > 0 && isCommit(&steps[0]) && steps[0].Time.Before(a.since) {
		early := &steps[0]
		if len(steps) == 1 && !early.More {
			return []messages.Commit{
				{Marker: messages.Progress, Last: early.Last, Time: early.Time, Cursor: early.Cursor},
			}
		}
		steps = steps[1:]
	}
	return steps
}

func (a *subscriber) relation(state *journal.State) (*journal.Relation, error) {
	if r := state.Relation(a.generation); r != nil {
		return r, nil
	}
	return nil, catalog.ErrDropped(a.name)
}

func (a *subscriber) leave() {
	if a.member != nil {
		a.routers.actors.Send(a.generation, leave{a.member})
		a.member = nil
	}
}

func (a *subscriber) end(err error) {
	if a.cut != nil {
		a.cut.GiveUp()
	}
	a.leave()
	a.call.Fail(adviseReset(a.gauge.name, err))
	a.self.Stop()
}

var errActorFailed = messages.ErrUnavailable.Errorf(
	"the subscription's actor failed: subscribe again after the last cursor")

func (a *subscriber) Abandon(any) { a.end(errActorFailed) }
