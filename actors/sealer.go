package actors

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/messages"
)

// nudges is how the rest of a store tells its sealer where to look. However often that
// is, the sealer's mailbox holds one message.
type nudges struct {
	mu          sync.Mutex
	generations []uint64
	sent        bool
	// resting is set for a while after a failure.
	resting atomic.Bool
	// failure is the last one, until a tail has been sealed. Writers do not wait for a sealer that has one.
	failure atomic.Pointer[messages.Error]
}

type (
	nudged struct{}
	rested struct{}
	survey struct{} // look at every relation
)

func (s *Store) nudge(generations ...uint64) {
	n := &s.nudges
	n.mu.Lock()
	n.generations = with(n.generations, generations...)
	sent := n.sent
	n.sent = true
	n.mu.Unlock()
	if !sent {
		s.sealer.send(nudged{})
	}
}

// tailsFull reports whether recent rows take all the memory that they may.
func (s *Store) tailsFull() bool { return s.journal.State().TailWeight() >= 2*s.Tuning.TailBytes }

// cannotSeal returns why no more rows can be taken, if the tails are full and sealing fails.
func (s *Store) cannotSeal() error {
	if failure := s.nudges.failure.Load(); failure != nil && s.tailsFull() {
		return failure
	}
	return nil
}

// checkRoom refuses a write for which there is no room.
func (s *Store) checkRoom() error {
	err := s.cannotSeal()
	if err != nil {
		s.reached("write refused while sealing fails")
	}
	return err
}

func (n *nudges) take() []uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken := n.generations
	n.generations, n.sent = nil, false
	return taken
}

func with(set []uint64, more ...uint64) []uint64 {
	for _, n := range more {
		if !slices.Contains(set, n) {
			set = append(set, n)
		}
	}
	return set
}

// sealer is the actor that does a store's chores: it seals tails, merges segments, frees
// what was trimmed, applies retention and removes files. It may block, a step at a time.
type sealer struct {
	store     *Store
	self      *ref
	restarted bool
	// Sealing bounds memory, so a job on the tail goes before one on files.
	lanes   [2]lane
	pacer   pacer
	orders  []*order
	busy    bool            // a wake is in the mailbox
	damaged map[uint64]bool // generations whose files are left alone
	timed   map[uint64]time.Duration
	spared  map[uint64]bool // generations whose retention has waited once for a Go transform
}

const (
	tailLane = iota
	fileLane
)

type lane struct {
	due []uint64 // generations that may have a chore of its kind
	job *job
}

// job is a chore in progress. It holds the store open, and its view's files.
type job struct {
	submission
	generation uint64
	state      *journal.State
	work       compact.Job
}

func newSealer(s *Store, self *ref, restarted bool) *sealer {
	return &sealer{
		store: s, self: self, restarted: restarted, pacer: pacer{tuning: &s.Tuning},
		damaged: map[uint64]bool{}, timed: map[uint64]time.Duration{}, spared: map[uint64]bool{},
	}
}

func (a *sealer) start() {
	if a.restarted {
		a.self.send(survey{})
	}
}

func (a *sealer) receive(message any) {
	var changed []uint64
	switch m := message.(type) {
	case wake:
		a.busy = false
	case nudged:
		changed = a.store.nudges.take()
		for i := range a.lanes {
			a.lanes[i].due = with(a.lanes[i].due, changed...)
		}
	case survey:
		a.store.nudges.take()
		changed = a.store.journal.State().Generations()
		a.lanes[tailLane].due, a.lanes[fileLane].due = slices.Clone(changed), slices.Clone(changed)
		a.store.nudges.resting.Store(false)
	case rested:
		a.store.nudges.resting.Store(false)
	case expiry:
		delete(a.timed, m.generation)
		changed = []uint64{m.generation}
	case *order:
		a.accept(m)
	case settled:
		for i := range a.lanes {
			if j := a.lanes[i].job; j != nil && slices.Contains(m, &j.submission) {
				if i == tailLane && j.err == nil {
					a.store.nudges.failure.Store(nil)
				}
				a.end(&a.lanes[i], j.err)
			}
		}
	}
	a.work(changed)
}

// work takes one step, and comes back if there may be another.
func (a *sealer) work(changed []uint64) {
	s := a.store
	if !s.hold() {
		a.halt(errClosed())
		return
	}
	defer s.release()
	if err := s.journal.Files().Collect(a.rest); err != nil {
		s.Logger.Warn("leat: cannot remove a file that is no longer needed", "error", err)
	}
	if err := s.journal.Stopped(); err != nil {
		a.halt(err)
		return
	}
	for _, generation := range changed {
		a.retain(generation)
	}
	more := a.serveOrder()
	for i := 0; i < len(a.lanes) && !a.rests(i); i++ {
		l := &a.lanes[i]
		if l.job == nil {
			a.begin(i)
		}
		if l.job != nil && l.job.op == nil {
			a.step(l)
			more = true
			break
		}
	}
	if more && !a.busy {
		a.busy = true
		a.self.send(wake{})
	}
}

// rests reports whether a lane must wait after a failure. A failed merge does not keep full tails from being sealed.
func (a *sealer) rests(lane int) bool {
	s := a.store
	needed := lane == tailLane && s.nudges.failure.Load() == nil && s.tailsFull()
	return s.nudges.resting.Load() && !needed
}

func (a *sealer) halt(cause error) {
	for i := range a.lanes {
		if l := &a.lanes[i]; l.job != nil && l.job.op == nil {
			a.end(l, cause)
		}
	}
	for ; len(a.orders) > 0; a.orders = a.orders[1:] {
		a.orders[0].call.fail(cause)
	}
}

// chore returns what there is to do in a lane for a relation, which may be nil.
func (a *sealer) chore(lane int, r *journal.Relation, through uint64, thorough bool) (compact.Task, bool) {
	switch {
	case r == nil:
	case lane == tailLane:
		return compact.TailTask(r.Extents(), a.store.Tuning.Sizes, through)
	case thorough || !a.damaged[r.Generation()]:
		return compact.FileTask(r, a.store.Tuning.Sizes, thorough)
	}
	return compact.Task{}, false
}

// next returns a lane's most pressing chore.
func (a *sealer) next(lane int, state *journal.State) (*journal.Relation, compact.Task) {
	if lane == tailLane && state.TailWeight() >= a.store.Tuning.TailBytes {
		a.store.reached("sealed under pressure")
		r := state.Heaviest()
		chore, _ := a.chore(lane, r, r.Head(), false)
		return r, chore
	}
	if target, ok := a.ordered(); ok {
		r := state.Relation(target.generation)
		if chore, ok := a.chore(lane, r, target.head, true); ok && (lane == tailLane || !a.sealing(target, r)) {
			return r, chore
		}
	}
	for l := &a.lanes[lane]; len(l.due) > 0; l.due = l.due[1:] {
		r := state.Relation(l.due[0])
		if chore, ok := a.chore(lane, r, 0, false); ok {
			l.due = append(l.due[1:], l.due[0]) // so that a busy relation starves no other
			return r, chore
		}
	}
	return nil, compact.Task{}
}

func (a *sealer) begin(lane int) {
	state := a.store.journal.Pin()
	defer state.Unpin()
	if r, chore := a.next(lane, state); r != nil && a.store.hold() {
		state.PinAgain()
		sizes := a.store.Tuning.Sizes
		sizes.Rest = a.rest
		a.lanes[lane].job = &job{generation: r.Generation(), state: state, work: compact.Begin(r, chore, sizes)}
		switch {
		case chore.Kind == compact.Checkpoint:
			a.store.reached("checkpoint")
		case chore.Kind == compact.Index:
			a.store.reached("segment indexed")
		default:
			a.store.reached([...]string{tailLane: "seal", fileLane: "merge or reclaim"}[lane])
		}
	}
}

func (a *sealer) step(l *lane) {
	j := l.job
	if a.store.journal.State().Relation(j.generation) == nil {
		a.end(l, catalog.ErrDropped(""))
		return
	}
	a.pacer.worked()
	switch op, err := j.work.Step(); {
	case err != nil:
		a.end(l, err)
		a.failed(j.generation, err, l == &a.lanes[tailLane])
	case op != nil:
		j.op, j.owner, j.urgent = op, a.self, true
		a.store.committer.send(&j.submission)
	}
}

// end lets go of a lane's job, and of its files unless they are listed or may be.
func (a *sealer) end(l *lane, err error) {
	j := l.job
	l.job = nil
	defer a.store.release()
	defer j.state.Unpin()
	if err != nil && !errors.Is(err, messages.ErrOutcomeUnknown) {
		j.work.Discard()
	}
}

// failed leaves damaged files alone, and tries anything else again after a rest.
func (a *sealer) failed(generation uint64, err error, sealing bool) {
	s := a.store
	s.Logger.Error("leat: sealing or merging failed", "error", err)
	if target, ok := a.ordered(); ok && target.generation == generation {
		a.answer(err)
	}
	if errors.Is(err, messages.ErrCorrupt) && !sealing {
		a.damaged[generation] = true
		return
	}
	for i := range a.lanes { // a job that rested would hold up a close
		if l := &a.lanes[i]; l.job != nil && l.job.op == nil {
			a.end(l, err)
		}
	}
	if sealing {
		s.nudges.failure.Store(messages.ErrUnavailable.Errorf("recent rows fill their memory, and cannot be sealed (%v): "+
			"nothing was written, so send it again once the cause is removed", err))
	}
	s.nudges.resting.Store(true)
	s.Clock.AfterFunc(s.Tuning.RetryAfter, func() { a.self.send(rested{}) })
	s.committer.send(wake{})
}

func (a *sealer) abandon(message any) {
	if o, ok := message.(*order); ok {
		a.orders = append(a.orders, o)
	}
	a.halt(messages.ErrUnavailable.Errorf("the sealer restarted: ask again"))
	for i := range a.lanes { // the journal sees to an op that the next life repeats
		if l := &a.lanes[i]; l.job != nil {
			a.end(l, nil)
		}
	}
}
