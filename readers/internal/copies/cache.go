//go:build cgo

package copies

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

const (
	maxCopies = 256             // each costs DuckDB some blocks, however few its rows
	maxIdle   = 5 * time.Minute // how long a copy is kept after its last query
)

// Cache owns the copies in one DuckDB. It never evicts a copy that a lease holds, so those can
// take it past its budget, and DuckDB then spills them to disk. It is safe for concurrent use.
type Cache struct {
	owners atomic.Uint64 // how many leases have kept their rows apart

	budget int64
	exec   func(script string) error
	logger *slog.Logger
	idle   *time.Timer

	mu       sync.Mutex
	copies   []*rowCopy
	closed   bool
	evicting sync.WaitGroup // Close waits for these, since the timer may have started some
}

// NewCache returns a cache that keeps about budget bytes. It calls exec, from any goroutine,
// to run the SQL that drops a copy's table.
func NewCache(budget int64, exec func(script string) error, logger *slog.Logger) *Cache {
	c := &Cache{budget: budget, exec: exec, logger: logger}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = time.AfterFunc(maxIdle, c.evictIdle)
	return c
}

// StepBytes is about the most that should be handed to DuckDB in one transaction, as [SizeOf] counts it.
// DuckDB cannot spill the long strings of a transaction that is still open.
func (c *Cache) StepBytes() int64 { return c.budget / 4 }

// EvictOutdated drops the copies that no query would use at a state or at any later one.
func (c *Cache) EvictOutdated(state *journal.State) {
	c.evict(func() []*rowCopy {
		return c.unused(func(one *rowCopy) bool { return one.outdatedIn(state) })
	})
}

// EvictRelation drops the copies of the relations that have had a name.
func (c *Cache) EvictRelation(name string) {
	c.evict(func() []*rowCopy {
		return c.unused(func(one *rowCopy) bool { return messages.FoldName(one.name) == messages.FoldName(name) })
	})
}

// EvictUnused drops the copies that no lease holds.
func (c *Cache) EvictUnused() {
	c.evict(func() []*rowCopy { return c.unused(func(*rowCopy) bool { return true }) })
}

// EvictAll drops every copy. No lease may be used afterwards.
func (c *Cache) EvictAll() {
	c.evict(func() []*rowCopy { return slices.Clone(c.copies) })
}

// Close stops all eviction, so that DuckDB can be closed once it returns.
func (c *Cache) Close() {
	c.mu.Lock()
	c.closed = true
	c.idle.Stop()
	c.mu.Unlock()
	c.evicting.Wait()
}

// hold returns a copy for some contents, and keeps it until it is released.
// The copy may lack the latest rows, or have no table yet.
func (c *Cache) hold(relation *journal.Relation, wanted contents) *rowCopy {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.copies, func(one *rowCopy) bool { return one.suits(relation, wanted) })
	if i < 0 {
		i = len(c.copies)
		c.copies = append(c.copies, newCopy(relation, wanted))
	}
	c.copies[i].users++
	return c.copies[i]
}

// release undoes hold, and brings the cache back within its limits.
func (c *Cache) release(held []*rowCopy) {
	if len(held) == 0 {
		return
	}
	c.evict(func() []*rowCopy {
		now := time.Now()
		for _, one := range held {
			one.users--
			one.lastUsed = now
		}
		return c.excess()
	})
}

// excess returns the least recently used copies, as many as must go for the rest to fit.
func (c *Cache) excess() []*rowCopy {
	var bytes int64
	for _, one := range c.copies {
		bytes += one.bytes.Load()
	}
	count := len(c.copies)
	fits := func() bool { return count <= maxCopies && bytes <= c.budget }
	if fits() {
		return nil
	}
	unused := c.unused(func(*rowCopy) bool { return true })
	slices.SortFunc(unused, func(a, b *rowCopy) int { return a.lastUsed.Compare(b.lastUsed) })
	n := 0
	// The copy that was used last stays whatever its size, or each query on it would load it again.
	for ; n < len(unused)-1 && !fits(); n++ {
		count--
		bytes -= unused[n].bytes.Load()
	}
	return unused[:n]
}

// evictIdle drops the copies that no query has used for too long, and sets the timer to look again.
func (c *Cache) evictIdle() {
	c.evict(func() []*rowCopy {
		c.idle.Reset(maxIdle / 2)
		return c.unused(func(one *rowCopy) bool { return time.Since(one.lastUsed) >= maxIdle })
	})
}

// unused returns the copies that match and that no lease holds.
func (c *Cache) unused(match func(*rowCopy) bool) []*rowCopy {
	var matched []*rowCopy
	for _, one := range c.copies {
		if one.users == 0 && match(one) {
			matched = append(matched, one)
		}
	}
	return matched
}

// evict drops the copies that choose returns. It calls choose under the mutex, and DuckDB outside it.
func (c *Cache) evict(choose func() []*rowCopy) {
	c.mu.Lock()
	var chosen []*rowCopy
	if !c.closed {
		chosen = choose()
	}
	for _, one := range chosen {
		c.copies = slices.DeleteFunc(c.copies, func(other *rowCopy) bool { return other == one })
		c.evicting.Add(1)
	}
	c.mu.Unlock()

	for _, one := range chosen {
		if err := c.exec("DROP TABLE IF EXISTS " + one.table); err != nil {
			c.logger.Warn("cannot free the copy of a relation that SQL made", "relation", one.name, "error", err)
		}
		c.evicting.Done()
	}
}
