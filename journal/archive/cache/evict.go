package cache

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/messages"
)

// This file takes files off the disk.

// Owned is the archive that a store writes, and the files of a state that it has shipped there.
type Owned struct {
	Chain archive.Chain
	// Rows are the files that only a read of their rows needs. Others serve lookups and writes, and so leave last.
	Rows, Others []archive.File
	// Confirm returns nil if the archive is still the store's.
	Confirm func(context.Context) error
	// Mend uploads a file again, in place of a copy that is missing or damaged.
	Mend func(context.Context, archive.File) error
}

// Own says which files may be evicted, which with nil is none. Something must be keeping them from removal.
func (c *Files) Own(owned *Owned) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owned = owned
	if owned == nil {
		for _, e := range c.entries {
			e.proven = false
		}
		return
	}
	for i, files := range [][]archive.File{owned.Others, owned.Rows} {
		for _, file := range files {
			e := c.entryOf(file)
			if !e.archived {
				c.look(e)
			}
			e.archived, e.listedBy, e.hasRows = true, owned, i == 1
		}
	}
}

// Pause keeps every file on the disk until resume.
func (c *Files) Pause() (resume func()) {
	count := func(n int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.paused += n
	}
	count(1)
	return func() {
		count(-1)
		c.tellIfCrowded()
	}
}

func (c *Files) tellIfCrowded() {
	c.mu.Lock()
	crowded := c.crowded
	c.crowded = false
	c.mu.Unlock()
	if crowded && c.config.OnExcess != nil {
		c.config.OnExcess()
	}
}

// Shrink evicts files until the rest are within the limit, or in use.
func (c *Files) Shrink(ctx context.Context) error {
	if j := c.downloadBeyondLimit(); j != nil {
		if err := c.await(ctx, j); !isClosed(j.done) {
			return err
		}
		return c.Shrink(ctx)
	}
	if err := c.makeRoom(ctx, 0, anyTime); !errors.Is(err, errNoRoom) {
		return err
	}
	return nil
}

// downloadBeyondLimit returns the first of those in progress that took no notice of the limit, or nil.
func (c *Files) downloadBeyondLimit() *job {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limit == 0 || c.paused > 0 || c.closed {
		return nil
	}
	var first *entry
	for _, e := range c.entries {
		if e.download != nil && e.unlimited && (first == nil || e.Name < first.Name) {
			first = e
		}
	}
	if first == nil {
		return nil
	}
	return first.download
}

// makeRoom reserves some bytes within the limit. It evicts only files that have not been used since a tick.
func (c *Files) makeRoom(ctx context.Context, bytes int64, unusedSince uint64) error {
	for confirmed := c.follows; ; confirmed = true {
		c.mu.Lock()
		owned := c.owned
		victim, err := c.reserveOrChoose(bytes, unusedSince)
		c.mu.Unlock()
		if victim == nil {
			return err
		}
		if !confirmed {
			err = c.watch(ctx, func(ctx context.Context, _ *atomic.Bool) error { return owned.Confirm(ctx) })
		}
		if err == nil && !c.follows {
			err = c.prove(ctx, owned, victim)
		}
		if err == nil {
			err = c.evict(owned, victim)
		}
		if err != nil {
			return messages.ErrUnavailable.Wrap(err)
		}
	}
}

func (c *Files) mayEvict(e *entry) bool {
	shipped := c.follows || c.owned != nil && e.listedBy == c.owned
	return shipped && e.here && !e.spoilt && e.holds == 0 && c.limit > 0 && c.paused == 0 && !e.forgotten.Load()
}

// reserveOrChoose reserves some bytes if they fit, and otherwise returns the next file to evict.
func (c *Files) reserveOrChoose(bytes int64, unusedSince uint64) (*entry, error) {
	if c.limit == 0 {
		return nil, c.reserve(bytes)
	}
	if c.owned == nil && !c.follows { // it is not known yet what counts
		return nil, errNoRoom
	}
	var total, others, spare int64
	var oldestRows, oldestOther *entry
	for _, e := range c.entries {
		if !e.here || !e.archived {
			continue
		}
		total += e.Size
		oldest := &oldestRows
		if !e.hasRows {
			others, oldest = others+e.Size, &oldestOther
		}
		if c.mayEvict(e) && e.used < unusedSince {
			spare += e.Size
			if *oldest == nil || c.leavesBefore(e, *oldest) {
				*oldest = e
			}
		}
	}
	switch excess := total + c.reserved + bytes - c.limit; {
	case excess <= 0:
		return nil, c.reserve(bytes)
	case spare == 0, bytes > 0 && spare < excess:
		c.crowded = c.crowded || bytes == 0
		return nil, errNoRoom
	case oldestRows == nil, oldestOther != nil && others > c.limit/4*3:
		return oldestOther, nil
	}
	return oldestRows, nil
}

// leavesBefore orders files by their last use, after those that could not stay even alone.
func (c *Files) leavesBefore(a, b *entry) bool {
	if tooLarge := a.Size > c.limit; tooLarge != (b.Size > c.limit) {
		return tooLarge
	}
	return a.used < b.used
}

// prove returns nil once the archive has shown a whole copy of a file. It reads that, unless it has done so before.
func (c *Files) prove(ctx context.Context, owned *Owned, e *entry) error {
	c.mu.Lock()
	proven := e.proven
	c.mu.Unlock()
	check := func(ctx context.Context, moved *atomic.Bool) error {
		if proven {
			object, err := owned.Chain.Bucket.Stat(ctx, archive.FileKey(e.Name))
			if err == nil && object.Size == e.Size {
				return nil
			}
		}
		return owned.Chain.CopyFile(ctx, e.File, movement{moved})
	}
	err := c.watch(ctx, check)
	if isLost := errors.Is(err, messages.ErrNotFound) || errors.Is(err, messages.ErrCorrupt); isLost {
		proven = false
		err = owned.Mend(ctx, e.File)
		if errors.Is(err, messages.ErrCorrupt) { // which must not keep other files from leaving
			c.mu.Lock()
			defer c.mu.Unlock()
			e.spoilt = true
			return nil
		}
		if err == nil {
			err = c.watch(ctx, check)
		}
	}
	if e.forgotten.Load() {
		return nil
	}
	return err
}

// evict removes a file of which an archive has shown its copy, unless anything has changed that forbids it.
func (c *Files) evict(proof *Owned, e *entry) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.follows && (c.owned == nil || c.owned.Chain.URL() != proof.Chain.URL()) {
		return nil
	}
	e.proven = true
	if !c.mayEvict(e) {
		return nil
	}
	if err := c.Remove(e.Name); err != nil {
		return err
	}
	e.here, e.cost = false, 0
	return nil
}
