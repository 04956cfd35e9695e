package commit

import (
	"cmp"
	"context"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// Erase commits an erasure while it has some relations' streams to itself, and finishes the call with Done. last
// makes the operation, or nil, from a pinned state that has every write to those relations so far. It may read
// storage, but their writers wait for it.
//
// It takes the streams in order of generation, as a transaction does, so that none waits for another in a circle.
func (s *Streams) Erase(
	c *run.Call, relations []*journal.Relation, last func(pinned *journal.State) (*op.Erase, error),
) error {
	byGeneration := func(a, b *journal.Relation) int { return cmp.Compare(a.Generation(), b.Generation()) }
	relations = slices.SortedFunc(slices.Values(relations), byGeneration)
	relations = slices.CompactFunc(relations, func(a, b *journal.Relation) bool { return byGeneration(a, b) == 0 })
	return (&erasureTurn{streams: s, relations: relations, last: last}).take(c)
}

// erasureTurn is an erasure's exclusive change in one of its streams. The last stream's stores the operation, and
// each of the others lasts until the next has ended.
type erasureTurn struct {
	streams   *Streams
	relations []*journal.Relation // this stream's, and those that come after it
	last      func(*journal.State) (*op.Erase, error)
	holders   []*run.Call // the turns in the streams before it
}

func (t *erasureTurn) take(c *run.Call) error {
	r := t.relations[0]
	return t.streams.enqueue(r.Generation(), newExclusive(c, r.Name, t))
}

// passOn has the erasure take its next stream, and reports false if there is none. It ends e with the outcome.
func (t *erasureTurn) passOn(e *exclusive, stream *run.Ref) bool {
	if len(t.relations) == 1 {
		return false
	}
	e.Op = new(op.Erase) // from now on it may be stored
	next := t.streams.env.NewInternalCall(call.OnLast(func(reply messages.Reply) {
		e.Err = call.Failure(context.Background(), reply)
		settle := func(journal.Result, error) { stream.Send(Settled{&e.Submission}) }
		// A stream that restarts may have left the erasure with the committer, and this one must number after that.
		if e.Err == nil || !t.streams.committer.Submit(nil, settle) {
			stream.Send(Settled{&e.Submission})
		}
	}))
	onward := &erasureTurn{t.streams, t.relations[1:], t.last, append(slices.Clip(t.holders), e.call)}
	next.Open(func() error { return onward.take(next) })
	return true
}

func (t *erasureTurn) decide(_ *journal.Relation, s *Submission) error {
	state := t.streams.env.Journal.Pin()
	defer state.Unpin()
	erase, err := t.last(state)
	if erase == nil || err != nil {
		return err
	}
	s.Op, s.turns = erase, t.holders
	for _, part := range erase.Parts {
		r := state.Relation(part.Generation)
		if r == nil || r.Kind != messages.Table || r.Head() != part.After || part.Rows.Empty() {
			continue
		}
		if edit, inMemory := r.Table().Erasing(part.Rows); inMemory {
			s.edits = append(s.edits, edit)
		}
	}
	return nil
}

// checkTurns refuses an erasure if one of its streams has restarted, and so may have numbered writes without it.
// One that restarts any later sends its barrier after the erasure.
func (s *Submission) checkTurns() error {
	if slices.ContainsFunc(s.turns, (*run.Call).Finished) {
		return messages.ErrUnavailable.Errorf("a relation's actor restarted: nothing was erased, so send it again")
	}
	return nil
}

func (*erasureTurn) discard(bool) {}

func (*erasureTurn) answer(c *run.Call, _ *Submission, err error) {
	if err != nil {
		c.Fail(err)
		return
	}
	c.Finish(&messages.Done{ID: c.ID})
}

// erasedFrom reports whether a relation, as an open transaction has it, may have rows that have since been erased.
func (o *Open) erasedFrom(r *journal.Relation) bool {
	state := o.streams.env.Journal.State()
	if o.state.Listing() >= state.ErasedAt() {
		return false
	}
	now := state.Relation(r.Generation())
	return now == nil || now.Erased != r.Erased
}

// ErrErasedFrom refuses a transaction that an erasure has overtaken.
func ErrErasedFrom(name string) error {
	refusal := messages.ErrConflict.Errorf(
		"rows have been erased from %q since the transaction began: nothing was written, so run it again", name)
	refusal.Rerun = true
	return refusal
}
