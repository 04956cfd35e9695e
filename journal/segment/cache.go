package segment

import (
	"container/list"
	"slices"
	"sync"
)

// Cache bounds the memory of all of a store's readers together. Pages are left to the system's own cache.
type Cache struct {
	tables pool // directories and index fences, which every lookup needs
	// Dictionaries have a pool of their own. Each serves one row group, so a scan meets them all
	// and would push the tables out of a shared pool.
	dictionaries pool
}

// pool holds entries up to a limit in bytes, and drops the least recently used.
type pool struct {
	mu      sync.Mutex
	room    int64
	limit   int64
	entries map[cacheKey]*list.Element
	order   list.List // of *cached, newest first
}

// cacheKey is where an entry came from. It includes a checksum, since a file's name may be used again.
type cacheKey struct {
	file   string
	offset int64
	sum    uint64
}

// cached is a table or a dictionary that has passed its checksum. It never changes.
type cached struct {
	at         cacheKey
	table      []byte
	dictionary *dictionary
}

func (c *cached) size() int64 {
	const overhead = 256
	if d := c.dictionary; d != nil {
		return int64(overhead + cap(d.values) + 4*cap(d.starts))
	}
	return int64(overhead + cap(c.table))
}

// NewCache returns a cache that holds about so many bytes.
func NewCache(bytes int64) *Cache {
	of := func(bytes int64) pool { return pool{room: bytes, limit: bytes, entries: map[cacheKey]*list.Element{}} }
	return &Cache{tables: of(bytes - bytes/4), dictionaries: of(bytes / 4)}
}

// Bytes returns about how much it holds.
func (c *Cache) Bytes() int64 { return c.tables.used() + c.dictionaries.used() }

func (c *pool) used() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limit - c.room
}

// Forget drops what is kept of files that are gone.
func (c *Cache) Forget(files []string) {
	if len(files) > 0 {
		files = slices.Sorted(slices.Values(files))
		c.tables.forget(files)
		c.dictionaries.forget(files)
	}
}

func (c *pool) forget(sorted []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at, element := range c.entries {
		if _, gone := slices.BinarySearch(sorted, at.file); gone {
			c.remove(element)
		}
	}
}

func (c *pool) remove(element *list.Element) {
	entry := c.order.Remove(element).(*cached)
	delete(c.entries, entry.at)
	c.room += entry.size()
}

func (c *pool) get(at cacheKey) *cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[at]
	if element == nil {
		return nil
	}
	c.order.MoveToFront(element)
	return element.Value.(*cached)
}

func (c *pool) put(entry *cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry.size() > c.limit || c.entries[entry.at] != nil {
		return
	}
	c.entries[entry.at] = c.order.PushFront(entry)
	c.room -= entry.size()
	for c.room < 0 {
		c.remove(c.order.Back())
	}
}
