package commit

import (
	"cmp"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
)

// Ingest has an actor read a request's source, and commit its rows as one write.
func (s *Streams) Ingest(c *run.Call, r *messages.Ingest) error { return s.ingest(c, r, false) }

// CreateWith is Ingest for a request that has a definition, and must not write to a relation that exists.
func (s *Streams) CreateWith(c *run.Call, r *messages.Ingest) error { return s.ingest(c, r, true) }

func (s *Streams) ingest(c *run.Call, r *messages.Ingest, onlyNew bool) error {
	if r.Source == nil {
		return messages.ErrInvalid.Errorf("the ingest has no Source")
	}
	if !r.At.IsZero() || r.Timer != "" {
		return messages.ErrUnsupported.Errorf("an ingest cannot be scheduled: use an append")
	}
	relation, create, err := s.IngestTarget(r.Relation, r.Action, r.Create)
	if onlyNew && relation != nil && create == nil {
		return ErrExists(relation)
	}
	if err != nil {
		return err
	}
	staging, err := s.newStaging(c, relation, r.Terms)
	if err != nil {
		return err
	}
	refusal := cmp.Or(relation.ErrRetired(), relation.ErrOwned(r.Owner))
	if refusal != nil && r.Producer == "" { // a producer may be repeating itself
		return refusal
	}
	staging.blank = create != nil
	if err := c.Track(); err != nil {
		return err
	}
	l := &loader{call: c, source: r.Source, create: create, onlyNew: onlyNew, staging: staging}
	c.OnWake(l.giveUpIfEnded)
	s.env.Spawn("loader", func(self *run.Ref, _ bool) run.Behavior {
		l.self = self
		return l
	})
	return nil
}

// IngestTarget returns the relation that an ingest writes to. If that is to be created, it is blank, and its
// checked definition comes with it.
func (s *Streams) IngestTarget(
	target messages.Target, action messages.Action, ifAbsent *messages.Definition,
) (*journal.Relation, *messages.Definition, error) {
	relation, err := s.taking(target, action)
	if ifAbsent == nil || err != nil && !errors.Is(err, messages.ErrNotFound) {
		return relation, nil, err
	}
	definition := *ifAbsent
	definition.Name = target.Name
	if definition, err = definition.Checked(); err != nil {
		return nil, nil, err
	}
	if relation != nil {
		return relation, nil, schema.SameKeys(definition, relation.Definition())
	}
	relation, err = s.env.Journal.State().Blank(definition)
	if err != nil {
		return nil, nil, err
	}
	return relation, &definition, relation.Takes(action)
}

// loader is the actor that reads an ingest's source, which may take long and may block.
type loader struct {
	self    *run.Ref
	call    *run.Call
	source  iter.Seq2[messages.Rows, error]
	create  *messages.Definition
	onlyNew bool
	staging *Staging

	// phase says who may touch the staging. A source that is stuck delays neither a
	// cancellation nor a close, as whoever asks for those ends the ingest meanwhile.
	phase atomic.Int32
}

const (
	reading  = iota // the source has the loader's goroutine
	working         // the loader has the staging
	released        // the write has been handed on, or refused
)

var errReleased = errors.New("released")

func (l *loader) giveUpIfEnded() {
	if cause := l.call.Ended(); cause != nil && l.phase.CompareAndSwap(reading, released) {
		l.refuse(cause)
	}
}

func (l *loader) refuse(err error) {
	l.staging.Discard()
	l.call.Fail(err)
}

func (l *loader) Start() {
	returned := false
	defer func() {
		if !returned { // a source that calls runtime.Goexit causes no restart
			l.Abandon(nil)
		}
	}()
	l.loadAndSend()
	returned = true
	l.self.Stop() // not deferred: after a panic it would overtake the restart, and the next life stops
}

func (l *loader) loadAndSend() {
	l.giveUpIfEnded()
	if l.phase.Load() == released {
		return
	}
	err := l.load()
	if l.phase.Swap(released) == released {
		return
	}
	g := l.staging
	switch {
	case err != nil:
	case l.create != nil:
		g.streams.define(l.call, l.create.Name, &creation{definition: *l.create, initial: g, onlyNew: l.onlyNew})
	default:
		err = g.send(g.relation.Generation())
	}
	if err != nil {
		l.refuse(err)
	}
}

func (l *loader) load() error {
	for rows, err := range l.source {
		if err != nil {
			return err // unless it has a code it may pass, so it is not called invalid
		}
		if err := cmp.Or(l.take(rows), l.call.Ended()); err != nil {
			return err
		}
	}
	if !l.phase.CompareAndSwap(reading, working) {
		return errReleased
	}
	return cmp.Or(l.staging.Finish(), l.staging.refusal(), l.call.Ended())
}

func (l *loader) take(rows messages.Rows) error {
	full, err := l.staging.Add(rows)
	if !full {
		return err
	}
	if !l.phase.CompareAndSwap(reading, working) {
		return errReleased
	}
	if err := cmp.Or(l.staging.Flush(), l.staging.refusal()); err != nil {
		return err
	}
	l.phase.Store(reading)
	return nil
}

func (*loader) Receive(any) {}

func (l *loader) Abandon(any) {
	if l.phase.Swap(released) != released {
		l.refuse(messages.ErrUnavailable.Errorf("reading the ingest's source panicked: nothing was written"))
	}
	l.call.Fail(messages.ErrOutcomeUnknown.Errorf(
		"the ingest failed while it was being committed, and may or may not be stored"))
}
