package extent

import (
	"regexp"
	"slices"

	"github.com/leatdb/leat/journal/disk"
)

// On a cluster's node a file can be needed before any state lists it, and after its writer has given it up: an entry
// whose outcome was unknown may yet be committed. So there a file that is thought to be garbage is checked once more.

// keeper is that part of a [FileStore], whose lock guards it.
type keeper struct {
	listed   func() []string // nil unless the store is a node's
	kept     map[string]int
	removing map[string]bool
	disowned uint64 // the serial number of the last file whose writer is known to be gone
}

// Guard has the store remove no file that is kept, or that listed returns. Nothing may be using the store yet.
func (f *FileStore) Guard(listed func() []string) {
	f.keeper = keeper{listed: listed, kept: map[string]int{}, removing: map[string]bool{}}
}

// Keep stops files from being removed, until as many calls of [FileStore.Release]. They need not exist yet.
func (f *FileStore) Keep(names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		f.keeper.kept[name]++
	}
}

// Release undoes Keep. The files then go, unless something else needs them.
func (f *FileStore) Release(names []string) {
	var free []string
	f.mu.Lock()
	for _, name := range names {
		if f.keeper.kept[name]--; f.keeper.kept[name] == 0 {
			delete(f.keeper.kept, name)
			free = append(free, name)
		}
	}
	f.mu.Unlock()
	f.Discard(free)
}

// Leaving reports whether a file's removal had begun before it was kept, and has not ended.
func (f *FileStore) Leaving(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.keeper.removing[name]
}

// withoutNeeded returns those of some files that may go. Each of the others is made garbage again by whatever needs it.
func (f *FileStore) withoutNeeded(names []string) []string {
	if f.keeper.listed == nil || len(names) == 0 {
		return names
	}
	needed := setOf(f.keeper.listed())
	for _, g := range f.garbage {
		for _, name := range g.names {
			needed[name] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		stays := needed[name] || f.keeper.kept[name] > 0 || f.keeper.removing[name]
		if !stays {
			f.keeper.removing[name] = true
		}
		return stays
	})
}

func (f *FileStore) endRemoval(names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		delete(f.keeper.removing, name)
	}
}

// IsFileName reports whether a store could have given a finished file this name, which is then safe in a path.
func IsFileName(name string) bool { return fileName.MatchString(name) && !disk.Unfinished(name) }

var fileName = regexp.MustCompile(`^[0-9a-f]{16}-[0-9]+\.[0-9A-Za-z.]+$`)
