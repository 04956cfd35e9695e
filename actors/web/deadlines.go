package web

import (
	"sync"
	"time"
)

const (
	// shutdownStall is the stall limit during a shutdown.
	shutdownStall = 3 * time.Second
	// pieceBytes is how much a client must take within the stall limit.
	pieceBytes = 64 << 10
)

// deadlines puts a deadline on each read or each write of one connection, and none on the time
// between them: HTTP/2 would reset a stream that is merely quiet.
type deadlines struct {
	handler     *Handler
	setDeadline func(time.Time) error // fails only where deadlines are not supported

	mu      sync.Mutex
	waiting bool
	failed  bool // a transfer has failed: its deadline then stays, so that nothing waits for that client again
}

func (d *deadlines) init(h *Handler, setDeadline func(time.Time) error) {
	d.handler, d.setDeadline = h, setDeadline
}

func (d *deadlines) deadline() time.Time {
	if d.handler.closing.Err() != nil {
		return time.Now().Add(min(d.handler.limits.Stall, shutdownStall))
	}
	return time.Now().Add(d.handler.limits.Stall)
}

// wait does one read or write, which succeeds unless it returns false.
func (d *deadlines) wait(transfer func() (ok bool)) {
	d.mu.Lock()
	d.waiting = true
	if !d.failed {
		_ = d.setDeadline(d.deadline())
	}
	d.mu.Unlock()
	ok := transfer()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting = false
	d.failed = d.failed || !ok
	if !d.failed {
		_ = d.setDeadline(time.Time{})
	}
}

// write gives each piece of the data its own deadline, so that a slow client is not taken for a stalled one.
func (d *deadlines) write(data []byte, write func([]byte) (int, error)) (written int, err error) {
	for written < len(data) && err == nil {
		d.wait(func() bool {
			var n int
			n, err = write(data[written:min(written+pieceBytes, len(data))])
			written += n
			return err == nil
		})
	}
	return written, err
}

// shorten gives a wait that began before the shutdown the shorter deadline. Any goroutine may call it.
func (d *deadlines) shorten() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.waiting && !d.failed {
		_ = d.setDeadline(d.deadline())
	}
}

func (d *deadlines) isWaiting() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.waiting
}

// leaveDeadline sets a deadline and leaves it set, to bound what net/http does with the connection next.
func (d *deadlines) leaveDeadline() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.failed {
		_ = d.setDeadline(d.deadline())
	}
}

// moveTo sets deadlines through another function, once the connection has been taken over from net/http.
func (d *deadlines) moveTo(setDeadline func(time.Time) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.setDeadline = setDeadline
}

// giveUp makes every later read or write fail.
func (d *deadlines) giveUp() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failed = true
	_ = d.setDeadline(time.Unix(1, 0))
}
