package cache

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// This file is for a cluster's node, which also gets files from its peers.

// Create begins a file, unless that is being written already. The two would share one temporary name.
func (c *Files) Create(name string) (disk.NewFile, error) {
	if _, taken := c.writing.LoadOrStore(name, true); taken {
		return nil, messages.ErrUnavailable.Errorf("%s is being fetched already", name)
	}
	file, err := c.Files.Create(name)
	if err != nil {
		c.writing.Delete(name)
		return nil, err
	}
	return soleFile{file, sync.OnceFunc(func() { c.writing.Delete(name) })}, nil
}

// Writing reports whether [Files.Create] would refuse a name.
func (c *Files) Writing(name string) bool {
	_, taken := c.writing.Load(name)
	return taken
}

type soleFile struct {
	disk.NewFile
	ended func()
}

func (f soleFile) Commit() error {
	defer f.Abandon()
	return f.NewFile.Commit()
}

func (f soleFile) Abandon() {
	f.NewFile.Abandon()
	f.ended()
}

// Keep stops a file from being evicted until release. It need not be on the disk yet, but something must be keeping it
// from removal.
func (c *Files) Keep(file archive.File) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryOf(file)
	e.holds++
	return func() {
		c.mu.Lock()
		if e.archived && !e.here && c.look(e) {
			c.crowded = true
		}
		c.mu.Unlock()
		c.release([]*entry{e})
	}
}

// Download copies a file from the first of some archives that has it whole, in place of any on the disk.
func (c *Files) Download(ctx context.Context, file archive.File, urls []string) error {
	other := New(c, c.config) // so that no reader comes to depend on those archives
	defer other.Interrupt()
	other.Configure(urls, 0)
	return other.ask(ctx, func(ctx context.Context, chain archive.Chain, moved *atomic.Bool) error {
		return chain.Download(ctx, file, arriving{c, new(entry), moved})
	})
}
