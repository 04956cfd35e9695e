// Package seal does a store's chores. One actor seals tails into segment files, merges and indexes segments,
// writes tables' checkpoints, frees what was trimmed, applies retention and removes files.
//
// It also bounds the memory of the tails, by having writers wait while they are full.
package seal

import (
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// Committer takes the sealer's ops.
type Committer interface {
	Send(*commit.Submission)
	Submit(o op.Op, done func(journal.Result, error), edits ...table.Edit) bool
	Scrub(done func(error))
	ScrubSoon()
	Wake()
}

// Store is what retention needs of the rest of a store.
type Store interface {
	// Trim starts a trim, and does not wait for it.
	Trim(relation *journal.Relation, trim messages.Trim)
}

// Files removes those that no state lists any more. It calls rest between stretches of work.
type Files interface {
	Collect(rest func() bool) error
}

// Sealer leads to the actor. Its methods are safe for any goroutine, and do not block.
type Sealer struct {
	// Before, if it is set before the sealer has work, says when the result of a job on files is submitted.
	Before func(o op.Op, submit func())

	env       *run.Env
	committer Committer
	store     Store
	files     Files
	actor     *run.Ref

	// However often it is nudged, its mailbox holds one message.
	mu        sync.Mutex
	nudgedFor []uint64
	nudgeSent bool

	heldBack sync.Map // from a generation to its heldBack

	resting atomic.Bool // for a while after a failure
	// failure is the last one, until a tail has been sealed. Writers do not wait for a sealer that has one.
	failure atomic.Pointer[messages.Error]
}

// To the actor.
type (
	nudged struct{}
	rested struct{}
	survey struct{}
	mended struct{}
)

// Start starts the actor, which does nothing until it is told to.
func Start(env *run.Env, committer Committer, store Store, files Files) *Sealer {
	s := &Sealer{env: env, committer: committer, store: store, files: files}
	s.actor = env.Spawn("sealer", func(self *run.Ref, restarted bool) run.Behavior {
		return &sealer{
			Sealer: s, self: self, restarted: restarted, pacer: pacer{tuning: env.Tuning},
			damage: map[uint64]*compact.Damage{}, timed: map[uint64]messages.Retain{},
			cleanups: cleanups{pending: map[uint64]*cleanup{}, done: map[uint64]compact.Leftovers{}},
			erasures: erasures{unwiped: map[uint64]*journal.Relation{}},
		}
	})
	return s
}

// Stop ends the actor.
func (s *Sealer) Stop() { s.actor.Stop() }

// Survey has it look at every relation.
func (s *Sealer) Survey() { s.actor.Send(survey{}) }

// Mended has it forget the damage that it has met, and take up the work which that held up.
func (s *Sealer) Mended() {
	s.actor.Send(mended{})
	s.Survey()
}

// Nudge has it look at its work, and at some generations.
func (s *Sealer) Nudge(generations ...uint64) {
	s.mu.Lock()
	s.nudgedFor = run.With(s.nudgedFor, generations...)
	sent := s.nudgeSent
	s.nudgeSent = true
	s.mu.Unlock()
	if !sent {
		s.actor.Send(nudged{})
	}
}

func (s *Sealer) takeNudges() []uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.nudgedFor
	s.nudgedFor, s.nudgeSent = nil, false
	return taken
}

// Committed nudges it if an entry has left it work. It goes by what was touched, as one op may write many
// relations: a view's groups, or the catalog.
func (s *Sealer) Committed(before *journal.State, applied journal.Applied) {
	state, due := s.env.Journal.State(), applied.Reshaped
	for _, generation := range applied.Touched {
		r := state.Relation(generation)
		if r != nil && (compact.Overgrown(r, s.env.Tuning.Sizes) || needsRetentionTimer(r, before)) {
			due = run.With(due, generation)
		}
	}
	if len(due) > 0 || state.TailWeight() >= s.env.Tuning.TailBytes {
		s.Nudge(due...)
	}
}

// tailsFull reports whether recent rows take all the memory that they may.
func (s *Sealer) tailsFull() bool {
	return s.env.Journal.State().TailWeight() >= 2*s.env.Tuning.TailBytes
}

// MustWait implements [commit.Room]. Once sealing has failed, the writes that were numbered go on.
func (s *Sealer) MustWait() bool {
	return s.tailsFull() && s.failure.Load() == nil && s.env.Journal.Stopped() == nil && !s.env.Closing()
}

// Blocked returns why no more rows can be taken, if the tails are full and sealing fails.
func (s *Sealer) Blocked() error {
	if failure := s.failure.Load(); failure != nil && s.tailsFull() {
		return failure
	}
	return nil
}

// CheckRoom implements [commit.Room].
func (s *Sealer) CheckRoom() error {
	err := s.Blocked()
	if err != nil {
		s.env.Reach("write refused while sealing fails")
	}
	return err
}
