package journal

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/segment"
)

// cacheBytes bounds what the readers of all a store's segments keep in memory.
const cacheBytes = 32 << 20

// era is the views that list the same files. A transaction that adds or removes one begins the next.
type era struct {
	number uint64
	pins   atomic.Int64
	ended  atomic.Bool
}

// shelf is a store's files. It removes one only when no pinned view lists it.
type shelf struct {
	files   disk.Files
	cache   *segment.Cache
	opening uint64
	serial  atomic.Uint64
	// reentrant is set if a read of a file may run other readers on the same goroutine, as in the simulator.
	reentrant bool
	// notify, if set, is called when there may be files to collect. It must not block.
	notify atomic.Pointer[func()]

	mu       sync.Mutex
	ended    []*era // those that may still be pinned
	retired  []retiredFiles
	removing []string     // taken from retired, and perhaps still there
	drafts   []disk.Draft // to abandon
}

// retiredFiles were listed from one era up to, but without, another.
type retiredFiles struct {
	names      []string
	born, died uint64
}

func newShelf(files disk.Files, opening uint64) *shelf {
	_, reentrant := files.(interface{ Reentrant() })
	return &shelf{files: files, reentrant: reentrant, cache: segment.NewCache(cacheBytes), opening: opening}
}

// newName returns a name that no file of this store or of any copy has had.
func (s *shelf) newName() string { return fmt.Sprintf("%016x-%06d", s.opening, s.serial.Add(1)) }

func (s *shelf) wake() {
	if notify := s.notify.Load(); notify != nil {
		(*notify)()
	}
}

// discard has files removed that no view ever listed.
func (s *shelf) discard(names []string) {
	if s.leave(names); len(names) > 0 {
		s.wake()
	}
}

// leave is discard for a caller who knows that a collection will follow.
func (s *shelf) leave(names []string) {
	if len(names) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.retired = append(s.retired, retiredFiles{names: names})
	}
}

// turn ends an era, once the next one's first view is published.
func (s *shelf) turn(ended *era, unlisted []*Segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended.ended.Store(true)
	s.ended = append(slices.DeleteFunc(s.ended, unpinned), ended)
	for _, gone := range unlisted {
		s.retired = append(s.retired, retiredFiles{names: gone.File.Files(), born: gone.born, died: ended.number + 1})
	}
}

func unpinned(e *era) bool { return e.pins.Load() == 0 }

func (s *shelf) takeUnneeded() (names []string, drafts []disk.Draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = slices.DeleteFunc(s.ended, unpinned)
	s.retired = slices.DeleteFunc(s.retired, func(r retiredFiles) bool {
		needed := slices.ContainsFunc(s.ended, func(e *era) bool { return r.born <= e.number && e.number < r.died })
		if !needed {
			names = append(names, r.names...)
		}
		return !needed
	})
	s.removing = names
	drafts, s.drafts = s.drafts, nil
	return names, drafts
}

// abandon has a draft removed by the next collection.
func (s *shelf) abandon(draft disk.Draft) {
	s.mu.Lock()
	s.drafts = append(s.drafts, draft)
	s.mu.Unlock()
	s.wake()
}

// OnGarbage sets what is called, from any goroutine, when [Journal.Collect] may have work.
func (j *Journal) OnGarbage(notify func()) { j.shelf.notify.Store(&notify) }

// Collect removes the files that nothing needs. One that it cannot remove is left to the next opening.
// rest is nil, or as for [disk.Shrinker].
func (j *Journal) Collect(rest func() bool) (err error) {
	shrinker, shrinks := j.shelf.files.(disk.Shrinker)
	names, drafts := j.shelf.takeUnneeded()
	for _, draft := range drafts {
		draft.Abandon()
	}
	j.shelf.cache.Forget(names)
	for _, name := range names {
		if shrinks && rest != nil && rest() {
			err = errors.Join(err, shrinker.RemoveSlowly(name, rest))
		} else {
			err = errors.Join(err, j.shelf.files.Remove(name))
		}
	}
	return err
}

// Pin returns the store as of its last durable commit, and keeps that view's files
// until [View.Unpin]. Only a pinned view's rows may be read.
func (j *Journal) Pin() *View {
	for {
		v := j.View()
		if v.era.pins.Add(1); j.View().era == v.era {
			return v
		}
		v.Unpin()
	}
}

// PinAgain adds a pin to a view that has one.
func (v *View) PinAgain() {
	v.era.pins.Add(1)
	for _, other := range v.also {
		other.PinAgain()
	}
}

// Unpin takes one pin away.
func (v *View) Unpin() {
	for _, other := range v.also {
		defer other.Unpin()
	}
	if v.era.pins.Add(-1) == 0 && v.era.ended.Load() {
		v.shelf.wake()
	}
}

// FileNames returns the names of all the files that the view lists.
func (v *View) FileNames() (names []string) {
	for s := range v.segments() {
		names = append(names, s.File.Files()...)
	}
	return names
}
