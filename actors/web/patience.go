package web

import (
	"sync"
	"time"
)

const (
	// farewell is the stall limit during a shutdown.
	farewell = 3 * time.Second
	// strideBytes is how much a client must take within the stall limit.
	strideBytes = 64 << 10
)

// patience puts a deadline on each read or write of one connection, and none on the time
// between them: HTTP/2 would reset a stream that is merely quiet.
type patience struct {
	handler     *Handler
	setDeadline func(time.Time) error // fails only where deadlines are not supported

	mu      sync.Mutex
	waiting bool
	failed  bool // its deadline then stays, so that nothing waits for that client again
}

func (p *patience) init(h *Handler, setDeadline func(time.Time) error) {
	p.handler, p.setDeadline = h, setDeadline
}

func (p *patience) deadline() time.Time {
	if p.handler.closing.Err() != nil {
		return time.Now().Add(min(p.handler.limits.Stall, farewell))
	}
	return time.Now().Add(p.handler.limits.Stall)
}

// wait does one read or write, which succeeds unless it returns false.
func (p *patience) wait(transfer func() (ok bool)) {
	p.mu.Lock()
	p.waiting = true
	if !p.failed {
		_ = p.setDeadline(p.deadline())
	}
	p.mu.Unlock()
	ok := transfer()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting, p.failed = false, p.failed || !ok
	if !p.failed {
		_ = p.setDeadline(time.Time{})
	}
}

// write waits a stride at a time, so that a slow client is not taken for a stalled one.
func (p *patience) write(data []byte, write func([]byte) (int, error)) (written int, err error) {
	for written < len(data) && err == nil {
		p.wait(func() bool {
			var n int
			n, err = write(data[written:min(written+strideBytes, len(data))])
			written += n
			return err == nil
		})
	}
	return written, err
}

// hurry shortens a wait that began before the shutdown did. Any goroutine may call it.
func (p *patience) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting && !p.failed {
		_ = p.setDeadline(p.deadline())
	}
}

func (p *patience) isWaiting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting
}

// leaveDeadline bounds what somebody else does with the connection next.
func (p *patience) leaveDeadline() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.failed {
		_ = p.setDeadline(p.deadline())
	}
}

// moveTo follows a connection that was taken over from net/http.
func (p *patience) moveTo(setDeadline func(time.Time) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setDeadline = setDeadline
}

// giveUp makes every later read or write fail.
func (p *patience) giveUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed = true
	_ = p.setDeadline(time.Unix(1, 0))
}
