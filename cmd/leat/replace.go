package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leatdb/leat/messages"
)

// replaceFile gives a path all that write writes, or leaves it as it was. Once it has succeeded, the file
// and its name are on disk. mode is that of a new file, before the umask.
func replaceFile(path string, mode fs.FileMode, syncDir func(string) error, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	switch {
	case err != nil:
	case old.IsDir():
		return messages.ErrInvalid.Errorf("%q is a directory: name a file", path)
	case !old.Mode().IsRegular(): // a pipe or a device, which a rename would do away with
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(f), f.Close())
	default:
		mode = old.Mode().Perm()
	}
	dir := filepath.Dir(path)
	f, err := os.OpenFile(filepath.Join(dir, ".leat-unfinished-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrNotExist) {
		return messages.ErrNotFound.Errorf("there is no directory %q", dir)
	}
	if err != nil {
		return messages.ErrUnavailable.Errorf("cannot write in %q: %w", dir, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	if old != nil {
		_ = f.Chmod(mode) // which the umask may have narrowed; some file systems have no modes
	}
	err = write(f)
	if err == nil {
		err = f.Sync()
	}
	if err := cmp.Or(err, f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	if err := syncDir(dir); err != nil {
		return messages.ErrOutcomeUnknown.Errorf("%q is written, but a power cut could undo that: %w", path, err)
	}
	return nil
}

// syncOutput puts what was printed on disk, if it went to a file.
func syncOutput(stdout io.Writer) error {
	f, ok := stdout.(interface {
		Stat() (fs.FileInfo, error)
		Sync() error
	})
	if !ok {
		return nil
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return f.Sync()
}
