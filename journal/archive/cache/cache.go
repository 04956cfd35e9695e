// Package cache lets a store read the files that only an archive has, and keeps those on its disk within a size.
//
// A read of a file that the disk lacks fetches ranges, which stay in memory for a while (blocks.go). A file comes back
// whole if it is read again and again, if SQL wants it, or if the store is to have every file (download.go). One
// leaves the disk only when the archive has just shown that it has a whole copy (evict.go). No reader waits for room.
//
// Each request is made by a goroutine of the [Runtime], and no lock is held while anything waits for one.
//
// It is part of the engine, and is not offered to users.
package cache

import (
	"container/list"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/disk"
)

// Config is what a cache needs. Any field may be zero.
type Config struct {
	Runtime Runtime
	// Open returns the bucket at a URL, and makes no request. The default is [bucket.Open].
	Open func(url string) (bucket.Bucket, error)
	// HasRoom reports whether the disk can spare some bytes.
	HasRoom func(bytes int64) bool
	// OnExcess is called when [Files.Shrink] may be able to do what it could not before. It must not block.
	OnExcess func()
}

// Files is a folder with archives behind it. The methods of [disk.Files] see only the folder, and those of
// segment.Remote reach the rest. Any goroutine may use it.
type Files struct {
	disk.Files
	config  Config
	follows bool        // it is not the store of any archive, and so has no file of its own
	limited atomic.Bool // limit is above 0
	writing sync.Map    // has the names that [Files.Create] has begun

	mu       sync.Mutex
	reads    context.Context
	endReads context.CancelFunc
	sources  []*source // the one that answered last comes first
	silent   bool      // a request has timed out lately, and none has succeeded since
	entries  map[string]*entry
	ticks    uint64
	limit    int64
	reserved int64 // for the downloads in progress
	owned    *Owned
	paused   int  // see [Files.Pause]
	crowded  bool // files that were held have kept it above its limit
	jobs     map[*job]struct{}
	closed   bool

	blocks     map[blockKey]*block
	recent     list.List // of *block, newest first
	blockBytes int64
}

// entry is what is known of one file, until it is forgotten.
type entry struct {
	archive.File
	here     bool   // it was on the disk when that was last looked at
	archived bool   // it counts towards the limit
	listedBy *Owned // it may be evicted while that is the cache's
	hasRows  bool
	proven   bool // the archive's copy has been read, and was whole
	spoilt   bool // both copies are damaged, and this one may have pages that the other lacks
	holds    int
	used     uint64 // in ticks, as is costSince
	// cost is what fetching its ranges has taken since a tick, in bytes.
	cost      int64
	costSince uint64
	download  *job
	unlimited bool // that may take no notice of the limit
	forgotten atomic.Bool
}

// New returns a cache that has no archive yet. Close it.
func New(local disk.Files, config Config) *Files {
	if config.Runtime == nil {
		config.Runtime = new(goRuntime)
	}
	if config.Open == nil {
		config.Open = bucket.Open
	}
	c := &Files{
		Files: local, config: config,
		entries: map[string]*entry{}, jobs: map[*job]struct{}{}, blocks: map[blockKey]*block{},
	}
	c.reads, c.endReads = context.WithCancel(context.Background())
	return c
}

// Over returns the files of an archive that another process writes. It keeps up to limit bytes of them in a folder
// that has nothing else. A file that the archive lacks is unavailable, since it may just have been collected.
func Over(local disk.Files, b bucket.Bucket, limit int64) *Files {
	c := New(local, Config{})
	c.follows, c.sources = true, []*source{{url: b.URL(""), bucket: b}}
	c.Configure(nil, max(limit, 1))
	return c
}

// Of returns the files of an archive, and keeps none.
func Of(b bucket.Bucket) *Files {
	c := New(noFolder{bucket: b}, Config{})
	c.sources = []*source{{url: b.URL(""), bucket: b}}
	return c
}

// noFolder has no files, and must not be written to.
type noFolder struct {
	disk.Files
	bucket bucket.Bucket
}

func (noFolder) ReadAt(string, []byte, int64) error  { return fs.ErrNotExist }
func (noFolder) Stat(string) (disk.FileState, error) { return disk.FileState{}, fs.ErrNotExist }
func (f noFolder) Path(name string) string           { return f.bucket.URL(archive.FileKey(name)) }

// Configure adds archives in which to look for files, and sets the limit, which is 0 if every file is to stay.
// Those that it had remain, since a long read may need a file that only they have.
func (c *Files) Configure(urls []string, limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, url := range urls {
		if !slices.ContainsFunc(c.sources, func(s *source) bool { return s.url == url }) {
			c.sources = append(c.sources, &source{url: url})
		}
	}
	c.limit = limit
	c.limited.Store(limit > 0)
}

// HasSources reports whether it has ever had an archive, and so whether a reader may depend on one.
func (c *Files) HasSources() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sources) > 0
}

func (c *Files) tick() uint64 {
	c.ticks++
	return c.ticks
}

// entryOf returns that of a file. Something must be keeping the file from removal, or it would never be forgotten.
func (c *Files) entryOf(file archive.File) *entry {
	e := c.entries[file.Name]
	if e == nil {
		e = &entry{File: file, used: c.tick()}
		c.entries[file.Name] = e
	}
	return e
}

// look finds out whether a file is on the disk. If that cannot be told, a read of it will say why.
func (c *Files) look(e *entry) bool {
	_, err := c.Stat(e.Name)
	e.here = !errors.Is(err, fs.ErrNotExist)
	return e.here
}

// Missing returns those of a pinned state's files that are not on the disk.
func (c *Files) Missing(files []archive.File) (missing []archive.File) {
	for _, file := range files {
		c.mu.Lock()
		if !c.look(c.entryOf(file)) {
			missing = append(missing, file)
		}
		c.mu.Unlock()
	}
	return missing
}

// Used notes that a file is being read.
func (c *Files) Used(name string) {
	if !c.limited.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		e.used = c.tick()
	}
}

// Forget comes before the removal of files that nothing needs. No download then leaves any of their bytes behind.
func (c *Files) Forget(names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		e := c.entries[name]
		if e == nil {
			continue
		}
		delete(c.entries, name)
		e.forgotten.Store(true)
		if e.download != nil {
			e.download.stop()
			_ = c.Remove(disk.UnfinishedName(name)) // the download does so too, as it ends
		}
	}
	c.dropBlocks(func(e *entry) bool { return e.forgotten.Load() })
}

// Interrupt fails, from now on, the reads that would wait for an archive and that have no context to end them.
func (c *Files) Interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endReads()
}

// Resume undoes Interrupt for the reads that begin from now on.
func (c *Files) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reads.Err() != nil {
		c.reads, c.endReads = context.WithCancel(context.Background())
	}
}

// Close ends every request. It waits for that, unless the cache was given a [Runtime].
func (c *Files) Close() {
	c.Interrupt()
	c.mu.Lock()
	c.closed = true
	for j := range c.jobs {
		j.stop()
	}
	c.dropBlocks(func(*entry) bool { return true })
	c.mu.Unlock()
	if own, ok := c.config.Runtime.(*goRuntime); ok {
		own.running.Wait()
	}
}
