package actors

import (
	"context"
	"errors"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// maintainer is the actor that keeps one view or transform. Its sources' routers tell it
// when they change. It then picks a moment, and commits passes until it covers that. It may
// block, a step at a time.
type maintainer struct {
	store      *Store
	ctx        context.Context // ends when it is dropped, or the store closes
	self       *ref
	generation uint64

	goal      *journal.State // pinned; while it is set, the maintainer holds the store open
	cut       *cut           // that the goal is for, if any
	pass      *pass          // being worked out, or being committed
	follower  *follower      // nil until it is planned, and after any failure
	careful   uint64         // up to here a pass takes one commit, to find the one that fails
	astray    bool           // the view must be rebuilt
	recompute bool           // and by its plain query, as its own plan fails

	watcher
	busy     bool // a wake is in the mailbox
	resting  bool // it takes no goal of its own for now
	troubled bool // it has had a passing failure since it last caught up
	stalling bool // a stall is on its way to the disk
}

// To a maintainer.
type (
	committed struct {
		pass *pass
		err  error
	}
	pause    struct{ life *maintainer } // its rest is over
	stalled  struct{ life *maintainer }
	attached struct{} // its function has been set
)

func (m *maintainer) start() {
	m.changed = true
	m.store.crew.announceStalls(m.generation) // its output now depends on its sources, which may be stalled
	m.receive(wake{})
}

func (m *maintainer) receive(message any) {
	switch message := message.(type) {
	case wake:
		m.busy = false
	case *watch:
		m.heard(message)
	case pause:
		m.resting = m.resting && message.life != m
	case attached:
		m.changed = true
		if m.pass == nil {
			m.unplan()
		}
	case stalled:
		m.stalling = m.stalling && message.life != m
	case committed:
		if message.pass == m.pass {
			if message.err != nil {
				m.fail(message.err, m.pass.several)
			}
			m.pass = nil
		}
	}
	if (m.pass == nil || !m.pass.submitted) && !m.stalling && m.work() && !m.busy {
		m.busy = true
		m.self.send(wake{})
	}
}

// work takes one step, and reports whether there may be another.
func (m *maintainer) work() bool {
	s := m.store
	own := s.journal.State().Relation(m.generation)
	var cause error
	switch {
	case s.Closing():
		cause = errClosed()
	case own == nil:
		m.halt(catalog.ErrDropped(""))
		m.unwatch(s)
		s.crew.announceStalls(m.generation)
		s.crew.resign(m.generation, nil, true)
		m.stalling = true // so that it takes no more steps
		m.self.stop()
		return false
	case own.Progress().Stalled != "":
		m.astray = true // the failing commit would fail again, though its rows may be gone by then
		cause = s.errStalled(own, own.Progress().Stalled)
	default:
		cause = s.journal.Stopped()
		if cause != nil && !s.journal.State().CoveredBy(own) { // it stays behind until the store is reopened
			s.crew.setStall(m.generation, stallReason(cause))
		}
	}
	if cause != nil {
		m.halt(cause)
		s.crew.resign(m.generation, cause, false)
		return false
	}
	if m.goal == nil {
		return m.aim()
	}
	if m.pass == nil && s.covers(own, m.goal) {
		m.troubled = false
		s.crew.setStall(m.generation, "")
		m.reach(nil)
		return true
	}
	if err := m.step(); err != nil {
		m.fail(err, m.pass != nil && m.pass.several)
	}
	return m.pass == nil || !m.pass.submitted
}

// covers reports whether a view or a transform has nothing to do to be as of a moment. A store that has
// no SQL cannot build a view afresh, and so leaves an unchecked one as it is.
func (s *Store) covers(own *journal.Relation, state *journal.State) bool {
	return state.CoveredBy(own) && (s.Planner == nil || !own.Unchecked())
}

// aim takes the next goal, if there is one.
func (m *maintainer) aim() bool {
	goal, c, err := m.store.crew.next(m.generation, m.changed && !m.resting)
	switch {
	case err != nil:
		c.answer(m.generation, err)
	case goal == nil:
		return false
	case !m.store.hold():
		goal.Unpin()
	default:
		m.goal, m.cut = goal, c
	}
	return true
}

// reach lets go of the goal, which is covered unless there is a failure.
func (m *maintainer) reach(failure error) {
	goal, c := m.goal, m.cut
	if goal == nil {
		return
	}
	m.goal, m.cut = nil, nil
	defer m.store.release()
	defer goal.Unpin()
	if c != nil {
		c.answer(m.generation, failure)
	}
	if own := goal.Relation(m.generation); failure == nil && own != nil {
		var sources []*journal.Relation
		for _, generation := range own.Derived.Sources {
			sources = append(sources, goal.Relation(generation))
		}
		m.watch(m.store, m.self, sources, nil)
	}
}

func (m *maintainer) unplan() {
	if f := m.follower; f != nil {
		m.follower = nil
		f.plan.Close()
	}
}

func (m *maintainer) halt(cause error) {
	early := errors.Is(cause, errUnattached) && m.store.crew.expectsFunction(m.generation)
	if errors.Is(cause, messages.ErrStalled) && !early {
		m.store.crew.setStall(m.generation, stallReason(cause))
	}
	if p := m.pass; p != nil {
		m.pass = nil
		p.discard()
	}
	m.unplan()
	m.changed, m.recompute = true, false
	m.reach(cause)
}

// fail stalls on an error that would come again, and rests after any other. If the pass had
// several commits, it first goes through those one at a time.
func (m *maintainer) fail(err error, several bool) {
	s := m.store
	relation := s.journal.State().Relation(m.generation)
	if relation == nil {
		m.halt(catalog.ErrDropped(""))
		return
	}
	_, own := errors.AsType[functionError](err)
	passing := errors.Is(err, messages.ErrUnavailable) || errors.Is(err, messages.ErrOutcomeUnknown) || errors.Is(err, messages.ErrClosed) ||
		errors.Is(err, messages.ErrDropped) || errors.Is(err, context.Canceled)
	switch astray := errors.Is(err, table.ErrMissingRow) && !m.astray; {
	case errors.Is(err, errUnattached):
		m.halt(messages.ErrStalled.Errorf("the %s %q is behind, and %w", relation.Kind, relation.Name, err))
		m.changed = false
	case passing && !own:
		cause := messages.ErrUnavailable.Errorf("the %s %q could not be brought up to date: %s",
			relation.Kind, relation.Name, err.Error())
		if m.troubled && !s.Closing() { // one failure is not worth telling its followers of
			s.crew.setStall(m.generation, stallReason(cause))
		}
		m.troubled = true
		m.halt(cause)
		m.rest(s.Tuning.RetryAfter)
	case several || astray:
		s.reached("maintainer goes back over a pass")
		m.careful, m.astray = m.pass.at.End.Last, m.astray || astray
		m.pass.discard()
		m.pass = nil
		m.unplan()
	case m.startOver(err):
	default:
		s.reached("maintainer stalls")
		reason := err.Error()
		// Before any reader is told, as that one may then close the store.
		m.stalling = s.submit(&op.Stall{Generation: m.generation, Reason: reason}, func(journal.Result, error) { m.self.send(stalled{m}) })
		m.halt(s.errStalled(relation, reason))
	}
}

// outrun returns an error with a code if r is a transform that has lost rows to a trim, and else nil.
func (s *Store) outrun(r *journal.Relation, code messages.Code) error {
	covered := r.Progress().Covered
	if r.Kind != messages.Transform || len(covered) == 0 {
		return nil
	}
	source := s.journal.State().Relation(r.Derived.Sources[0])
	if source == nil || covered[0].Last >= source.Trimmed.Last {
		return nil
	}
	return code.Errorf("the transform %q cannot go on, as %q was trimmed up to sequence number %d while it was at %d: drop it and create it again",
		r.Name, source.Name, source.Trimmed.Last, covered[0].Last)
}

func (s *Store) errStalled(r *journal.Relation, reason string) error {
	if err := s.outrun(r, messages.ErrStalled); err != nil {
		return err
	}
	return messages.ErrStalled.Errorf("the %s %q has stopped, and can be resumed: %s", r.Kind, r.Name, reason)
}

func (m *maintainer) rest(d time.Duration) {
	if !m.resting {
		m.resting = true
		m.store.Clock.AfterFunc(d, func() { m.self.send(pause{m}) })
	}
}

func (m *maintainer) abandon(any) {
	failure := messages.ErrUnavailable.Errorf("the actor of a view or a transform restarted: try again")
	m.halt(failure)
	m.unwatch(m.store)
}
