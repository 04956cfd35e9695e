package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

const (
	// FolderName is the folder of a store's files, within its directory.
	FolderName = "segments"
	// SetAsideName is the folder beside it that has the files which were set aside.
	SetAsideName = "set-aside"

	unfinishedSuffix = ".new"
	// maxOpenFiles is well under any system's limit, however many files a store has.
	maxOpenFiles = 400
	// A file goes to the disk in parts of writebackBytes as it is written. Its commit then has
	// little left to wait for, and no other sync waits behind the whole of it.
	writebackBytes = 128 << 10
)

// Folder is [Files] in a directory, which it makes when it first needs to.
type Folder struct {
	dir     string
	reserve *reserve // nil unless it is an open store's

	mu   sync.Mutex
	open map[string]*openFile
}

// openFile counts its holders, which are the folder's map and each read in progress. The last one closes it.
type openFile struct {
	*os.File
	holds int
}

// NewFolder returns the files in a directory. Close it.
func NewFolder(dir string) *Folder {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &Folder{dir: dir, open: map[string]*openFile{}}
}

// Path implements [Files].
func (f *Folder) Path(name string) string { return filepath.Join(f.dir, name) }

// ReadAt implements [Files].
func (f *Folder) ReadAt(name string, p []byte, offset int64) error {
	file, err := f.hold(name)
	if err != nil {
		return err
	}
	_, err = file.ReadAt(p, offset)
	f.mu.Lock()
	file.release()
	f.mu.Unlock()
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (f *Folder) hold(name string) (*openFile, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.open[name]
	if file == nil {
		opened, err := os.Open(f.Path(name))
		if err != nil {
			return nil, err
		}
		// Map order picks a random file to close. A lookup visits every file in turn, which would defeat LRU.
		for other := range f.open {
			if len(f.open) < maxOpenFiles {
				break
			}
			f.forgetLocked(other)
		}
		file = &openFile{File: opened, holds: 1}
		f.open[name] = file
	}
	file.holds++
	return file, nil
}

func (file *openFile) release() {
	file.holds--
	if file.holds == 0 {
		_ = file.Close()
	}
}

func (f *Folder) forget(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forgetLocked(name)
}

func (f *Folder) forgetLocked(name string) {
	if file := f.open[name]; file != nil {
		delete(f.open, name)
		file.release()
	}
}

// Stat implements [Files]. Later reads are of the file that it saw, even if that has replaced another.
func (f *Folder) Stat(name string) (FileState, error) {
	f.forget(name)
	info, err := os.Stat(f.Path(name))
	if err != nil {
		return FileState{}, err
	}
	return FileState{Size: info.Size(), Modified: info.ModTime()}, nil
}

// List implements [Files].
func (f *Folder) List() ([]string, error) {
	entries, err := os.ReadDir(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Remove implements [Files].
func (f *Folder) Remove(name string) error {
	f.forget(name)
	if err := os.Remove(f.Path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SetAside implements [Files].
func (f *Folder) SetAside(name string) error {
	f.forget(name)
	aside := filepath.Join(filepath.Dir(f.dir), SetAsideName)
	if err := MakeDir(aside, 0o700); err != nil {
		return err
	}
	if err := os.Rename(f.Path(name), filepath.Join(aside, name)); err != nil {
		return err
	}
	return SyncDir(aside)
}

// Close lets go of the files that are open.
func (f *Folder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name := range f.open {
		f.forgetLocked(name)
	}
}

// Create implements [Files].
func (f *Folder) Create(name string) (NewFile, error) {
	file, err := f.begin(name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Draft implements [Files].
func (f *Folder) Draft(name string) (Draft, error) {
	file, err := f.begin(name)
	if err != nil {
		return nil, err
	}
	return draft{file.file, file}, nil
}

// draft is written with no writeback, so that one that is soon gone never reaches the disk.
type draft struct {
	*os.File
	unfinished *newFile
}

func (d draft) Abandon() { d.unfinished.Abandon() }

func (f *Folder) begin(name string) (*newFile, error) {
	file, err := f.tryBegin(name)
	if f.reserve.releasedFor(err) {
		return f.tryBegin(name)
	}
	return file, err
}

func (f *Folder) tryBegin(name string) (*newFile, error) {
	if err := MakeDir(f.dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(f.Path(name)+unfinishedSuffix, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return &newFile{folder: f, name: name, file: file}, nil
}

type newFile struct {
	folder *Folder
	name   string
	file   *os.File
	ended  bool

	size, started int64 // bytes written, and those on their way to the disk
}

func (n *newFile) Write(p []byte) (int, error) {
	written, err := n.file.Write(p)
	if reserve := n.folder.reserve; reserve.releasedFor(err) {
		var rest int
		rest, err = n.file.Write(p[written:])
		written += rest
	} else if reserve != nil {
		reserve.wrote(int64(written))
	}
	n.size += int64(written)
	for n.size-n.started >= writebackBytes {
		startWriteback(n.file, n.started, writebackBytes)
		n.started += writebackBytes
	}
	return written, err
}

func (n *newFile) Commit() error {
	defer n.Abandon()
	if err := errors.Join(n.file.Sync(), n.file.Close()); err != nil {
		return err
	}
	if err := os.Rename(n.file.Name(), n.folder.Path(n.name)); err != nil {
		return err
	}
	n.ended = true
	n.folder.forget(n.name)
	return SyncDir(n.folder.dir)
}

func (n *newFile) Abandon() {
	if !n.ended {
		n.ended = true
		_ = n.file.Close()
		_ = os.Remove(n.file.Name()) // if it stays, the next opening removes it
	}
}
