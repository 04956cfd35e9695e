package entity

import (
	"context"
	"errors"

	"github.com/leatdb/leat/messages"
)

// EraseOption is an option of [Entities.Erase].
type EraseOption func(*messages.Erase)

// Cascade has an erasure take the rows with the key in their column entity from the targets of transforms too.
func Cascade() EraseOption { return func(r *messages.Erase) { r.Cascade = true } }

// Only has an erasure leave the targets of transforms as they are.
func Only() EraseOption { return func(r *messages.Erase) { r.Only = true } }

// Erase removes an entity's events, snapshots, state and timers, in turn with its commands, and returns once no file
// of the store has them. The entity then has its initial state. What its decisions wrote elsewhere stays. It is safe
// to repeat.
//
// If a transform has read the entities' relations, the error is [messages.ErrConflict] unless it is given [Cascade]
// or [Only].
func (e *Entities[S, C]) Erase(ctx context.Context, key string, with ...EraseOption) error {
	request := &messages.Erase{Selection: messages.Selection{Keys: []messages.Key{{key}}}}
	for _, option := range with {
		option(request)
	}
	_, err := e.ask(ctx, &job[S, C]{Do: Do[C]{Key: key}, erase: request})
	return err
}

// erase carries out the job. The store knows which other relations an entity's rows are in.
func (c *child[S, C, E]) erase() {
	c.forget()
	request := *c.job.erase
	request.ID, request.Relation = c.nextID(), c.events
	c.ask(&request, func(reply messages.Reply) {
		if _, done := reply.(*messages.Done); done {
			c.finish(new(finished[S]))
		} else {
			c.finish(&finished[S]{Err: failure(reply)})
		}
	})
}

// forget empties the entity's memory, so that it recovers before it decides anything.
func (c *child[S, C, E]) forget() {
	c.at, c.snapshots, c.recovered = position{}, snapshotMark{}, false
}

// wentBack deals with a key whose events end before the entity's position. Either another holder has erased it, or
// the store has lost them.
func (c *child[S, C, E]) wentBack(last uint64) {
	c.ask(&messages.Describe{ID: c.nextID(), Relation: c.events}, func(reply messages.Reply) {
		switch described, ok := reply.(*messages.Described); {
		case !ok:
			c.fail(failure(reply))
		case described.Relation.Erased > 0 && described.Relation.Last > c.at.seq && last == 0:
			c.forget()
		default:
			c.fail(messages.ErrDiverged.Errorf("%q has reached sequence number %d, but its events in %q end at %d",
				c.key, c.at.seq, c.Stream, last))
		}
	})
}

// endedByErasure reports whether a read's error only says that rows were erased while it went on.
func endedByErasure(err error) bool {
	coded, ok := errors.AsType[*messages.Error](err)
	return ok && coded.Code == messages.ErrConflict && coded.Rerun
}
