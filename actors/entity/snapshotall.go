package entity

import (
	"cmp"
	"context"
	"slices"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// Snapshot has each entity take a snapshot, if the stream holds events of it that none covers. A trim, which spares
// such events, can then take all that were stored before the call. A retention needs no such call. If some entities
// fail, the others still take theirs, and it returns the first error.
func (e *Entities[S, C]) Snapshot(ctx context.Context) error {
	keys, err := e.heldKeys(ctx)
	if err != nil {
		return err
	}
	var first error
	for some := range slices.Chunk(keys, maxFilling) { // so that they share syncs
		jobs, replies := make([]*job[S, C], len(some)), make([]chan *Reply[S], len(some))
		for i, key := range some {
			jobs[i] = saving[S, C](key)
			replies[i] = e.begin(jobs[i])
		}
		for i, j := range jobs {
			_, err := e.await(ctx, j, replies[i])
			first = cmp.Or(first, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return first
}

// heldKeys returns those of the entities that have events in the stream.
func (e *Entities[S, C]) heldKeys(ctx context.Context) ([]string, error) {
	to := call.HostAt(e.store.ActorSystem(), e.store.PID())
	if to == nil {
		return nil, messages.ErrUnsupported.Errorf(
			"Snapshot needs a *leat.DB, and the PID of this %T is not a store's", e.store)
	}
	var held keyQueue
	for page, err := range blocking.Pages(ctx, to, keysOf(messages.Target{Name: e.stream})) {
		if err != nil {
			return nil, err
		}
		if err := held.addKeys(page); err != nil {
			return nil, err
		}
	}
	return held.keys, nil
}
