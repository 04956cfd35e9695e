package cache

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"sync/atomic"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// This file brings whole files to the disk. None gets its name there unless it has its checksum.

const (
	downloadsAtOnce = 4
	// requestCost is as many bytes as take about as long to fetch as a request does.
	requestCost = 256 << 10
	// awaitedBytes is the most that a query waits for before its first row.
	awaitedBytes = 256 << 20
	// anyTime is the tick that every file was last used before.
	anyTime = math.MaxUint64
)

// charge notes that some of a file is being fetched.
func (c *Files) charge(e *entry, bytes int64) {
	if e.cost == 0 {
		e.costSince = c.tick()
	}
	e.cost += max(bytes, requestCost)
}

// bringIfCostly downloads a file once its ranges have cost clearly more than one scan. It displaces only files that
// have not been used meanwhile, so repeated scans of a large history leave the cache as it is.
func (c *Files) bringIfCostly(e *entry) {
	if e.cost > e.Size*3/2+4*requestCost && e.Size <= c.limit/2 && len(c.jobs) < busyJobs {
		e.cost = 0
		c.bring(e, c.withinLimit(e, e.costSince))
	}
}

// reservation finds room for a file, and adds that to what is reserved.
type reservation func(context.Context) error

func (c *Files) withinLimit(e *entry, unusedSince uint64) reservation {
	return func(ctx context.Context) error {
		if c.makeRoom(ctx, e.Size, unusedSince) != nil { // whatever the cause, the file can still be read in ranges
			return errCacheFull
		}
		return nil
	}
}

func (c *Files) beyondLimit(e *entry) reservation {
	return func(context.Context) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.reserve(e.Size)
	}
}

func (c *Files) reserve(bytes int64) error {
	if bytes > 0 && c.config.HasRoom != nil && !c.config.HasRoom(c.reserved+bytes) {
		return errDiskFull
	}
	c.reserved += bytes
	return nil
}

var (
	errNoRoom    = errors.New("no room")
	errCacheFull = messages.ErrUnavailable.Errorf("the cache has %w", errNoRoom)
	errDiskFull  = messages.ErrUnavailable.Errorf("the disk has %w for the files that only an archive has", errNoRoom)
)

// bring returns a file's download, which it starts if need be, or nil if none is needed.
func (c *Files) bring(e *entry, room reservation) *job {
	if e.download != nil || e.forgotten.Load() || c.look(e) {
		return e.download
	}
	e.unlimited = c.limit == 0 || c.paused > 0
	var reserved int64
	var from string
	work := func(ctx context.Context) error {
		if err := room(ctx); err != nil {
			return err
		}
		reserved = e.Size
		return c.ask(ctx, func(ctx context.Context, chain archive.Chain, moved *atomic.Bool) error {
			from = chain.URL()
			return chain.Download(ctx, e.File, arriving{c, e, moved})
		})
	}
	e.download = c.start(work, func(err error) {
		e.download = nil
		c.reserved -= reserved
		if e.forgotten.Load() {
			_ = c.Remove(e.Name) // if it stays, the next opening deals with it
		} else if c.look(e) && err == nil {
			e.archived, e.used = true, c.tick()
			e.proven = c.owned != nil && c.owned.Chain.URL() == from
			c.dropBlocks(func(of *entry) bool { return of == e })
		}
	})
	return e.download
}

// arriving is the folder as a download sees it. It takes no more of a file once that is forgotten.
type arriving struct {
	disk.Files
	entry *entry
	moved *atomic.Bool
}

func (a arriving) Create(name string) (disk.NewFile, error) {
	file, err := a.Files.Create(name)
	return arrivingFile{file, a}, err
}

type arrivingFile struct {
	disk.NewFile
	of arriving
}

func (f arrivingFile) Write(p []byte) (int, error) {
	if f.of.entry.forgotten.Load() {
		return 0, errors.New("the file is no longer needed")
	}
	f.of.moved.Store(true)
	return f.NewFile.Write(p)
}

// bringAll downloads some files, a few at a time. It goes on past one that is lost or damaged.
func (c *Files) bringAll(ctx context.Context, entries []*entry, room func(*entry) reservation) (damage error) {
	jobs, asked := make([]*job, 0, len(entries)), c.now()
	for i, e := range entries {
		c.mu.Lock()
		for _, next := range entries[len(jobs):min(i+downloadsAtOnce, len(entries))] {
			jobs = append(jobs, c.bring(next, room(next)))
		}
		c.mu.Unlock()
		if jobs[i] == nil {
			continue
		}
		again := func() *job { return c.bring(e, room(e)) }
		switch err := c.awaitSince(ctx, asked, jobs[i], again); {
		case err == nil, e.forgotten.Load():
		case errors.Is(err, fs.ErrNotExist):
			damage = cmp.Or(damage, error(messages.ErrCorrupt.Errorf(
				"the file %s is missing, both here and in the archive", c.Path(e.Name))))
		case errors.Is(err, messages.ErrCorrupt):
			damage = cmp.Or(damage, err)
		default:
			return err
		}
	}
	return damage
}

// Bring downloads files that [Files.Missing] has returned, whatever the limit. It passes over those that have been
// removed since, so their state need not stay pinned.
func (c *Files) Bring(ctx context.Context, files []archive.File) error {
	var entries []*entry
	c.mu.Lock()
	for _, file := range files {
		if e := c.entries[file.Name]; e != nil {
			entries = append(entries, e)
		}
	}
	c.mu.Unlock()
	return c.bringAll(ctx, entries, c.beyondLimit)
}

// Hold keeps those of a pinned state's files that are on the disk there, until release, and says which they are. With
// fetch, it first downloads the others if they are small and there is room.
func (c *Files) Hold(ctx context.Context, files []archive.File, fetch bool) (held []bool, release func(), _ error) {
	entries, missing := c.hold(files)
	if fetch {
		err := c.bringAll(ctx, missing, func(e *entry) reservation { return c.withinLimit(e, anyTime) })
		if err != nil && !errors.Is(err, errNoRoom) {
			c.release(entries)
			return nil, nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held = make([]bool, len(entries))
	for i, e := range entries {
		held[i] = e.here || len(c.sources) == 0
	}
	return held, func() { c.release(entries) }, nil
}

// hold also returns the files that are missing, if those are worth waiting for.
func (c *Files) hold(files []archive.File) (entries, missing []*entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var bytes int64
	for _, file := range files {
		e := c.entryOf(file)
		e.holds++
		e.used = c.tick()
		entries = append(entries, e)
		if len(c.sources) > 0 && !c.look(e) {
			missing, bytes = append(missing, e), bytes+e.Size
		}
	}
	if bytes > awaitedBytes || c.limit > 0 && bytes > c.limit/2 {
		return entries, nil
	}
	return entries, missing
}

func (c *Files) release(entries []*entry) {
	c.mu.Lock()
	for _, e := range entries {
		e.holds--
	}
	c.mu.Unlock()
	c.tellIfCrowded()
}
