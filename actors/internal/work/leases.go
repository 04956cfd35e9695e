package work

import (
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// lease is one attempt at the first change of a lane.
type lease struct {
	name   messages.Lease
	finish *op.Dispatch // marks the change as done
	// claimed is set while a transaction that acknowledges it is under way. It is under the lock of its [leases].
	claimed bool

	// The rest is the dispatcher's.
	backlog  *backlog
	lane     *lane
	worker   *worker
	job      *messages.Job // until it is delivered
	answered bool          // by its worker, while it was claimed
	since    int           // the tick at which its time began
}

func errLeaseEnded() error {
	return messages.ErrConflict.Errorf("the lease has ended, so its change is done or goes to another worker: " +
		"nothing was stored")
}

// leases is those of a subscription that have not ended. It outlasts the dispatcher's lives. A transaction claims a
// lease here, and not through a mailbox, so that it keeps its place among its sender's writes.
type leases struct {
	// writing counts the transactions that may yet change the subscription's progress.
	writing  atomic.Int64
	capacity atomic.Int64 // the sum of its workers' concurrency

	mu    sync.Mutex
	valid map[messages.Lease]*lease
}

func (ls *leases) add(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.valid[l.name] = l
}

func (ls *leases) has(name messages.Lease) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.valid[name] != nil
}

func (ls *leases) count() uint64 {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return uint64(len(ls.valid))
}

// end ends a lease, and reports whether it did. It cannot while that is claimed.
func (ls *leases) end(l *lease) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.valid[l.name] == nil || l.claimed {
		return false
	}
	delete(ls.valid, l.name)
	return true
}

// endAll ends even those that are claimed. Their changes must not be given out while any transaction is writing.
func (ls *leases) endAll() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	clear(ls.valid)
}

// claim keeps a lease from ending until release. It returns nil if that has ended or is claimed, or if ls is nil.
func (ls *leases) claim(name messages.Lease) *lease {
	if ls == nil {
		return nil
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.valid[name]
	if l == nil || l.claimed {
		return nil
	}
	l.claimed = true
	ls.writing.Add(1)
	return l
}

func (ls *leases) release(l *lease, acknowledged bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.claimed = false
	if acknowledged {
		delete(ls.valid, l.name)
	}
	ls.writing.Add(-1)
}
