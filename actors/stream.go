package actors

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// stream is the actor that orders one generation's writes. It drives a sequencer, and never waits.
//
// A write with a plan (a drop, an alteration or a bulk commit) has the stream to itself:
// it starts once all before it are durable, and those after it are held until it is.
// So it is decided against storage alone, and the sequencer starts afresh after it.
type stream struct {
	store      *Store
	self       *ref
	generation uint64
	restarted  bool
	sequencer  *sequencer

	// An earlier life may have left commits with the committer. A restarted stream holds
	// its writes until a barrier has followed those through, so that it reuses no number.
	barrier *submission
	sole    *write
	held    []*write
}

func (s *stream) stored() *journal.Relation { return s.store.journal.State().Relation(s.generation) }

func (s *stream) start() {
	s.begin()
	if s.restarted {
		s.barrier = &submission{owner: s.self}
		s.store.committer.send(s.barrier)
	}
}

func (s *stream) begin() {
	head := uint64(0)
	if stored := s.stored(); stored != nil {
		head = stored.Head()
	}
	s.sequencer = newSequencer(head, s.store.Tuning.RecentKeys, s.store.reached)
}

func (s *stream) receive(message any) {
	switch m := message.(type) {
	case *write:
		s.held = append(s.held, m)
		if s.barrier != nil {
			s.store.reached("write held across a restart")
		}
	case *fetch:
		// A fetcher that restarts may answer twice.
		if m.write == s.sole && m.write.planning {
			s.planned(m.err)
		} else if m.asker == s.sequencer && m.write.fetching {
			s.sequencer.fetched(m, s.stored())
		}
	case settled:
		for _, done := range m {
			s.settle(done)
		}
	case quit:
		for _, w := range s.unanswered() {
			w.fail(catalog.ErrDropped(w.name))
		}
		s.self.stop()
		return
	}
	s.admit()
	s.act(&s.sequencer.ready)
	if s.sequencer.failure != nil && s.sequencer.idle() {
		// The journal refused a commit, and with it all that were numbered on top. Numbering starts again at its head.
		s.begin()
	}
}

// settle may be told of a submission twice, by a committer that restarts.
func (s *stream) settle(done *submission) {
	switch {
	case done == s.barrier:
		s.barrier = nil
		s.begin()
	case s.sole != nil && done == &s.sole.submission:
		s.sole.refusal = done.err
		s.answerSole()
	default:
		s.sequencer.settle(done)
	}
}

// admit lets held writes go on, in order, as far as they can.
func (s *stream) admit() {
	for len(s.held) > 0 && s.barrier == nil && s.sole == nil {
		w := s.held[0] // it stays there until something else has it, in case of a panic
		if w.plan == nil {
			s.offer(w)
		} else if s.act(&s.sequencer.ready); s.sequencer.idle() {
			s.sole = w
		} else {
			return
		}
		s.held[0] = nil
		if len(s.held) == 1 {
			s.held = s.held[:0]
		} else {
			s.held = s.held[1:]
		}
		if s.sole != nil {
			w.planning = true
			if !s.store.relations.toFetcher(s.generation, newFetch(w, s)) {
				s.planned(catalog.ErrDropped(w.name))
			}
		}
	}
}

func (s *stream) offer(w *write) {
	stored := s.stored()
	if s.sequencer.closed == nil {
		// An earlier life's commit may be in doubt, so nothing can be said of the head.
		s.sequencer.closed = s.store.journal.Stopped()
	}
	if stored == nil && s.sequencer.closed == nil {
		s.sequencer.closed = catalog.ErrDropped(w.name)
	}
	if stored != nil && w.edit == nil && w.version != stored.Version() {
		s.store.reached("write overtaken by a migration")
		var rows *messages.Batch
		if rows, w.refusal = read.Conform(w.rows, w.version, stored.Version()); w.refusal == nil {
			w.version, w.rows = stored.Version(), rows
		}
	}
	w.refusal = cmp.Or(w.refusal, s.store.checkRoom())
	s.sequencer.offer(w, stored)
}

func (s *stream) planned(err error) {
	w := s.sole
	w.planning, w.refusal = false, err
	if err != nil || w.op == nil {
		w.op = nil
		s.answerSole()
		return
	}
	w.owner = s.self
	s.store.committer.send(&w.submission)
}

func (s *stream) answerSole() {
	s.sole.finish(s.sole.reply())
	s.sole = nil
	s.begin()
}

func (s *stream) act(r *ready) {
	for _, w := range r.submit {
		w.owner = s.self
		s.store.committer.send(&w.submission)
	}
	for _, w := range r.fetch {
		// If the relation is gone, so is the fetcher, and quit is on its way here.
		s.store.relations.toFetcher(s.generation, newFetch(w, s))
	}
	for _, w := range r.answer {
		w.finish(w.reply())
	}
	clear(r.submit)
	clear(r.fetch)
	clear(r.answer)
	r.submit, r.fetch, r.answer = r.submit[:0], r.fetch[:0], r.answer[:0]
}

func (s *stream) unanswered() []*write {
	writes := slices.Concat(s.sequencer.unanswered(), s.held)
	if s.sole != nil {
		writes = append(writes, s.sole)
	}
	return writes
}

func (s *stream) abandon(message any) {
	for _, w := range s.unanswered() {
		if !w.planning && (w.op != nil || w.original != nil) {
			w.fail(messages.ErrOutcomeUnknown.Errorf("the actor of %q restarted, and the write may or may not be stored", w.name))
		} else {
			w.fail(messages.ErrUnavailable.Errorf("the actor of %q restarted: nothing was written, so send it again", w.name))
		}
	}
	if _, quitting := message.(quit); quitting {
		s.self.stop()
	}
}
