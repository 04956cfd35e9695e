package provider

import (
	"context"
	"errors"
	"iter"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// end is where an actor's events end.
type end struct {
	seq    uint64
	events int
}

// state remembers where it last saw an actor's events end, and appends only there. So of
// two actors with one name, the one that is behind fails.
type state struct {
	*provider
	mu   sync.Mutex
	ends map[string]end
}

func check(err error) {
	if err != nil {
		panic(messages.ErrUnavailable.Wrap(err))
	}
}

func (s *state) setEnd(name string, at end) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ends[name] = at
}

func (s *state) endOf(name string) end {
	s.mu.Lock()
	at, known := s.ends[name]
	s.mu.Unlock()
	if !known {
		taken, _ := s.snapshotOf(name)
		at = s.replay(name, taken.EventIndex, func(int, packed) {})
		s.setEnd(name, at)
	}
	return at
}

func (s *state) snapshotOf(name string) (snapshot, bool) {
	row, found, err := get[snapshot](s.snapshots, messages.Row{"actor": name})
	check(err)
	if !found || row.Generation != s.events.target.Generation {
		return snapshot{}, false
	}
	return row, true
}

func (s *state) GetSnapshot(name string) (any, int, bool) {
	row, found := s.snapshotOf(name)
	if !found {
		return nil, 0, false
	}
	return row.unpack(), row.EventIndex, true
}

// PersistSnapshot never replaces a later snapshot, on which a trim may have relied.
func (s *state) PersistSnapshot(name string, index int, message proto.Message) {
	at := s.endOf(name)
	row := snapshot{
		Actor: name, EventIndex: index, packed: pack(message),
		Generation: s.events.target.Generation, Seq: at.seq, Events: at.events,
	}
	for {
		change, err := s.snapshots.lastSeq(name)
		check(err)
		if stored, _ := s.snapshotOf(name); stored.Events > at.events {
			return
		}
		_, err = s.snapshots.writeIfAt(name, change, messages.UpsertRows, messages.Structs([]snapshot{row}))
		if !errors.Is(err, messages.ErrConflict) {
			check(err)
			return
		}
	}
}

// DeleteSnapshots keeps a snapshot that stands for trimmed events, as the actor could not recover without it.
func (s *state) DeleteSnapshots(name string, through int) {
	change, err := s.snapshots.lastSeq(name)
	check(err)
	row, found := s.snapshotOf(name)
	if !found || row.EventIndex > through || s.lostEvents(row) {
		return
	}
	key := messages.Structs([]messages.Row{{"actor": name}})
	deleted, err := s.snapshots.writeIfAt(name, change, messages.DeleteRows, key)
	check(err)
	// A trim that is under way may have relied on the snapshot. This one, which takes nothing, waits for that.
	wait := &messages.Alter{Relation: s.events.target, Change: messages.Trim{}}
	_, err = blocking.Await[messages.Described](context.Background(), s.events.to, wait)
	if err != nil || s.lostEvents(row) {
		_, err = s.snapshots.writeIfAt(name, deleted.Last, messages.UpsertRows, messages.Structs([]snapshot{row}))
		check(err)
	}
}

// lostEvents reports whether any of the events that a snapshot covers were trimmed.
func (s *state) lostEvents(taken snapshot) bool {
	for first := range s.eventsFrom(taken.Actor, 1) {
		return first.EventIndex > 0
	}
	return taken.Events > 0
}

// GetEvents stops before the index stop, unless that is 0.
func (s *state) GetEvents(name string, start, stop int, callback func(any)) {
	at := s.replay(name, start, func(index int, message packed) {
		if stop == 0 || index < stop {
			callback(message.unpack())
		}
	})
	if stop == 0 {
		s.setEnd(name, at)
	}
}

type storedEvent struct {
	Seq        uint64 `leat:"_leat_seq"`
	EventIndex int
	packed
}

// replay visits an actor's events from an index on, and fails if any of those was trimmed.
func (s *state) replay(name string, start int, visit func(int, packed)) end {
	taken, _ := s.snapshotOf(name)
	last, err := s.events.lastSeq(name)
	check(err)
	at := end{seq: taken.Seq, events: taken.Events}
	from := uint64(1)
	if start >= taken.Events-1 {
		from = max(taken.Seq, 1)
	}
	next := start
	for row := range s.eventsFrom(name, from) {
		at = end{seq: row.Seq, events: row.EventIndex + 1}
		if row.EventIndex > next {
			break
		}
		if row.EventIndex == next {
			visit(next, row.packed)
			next++
		}
	}
	if next < at.events || at.seq < last {
		panic(errTrimmed(s.events.target.Name, name, next, taken))
	}
	return at
}

// eventsFrom yields an actor's events from a sequence number on. If the stream was trimmed past that, it yields
// all that are left, since the trim may have taken only other actors' events.
func (s *state) eventsFrom(name string, seq uint64) iter.Seq[storedEvent] {
	return func(yield func(storedEvent) bool) {
		err := s.scanEvents(name, messages.Start{Seq: seq}, yield)
		if errors.Is(err, messages.ErrTrimmed) {
			err = s.scanEvents(name, messages.Start{}, yield)
		}
		check(err)
	}
}

// scanEvents returns the error of a scan that is refused, and panics with that of one that fails later.
func (s *state) scanEvents(name string, from messages.Start, yield func(storedEvent) bool) error {
	request := &messages.Scan{
		Relation:  messages.Target{Name: s.events.target.Name},
		From:      from,
		Selection: messages.Selection{Keys: []messages.Key{{name}}},
		Columns:   []string{messages.SeqColumn, "event_index", "type", "protobuf"},
	}
	begun := false
	for page, err := range blocking.Pages(context.Background(), s.events.to, request) {
		if err != nil && !begun {
			return err
		}
		check(err)
		begun = true
		rows, err := messages.Decode[storedEvent](page)
		check(err)
		for _, row := range rows {
			if !yield(row) {
				return nil
			}
		}
	}
	return nil
}

func errTrimmed(stream, name string, index int, taken snapshot) error {
	if taken.ambiguous() && index <= taken.EventIndex {
		return messages.ErrTrimmed.Errorf("event %d of %q was trimmed from %q, and its snapshot was taken within "+
			"PersistReceive, so it may or may not include event %d: docs/guide/entities.md shows how to say which",
			index, name, stream, taken.EventIndex)
	}
	return messages.ErrTrimmed.Errorf("event %d of %q was trimmed from %q", index, name, stream)
}

func (s *state) PersistEvent(name string, index int, message proto.Message) {
	at := s.endOf(name)
	if index != at.events {
		panic(messages.ErrConflict.Errorf("the next event of %q has the index %d, not %d", name, at.events, index))
	}
	row := event{Actor: name, EventIndex: index, packed: pack(message), Payload: jsonOf(message)}
	receipt, err := s.events.writeIfAt(name, at.seq, messages.InsertRows, messages.Structs([]event{row}))
	check(err)
	s.setEnd(name, end{seq: receipt.Last, events: index + 1})
}

// DeleteEvents keeps them, as Proto.Actor's own provider does: a stream is trimmed as a whole.
func (s *state) DeleteEvents(string, int) {}
