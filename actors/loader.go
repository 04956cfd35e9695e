package actors

import (
	"cmp"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// loader is the actor that reads an ingest's source, which may take long and may
// block, and then hands the result to the stream as one write.
type loader struct {
	self   *ref
	call   *call
	source iter.Seq2[messages.Rows, error]
	create *messages.Definition
	*staging

	// state says who may touch the write. A source that is stuck delays neither a
	// cancellation nor a close, as whoever asks for those ends the ingest meanwhile.
	state atomic.Int32
}

const (
	reading  = iota // the source has the loader's goroutine
	working         // the loader has the write
	released        // the write has been handed on, or refused
)

func (s *Store) ingest(c *call, r *messages.Ingest) error {
	l := &loader{call: c, source: r.Source}
	if r.Source == nil {
		return messages.ErrInvalid.Errorf("the ingest has no Source")
	}
	relation, err := l.resolve(s, r)
	if err != nil {
		return err
	}
	w, err := newWrite(c, relation, r.Terms)
	if err != nil {
		return err
	}
	if err := relation.ErrRetired(); err != nil && r.Producer == "" { // a producer may be repeating itself
		return err
	}
	l.staging = s.newStaging(relation, w)
	l.blank = l.create != nil
	if err := s.track(c); err != nil {
		return err
	}
	c.onWake(l.giveUp)
	s.spawn("loader", func(self *ref, _ bool) behavior {
		l.self = self
		return l
	})
	return nil
}

// resolve returns the relation to write to, which is blank if it is to be created.
func (l *loader) resolve(s *Store, r *messages.Ingest) (*journal.Relation, error) {
	relation, err := s.writable(r.Relation)
	if r.Create == nil || err != nil && !errors.Is(err, messages.ErrNotFound) {
		return relation, err
	}
	definition := *r.Create
	definition.Name = r.Relation.Name
	if definition, err = definition.Checked(); err != nil {
		return nil, err
	}
	if relation != nil {
		return relation, definition.SameKeys(relation.Definition())
	}
	l.create = &definition
	return s.journal.State().Blank(definition)
}

func (l *loader) giveUp() {
	if cause := l.call.ended(); cause != nil && l.state.CompareAndSwap(reading, released) {
		l.refuse(cause)
	}
}

func (l *loader) refuse(err error) {
	l.discard()
	l.call.fail(err)
}

func (l *loader) start() {
	returned := false
	defer func() {
		if !returned { // a source that calls runtime.Goexit causes no restart
			l.abandon(nil)
		}
	}()
	l.run()
	returned = true
	l.self.stop() // not deferred: after a panic it would overtake the restart, and the next life stops
}

var errReleased = errors.New("released")

func (l *loader) run() {
	l.giveUp()
	if l.state.Load() == released {
		return
	}
	err := l.load()
	if l.state.Swap(released) == released {
		return
	}
	switch {
	case err != nil:
		l.refuse(err)
	case l.create != nil:
		l.store.catalog.send(&change{call: l.call, name: l.create.Name, create: l.create, initial: l.write})
	default:
		if err := l.store.enqueue(l.relation.Generation(), l.write); err != nil {
			l.refuse(err)
		}
	}
}

func (l *loader) load() error {
	for rows, err := range l.source {
		if err != nil {
			return err // unless it has a code it may pass, so it is not called invalid
		}
		full, err := l.add(rows)
		if full {
			if !l.state.CompareAndSwap(reading, working) {
				return errReleased
			}
			if err = l.flush(); err == nil {
				l.state.Store(reading)
			}
		}
		if err = cmp.Or(err, l.call.ended()); err != nil {
			return err
		}
	}
	if !l.state.CompareAndSwap(reading, working) {
		return errReleased
	}
	return cmp.Or(l.finish(), l.call.ended())
}

func (*loader) receive(any) {}

func (l *loader) abandon(any) {
	if l.state.Swap(released) != released {
		l.refuse(messages.ErrUnavailable.Errorf("reading the ingest's source panicked: nothing was written"))
	}
	l.call.fail(messages.ErrOutcomeUnknown.Errorf("the ingest failed while it was being committed, and may or may not be stored"))
}
