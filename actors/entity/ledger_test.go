package entity_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/entity"
)

// ledger is a state that tells any two histories apart.
type ledger struct {
	Cents  int64
	Events int64
	Digest uint32
}

type move struct {
	Tag   string
	Cents int64
	Parts int // how many events it causes; the first has the cents
	timing
}

type moved struct {
	Tag   string
	Cents int64
	Part  int
	Saw   int64 // how many events the state had that it was decided on
	timing
	Due time.Time `json:",omitzero"` // of the timer that it set
}

func ledgers() entity.Behavior[ledger, move, moved] {
	return entity.Behavior[ledger, move, moved]{
		Stream: "ledgers",
		Events: map[string]moved{"moved": {}},
		Decide: func(l ledger, m move) (events []moved, _ error) {
			if l.Cents+m.Cents < 0 {
				return nil, ErrOverdrawn
			}
			for part := range m.Parts {
				events, m.Cents = append(events, moved{Tag: m.Tag, Cents: m.Cents, Part: part, Saw: l.Events}), 0
			}
			return events, nil
		},
		Apply: ledger.after,
	}
}

func (l ledger) after(e moved) ledger {
	digest := crc32.Update(l.Digest, crc32.IEEETable, []byte(e.Tag))
	return ledger{Cents: l.Cents + e.Cents, Events: l.Events + 1, Digest: digest}
}

// history is the test's own fold of a stream of ledgers.
type history struct {
	states map[string][]ledger // of each key, after no event, one, and so on
	stored map[string]ledger   // by tag, after its last event
	parts  map[string]int
	named  map[string]string // by Once name, the tag of the move that has it
}

var errTwice = errors.New("a command was applied twice")

func historyOf(records []entity.Record) (history, error) {
	h := history{states: map[string][]ledger{}, stored: map[string]ledger{}, parts: map[string]int{}}
	h.named = map[string]string{}
	for _, r := range records {
		var e moved
		if err := json.Unmarshal(r.Payload, &e); err != nil {
			return h, err
		}
		states := h.of(r.Entity)
		before := states[len(states)-1]
		switch {
		case e.Part != h.parts[e.Tag]:
			return h, fmt.Errorf("%w: %s", errTwice, e.Tag)
		case r.Once != nil && e.Part == 0 && h.named[*r.Once] != "":
			return h, fmt.Errorf("%s and %s have one name", h.named[*r.Once], e.Tag)
		case e.Saw+int64(e.Part) != before.Events || r.Number != before.Events+1:
			return h, fmt.Errorf("%s was decided on %d events of %s, and stored as number %d after %d",
				e.Tag, e.Saw, r.Entity, r.Number, before.Events)
		case before.Cents+e.Cents < 0:
			return h, fmt.Errorf("%s overdrew %s", e.Tag, r.Entity)
		}
		h.stored[e.Tag], h.states[r.Entity] = before.after(e), append(states, before.after(e))
		h.parts[e.Tag]++
		if r.Once != nil {
			h.named[*r.Once] = e.Tag
		}
	}
	return h, nil
}

func (h history) of(key string) []ledger {
	if states := h.states[key]; states != nil {
		return states
	}
	return []ledger{{}}
}

// namesBetween counts a key's named commands after one of its states, up to another.
func (h history) namesBetween(key string, from, to ledger) (count int) {
	states := h.of(key)
	for _, tag := range h.named {
		after := h.stored[tag]
		if from.Events < after.Events && after.Events <= to.Events && slices.Contains(states, after) {
			count++
		}
	}
	return count
}

// passedThrough checks that a state is the fold of a key's first events.
func (h history) passedThrough(key string, l ledger) error {
	if states := h.of(key); l.Events >= int64(len(states)) || states[l.Events] != l {
		return fmt.Errorf("%s had the state %+v, which is no fold of its %d stored events", key, l, len(states)-1)
	}
	return nil
}

func (h history) endsWith(key string, l ledger) error {
	if states := h.of(key); states[len(states)-1] != l {
		return fmt.Errorf("%s has the state %+v, and the fold of its events is %+v", key, l, states[len(states)-1])
	}
	return nil
}
