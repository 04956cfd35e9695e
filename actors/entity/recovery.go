package entity

import (
	"github.com/leatdb/leat/messages"
)

// catchUp brings the entity to its latest position, after which the job is decided. If it
// is there already and has a reply, that stands.
func (c *child[S, C, E]) catchUp(reply *finished[S]) {
	c.ask(&messages.ReadLastSeq{ID: c.nextID(), Relation: c.events, Key: messages.Key{c.key}}, func(answer messages.Reply) {
		switch last, ok := answer.(*messages.LastSeq); {
		case !ok:
			c.fail(failure(answer))
		case last.Seq < c.at.seq:
			c.fail(messages.ErrDiverged.Errorf("%q has reached sequence number %d, but its events in %q end at %d", c.key, c.at.seq, c.Stream, last.Seq))
		case last.Seq > c.at.seq:
			c.loadSnapshot(func(from position) { c.replay(from, last.Seq, false) })
		case reply != nil:
			c.finish(reply)
		default:
			c.arrive(c.at)
		}
	})
}

func (c *child[S, C, E]) arrive(at position) { c.at, c.recovered, c.current = at, true, true }

// storedEvent is the part of a [Record] that a replay needs.
type storedEvent struct {
	Seq     uint64 `leat:"_leat_seq"`
	Number  int64
	Type    string
	Payload []byte
	Once    *string
}

var storedEventColumns = []string{messages.SeqColumn, "number", "type", "payload", "once"}

// replay folds the events after a position, which reach at least to the sequence number last.
//
// A trim of the stream beyond the position need not have taken any of this key's events. So
// the replay then reads what is left, and knows of a loss by a gap in their numbers, or by
// ending short of last.
func (c *child[S, C, E]) replay(at position, last uint64, trimmed bool) {
	if at.seq >= last {
		c.arrive(at)
		return
	}
	state, err := c.stateAt(at)
	if err != nil {
		c.fail(err)
		return
	}
	scan := &messages.Scan{ID: c.nextID(), Relation: c.events, Columns: storedEventColumns, From: messages.Start{Seq: at.seq + 1}}
	if scan.Keys = []messages.Key{{c.key}}; trimmed {
		scan.From = messages.Start{}
	}
	from := at
	c.ask(scan, func(reply messages.Reply) {
		var err error
		switch r := reply.(type) {
		case *messages.Page:
			state, err = c.foldPage(state, &at, r.Rows, trimmed)
		case *messages.Done:
			if at.seq < last {
				err = c.errMissing(at, trimmed)
			} else if at.state, err = encode(state); err == nil {
				c.arrive(at)
			}
		default:
			if refusal := failure(reply); refusal.Code == messages.ErrTrimmed && !trimmed {
				c.replay(from, last, true)
			} else {
				err = refusal
			}
		}
		if err != nil {
			c.fail(err)
		}
	})
}

func (c *child[S, C, E]) foldPage(state S, at *position, rows *messages.Batch, trimmed bool) (S, error) {
	events, err := messages.Decode[storedEvent](rows)
	for i := 0; i < len(events) && err == nil; i++ {
		e := events[i]
		if e.Number != at.number+1 {
			return state, c.errMissing(*at, trimmed)
		}
		at.seq = e.Seq
		state, err = c.fold(state, at, Record{Entity: c.key, Number: e.Number, Type: e.Type, Payload: e.Payload, Once: e.Once})
	}
	return state, err
}

func (c *child[S, C, E]) errMissing(at position, trimmed bool) error {
	if trimmed {
		return messages.ErrTrimmed.Errorf("event %d of %q was trimmed from %q, and no snapshot of state version %d covers it", at.number+1, c.key, c.Stream, c.StateVersion)
	}
	return messages.ErrCorrupt.Errorf("the next row of %q in %q is not its event %d: something other than the entity has written there", c.key, c.Stream, at.number+1)
}
