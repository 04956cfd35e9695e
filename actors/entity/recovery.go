package entity

import (
	"errors"

	"github.com/leatdb/leat/messages"
)

// catchUp brings the entity to its latest position, after which the job is decided. If the entity
// is there already, and the job has been given a reply, that reply is sent.
func (c *child[S, C, E]) catchUp(reply *finished[S]) {
	request := &messages.ReadLastSeq{ID: c.nextID(), Relation: c.events, Key: messages.Key{c.key}}
	c.ask(request, func(answer messages.Reply) {
		last, ok := answer.(*messages.LastSeq)
		switch {
		case !ok:
			c.fail(failure(answer))
		case last.Seq < c.at.seq:
			c.wentBack(last.Seq)
		case last.Seq > c.at.seq:
			c.recoverTo(last.Seq)
		case reply != nil:
			c.finish(reply)
		default:
			c.arrive(c.at)
		}
	})
}

// arrive moves the entity to a position that was just found to be its latest.
func (c *child[S, C, E]) arrive(at position) {
	c.at = at
	c.recovered, c.current = true, true
}

// recoverTo brings the entity to the sequence number last, or beyond.
func (c *child[S, C, E]) recoverTo(last uint64) {
	done := func(at position, err error) {
		switch {
		case err == nil:
			c.arrive(at)
		case endedByErasure(err), errors.Is(err, messages.ErrCorrupt) && c.at.number > 0:
			c.forget() // The entity may have been erased, and begun again by another holder.
		default:
			c.fail(err)
		}
	}
	orUpgrade := func(at position, err error) {
		if c.UpgradeState == nil || !errors.Is(err, messages.ErrTrimmed) {
			done(at, err)
			return
		}
		c.upgradeSnapshot(at.seq, func(upgraded *position) {
			if upgraded == nil {
				done(at, err)
			} else {
				c.replay(*upgraded, last, false, done)
			}
		})
	}
	c.loadSnapshot(func(from position, fallback *position) {
		c.replay(from, last, false, func(at position, err error) {
			if fallback != nil && errors.Is(err, messages.ErrTrimmed) {
				c.replay(*fallback, last, false, orUpgrade)
			} else {
				orUpgrade(at, err)
			}
		})
	})
}

// storedEvent is the part of an [eventRow] that a replay needs.
type storedEvent struct {
	Seq        uint64 `leat:"_leat_seq"`
	Number     int64
	Type       string
	Payload    []byte
	Once       *string
	OnceDigest *string
}

func (e storedEvent) row(key string) eventRow {
	return eventRow{Record{Entity: key, Number: e.Number, Type: e.Type, Payload: e.Payload, Once: e.Once}, e.OnceDigest}
}

// eventScan returns a scan of all the entity's events that are held.
func (c *child[S, C, E]) eventScan() *messages.Scan {
	return &messages.Scan{
		Relation:  c.events,
		Columns:   []string{messages.SeqColumn, "number", "type", "payload", "once", "once_digest"},
		Selection: messages.Selection{Keys: []messages.Key{{c.key}}},
	}
}

// replay folds the events after a position, which reach at least to the sequence number last.
//
// A trim of the stream beyond the position need not have taken any of this key's events. So
// the replay then reads what is left, and knows of a loss by a gap in their numbers, or by
// ending short of last.
func (c *child[S, C, E]) replay(from position, last uint64, trimmed bool, done func(position, error)) {
	if from.seq >= last {
		done(from, nil)
		return
	}
	scan := c.eventScan()
	if !trimmed {
		scan.From.Seq = from.seq + 1
	}
	c.foldScan(from, scan, func(at position, err error) {
		switch {
		case errors.Is(err, messages.ErrTrimmed) && !trimmed:
			c.replay(from, last, true, done)
		case errors.Is(err, errGap), err == nil && at.seq < last:
			done(at, c.errMissing(at, trimmed))
		default:
			done(at, err)
		}
	})
}

var errGap = errors.New("an event is missing")

// foldScan folds the events that a scan gives. It stops with errGap at one that is not the next.
func (c *child[S, C, E]) foldScan(at position, scan *messages.Scan, done func(position, error)) {
	state, err := c.stateAt(at)
	if err != nil {
		done(at, err)
		return
	}
	c.scan(scan, func(rows *messages.Batch) error {
		events, err := messages.Decode[storedEvent](rows)
		if err != nil {
			return err
		}
		for _, e := range events {
			if e.Number != at.number+1 {
				return errGap
			}
			at.seq = e.Seq
			if state, err = c.fold(state, &at, e.row(c.key)); err != nil {
				return err
			}
		}
		return nil
	}, func(err error) {
		if err == nil {
			at.state, err = encode(state)
		}
		done(at, err)
	})
}

func (c *child[S, C, E]) errMissing(at position, trimmed bool) error {
	if trimmed {
		return messages.ErrTrimmed.Errorf("event %d of %q was trimmed from %q, and no snapshot of this shape of state "+
			"and of state version %d covers it: UpgradeState can read one of another",
			at.number+1, c.key, c.Stream, c.StateVersion)
	}
	return messages.ErrCorrupt.Errorf("the next row of %q in %q is not its event %d: that was lost, or something "+
		"other than the entity has written there", c.key, c.Stream, at.number+1)
}
