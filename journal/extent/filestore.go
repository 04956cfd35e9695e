package extent

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/segment"
)

// cacheBytes bounds what the readers of all a store's segments keep in memory.
const cacheBytes = 32 << 20

// Listing stands for the states of a store that list the same files. An entry that adds or removes a file
// begins the next. Readers pin a listing, so a pin is one atomic add, and a long read keeps only the files
// that it could see.
type Listing struct {
	Number uint64
	files  *FileStore
	pins   atomic.Int64
	ended  atomic.Bool
	// narrow counts, by generation, the pins that keep only that relation's files. The file store's lock guards it.
	narrow map[uint64]int
}

// Next returns the listing that follows.
func (l *Listing) Next() *Listing { return &Listing{Number: l.Number + 1, files: l.files} }

// Pin keeps the listing's files. It counts only if the listing is still current afterwards, or has another pin.
func (l *Listing) Pin() { l.pins.Add(1) }

// Unpin takes one pin away.
func (l *Listing) Unpin() {
	if l.pins.Add(-1) == 0 && l.ended.Load() {
		l.files.wake()
	}
}

// PinOnly adds a pin of one generation's files to a listing that is pinned, and returns what takes that away.
func (l *Listing) PinOnly(generation uint64) (unpin func()) {
	count := func(n int) {
		l.files.mu.Lock()
		defer l.files.mu.Unlock()
		if l.narrow == nil {
			l.narrow = map[uint64]int{}
		}
		l.narrow[generation] += n
		if l.narrow[generation] == 0 {
			delete(l.narrow, generation)
		}
	}
	count(1)
	return func() {
		count(-1)
		l.files.wake()
	}
}

func (l *Listing) unpinned() bool { return l.pins.Load() == 0 && len(l.narrow) == 0 }

// keeps reports whether it is pinned for a generation's files.
func (l *Listing) keeps(generation uint64) bool { return l.pins.Load() > 0 || l.narrow[generation] > 0 }

// FileStore is a store's files. It removes one only when no pinned listing has it. Any goroutine may use it.
type FileStore struct {
	disk   disk.Files
	remote segment.Remote // nil if the disk is all that there is
	cache  *segment.Cache
	prefix uint64
	serial atomic.Uint64
	notify atomic.Pointer[func()]
	report atomic.Pointer[func(file string, damage error)]

	mu       sync.Mutex
	ended    []*Listing // those that may still be pinned
	garbage  []garbage
	removing []string // taken from garbage, and perhaps still there
	stuck    []string // that could not be removed
	drafts   []disk.Draft
	keptFrom uint64 // see [FileStore.KeepFrom]
	keeper   keeper
}

// garbage is files that were in the listings from one up to, but without, another.
type garbage struct {
	names       []string
	generation  uint64
	from, until uint64
}

// NewFileStore returns a store's files. prefix is random, and starts the name of each new file.
func NewFileStore(files disk.Files, prefix uint64) *FileStore {
	f := &FileStore{disk: files, cache: segment.NewCache(cacheBytes), prefix: prefix, keptFrom: math.MaxUint64}
	f.remote, _ = files.(segment.Remote)
	return f
}

// SetRemote says where the files are that the disk lacks. Nothing may be reading yet.
func (f *FileStore) SetRemote(remote segment.Remote) { f.remote = remote }

// Remote returns that, or nil.
func (f *FileStore) Remote() segment.Remote { return f.remote }

// FirstListing returns the listing of the state that a store is opened with.
func (f *FileStore) FirstListing() *Listing { return &Listing{Number: 1, files: f} }

// Reentrant reports whether a read of a file may run other readers on the same goroutine, as in the
// simulator. Nobody may then hold a lock while reading.
func (f *FileStore) Reentrant() bool {
	_, reentrant := f.disk.(interface{ Reentrant() })
	return reentrant
}

// newName returns a name that no file of this store, or of any copy of it, has had.
func (f *FileStore) newName() string { return fmt.Sprintf("%016x-%06d", f.prefix, f.serial.Add(1)) }

// ourName reports whether a store could have given a file its name.
func ourName(name string) bool {
	var prefix, serial uint64
	var rest string
	n, _ := fmt.Sscanf(name, "%16x-%d.%s", &prefix, &serial, &rest)
	return n == 3
}

// OnGarbage sets what is called, from any goroutine, when [FileStore.Collect] may have work. It must not block.
func (f *FileStore) OnGarbage(notify func()) { f.notify.Store(&notify) }

func (f *FileStore) wake() {
	if notify := f.notify.Load(); notify != nil {
		(*notify)()
	}
}

// OnDamage sets what is called, from any goroutine, each time that a file proves damaged or, with nil, whole.
func (f *FileStore) OnDamage(report func(file string, damage error)) { f.report.Store(&report) }

func (f *FileStore) found(file string, damage error) {
	if report := f.report.Load(); report != nil {
		(*report)(file, damage)
	}
}

// CacheBytes returns about how much memory the readers of its segments hold.
func (f *FileStore) CacheBytes() int64 { return f.cache.Bytes() }

// Discard has files removed that no listing ever had.
func (f *FileStore) Discard(names []string) {
	if len(names) == 0 {
		return
	}
	f.mu.Lock()
	f.garbage = append(f.garbage, garbage{names: names})
	f.mu.Unlock()
	f.wake()
}

func (f *FileStore) discardDraft(draft disk.Draft) {
	f.mu.Lock()
	f.drafts = append(f.drafts, draft)
	f.mu.Unlock()
	f.wake()
}

// End ends a listing, once the next is published. The files that the next lacks go when nothing pins them.
func (f *FileStore) End(l *Listing, unlisted []*Segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.ended.Store(true)
	f.ended = append(slices.DeleteFunc(f.ended, (*Listing).unpinned), l)
	for _, s := range unlisted {
		g := garbage{names: s.File.Files(), generation: s.generation, from: s.listed, until: l.Number + 1}
		f.garbage = append(f.garbage, g)
	}
}

// KeepFrom keeps the files of a listing and of all later ones, in place of what it kept before. With 0 it also keeps
// those that an earlier opening left. Unlike a pin it does not hold up a wipe, so it must be raised before one.
func (f *FileStore) KeepFrom(listing uint64) {
	f.mu.Lock()
	frees := listing > f.keptFrom && len(f.garbage) > 0
	f.keptFrom = listing
	f.mu.Unlock()
	if frees {
		f.wake()
	}
}

// Disk returns the files themselves.
func (f *FileStore) Disk() disk.Files { return f.disk }

// Garbage returns the names of the files that nothing will list again, and that may not be removed yet.
func (f *FileStore) Garbage() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	names := slices.Concat(f.removing, f.stuck)
	for _, g := range f.garbage {
		names = append(names, g.names...)
	}
	return names
}

// Pinned returns the names of the files that nothing will list again, and that a read may still need.
func (f *FileStore) Pinned() (names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.garbage {
		if f.isPinned(g) {
			names = append(names, g.names...)
		}
	}
	return names
}

func (f *FileStore) isPinned(g garbage) bool {
	listsIt := func(l *Listing) bool { return g.from <= l.Number && l.Number < g.until && l.keeps(g.generation) }
	return slices.ContainsFunc(f.ended, listsIt)
}

func (f *FileStore) takeUnneeded() (names []string, drafts []disk.Draft) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = slices.DeleteFunc(f.ended, (*Listing).unpinned)
	f.garbage = slices.DeleteFunc(f.garbage, func(g garbage) bool {
		needed := f.keptFrom == 0 || g.until > f.keptFrom || f.isPinned(g)
		if !needed {
			names = append(names, g.names...)
		}
		return !needed
	})
	names = f.withoutNeeded(names)
	drafts, f.drafts, f.removing = f.drafts, nil, names
	return names, drafts
}

// Collect removes the files that nothing needs. One that it cannot remove is left to the next wipe or opening.
// rest is nil, or as for [disk.Shrinker].
func (f *FileStore) Collect(rest func() bool) (err error) {
	names, drafts := f.takeUnneeded()
	defer f.endRemoval(names)
	for _, draft := range drafts {
		draft.Abandon()
	}
	f.cache.Forget(names)
	if f.remote != nil && len(names) > 0 {
		f.remote.Forget(names)
	}
	shrinker, shrinks := f.disk.(disk.Shrinker)
	for _, name := range names {
		var failure error
		if shrinks && rest != nil && rest() {
			failure = shrinker.RemoveSlowly(name, rest)
		} else {
			failure = f.disk.Remove(name)
		}
		if failure != nil {
			f.mu.Lock()
			f.stuck = append(f.stuck, name)
			f.mu.Unlock()
		}
		err = errors.Join(err, failure)
	}
	return err
}
