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
	// soon is [io.ErrUnexpectedEOF]. The caller must check the bytes for damage.
	ReadAt(name string, p []byte, offset int64) error
	// Stat returns what would change if something wrote to a file.
	Stat(name string) (FileState, error)
	// List returns the names in order, including the temporary names of unfinished files.
	List() ([]string, error)
	// Remove deletes a file. One that is missing is no error. A crash may undo it.
	Remove(name string) error
	// SetAside moves a file out of the folder, to where a person can find it.
	SetAside(name string) error
	// Draft begins a temporary file, for work that would otherwise fill memory. It is never
	// synced or committed, and List gives it as unfinished.
	Draft(name string) (Draft, error)
	// Path returns where other programs find a file.
	Path(name string) string
}

// Unfinished reports whether a name from [Files.List] is that of a file that was never committed.
func Unfinished(name string) bool { return strings.HasSuffix(name, unfinishedSuffix) }

// UnfinishedName returns the name that a file has until it is committed.
func UnfinishedName(name string) string { return name + unfinishedSuffix }

// Shrinker is an optional interface of [Files]. It exists because freeing a large file at once can
// hold up every sync for tens of milliseconds.
type Shrinker interface {
	// RemoveSlowly is Remove that frees a file a part at a time, for as long as rest reports that it
	// has slept. A file that has another name, or that something has open, stays whole.
	RemoveSlowly(name string, rest func() bool) error
}

// Draft is a temporary file that one goroutine at a time writes and reads back.
// The caller must check what it reads for damage.
type Draft interface {
	io.Writer
	io.ReaderAt
	// Abandon discards the file. It may be called again.
	Abandon()
}

// FileState is what changes when a file is written to. Two of them can be compared with ==.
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
