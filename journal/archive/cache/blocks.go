package cache

import (
	"container/list"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// This file reads ranges. Their reader checks them, and has them dropped if they fail.

const (
	smallBlock  = 32 << 10 // for lookups
	largeBlock  = 1 << 20  // for scans
	blocksAhead = 6
	// memoryBytes bounds the blocks that are kept, each of which counts as at least leastBlock.
	memoryBytes = 64 << 20
	leastBlock  = 4 << 10
	// With busyJobs in progress, nothing is fetched before it is needed.
	busyJobs = 48
)

type blockKey struct {
	of     *entry
	offset int64
	large  bool
}

// block is a part of a file. Its data may be read once its job has succeeded.
type block struct {
	blockKey
	*job
	data    []byte
	place   *list.Element
	reached bool // by a scan, which has asked for the blocks that follow
}

// Fetch fills p from a file that is not on the disk. scanning says that what follows will be read too. The
// errors are those of [disk.Files.ReadAt] if the archives have no whole copy, and are otherwise coded.
func (c *Files) Fetch(ctx context.Context, file archive.File, p []byte, offset int64, scanning bool) error {
	asked := c.now()
	blocks, err := c.request(file, offset, int64(len(p)), scanning)
	if err != nil {
		return err
	}
	for _, b := range blocks {
		again := func() *job {
			b = c.blockAt(b.blockKey)
			return b.job
		}
		if err := c.awaitSince(ctx, asked, b.job, again); errors.Is(err, messages.ErrCorrupt) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		n := copy(p, b.data[offset-b.offset:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// Expect begins what a [Files.Fetch] would wait for.
func (c *Files) Expect(file archive.File, offset, size int64, scanning bool) {
	c.mu.Lock()
	busy := len(c.jobs) >= busyJobs
	c.mu.Unlock()
	if !busy {
		_, _ = c.request(file, offset, size, scanning) // the fetch reports it
	}
}

// request returns the blocks that have a range, in order.
func (c *Files) request(file archive.File, offset, size int64, scanning bool) (blocks []*block, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case len(c.sources) == 0:
		return nil, fs.ErrNotExist
	case offset < 0 || offset+size > file.Size:
		return nil, io.ErrUnexpectedEOF
	}
	e := c.entryOf(file)
	if e.here { // something other than the cache may have removed it
		c.look(e)
	}
	for at := offset; at < offset+size; {
		key := blockKey{e, at - at%largeBlock, true}
		if !scanning && size <= largeBlock/4 && c.blocks[key] == nil {
			key = blockKey{e, at - at%smallBlock, false}
		}
		b := c.blockAt(key)
		if scanning && !b.reached {
			b.reached = true
			c.readAhead(b)
		}
		blocks, at = append(blocks, b), b.offset+int64(len(b.data))
	}
	c.bringIfCostly(e)
	return blocks, nil
}

// readAhead asks for the blocks after one. A scan begins at its file's end, so for a small file it asks for all.
func (c *Files) readAhead(b *block) {
	from := b.offset + largeBlock
	if b.of.Size <= blocksAhead*largeBlock {
		from = 0
	}
	for at := from; at < min(from+blocksAhead*largeBlock, b.of.Size) && len(c.jobs) < busyJobs; at += largeBlock {
		c.blockAt(blockKey{b.of, at, true})
	}
}

func (c *Files) blockAt(key blockKey) *block {
	if b := c.blocks[key]; b != nil {
		c.recent.MoveToFront(b.place)
		return b
	}
	size := int64(smallBlock)
	if key.large {
		size = largeBlock
	}
	b := &block{blockKey: key, data: make([]byte, min(size, key.of.Size-key.offset))}
	b.job = c.start(func(ctx context.Context) error { return c.ask(ctx, b.fill) }, func(err error) {
		if err != nil {
			c.drop(b)
		}
	})
	c.charge(key.of, int64(len(b.data)))
	c.blocks[key], b.place = b, c.recent.PushFront(b)
	c.blockBytes += b.weight()
	for c.blockBytes > memoryBytes {
		c.drop(c.recent.Back().Value.(*block))
	}
	return b
}

func (b *block) weight() int64 { return int64(max(len(b.data), leastBlock)) }

func (b *block) fill(ctx context.Context, chain archive.Chain, moved *atomic.Bool) error {
	key := archive.FileKey(b.of.Name)
	body, err := chain.Bucket.Get(ctx, key, b.offset, int64(len(b.data)))
	if err == nil {
		defer body.Close()
		_, err = io.ReadFull(io.TeeReader(body, movement{moved}), b.data)
	}
	if err == nil || errors.Is(err, messages.ErrNotFound) || ctx.Err() != nil {
		return err
	}
	if object, lookErr := chain.Bucket.Stat(ctx, key); lookErr == nil && object.Size != b.of.Size {
		return messages.ErrCorrupt.Errorf("%s is cut short", chain.Bucket.URL(key))
	}
	return err
}

// movement notes that bytes have come.
type movement struct{ moved *atomic.Bool }

func (m movement) Write(p []byte) (int, error) {
	m.moved.Store(true)
	return len(p), nil
}

// drop forgets a block. Whoever is waiting for it still gets it.
func (c *Files) drop(b *block) {
	if c.blocks[b.blockKey] == b {
		delete(c.blocks, b.blockKey)
		c.recent.Remove(b.place)
		c.blockBytes -= b.weight()
	}
}

func (c *Files) dropBlocks(of func(*entry) bool) {
	for _, b := range c.blocks {
		if of(b.of) {
			c.drop(b)
		}
	}
}

// Distrust drops what has been fetched of a file, since some of that has failed its checksum.
func (c *Files) Distrust(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropBlocks(func(e *entry) bool { return e.Name == name })
}

// MemoryBytes returns about how much memory the ranges take.
func (c *Files) MemoryBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blockBytes
}

// Reaching returns the folder, in which some files can be read in order even if only an archive has them.
func (c *Files) Reaching(ctx context.Context, files []archive.File) disk.Files {
	return reaching{c.Files, ctx, c, files}
}

type reaching struct {
	disk.Files
	ctx   context.Context
	cache *Files
	files []archive.File
}

func (r reaching) ReadAt(name string, p []byte, offset int64) error {
	err := r.Files.ReadAt(name, p, offset)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if i := slices.IndexFunc(r.files, func(f archive.File) bool { return f.Name == name }); i >= 0 {
		return r.cache.Fetch(r.ctx, r.files[i], p, offset, true)
	}
	return err
}
