package leat

import (
	"container/list"
	"context"
	"errors"
	"sync"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/messages"
)

// Cache keeps the rows of a table that were last asked for, and forgets a row when it changes.
// It is safe for any goroutine.
//
// It hears of a commit shortly after its writer does, and until then may give the row as it
// was before. [Cache.Sync] waits for that. A key's row never goes back to an earlier one,
// but the rows of two keys need not be of one moment.
type Cache[T any] struct {
	table *Table[T]
	keys  *keys.Columns
	size  int
	life  context.Context // ends when the cache is closed
	stop  context.CancelCauseFunc
	ended chan struct{}

	mu      sync.Mutex
	entries map[string]*list.Element // by encoded primary key
	recent  list.List                // of *cached, the last used first
	next    uint64                   // every change before this number has been heard of
	moved   chan struct{}            // if set, it is closed when next or err changes
	err     error                    // why the cache no longer follows the table
}

// cached is the entry for one key. It is added before its row is read. So a change that the read
// misses removes the entry, and the stale row is then stored where no later call can find it.
type cached struct {
	key  string
	rows *messages.Batch // one or none; nil until a read has ended
}

// Cache returns a cache for up to size primary keys, which includes those found to have
// no row. ctx bounds the call only. Close it, or it lasts as long as the store.
func (t *Table[T]) Cache(ctx context.Context, size int) (*Cache[T], error) {
	if size < 1 {
		return nil, ErrInvalid.Errorf("a cache's size is %d, and must be at least 1", size)
	}
	relation, err := t.Describe(ctx)
	if err != nil {
		return nil, err
	}
	if len(t.lookup) == 0 {
		return nil, ErrInvalid.Errorf("%q has no primary key, so it cannot be cached by one", relation.Name)
	}
	schema, err := messages.NewSchema(relation.Columns...)
	if err != nil {
		return nil, err
	}
	c := &Cache[T]{table: t, size: size, ended: make(chan struct{}), entries: map[string]*list.Element{}}
	if c.keys, err = keys.NewColumns(schema, t.lookup); err != nil {
		return nil, err
	}
	c.life, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	task.Go(ctx, func() { c.run(c.life) })
	if err := c.Sync(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Get is [Table.Get], from memory if it can be. The row is the caller's own copy. Once the
// cache has heard that the table is dropped or the store closed, that is the error.
func (c *Cache[T]) Get(ctx context.Context, key ...any) (row T, found bool, err error) {
	rows, err := c.rows(ctx, keyOf(key...))
	if err != nil || rows.Len() == 0 {
		return row, false, err
	}
	decoded, err := messages.Decode[T](rows)
	if err != nil {
		return row, false, err
	}
	return decoded[0], true, nil
}

func (c *Cache[T]) rows(ctx context.Context, key messages.Key) (*messages.Batch, error) {
	encoded, err := c.keys.Encode(key...)
	if err != nil {
		return nil, err
	}
	if err := c.keys.CheckKey(key...); err != nil {
		return nil, err
	}
	entry, rows, err := c.enter(encoded)
	if rows != nil || err != nil {
		return rows, err
	}
	match, err := c.table.match(key)
	if err != nil {
		return nil, err
	}
	if rows, err = c.table.db.get(ctx, c.table.target, match); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Of reads that overlap, only the first to end is kept, so that no caller sees the row go back.
	if entry.rows == nil {
		entry.rows = rows
	}
	return entry.rows, nil
}

// enter returns a key's entry, which it adds if need be, and the entry's rows if they have been read.
func (c *Cache[T]) enter(key []byte) (*cached, *messages.Batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return nil, nil, c.err
	}
	if element := c.entries[string(key)]; element != nil {
		c.recent.MoveToFront(element)
		entry := element.Value.(*cached)
		return entry, entry.rows, nil
	}
	if len(c.entries) == c.size {
		delete(c.entries, c.recent.Remove(c.recent.Back()).(*cached).key)
	}
	entry := &cached{key: string(key)}
	c.entries[entry.key] = c.recent.PushFront(entry)
	return entry, nil, nil
}

// Sync waits until the cache has heard of every commit that was acknowledged before the
// call. Call it between a write and a Get that must see that write.
func (c *Cache[T]) Sync(ctx context.Context) error {
	relation, err := c.table.Describe(ctx)
	if err != nil {
		return err
	}
	for {
		c.mu.Lock()
		if c.moved == nil {
			c.moved = make(chan struct{})
		}
		next, moved, ended := c.next, c.moved, c.err
		c.mu.Unlock()
		if ended != nil || next > relation.Last {
			return ended
		}
		if _, ok := task.Receive(ctx, moved); !ok {
			return ctx.Err()
		}
	}
}

// Close empties the cache and stops following the table. It may be called again.
func (c *Cache[T]) Close() {
	c.stop(ErrClosed.Errorf("the cache is closed"))
	task.Wait(c.life, c.ended)
}

func (c *Cache[T]) run(ctx context.Context) {
	defer close(c.ended)
	err := c.follow(ctx)
	for errors.Is(err, ErrTrimmed) || errors.Is(err, ErrUnavailable) {
		err = c.follow(ctx)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	c.update(func() {
		c.err = err
		c.forgetAll()
	})
}

// follow applies the table's changes from now on. The first step is the schema, which empties the
// cache, so it does not matter what was missed before.
func (c *Cache[T]) follow(ctx context.Context) error {
	start, err := c.table.Describe(ctx)
	if err != nil {
		return err
	}
	var keyColumns *keys.Columns
	for step, err := range c.table.db.subscribe(ctx, c.table.target, nil, []ReadOption{After(start.Cursor)}) {
		if err != nil {
			return err
		}
		if step.Marker == messages.SchemaMarker {
			if keyColumns, err = keys.NewColumns(step.Schema, c.table.lookup); err != nil {
				return err
			}
		}
		c.update(func() {
			if step.Marker == messages.SchemaMarker || step.Marker == messages.Erased { // that one names no keys
				c.forgetAll()
			}
			c.forget(keyColumns, step.Rows)
			c.forget(keyColumns, step.Old)
			if !step.More {
				c.next = max(c.next, start.Last+1, step.Last+1)
			}
		})
	}
	return ctx.Err()
}

// update makes a change under the lock, and wakes the calls of Sync.
func (c *Cache[T]) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if c.moved != nil {
		close(c.moved)
		c.moved = nil
	}
}

func (c *Cache[T]) forget(keys *keys.Columns, rows *messages.Batch) {
	var key []byte
	for i := range rows.Len() {
		key = keys.AppendRow(key[:0], rows, i)
		if element := c.entries[string(key)]; element != nil {
			delete(c.entries, c.recent.Remove(element).(*cached).key)
		}
	}
}

func (c *Cache[T]) forgetAll() {
	clear(c.entries)
	c.recent.Init()
}
