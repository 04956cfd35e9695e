package commit

import (
	"errors"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// exclusive is a change that has its stream to itself: a drop, an alteration or a large commit. It starts once all
// before it are durable, and those after it are held until it is. So it is decided against storage alone.
type exclusive struct {
	request
	change   storedChange
	deciding bool // the fetcher has it, and the stream must not touch the change
}

// storedChange is what an exclusive does.
type storedChange interface {
	// decide sets the submission's op, unless there is nothing to store. It runs in the fetcher, and may read storage.
	decide(stored *journal.Relation, s *Submission) error
	// discard removes its files, but for those that its op may have listed.
	discard(mayBeStored bool)
	// answer finishes the call, with the submission's result if err is nil. It may be called twice.
	answer(c *run.Call, s *Submission, err error)
}

func newExclusive(c *run.Call, name string, change storedChange) *exclusive {
	return &exclusive{request: request{call: c, name: name}, change: change}
}

func (e *exclusive) mayBeStored() bool { return !e.deciding && e.Op != nil }

func (e *exclusive) fail(err error) { e.end(err) }

func (e *exclusive) end(err error) {
	if !e.deciding {
		e.change.discard(err == nil && e.Op != nil || errors.Is(err, messages.ErrOutcomeUnknown))
	}
	e.change.answer(e.call, &e.Submission, err)
}

// Alter changes a relation, in order among its writes. awaited is the last generation that there was when the
// caller looked for transforms to wait for: if the relation has a later one, the change is [journal.ErrOutdated].
func (s *Streams) Alter(c *run.Call, relation *journal.Relation, change messages.Alteration, awaited uint64) error {
	a := &alteration{env: s.env, change: change, awaited: awaited}
	return s.enqueue(relation.Generation(), newExclusive(c, relation.Name, a))
}

type alteration struct {
	env     *run.Env
	change  messages.Alteration
	awaited uint64
}

func (a *alteration) decide(stored *journal.Relation, s *Submission) error {
	alter, err := stored.Alteration(a.change)
	s.Result.Relation = stored // the answer, if nothing changes
	if alter == nil {
		return err
	}
	if alter.Trimmed != stored.Trimmed {
		if err := a.checkHolds(stored, alter); err != nil {
			return err
		}
	}
	if err := keepChecks(a.env, stored, alter); err != nil {
		return err
	}
	alter.Awaited = a.awaited
	s.Op = alter
	return nil
}

func (*alteration) discard(bool) {}

func (a *alteration) answer(c *run.Call, s *Submission, err error) {
	describeResult(c, a.env.Journal, s, err)
}

// describeResult answers a call with an error, or else with the relation that a submission has left.
func describeResult(c *run.Call, log run.Journal, s *Submission, err error) {
	if err != nil {
		c.Fail(err)
		return
	}
	c.Finish(&messages.Described{ID: c.ID, Relation: log.State().Describe(s.Result.Relation)})
}
