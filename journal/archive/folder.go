package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leatdb/leat/journal/disk"
)

// FolderName is the folder, within a store's directory, of what the store keeps for its archive.
const FolderName = "leat.archive"

// Folder is a few local files that change in place. Any goroutine may call its methods. What is not synced may be
// lost or torn by a power cut, in any order.
type Folder interface {
	// Open opens a file for writing, and makes it if it is not there.
	Open(name string) (LocalFile, error)
	// Read returns a file from an offset on. One that is missing is [fs.ErrNotExist].
	Read(name string, offset int64) ([]byte, error)
	// List returns the files, in order of name.
	List() ([]Listed, error)
	// Remove deletes a file. One that is missing is no error.
	Remove(name string) error
	// Sync makes it durable which files there are.
	Sync() error
	// Identity returns a number that a file keeps, and that a copy of it is unlikely to have.
	Identity(name string) (uint64, error)
}

// LocalFile is an open file of a [Folder].
type LocalFile interface {
	io.WriterAt
	Truncate(size int64) error
	Sync() error
	Close() error
}

// Listed is a file of a [Folder].
type Listed struct {
	Name string
	Size int64
}

// FolderIn returns the folder of the store in a directory. It is made when it is first written to.
func FolderIn(dir string) Folder { return folder(filepath.Join(dir, FolderName)) }

type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) Open(name string) (LocalFile, error) {
	open := func() (*os.File, error) { return os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE, 0o600) }
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) && os.Mkdir(string(f), 0o700) == nil {
		if err = disk.SyncDir(filepath.Dir(string(f))); err == nil {
			file, err = open()
		}
	}
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f folder) Read(name string, offset int64) ([]byte, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, max(info.Size()-offset, 0))
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func (f folder) List() (files []Listed, _ error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		files = append(files, Listed{entry.Name(), info.Size()})
	}
	return files, unlessMissing(err)
}

func (f folder) Remove(name string) error { return unlessMissing(os.Remove(f.path(name))) }

func (f folder) Sync() error { return unlessMissing(disk.SyncDir(string(f))) }

func (f folder) Identity(name string) (uint64, error) {
	info, err := os.Stat(f.path(name))
	if err != nil {
		return 0, err
	}
	return inode(info), nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
