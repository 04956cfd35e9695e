package commit

import (
	"cmp"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// item is what a stream puts in order: a *write or an *exclusive.
type item interface {
	header() *request
	mayBeStored() bool
	fail(error)
}

// stream is the actor that orders one generation's changes. It drives a sequencer, and never waits.
type stream struct {
	*Streams
	self       *run.Ref
	generation uint64
	restarted  bool
	sequencer  *sequencer

	held      []item     // waiting, in order, for the exclusive change or the barrier
	exclusive *exclusive // that has the stream to itself
	// An earlier life may have left commits with the committer. A restarted stream holds
	// its writes until a barrier has followed those through, so that it reuses no number.
	barrier *Submission
}

func (s *Streams) spawnStream(generation uint64, _ *atomic.Bool) *run.Ref {
	return s.env.Spawn("stream", func(self *run.Ref, restarted bool) run.Behavior {
		return &stream{Streams: s, self: self, generation: generation, restarted: restarted}
	})
}

func (s *stream) stored() *journal.Relation { return s.env.Journal.State().Relation(s.generation) }

func (s *stream) Start() {
	s.numberFromStorage()
	if s.restarted {
		s.barrier = new(Submission)
		s.submit(s.barrier)
	}
}

// numberFromStorage starts a sequencer at the stored head.
func (s *stream) numberFromStorage() {
	head := uint64(0)
	if stored := s.stored(); stored != nil {
		head = stored.Head()
	}
	s.sequencer = newSequencer(head, s.env.Tuning.RecentKeys, s.env.Reach)
}

func (s *stream) Receive(message any) {
	switch m := message.(type) {
	case *write:
		s.hold(m)
	case *exclusive:
		s.hold(m)
	case *fetch:
		if m.asker == s.sequencer && m.write.lookup.fetching { // a fetcher that restarts may answer twice
			s.sequencer.fetched(m, s.stored())
		}
	case verified:
		s.sequencer.verified(m, s.stored())
	case *decision:
		if m.of == s.exclusive && m.of.deciding {
			s.decided(m.err)
		}
	case Settled:
		s.sequencer.hear(m)
		s.sequencer.letGo(s.stored) // the committer may have been quicker than the stream that wakes this one
		for _, done := range m {
			s.settle(done)
		}
	case run.Quit:
		for _, it := range s.unanswered() {
			it.fail(catalog.ErrDropped(it.header().name))
		}
		s.self.Stop()
		return
	}
	for more := true; more; more = s.sequencer.letGo(s.stored) {
		s.admit()
		s.act()
	}
	if s.sequencer.failure != nil && s.sequencer.idle() {
		// The log refused a commit, and with it all that were numbered on top.
		s.numberFromStorage()
	}
}

func (s *stream) hold(it item) {
	s.held = append(s.held, it)
	if s.barrier != nil {
		s.env.Reach("write held across a restart")
	}
}

// admit lets held items go on, in order, as far as they can.
func (s *stream) admit() {
	for len(s.held) > 0 && s.barrier == nil && s.exclusive == nil && !s.sequencer.busy() {
		switch it := s.held[0].(type) { // it stays there until something else has it, in case of a panic
		case *write:
			s.offer(it)
			s.popHeld()
		case *exclusive:
			s.act()
			if !s.sequencer.idle() {
				return
			}
			s.exclusive = it
			s.popHeld()
			if turn, erases := it.change.(*erasureTurn); erases && turn.passOn(it, s.self) {
				return
			}
			it.deciding = true
			if !s.fetchers.Send(s.generation, &decision{of: it, replyTo: s.self}) {
				s.decided(catalog.ErrDropped(it.name))
			}
		}
	}
}

func (s *stream) popHeld() {
	s.held[0] = nil
	if len(s.held) == 1 {
		s.held = s.held[:0] // the usual case, which keeps the array
	} else {
		s.held = s.held[1:]
	}
}

// offer gives a write to the sequencer, in the columns that the relation has by now.
func (s *stream) offer(w *write) {
	stored := s.stored()
	if s.sequencer.closed == nil {
		// An earlier life's commit may be in doubt, so nothing can be said of the head.
		s.sequencer.closed = s.env.Journal.Stopped()
	}
	if stored == nil && s.sequencer.closed == nil {
		s.sequencer.closed = catalog.ErrDropped(w.name)
	}
	if stored != nil && w.edit == nil && !w.readOnly && w.version != stored.Version() {
		s.env.Reach("write overtaken by a migration")
		w.verdict.refusal = w.overtakenBy(stored.Version())
	}
	if stored != nil && !w.readOnly {
		w.checks = checksOf(s.env, stored.Entry, w.passed)
	}
	w.noRoom = s.checkRoom(w, stored)
	s.sequencer.offer(w, stored)
}

// checkRoom refuses a write that memory or the disk cannot take.
func (s *stream) checkRoom(w *write, stored *journal.Relation) error {
	// Trims wait for views, transforms and snapshots, so those may go into the disk's reserve.
	if w.commit.Advance != nil || w.snapshotted(stored) != nil {
		return cmp.Or(s.room.CheckRoom(), s.env.Journal.CheckDerivedSpace())
	}
	return cmp.Or(s.room.CheckRoom(), s.env.Journal.CheckSpace())
}

// act does what the sequencer has made ready.
func (s *stream) act() {
	r := &s.sequencer.ready
	for _, w := range r.submit {
		s.submit(&w.Submission)
	}
	for _, w := range r.fetch {
		// If the relation is gone, so is the fetcher, and Quit is on its way here.
		f := newFetch(w)
		f.asker, f.replyTo = s.sequencer, s.self
		s.fetchers.Send(s.generation, f)
	}
	if v := r.verify; v != nil {
		r.verify, v.replyTo = nil, s.self
		s.fetchers.Send(s.generation, v)
	}
	for _, w := range r.answer {
		w.answer()
	}
	clear(r.submit)
	clear(r.fetch)
	clear(r.answer)
	r.submit, r.fetch, r.answer = r.submit[:0], r.fetch[:0], r.answer[:0]
	if w := r.prepared; w != nil {
		r.prepared = nil
		w.part.of.prepared(w, s.self)
	}
}

func (s *stream) submit(submission *Submission) {
	submission.Owner = s.self
	s.committer.Send(submission)
}

// settle may be told of a submission twice, by a committer that restarts.
func (s *stream) settle(done *Submission) {
	switch {
	case done == s.barrier:
		s.barrier = nil
		s.numberFromStorage()
	case s.exclusive != nil && done == &s.exclusive.Submission:
		s.endExclusive(done.Err)
	default:
		s.sequencer.settle(done)
	}
}

// decided goes on with the exclusive change, once the fetcher has said what it stores.
func (s *stream) decided(refusal error) {
	e := s.exclusive
	e.deciding = false
	if refusal != nil || e.Op == nil {
		e.Op = nil
		s.endExclusive(refusal)
		return
	}
	s.submit(&e.Submission)
}

func (s *stream) endExclusive(err error) {
	s.exclusive.end(err)
	s.exclusive = nil
	s.numberFromStorage()
}

func (s *stream) unanswered() []item {
	var items []item
	for _, w := range s.sequencer.unanswered() {
		items = append(items, w)
	}
	items = append(items, s.held...)
	if s.exclusive != nil {
		items = append(items, s.exclusive)
	}
	return items
}

func (s *stream) Abandon(message any) {
	for _, it := range s.unanswered() {
		if name := it.header().name; it.mayBeStored() {
			it.fail(messages.ErrOutcomeUnknown.Errorf(
				"the actor of %q restarted, and the write may or may not be stored", name))
		} else {
			it.fail(messages.ErrUnavailable.Errorf(
				"the actor of %q restarted: nothing was written, so send it again", name))
		}
	}
	if _, quitting := message.(run.Quit); quitting {
		s.self.Stop()
	}
}
