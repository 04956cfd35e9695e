package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// Wiper is an optional interface of [Files], for a folder that can be asked to hold nothing of what was erased.
type Wiper interface {
	// Wipe removes the files that were set aside and that pick chooses, and returns their names. No crash then
	// undoes that, or any earlier [Files.Remove].
	Wipe(pick func(aside Files, name string) bool) (removed []string, err error)
}

// Wipe implements [Wiper].
func (f *Folder) Wipe(pick func(aside Files, name string) bool) (removed []string, err error) {
	aside := NewFolder(filepath.Join(filepath.Dir(f.dir), SetAsideName))
	defer aside.Close()
	names, err := aside.List()
	if err != nil {
		return nil, err
	}
	for _, name := range names { // all are chosen first, since one file may say what another holds
		if pick(aside, name) {
			removed = append(removed, name)
		}
	}
	for _, name := range removed {
		if err := aside.Remove(name); err != nil {
			return nil, err
		}
	}
	for _, dir := range []string{aside.dir, f.dir} {
		if err := SyncDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return removed, nil
}
