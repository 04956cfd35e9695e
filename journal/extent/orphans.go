package extent

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal/disk"
)

// A node stores no record of its garbage, since its peers have whatever it may lack. So it finds the files that a crash
// or a lost lead has left behind by looking: an orphan is one that nothing lists, keeps or may yet list.

// RemoveUnfinished removes the files that were never committed. Nothing may be using the store yet.
func (f *FileStore) RemoveUnfinished() error {
	unlisted, err := f.Unlisted(nil)
	for _, name := range unlisted {
		if disk.Unfinished(name) && f.disk.Remove(name) != nil {
			f.stuck = append(f.stuck, name)
		}
	}
	return err
}

// Disown says that the writers of all the files which have been named so far are gone.
func (f *FileStore) Disown() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.keeper.disowned = f.serial.Load()
}

// DiscardOrphans makes garbage of the finished files that no writer owns. The store must be guarded.
func (f *FileStore) DiscardOrphans() error {
	f.mu.Lock()
	disowned := f.keeper.disowned
	f.mu.Unlock()
	unlisted, err := f.Unlisted(f.keeper.listed())
	f.Discard(slices.DeleteFunc(unlisted, func(name string) bool {
		var prefix, serial uint64
		_, _ = fmt.Sscanf(name, "%16x-%d.", &prefix, &serial) // Unlisted gives no other names
		return disk.Unfinished(name) || prefix == f.prefix && serial > disowned
	}))
	return err
}

// Lingers reports whether a file is still to go that was garbage by the time of a listing, and that no read pins.
func (f *FileStore) Lingers(listing uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	isDue := func(g garbage) bool { return g.until <= listing && !f.isPinned(g) }
	return len(f.keeper.removing) > 0 || slices.ContainsFunc(f.garbage, isDue)
}
