package segment

import (
	"container/list"
	"slices"
	"sync"
)

// Cache bounds the memory of all of a store's readers together. Pages are left to the system's own cache.
type Cache struct {
	tables pool // directories and index fences, which every lookup needs
	// dictionaries each serve one row group. A scan meets them all, and would fill any room that they had.
	dictionaries pool
}

// pool drops the least recently used.
type pool struct {
	mu      sync.Mutex
	room    int64
	limit   int64
	entries map[place]*list.Element
	order   list.List // of *cached, newest first
}

// place includes a checksum, since a name may be used again.
type place struct {
	file   string
	offset int64
	sum    uint64
}

// cached has been checked, and never changes.
type cached struct {
	at         place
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
	of := func(bytes int64) pool { return pool{room: bytes, limit: bytes, entries: map[place]*list.Element{}} }
	return &Cache{tables: of(bytes - bytes/4), dictionaries: of(bytes / 4)}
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

func (c *pool) get(at place) *cached {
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
	for c.room -= entry.size(); c.room < 0; {
		c.remove(c.order.Back())
	}
}
