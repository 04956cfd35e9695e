package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// This file has what only the directory of a cluster's node has.

const (
	// hintFile has what the node needs to find its cluster again, if [RecordsFile] is lost.
	hintFile = "leat.cluster"
	// DamagedFile is a [RecordsFile] that has been replaced, until the node has a good copy from its peers.
	DamagedFile = RecordsFile + damagedSuffix

	damagedSuffix = ".damaged"
)

// ReadHint returns what [WriteHint] was given, or nil if there is none that can be read.
func ReadHint(dir string) []byte {
	hint, _ := os.ReadFile(filepath.Join(dir, hintFile)) // a store that is damaged then stays so
	return hint
}

// WriteHint replaces the hint of a store that the caller has open, or removes it if hint is empty.
func WriteHint(dir string, hint []byte) error {
	path := filepath.Join(dir, hintFile)
	if string(ReadHint(dir)) == string(hint) {
		return nil
	}
	if len(hint) == 0 {
		return removeDurably(path)
	}
	file, err := os.OpenFile(path+unfinishedSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(hint)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return SyncDir(dir)
}

// ReplaceDamaged puts new records in place of the store's, which become [DamagedFile]. If there is one already it
// stays, since the records that replaced it had nothing of their own. A crash leaves new records, or a damaged store.
func (h *Held) ReplaceDamaged(records func(Tx) error) error {
	path := recordsPath(h.dir)
	if err := errors.Join(os.WriteFile(filepath.Join(h.dir, markerFile), nil, 0o600), SyncDir(h.dir)); err != nil {
		return err
	}
	if _, err := os.Lstat(path + damagedSuffix); errors.Is(err, fs.ErrNotExist) {
		if err := os.Rename(path, path+damagedSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := create(path, records); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// RemoveDamaged removes the [DamagedFile] of a store that the caller has open, if there is one.
func RemoveDamaged(dir string) error { return removeDurably(recordsPath(dir) + damagedSuffix) }

// recordsPath returns where a store's records are. If that is a link, it is where that leads, even if to nothing.
func recordsPath(dir string) string {
	path := filepath.Join(dir, RecordsFile)
	target, err := os.Readlink(path)
	switch {
	case err != nil:
		return path
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(dir, target)
}

func removeDurably(path string) error {
	switch err := os.Remove(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return SyncDir(filepath.Dir(path))
}
