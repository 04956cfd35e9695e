package provider

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat"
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
		panic(leat.ErrUnavailable.Wrap(err))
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
	row, found, err := s.snapshots.Get(context.Background(), name)
	check(err)
	if !found || row.Generation != s.events.Target().Generation {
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
	ctx, at := context.Background(), s.endOf(name)
	row := snapshot{Actor: name, EventIndex: index, packed: pack(message), Generation: s.events.Target().Generation, Seq: at.seq, Events: at.events}
	for {
		change, err := s.snapshots.LastSeq(ctx, name)
		check(err)
		if stored, _ := s.snapshotOf(name); stored.Events > at.events {
			return
		}
		_, err = s.snapshots.Upsert(ctx, []snapshot{row}, leat.IfKeySeq(name, change))
		if !errors.Is(err, leat.ErrConflict) {
			check(err)
			return
		}
	}
}

func (s *state) DeleteSnapshots(name string, through int) {
	ctx := context.Background()
	change, err := s.snapshots.LastSeq(ctx, name)
	check(err)
	if row, found := s.snapshotOf(name); found && row.EventIndex <= through {
		_, err = s.snapshots.Delete(ctx, []any{name}, leat.IfKeySeq(name, change))
		check(err)
	}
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
	ctx, stream := context.Background(), s.events.Target()
	taken, _ := s.snapshotOf(name)
	last, err := s.events.LastSeq(ctx, name)
	check(err)
	at, from := end{seq: taken.Seq, events: taken.Events}, uint64(0)
	if start >= taken.Events-1 {
		from = taken.Seq
	}
	columns := leat.Columns(messages.SeqColumn, "event_index", "type", "protobuf")
	rows, err := s.db.Scan(ctx, stream.Name, leat.Key(name), columns, leat.FromSeq(from))
	if errors.Is(err, leat.ErrTrimmed) { // perhaps only of other actors' events
		rows, err = s.db.Scan(ctx, stream.Name, leat.Key(name), columns)
	}
	check(err)
	next := start
	for row, err := range leat.All[storedEvent](rows) {
		check(err)
		at = (end{seq: row.Seq, events: row.EventIndex + 1})
		if row.EventIndex > next {
			break
		}
		if row.EventIndex == next {
			visit(next, row.packed)
			next++
		}
	}
	if next < at.events || at.seq < last {
		panic(errTrimmed(stream.Name, name, next, taken))
	}
	return at
}

func errTrimmed(stream, name string, index int, taken snapshot) error {
	if taken.ambiguous() && index <= taken.EventIndex {
		return leat.ErrTrimmed.Errorf("event %d of %q was trimmed from %q, and its snapshot was taken within "+
			"PersistReceive, so it may or may not include event %d: docs/guide/entities.md shows how to say which",
			index, name, stream, taken.EventIndex)
	}
	return leat.ErrTrimmed.Errorf("event %d of %q was trimmed from %q", index, name, stream)
}

func (s *state) PersistEvent(name string, index int, message proto.Message) {
	at := s.endOf(name)
	if index != at.events {
		panic(leat.ErrConflict.Errorf("the next event of %q has the index %d, not %d", name, at.events, index))
	}
	row := event{Actor: name, EventIndex: index, packed: pack(message), Payload: jsonOf(message)}
	receipt, err := s.events.Append(context.Background(), []event{row}, leat.IfKeySeq(name, at.seq))
	check(err)
	s.setEnd(name, end{seq: receipt.Last, events: index + 1})
}

// DeleteEvents keeps them, as Proto.Actor's own provider does: a stream is trimmed as a whole.
func (s *state) DeleteEvents(string, int) {}
