package disk

import (
	"io"
	"strings"
	"time"
)

// Files is a store's folder of immutable files. Any goroutine may call its methods.
// A name is the journal's own, never a user's.
type Files interface {
	// Create begins a file. Nothing has the name until it is committed.
	Create(name string) (NewFile, error)
	// ReadAt fills p. A file that is missing is [fs.ErrNotExist], and one that ends too
	// soon is [io.ErrUnexpectedEOF]. Nothing vouches for the bytes.
	ReadAt(name string, p []byte, offset int64) error
	// Stat returns what would change if something wrote to a file.
	Stat(name string) (FileState, error)
	// List returns the names in order, with those that unfinished files go by.
	List() ([]string, error)
	// Remove takes a name from List. One that is missing is no error. A crash may undo it.
	Remove(name string) error
	// SetAside takes a name from List, and keeps its file where a person can find it.
	SetAside(name string) error
	// Draft begins a file that is never synced or committed, so that work that would fill memory
	// need not. List gives it as unfinished.
	Draft(name string) (Draft, error)
	// Path returns where other programs find a file.
	Path(name string) string
}

// Unfinished reports whether a name from [Files.List] is that of a file that was never committed.
func Unfinished(name string) bool { return strings.HasSuffix(name, unfinishedSuffix) }

// Shrinker is what [Files] may also have. Freeing a large file at once can hold up every sync for tens of milliseconds.
type Shrinker interface {
	// RemoveSlowly is Remove that frees a file a part at a time, for as long as rest reports that it
	// has slept. A file that has another name, or that something has open, stays whole.
	RemoveSlowly(name string, rest func() bool) error
}

// Draft is a file that one goroutine at a time writes and reads back. Nothing vouches for the bytes.
type Draft interface {
	io.Writer
	io.ReaderAt
	// Abandon discards the file. It may be called again.
	Abandon()
}

// FileState is comparable.
type FileState struct {
	Size     int64
	Modified time.Time
}

// NewFile is a file being written, by one goroutine at a time.
type NewFile interface {
	io.Writer
	// Commit returns nil once the whole file is synced under its name, in place of any
	// that had it. After an error it may or may not be there.
	Commit() error
	// Abandon discards the file, unless it was committed. It may be called again.
	Abandon()
}
