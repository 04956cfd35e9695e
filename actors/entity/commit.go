package entity

import (
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// The pause before a write that was refused as overloaded is sent again doubles between these.
const (
	firstPause   = time.Millisecond
	longestPause = 250 * time.Millisecond
)

// commit is all that a command stores.
type commit[S any] struct {
	records []eventRow
	writes  []messages.Write // the decision's, and the removal of a timer's command
	state   S
	next    position

	stateRefused error // why the table of states cannot hold this one
	pause        time.Duration
	reencoded    bool
}

// decideAt returns what the job's command causes at a position.
func (c *child[S, C, E]) decideAt(at position) ([]E, *Decision[C], error) {
	state, err := c.stateAt(at)
	if err != nil {
		return nil, nil, err
	}
	decision, due := &Decision[C]{Key: c.key, Now: c.now()}, c.job.due
	if due != nil && decision.Now.Before(due.Due) { // the store's clock is ahead of this program's
		decision.Now = due.Due
	}
	events, err := c.DecideWith(decision, state, c.job.Command)
	if err != nil && due != nil {
		err = errors.New(err.Error()) // It is a refusal, even if it has the code of a failure that may pass.
	}
	return events, decision, err
}

func (c *child[S, C, E]) decide() {
	events, decision, err := c.decideAt(c.at)
	var writes []messages.Write
	if err == nil {
		writes, err = c.writesOf(decision, len(events))
	}
	if due := c.job.due; due != nil {
		writes = slices.Insert(writes, 0, messages.Write(due.unchanged(deleting(c.due, due.dueKey))))
	}
	switch {
	case err != nil:
		c.answer(&finished[S]{Err: err})
	case len(events)+len(writes) == 0:
		c.answerWithState(false)
	default:
		pending := &commit[S]{writes: writes, pause: firstPause}
		if err := c.apply(pending, events); err != nil {
			c.fail(err)
			return
		}
		c.send(pending)
	}
}

// apply gives a commit its events and the state after them. They are applied before they are stored, and as they will
// be read back, so that none is stored from which the entity could not recover.
func (c *child[S, C, E]) apply(to *commit[S], events []E) (err error) {
	if to.state, err = c.stateAt(c.at); err != nil {
		return err
	}
	to.next, to.records = c.at, make([]eventRow, len(events))
	for i, event := range events {
		row := &to.records[i]
		if row.Record, err = c.record(event); err != nil {
			return err
		}
		row.Entity, row.Number, row.Metadata = c.key, to.next.number+1, c.job.Metadata
		if c.job.Once != "" {
			row.Once, row.OnceDigest = new(c.job.Once), new(c.digest)
		}
		if to.state, err = c.fold(to.state, &to.next, *row); err != nil {
			return err
		}
	}
	to.next.state, err = encode(to.state)
	return err
}

func (c *child[S, C, E]) writesState(pending *commit[S]) bool {
	return c.owner == messages.EntitiesWithState && len(pending.records) > 0
}

// request returns the one that stores a commit. The events come first, so that the receipt is theirs.
func (c *child[S, C, E]) request(pending *commit[S]) messages.Request {
	events := &messages.Append{ID: c.nextID(), Relation: c.events, Rows: messages.Structs(pending.records)}
	events.Owner = c.owner
	ifUnchanged(events, c.at.seq, c.key)
	if len(pending.writes) == 0 && !c.writesState(pending) {
		return events
	}
	writes := append([]messages.Write{events}, pending.writes...)
	if c.writesState(pending) {
		writes = append(writes, c.stateWrite(c.key, pending.next, pending.stateRefused))
	}
	return &messages.Transact{ID: events.ID, Writes: writes}
}

// send repeats a write only after a refusal. One whose outcome is unknown is reported
// as that: if it turns up later, the next write's condition fails.
func (c *child[S, C, E]) send(pending *commit[S]) {
	c.writing = true
	c.ask(c.request(pending), func(reply messages.Reply) {
		appended, ok := reply.(*messages.Appended)
		if !ok {
			c.writing = false
			c.refused(pending, failure(reply))
			return
		}
		if len(pending.records) > 0 {
			c.at = pending.next
			c.at.seq = appended.Receipt.Last
		}
		c.finish(&finished[S]{State: pending.state, Seq: c.at.seq})
	})
}

func (c *child[S, C, E]) refused(pending *commit[S], err *messages.Error) {
	switch {
	case err.Code == messages.ErrOverloaded:
		c.then = func(messages.Reply) { c.send(pending) }
		c.timers.After(pending.pause, c.ctx.Self(), resume{c.nextID()})
		pending.pause = min(2*pending.pause, longestPause)
	case mayPass(err):
		c.fail(err)
	case err.Code == messages.ErrConflict && len(pending.writes) == 0:
		c.catchUp(nil)
	case err.Code == messages.ErrSchemaChanged && !pending.reencoded: // a client has forgotten the old columns now
		pending.reencoded = true
		c.send(pending)
	case c.writesState(pending) && pending.stateRefused == nil && mayBeOfState(err):
		pending.stateRefused = err
		c.send(pending)
	case err.Code == messages.ErrInvalid:
		c.checkOwner(pending, err)
	default:
		c.catchUp(&finished[S]{Err: err}) // The refusal stands only if the decision was made on the latest state.
	}
}

// checkOwner sends a commit again if it was refused because another program has begun or ceased to keep the states.
func (c *child[S, C, E]) checkOwner(pending *commit[S], refusal error) {
	c.ask(&messages.Describe{ID: c.nextID(), Relation: c.events}, func(reply messages.Reply) {
		described, ok := reply.(*messages.Described)
		if !ok {
			c.fail(failure(reply))
			return
		}
		owner := described.Relation.Owner
		if owner == c.owner || owner != messages.Entities && owner != messages.EntitiesWithState {
			c.catchUp(&finished[S]{Err: refusal})
			return
		}
		c.owner = owner
		c.send(pending)
	})
}

func hasCode(err error, codes ...messages.Code) bool {
	return slices.ContainsFunc(codes, func(code messages.Code) bool { return errors.Is(err, code) })
}

// mayPass reports whether an error says nothing about the request, which may work later or in another program.
func mayPass(err error) bool {
	return hasCode(err, messages.ErrUnavailable, messages.ErrOutcomeUnknown, messages.ErrOverloaded, messages.ErrClosed)
}
