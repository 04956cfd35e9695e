package deliver

import (
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// catchUp delivers a page from storage. At the head it joins the router.
func (a *subscriber) catchUp() error {
	stall := a.writers.StallOf(a.generation) // first, so that the state has all that came before it changed
	state := a.env.Journal.Pin()
	defer state.Unpin()
	relation, err := a.relation(state)
	if err != nil || !a.call.HasCredit() {
		return err
	}
	if a.writers.ShowsErased(relation) {
		return AwaitRebuild(a.env, a.self)
	}
	if first := a.requiredFirst(); first != 0 && first != relation.First() {
		return ErrRestart
	}
	if a.version == nil {
		if err := a.greet(relation); err != nil {
			return err
		}
	}
	through, nextVersion := relation.Head(), relation.VersionAfter(a.version)
	if nextVersion != nil {
		through = nextVersion.Since.Last
	}
	steps, err := a.replay(relation, through)
	if err != nil {
		return err
	}
	atEnd := a.at.Position >= through
	atHead := atEnd && nextVersion == nil
	if atHead {
		steps = a.withHeadMarkers(steps, relation, stall)
	}
	if err := a.deliver(steps...); err != nil {
		return err
	}
	if atHead {
		return a.join(stall)
	}
	if atEnd {
		if err := a.migrate(relation, nextVersion); err != nil {
			return err
		}
	}
	a.self.Wake()
	return nil
}

// requiredFirst returns [Feed.First], or 0 for a user's subscription.
func (a *subscriber) requiredFirst() uint64 {
	if a.feed == nil {
		return 0
	}
	return a.feed.feed.First
}

// greet finds where the subscription starts, and announces the columns there.
func (a *subscriber) greet(relation *journal.Relation) (err error) {
	if a.from.Beginning {
		a.at.Position = relation.First() - 1
	} else if !a.from.Time.IsZero() {
		from, err := relation.Extents().FirstAt(a.since)
		if err != nil {
			return err
		}
		a.at.Position = from - 1
	}
	if r := a.call.Origin.Resumed; r != nil && r.Seen != 0 && (a.ledger == nil || r.Seen > a.at.Position) {
		if a.at, err = read.Inside(relation.Extents(), r.Seen); err != nil {
			return err
		}
	}
	a.version = relation.VersionOf(a.at.Position + 1)
	if b := a.bound; b.version.Number < a.version.Number { // migrations came between the request and now
		if err := a.outlast(b.version, a.version); err != nil {
			return err
		}
	}
	a.bound.leaveOutCleared(relation.Entry, a.version)
	if err := a.announce(); err != nil {
		return err
	}
	return a.deliver(a.unconfirmedErasures(relation)...)
}

// unconfirmedErasures returns the markers that a named subscription has passed since the last commit which it
// acknowledged. A marker needs no acknowledgement, so the last holder may have stopped before it acted on them.
func (a *subscriber) unconfirmedErasures(relation *journal.Relation) []messages.Commit {
	if r := a.call.Origin.Resumed; a.ledger == nil || r != nil && r.Greeted {
		return nil
	}
	markers := read.ErasedMarkers(relation, a.ledger.acknowledged(), a.at.Position)
	for i := range markers { // a cursor would lead back
		markers[i].Cursor, markers[i].More = "", true
	}
	return markers
}

func (a *subscriber) migrate(relation *journal.Relation, next *catalog.Version) error {
	before, announced := a.bound.projection, a.bound.schema(a.version)
	narrowed := a.bound.remaining != nil
	if err := a.outlast(a.version, next); err != nil {
		return err
	}
	a.version = next
	a.bound.leaveOutCleared(relation.Entry, next)
	narrowed = narrowed || a.bound.remaining != nil
	if before != nil && before == a.bound.projection || narrowed && announced.Equal(a.bound.schema(next)) {
		return nil
	}
	return a.announce()
}

// outlast readies the subscriber for the rows of a later version, or returns why it cannot have them.
func (a *subscriber) outlast(from, to *catalog.Version) error {
	if err := read.CheckMigration(a.bound.projection, a.bound.selector, from, to); err != nil {
		return err
	}
	loosened := a.bound.projection.For(to)
	if a.feed != nil && loosened != a.bound.projection { // its plan has the narrower types
		return ErrRestart
	}
	a.bound.projection = loosened
	return nil
}

func (a *subscriber) announce() error {
	return a.deliver(messages.Commit{Marker: messages.SchemaMarker, Schema: a.bound.schema(a.version)})
}

// replay reads one page towards through, and moves the position past it. If nothing
// in the page matches, its one step is progress, unless that would be inside a commit.
func (a *subscriber) replay(relation *journal.Relation, through uint64) ([]messages.Commit, error) {
	if a.at.Position >= through {
		return nil, nil
	}
	if f := a.feed; f != nil && !f.feed.History && relation.Erased != f.feed.Source.Erased {
		return nil, ErrRestart
	}
	if err := a.bound.checkCleared(relation.Entry, a.version); err != nil {
		return nil, err
	}
	if a.bound.leaveOutCleared(relation.Entry, a.version) {
		if err := a.announce(); err != nil {
			return nil, err
		}
	}
	page, err := read.Follow(relation, a.bound.selector, a.at, through, a.env.Tuning.PageBytes)
	if err != nil {
		return nil, err
	}
	steps := page.Steps
	page.Steps = nil
	a.at = page
	switch {
	case page.Open:
		a.env.Reach("commit delivered in parts")
	case page.Position < page.End.Last:
	case len(steps) == 0 || a.caughtUp && page.Position == through && steps[len(steps)-1].Last < through:
		steps = append(steps, Marker(messages.Progress, relation, page.End))
	}
	return steps, nil
}

// withHeadMarkers adds to the last steps before the head what the consumer has yet to be told there.
func (a *subscriber) withHeadMarkers(
	steps []messages.Commit, relation *journal.Relation, stall string,
) []messages.Commit {
	atHead := func(kind messages.Marker) messages.Commit { return Marker(kind, relation, relation.HeadStamp()) }
	switch {
	case !a.caughtUp && a.cut == nil:
		if len(steps) == 1 && steps[0].Marker == messages.Progress {
			steps = nil
		}
		a.caughtUp = true
		caughtUp := atHead(messages.CaughtUp)
		return append(append(steps, a.stall.Update(stall, caughtUp)...), caughtUp)
	case a.cut == nil && stall != string(a.stall):
		return append(steps, a.stall.Update(stall, atHead(""))...)
	case a.caughtUp && len(steps) == 0 && a.told < relation.Head(): // it left the router before its turn for progress
		return append(steps, atHead(messages.Progress))
	}
	return steps
}

func (a *subscriber) join(stall string) error {
	a.member = &member{
		subscriber: a.self, selector: a.bound.selector, version: a.version, first: a.requiredFirst(), stall: stall,
	}
	if !a.routers.actors.Send(a.generation, join{a.member}) {
		return catalog.ErrDropped(a.name)
	}
	return nil
}

// closeGap reads what was committed between reaching the head and joining. The router's
// commits wait in the mailbox meanwhile, so it allows itself one page.
func (a *subscriber) closeGap(head uint64) error {
	if a.at.Position == head {
		return nil
	}
	a.env.Reach("gap between replay and live")
	state := a.env.Journal.Pin()
	defer state.Unpin()
	relation, err := a.relation(state)
	if err != nil {
		return err
	}
	if a.call.HasCredit() && !a.writers.ShowsErased(relation) {
		steps, err := a.replay(relation, head)
		if err != nil {
			return err
		}
		if err := a.deliver(steps...); err != nil {
			return err
		}
	}
	if a.at.Position < head {
		a.env.Reach("gap too wide to stay joined")
		a.leave()
		a.self.Wake()
	}
	return nil
}

// takeCut goes back to storage once the writers have answered, to say caught_up at the head that they
// left. One that is stalled does not end the subscription, just as it would not by stalling later.
func (a *subscriber) takeCut() error {
	if a.cut == nil {
		return nil
	}
	state := a.cut.Take()
	if state == nil {
		return nil
	}
	defer state.Unpin()
	a.cut = nil
	a.leave()
	if a.caughtUp {
		return nil
	}
	_, err := state.Find(messages.Target{Name: a.name, Generation: a.generation})
	if errors.Is(err, messages.ErrStalled) {
		return nil
	}
	return err
}
