package entity

import (
	"cmp"
	"context"
	"slices"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// Snapshot has each entity take a snapshot, if the stream holds events of it that none covers. A trim or a retention,
// which spares such events, can then take all that were stored before the call. If some entities fail, the others
// still take theirs, and it returns the first error.
func (e *Entities[S, C]) Snapshot(ctx context.Context) error {
	keys, err := e.heldKeys(ctx)
	if err != nil {
		return err
	}
	var first error
	for some := range slices.Chunk(keys, maxFilling) { // so that they share syncs
		jobs, replies := make([]*job[S, C], len(some)), make([]chan *Reply[S], len(some))
		for i, key := range some {
			jobs[i] = &job[S, C]{Do: Do[C]{Key: key}, read: true, saves: true}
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
func (e *Entities[S, C]) heldKeys(ctx context.Context) (keys []string, _ error) {
	to := call.HostAt(e.store.ActorSystem(), e.store.PID())
	if to == nil {
		return nil, messages.ErrUnsupported.Errorf(
			"Snapshot needs a *leat.DB, and the PID of this %T is not a store's", e.store)
	}
	seen := map[string]bool{}
	for page, err := range blocking.Pages(ctx, to, keysOf(messages.Target{Name: e.stream})) {
		if err != nil {
			return nil, err
		}
		for i := range page.Len() {
			if key := string(page.Cell(i, 0)); !seen[key] {
				seen[key], keys = true, append(keys, key)
			}
		}
	}
	return keys, nil
}
