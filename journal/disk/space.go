package disk

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// ErrFull is behind the failure of a transaction that found no room, and so changed nothing.
var ErrFull = errors.New("the disk is full")

// Space is the room on a disk, in bytes.
type Space struct {
	Free int64
	// Reserve is how much of that is kept for the work that frees more.
	Reserve int64
}

// Full reports whether no more than the reserve is left.
func (s Space) Full() bool { return s.Free < s.Reserve }

const (
	// ReserveFile holds the last of the reserve, where no other program can take it.
	ReserveFile = "leat.reserve"
	heldBytes   = 4 << 20

	// The reserve is a share of the file system, between two sizes.
	reserveShare              = 16
	leastReserve, mostReserve = 2 * heldBytes, 128 << 20

	// measureBytes is how much a store writes between two measures.
	measureBytes = 256 << 10
	// holdAgainAfter keeps failed attempts at ReserveFile apart, since each takes the room that there is for a moment.
	holdAgainAfter = 200 * time.Millisecond
)

// reserve watches the room in a store's directory, and keeps [ReserveFile] until a write finds no other.
// Any goroutine may use it.
type reserve struct {
	dir        string
	full       atomic.Bool // at the last measure
	unmeasured atomic.Int64

	mu       sync.Mutex
	wanted   bool // the store has written, and so should have the file
	held     bool
	failedAt time.Time // when there was last no room for the file
}

func newReserve(dir string) *reserve {
	r := &reserve{dir: dir}
	info, err := os.Stat(r.path())
	r.held = err == nil && info.Size() == heldBytes
	r.measure()
	r.unmeasured.Store(measureBytes)
	return r
}

func (r *reserve) path() string { return filepath.Join(r.dir, ReserveFile) }

// wrote notes that the store has taken up more bytes.
func (r *reserve) wrote(bytes int64) {
	if r.unmeasured.Add(bytes) < measureBytes {
		return
	}
	r.unmeasured.Store(0)
	r.mu.Lock()
	r.wanted = true
	r.mu.Unlock()
	r.measure()
}

// measure also makes the file again, if there is room for it.
func (r *reserve) measure() Space {
	r.mu.Lock()
	defer r.mu.Unlock()
	free, total, err := volumeSize(r.dir)
	if err != nil { // then only a failed write shows that the disk is full
		free, total = math.MaxInt64/2, 0
	}
	s := Space{Free: free, Reserve: min(max(total/reserveShare, leastReserve), mostReserve)}
	switch {
	case r.held:
		s.Free += heldBytes
	case r.wanted && !s.Full() && !r.hold():
		s.Free = heldBytes // a quota is used up, which the file system's figures do not show
	}
	r.full.Store(s.Full())
	return s
}

// hold makes the file, and reports false if there is no room for it.
func (r *reserve) hold() bool {
	if time.Since(r.failedAt) < holdAgainAfter {
		return false
	}
	file, err := os.OpenFile(r.path(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = errors.Join(allocate(file, heldBytes), file.Close())
	}
	r.held = err == nil
	if !r.held {
		_ = os.Remove(r.path())
	}
	if isNoRoom(err) {
		r.failedAt = time.Now()
	}
	return !isNoRoom(err)
}

// releasedFor gives the file up if an error says that there is no room, and reports whether that made some.
// It does nothing for a nil reserve.
func (r *reserve) releasedFor(failure error) bool {
	if r == nil || !isNoRoom(failure) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	released := r.held && os.Remove(r.path()) == nil
	r.held, r.wanted, r.failedAt = false, true, time.Now()
	r.full.Store(true)
	return released
}

func isNoRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// isRefusedWrite reports whether bbolt failed for lack of room in writing a page. The meta page is written last, so
// the transaction is then surely absent. A failed sync, which leaves that in doubt, is no such error.
func isRefusedWrite(err error) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Op == "write" && isNoRoom(failure)
}

func writeZeros(file *os.File, size int64) error {
	_, err := file.Write(make([]byte, size))
	return err
}

func (d *boltDisk) Space() Space { return d.reserve.measure() }

func (d *boltDisk) Full() bool { return d.reserve.full.Load() && d.Space().Full() }
