package disk

import (
	"errors"
	"os"
	"path/filepath"
)

// Remove deletes the records and the lock of a store, and leaves [FolderName]. The caller must
// still have the store open, since after closing it another process might write to it.
func Remove(dir string) error {
	for _, name := range []string{markerFile, RecordsFile, ReserveFile, lockFile} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}
