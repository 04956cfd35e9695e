//go:build cgo

package readers

import (
	"context"
	"errors"
	"sync"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// maxTries is how often a statement runs while other writers keep changing its rows.
const maxTries = 1000

// reviseFunc works out what a statement would change in a table at some state.
type reviseFunc func(*journal.State) (*journal.Relation, table.Revision, error)

// commitRevision commits the revision that revise returns. If another writer changes one of
// those rows first, it calls revise again at a newer state.
func (e *engine) commitRevision(ctx context.Context, s plan.Statement, revise reviseFunc) (messages.Receipt, error) {
	relation, revision, err := revise(s.State)
	if err != nil || len(revision.Seqs) == 0 {
		return messages.Receipt{}, err
	}
	if s.Within != nil { // no other writer changes what a transaction sees
		receipt, _, err := s.Revise(ctx, relation, revision)
		return receipt, err
	}
	if !e.queues.exists(relation.Generation()) {
		receipt, _, err := s.Revise(ctx, relation, revision)
		if !errors.Is(err, table.ErrStale) {
			return receipt, err
		}
	}

	leave, err := e.queues.wait(ctx, relation.Generation())
	if err != nil {
		return messages.Receipt{}, err
	}
	defer leave()
	// The first try is likely to be refused, but its refusal brings a state from after the wait.
	for range maxTries {
		receipt, newer, err := s.Revise(ctx, relation, revision)
		if !errors.Is(err, table.ErrStale) {
			return receipt, err
		}
		relation, revision, err = revise(newer)
		if err != nil || len(revision.Seqs) == 0 {
			return messages.Receipt{}, err
		}
	}
	return messages.Receipt{}, messages.ErrConflict.Errorf("other writers changed the statement's rows "+
		"each of the %d times that it ran: nothing was written, so change fewer rows at once", maxTries)
}

// tableQueues makes the statements on a table commit one at a time, from when two of them collide
// until none is left waiting. At other times they run side by side, and share a sync.
type tableQueues struct {
	mu           sync.Mutex
	byGeneration map[uint64]*tableQueue
}

type tableQueue struct {
	lock   chan struct{} // a channel, so that a wait can be cancelled
	length int           // counts the statement that holds the lock too
}

// exists reports whether a table's statements are being queued.
func (q *tableQueues) exists(generation uint64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.byGeneration[generation] != nil
}

// wait returns once the caller is at the front of a table's queue. The caller must then call leave.
func (q *tableQueues) wait(ctx context.Context, generation uint64) (leave func(), err error) {
	queue := q.join(generation)
	if !task.Send(ctx, queue.lock, struct{}{}) {
		q.leave(generation)
		return nil, ctx.Err()
	}
	return func() {
		<-queue.lock
		q.leave(generation)
	}, nil
}

func (q *tableQueues) join(generation uint64) *tableQueue {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byGeneration == nil {
		q.byGeneration = map[uint64]*tableQueue{}
	}
	queue := q.byGeneration[generation]
	if queue == nil {
		queue = &tableQueue{lock: make(chan struct{}, 1)}
		q.byGeneration[generation] = queue
	}
	queue.length++
	return queue
}

func (q *tableQueues) leave(generation uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.byGeneration[generation]
	queue.length--
	if queue.length == 0 {
		delete(q.byGeneration, generation)
	}
}
