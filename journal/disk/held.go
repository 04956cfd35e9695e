package disk

import (
	"context"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/leatdb/leat/messages"
)

// Held is a store that is locked and not open, so that its files can be replaced.
type Held struct {
	Files *Folder

	dir  string
	lock *flock.Flock
}

// Hold locks the store in dir, or reports not_found. Close the result.
func Hold(ctx context.Context, dir string) (*Held, error) {
	if err := find(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := acquire(ctx, dir, lock.TryLockContext); err != nil {
		return nil, err
	}
	return &Held{Files: NewFolder(filepath.Join(dir, FolderName)), dir: dir, lock: lock}, nil
}

// FilesOf returns the files of the store in dir, which it does not lock, or reports not_found. Close them.
func FilesOf(dir string) (*Folder, error) {
	if err := find(dir); err != nil {
		return nil, err
	}
	return NewFolder(filepath.Join(dir, FolderName)), nil
}

// Inspect is [Inspect] for a store that is held.
func (h *Held) Inspect(visit func(Bucket, []byte, []byte) error) (flaws []string, err error) {
	if flaws, err = inspect(filepath.Join(h.dir, RecordsFile), visit); err != nil {
		return nil, messages.ErrUnavailable.Wrap(err)
	}
	return flaws, nil
}

// ReplaceRecords puts new records in place of all the store's. A crash or an error leaves the old or the new.
func (h *Held) ReplaceRecords(records func(Tx) error) error {
	path := filepath.Join(h.dir, RecordsFile)
	if err := create(path, records); err != nil {
		_ = os.Remove(path + unfinishedSuffix) // if it stays, the next attempt removes it
		return err
	}
	return SyncDir(h.dir)
}

// Remove deletes some files, so that a crash does not bring them back.
func (h *Held) Remove(names []string) error {
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		if err := h.Files.Remove(name); err != nil {
			return err
		}
	}
	return SyncDir(h.Files.dir)
}

// Close lets go of the store.
func (h *Held) Close() {
	h.Files.Close()
	_ = h.lock.Close()
}
