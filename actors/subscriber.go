package actors

import (
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// wake tells a subscriber or a reader to look at its call again, and carry on if it can.
type wake struct{}

// subscriber is the actor that serves one subscription. It reads storage until it is
// at the head, then joins the router. Out of credit, it leaves, and later reads again.
// So it holds nothing for a consumer that is behind but its position.
type subscriber struct {
	store      *Store
	self       *ref
	call       *call
	name       string
	generation uint64
	selector   *read.Selector
	projection *read.Projection // if set, the columns are fixed
	bound      *catalog.Version // whose columns those two name
	ledger     *ledger          // if it is named
	feeding    *feeding
	since      time.Time // the start, if that is a time
	from       messages.Start

	at       read.Page        // every matching change up to its position has been delivered
	told     uint64           // the end of the last step delivered, which the position may be past
	version  *catalog.Version // the last one announced
	caughtUp bool
	stall    toldStall
	cut      *cut    // set while caught_up waits for the relation's views and transforms
	member   *member // set while joining or joined
	gauge    gauge
}

func (a *subscriber) start() {
	a.call.onWake(func() { a.self.send(wake{}) })
	// After a restart, only a cut shows whether a stall that the consumer knows of still holds.
	unsure := !a.caughtUp || a.stall != ""
	if unsure && a.feeding == nil && !a.call.finished.Load() && len(a.store.journal.State().Writers(a.generation)) > 0 {
		a.awaitWriters()
	}
	a.receive(wake{})
}

func (a *subscriber) receive(message any) {
	if a.call.finished.Load() {
		return
	}
	err := a.call.ended()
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
	case wake:
		if a.cut != nil {
			if err := a.takeCut(); err != nil {
				return err
			}
		}
		if a.member == nil {
			return a.read()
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
			return a.read()
		}
	}
	return nil
}

func (a *subscriber) relation(state *journal.State) (*journal.Relation, error) {
	if r := state.Relation(a.generation); r != nil {
		return r, nil
	}
	return nil, catalog.ErrDropped(a.name)
}

// read delivers a page from storage. At the head it joins the router.
func (a *subscriber) read() error {
	stall := a.store.crew.stallOf(a.generation) // first, so that the view has all that came before it changed
	state := a.store.journal.Pin()
	defer state.Unpin()
	relation, err := a.relation(state)
	if err != nil || !a.call.hasCredit() {
		return err
	}
	if first := a.feeding.first(); first != 0 && first != relation.First() {
		return errReset
	}
	if a.version == nil {
		if err := a.greet(relation); err != nil {
			return err
		}
	}
	through, next := relation.Head(), relation.VersionAfter(a.version)
	if next != nil {
		through = next.Since.Last
	}
	steps, err := a.replay(relation, through)
	if err != nil {
		return err
	}
	atEnd := a.at.Position >= through
	switch {
	case !atEnd || next != nil:
	case !a.caughtUp && a.cut == nil:
		if len(steps) == 1 && steps[0].Marker == messages.Progress {
			steps = nil
		}
		caughtUp := marker(messages.CaughtUp, relation, relation.HeadStamp())
		a.caughtUp, steps = true, append(append(steps, a.stall.update(stall, caughtUp)...), caughtUp)
	case a.cut == nil && stall != string(a.stall):
		steps = append(steps, a.stall.update(stall, marker("", relation, relation.HeadStamp()))...)
	case a.caughtUp && len(steps) == 0 && a.told < through: // it left the router before a sweep
		steps = append(steps, marker(messages.Progress, relation, relation.HeadStamp()))
	}
	if err = a.deliver(steps); err == nil && atEnd && next != nil {
		err = a.migrate(next)
	}
	if err != nil {
		return err
	}
	if !atEnd || next != nil {
		a.self.send(wake{})
		return nil
	}
	a.member = &member{
		subscriber: a.self, selector: a.selector, version: a.version, first: a.feeding.first(), stall: stall,
	}
	if !a.store.relations.toRouter(a.generation, join{a.member}) {
		return catalog.ErrDropped(a.name)
	}
	return nil
}

func (a *subscriber) migrate(next *catalog.Version) error {
	if err := read.CheckMigration(a.projection, a.selector, a.version, next); err != nil {
		return err
	}
	a.version = next
	if a.projection != nil {
		return nil
	}
	return a.deliver([]messages.Commit{{Marker: messages.SchemaMarker, Schema: next.Schema}})
}

// replay reads one page towards through, and moves the position past it. If nothing
// in the page matches, its one step is progress, unless that would be inside a commit.
func (a *subscriber) replay(relation *journal.Relation, through uint64) ([]messages.Commit, error) {
	if a.at.Position >= through {
		return nil, nil
	}
	page, err := read.Replay(relation, a.selector, a.at, through, a.store.Tuning.PageBytes)
	if err != nil {
		return nil, err
	}
	steps := page.Steps
	page.Steps = nil
	a.at = page
	switch {
	case page.Open:
		a.store.reached("commit delivered in parts")
	case page.Position < page.End.Last:
	case len(steps) == 0 || a.caughtUp && page.Position == through && steps[len(steps)-1].Last < through:
		steps = append(steps, marker(messages.Progress, relation, page.End))
	}
	return steps, nil
}

// closeGap reads what was committed between reaching the head and joining. The router's
// commits wait in the mailbox meanwhile, so it allows itself one page.
func (a *subscriber) closeGap(head uint64) error {
	if a.at.Position == head {
		return nil
	}
	a.store.reached("gap between replay and live")
	state := a.store.journal.Pin()
	defer state.Unpin()
	relation, err := a.relation(state)
	if err != nil {
		return err
	}
	if a.call.hasCredit() {
		steps, err := a.replay(relation, head)
		if err == nil {
			err = a.deliver(steps)
		}
		if err != nil {
			return err
		}
	}
	if a.at.Position < head {
		a.store.reached("gap too wide to stay joined")
		a.leave()
		a.self.send(wake{})
	}
	return nil
}

func (a *subscriber) forward(m routed) error {
	if !a.call.hasCredit() {
		a.store.reached("subscriber out of credit")
		a.leave()
		return nil
	}
	a.at.Position = m.through.Last
	if len(m.commits) > 0 {
		return a.deliver(m.commits)
	}
	relation, err := a.relation(a.store.journal.State())
	if err != nil {
		return err
	}
	return a.deliver([]messages.Commit{marker(messages.Progress, relation, m.through)})
}

func marker(kind messages.Marker, relation *journal.Relation, at timeline.Stamp) messages.Commit {
	return messages.Commit{Marker: kind, Last: at.Last, Time: at.Time.Time(), Cursor: relation.Cursors().After(at)}
}

// deliver sends steps whose rows are of the subscriber's version. It does not change them: they may be shared.
func (a *subscriber) deliver(steps []messages.Commit) error {
	// A commit gets its time before it is synced, so one that was in flight at the start
	// may be earlier than that. Only its cursor is passed on.
	for len(steps) > 0 && steps[0].Marker == "" && steps[0].Time.Before(a.since) {
		early := steps[0]
		steps = steps[1:]
		if len(steps) == 0 && !early.More {
			steps = []messages.Commit{{Marker: messages.Progress, Last: early.Last, Time: early.Time, Cursor: early.Cursor}}
		}
	}
	if len(steps) == 0 {
		return nil
	}
	if merging := a.feeding != nil && a.feeding.merger != nil; merging || a.projection != nil && !a.projection.Keeps(a.version) {
		steps = slices.Clone(steps)
		for i := range steps {
			if merging && steps[i].Rows.Len() > 0 {
				a.feeding.merger.Merge(a.version, &steps[i])
			}
			if err := a.projection.Step(a.version, &steps[i]); err != nil {
				return err
			}
		}
	}
	if a.ledger != nil {
		if place, moved := a.ledger.delivered(steps); moved {
			a.store.submit(&op.Acknowledge{Generation: a.ledger.generation, Place: place}, func(journal.Result, error) {})
		}
	}
	a.told = max(a.told, steps[len(steps)-1].Last)
	a.call.reply(&messages.Delivery{ID: a.call.id, Commits: steps})
	return nil
}

func (a *subscriber) leave() {
	if a.member != nil {
		a.store.relations.toRouter(a.generation, leave{a.member})
		a.member = nil
	}
}

func (a *subscriber) end(err error) {
	if a.cut != nil {
		a.cut.giveUp()
	}
	a.leave()
	a.call.fail(err)
	a.self.stop()
}

func (a *subscriber) abandon(any) {
	a.end(messages.ErrUnavailable.Errorf("the subscription's actor failed: subscribe again after the last cursor"))
}
