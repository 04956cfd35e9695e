package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/leatdb/leat/messages"
)

// Filler writes a new store's files, and returns the transaction that writes its records.
type Filler func(context.Context, Files) (func(Tx) error, error)

// Build makes a store in a directory that is absent or empty. If it fails it leaves
// none. If it is killed, what it leaves is corrupt and never an empty or partial store.
func Build(ctx context.Context, dir string, fill Filler) (err error) {
	_, statErr := os.Lstat(dir)
	existed := statErr == nil
	if err := checkEmpty(dir); err != nil {
		return err
	}
	if err := MakeDir(dir, 0o700); err != nil {
		return messages.ErrUnavailable.Errorf("cannot make the directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := acquire(ctx, dir, lock.TryLockContext); err != nil {
		return err
	}
	defer lock.Close()
	// Another process may have made a store here before the lock was taken.
	if err := checkEmpty(dir); err != nil {
		return err
	}
	folder := NewFolder(filepath.Join(dir, FolderName))
	defer func() {
		folder.Close()
		if err == nil {
			return
		}
		for _, name := range []string{RecordsFile, RecordsFile + unfinishedSuffix, FolderName, markerFile, lockFile} {
			_ = os.RemoveAll(filepath.Join(dir, name))
		}
		if !existed {
			_ = os.Remove(dir)
		}
		if !errors.Is(err, ctx.Err()) {
			err = messages.ErrUnavailable.Wrap(err)
		}
	}()
	if err := markCreated(dir); err != nil {
		return err
	}
	records, err := fill(ctx, folder)
	if err != nil {
		return err
	}
	if err := create(filepath.Join(dir, RecordsFile), records); err != nil {
		return err
	}
	return SyncDir(dir)
}

func checkEmpty(dir string) error {
	switch entries, err := os.ReadDir(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, syscall.ENOTDIR):
		return messages.ErrInvalid.Errorf("%q is not a directory", dir)
	case err != nil:
		return messages.ErrUnavailable.Errorf("cannot look into the directory: %w", err)
	case slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != lockFile }):
		return messages.ErrExists.Errorf("%q is not empty: name a new directory", dir)
	}
	return nil
}
