package entity_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

// timing is what a move does with timers.
type timing struct {
	Fired, Cancels, Sets string // each is a timer's name, or empty
	After                time.Duration
	Later                int64 // the cents of the move that its timer sends
	Repeats              int   // how many more times that sets the timer again
}

func randomTiming(r *rand.Rand, longest time.Duration) timing {
	name := func() string { return []string{"", "", "x", "y/z"}[r.IntN(4)] }
	after := time.Duration(r.Int64N(int64(longest)))
	return timing{Cancels: name(), Sets: name(), After: after, Later: r.Int64N(21) - 12}
}

// audited is a row that each move writes to the stream audit.
type audited struct{ Tag string }

// timedLedgers is ledgers whose moves have timers, and write to another stream and to the table of states.
func timedLedgers() entity.Behavior[ledger, move, moved] {
	b, decide := ledgers(), ledgers().Decide
	b.Decide, b.KeepState, b.Commands = nil, true, map[string]move{"move": {}}
	b.DecideWith = func(d *entity.Decision[move], l ledger, m move) ([]moved, error) {
		d.Write(leat.Appending("audit", messages.Structs([]audited{{m.Tag}})))
		if m.Cancels != "" {
			d.CancelTimer(m.Cancels)
		}
		due := d.Now.Add(m.After)
		if m.Sets != "" {
			later := move{Tag: m.Tag + "!", Cents: m.Later, Parts: 1, timing: timing{Fired: m.Sets}}
			if m.Repeats > 0 {
				later.Sets, later.After, later.Repeats = m.Sets, m.After, m.Repeats-1
			}
			d.SetTimer(m.Sets, due, later)
		}
		events, err := decide(l, m)
		if err == nil {
			events[0].timing, events[0].Due = m.timing, due
		}
		return events, err
	}
	return b
}

type (
	timedRecord struct {
		entity.Record
		Time time.Time `leat:"_leat_ts"`
	}
	timedAudit struct {
		Tag  string
		Time time.Time `leat:"_leat_ts"`
	}
	dueRow struct {
		Entity, Timer string
		Command       json.RawMessage
		Error         *string
	}
	stateRow struct {
		Entity       string
		State        json.RawMessage
		Number       *int64
		StateVersion int
		Error        *string
	}
)

// timedStore is what a store of timed ledgers holds, once no timer is pending.
type timedStore struct {
	records []timedRecord
	audit   []timedAudit
	due     []dueRow
	states  []stateRow
}

var (
	errUnset     = errors.New("a timer's command was handled again, or after it was cancelled or replaced")
	errEarly     = errors.New("a timer's command was handled early")
	errLost      = errors.New("a timer's command was neither handled nor kept with its refusal")
	errAudit     = errors.New("a decision's write is not in the commit of its events")
	errStaleRow  = errors.New("the table of states is not the fold of the events")
	errLeftTimer = errors.New("a command that is due was never set, or was handled or cancelled")
)

type timerOf struct{ entity, name string }

// check compares the store with the test's own account of its events.
func (s timedStore) check(h history, counts map[string]int) error {
	pending, times := map[timerOf]moved{}, map[string]time.Time{}
	for _, r := range s.records {
		var e moved
		if err := json.Unmarshal(r.Payload, &e); err != nil {
			return err
		}
		times[e.Tag] = r.Time
		if e.Fired != "" {
			counts["timer handled"]++
			switch setter := pending[timerOf{r.Entity, e.Fired}]; {
			case setter.Tag+"!" != e.Tag || r.Metadata["timer"] != e.Fired:
				return fmt.Errorf("%w: %s", errUnset, e.Tag)
			case r.Time.Before(setter.Due):
				return fmt.Errorf("%w: %s at %v, for %v", errEarly, e.Tag, r.Time, setter.Due)
			}
			delete(pending, timerOf{r.Entity, e.Fired})
		}
		for _, name := range []string{e.Cancels, e.Sets} {
			if setter, set := pending[timerOf{r.Entity, name}]; set && r.Time.After(setter.Due) {
				counts["timer cancelled once due"]++
			}
			delete(pending, timerOf{r.Entity, name})
		}
		if e.Sets != "" {
			pending[timerOf{r.Entity, e.Sets}] = e
		}
	}
	counts["timer refused"] += len(s.due)
	return errors.Join(s.checkDue(pending), s.checkAudit(times), s.checkStates(h))
}

func (s timedStore) checkDue(pending map[timerOf]moved) error {
	for _, row := range s.due {
		var command move
		if err := json.Unmarshal(row.Command, &command); err != nil {
			return err
		}
		switch {
		case pending[timerOf{row.Entity, row.Timer}].Tag+"!" != command.Tag:
			return fmt.Errorf("%w: %s", errLeftTimer, command.Tag)
		case row.Error == nil || *row.Error != ErrOverdrawn.Error():
			return fmt.Errorf("%w: %s", errLost, command.Tag)
		}
	}
	if len(pending) != len(s.due) {
		return fmt.Errorf("%w: %d are unhandled, and %d were refused", errLost, len(pending), len(s.due))
	}
	return nil
}

func (s timedStore) checkAudit(times map[string]time.Time) error {
	for _, row := range s.audit {
		if !row.Time.Equal(times[row.Tag]) {
			return fmt.Errorf("%w: %s", errAudit, row.Tag)
		}
	}
	if len(s.audit) != len(times) {
		return fmt.Errorf("%w: %d moves have %d rows", errAudit, len(times), len(s.audit))
	}
	return nil
}

func (s timedStore) checkStates(h history) error {
	for _, row := range s.states {
		var state ledger
		if err := json.Unmarshal(row.State, &state); err != nil {
			return fmt.Errorf("%w: %s: %w", errStaleRow, row.Entity, err)
		}
		if err := h.endsWith(row.Entity, state); err != nil || *row.Number != state.Events {
			return fmt.Errorf("%w: %s has %+v as number %d", errStaleRow, row.Entity, state, *row.Number)
		}
	}
	if len(s.states) != len(h.states) {
		return fmt.Errorf("%w: %d entities have %d rows", errStaleRow, len(h.states), len(s.states))
	}
	return nil
}

var (
	recordColumns = []string{"entity", "number", "type", "payload", "metadata", "once", "_leat_ts"}
	auditColumns  = []string{"tag", "_leat_ts"}
)
