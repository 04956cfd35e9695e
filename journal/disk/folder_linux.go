package disk

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is only a hint. A failure to write is reported by the sync that follows.
func startWriteback(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

// shrinkBytes is about what a disk frees in the time of one sync.
const shrinkBytes = 2 << 20

// RemoveSlowly implements [Shrinker].
func (f *Folder) RemoveSlowly(name string, rest func() bool) error {
	file, err := os.OpenFile(f.Path(name), os.O_WRONLY, 0)
	if err != nil {
		return f.Remove(name)
	}
	defer file.Close() // which frees what is left
	if err := f.Remove(name); err != nil || !unreachable(file) {
		return err
	}
	size, _ := file.Seek(0, io.SeekEnd)
	for size > shrinkBytes && rest() && file.Truncate(size-shrinkBytes) == nil {
		size -= shrinkBytes
	}
	return nil
}

// unreachable reports whether a file has no name left, and nothing else has it open or mapped.
// Only then is a write lease granted. It is not kept, as nobody can open the file any more.
func unreachable(file *os.File) bool {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil || stat.Nlink > 0 {
		return false
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err == nil
}
