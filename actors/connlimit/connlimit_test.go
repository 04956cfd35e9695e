package connlimit

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"
)

// fakeListener accepts one end of a pipe for each nil in its script, and fails with each other entry.
type fakeListener struct {
	net.Listener
	script []error
}

func (f *fakeListener) Accept() (net.Conn, error) {
	if len(f.script) == 0 {
		return nil, net.ErrClosed
	}
	err := f.script[0]
	f.script = f.script[1:]
	if err != nil {
		return nil, err
	}
	end, _ := net.Pipe()
	return end, nil
}

func accept(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	c, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantOpen(t *testing.T, want map[net.Conn]bool) {
	t.Helper()
	for c, open := range want {
		if closed := errors.Is(c.SetDeadline(time.Time{}), io.ErrClosedPipe); closed == open {
			t.Errorf("a connection that should be open (%t) is not so", open)
		}
	}
}

func TestANewConnectionReplacesTheOneThatHasBeenIdleLongest(t *testing.T) {
	l := New(3).Listener(&fakeListener{script: make([]error, 6)})
	held, used, silent := accept(t, l), accept(t, l), accept(t, l)
	Hold(held.LocalAddr())
	Hold(held.LocalAddr())() // one of two requests on it ends
	Hold(used.LocalAddr())()

	fourth := accept(t, l)
	wantOpen(t, map[net.Conn]bool{held: true, used: true, silent: false})
	_ = silent.Close() // as its server would, which must not free a second place
	fifth := accept(t, l)
	wantOpen(t, map[net.Conn]bool{held: true, used: false, fourth: true})
	_ = fifth.Close()
	accept(t, l)
	wantOpen(t, map[net.Conn]bool{held: true, fourth: true})
}

func TestAHeldConnectionIsNeverReplaced(t *testing.T) {
	l := New(1).Listener(&fakeListener{script: make([]error, 2)})
	held := accept(t, l)
	Hold(held.LocalAddr())
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a connection past the limit gave %v", err)
	}
	wantOpen(t, map[net.Conn]bool{held: true})
}

func TestRunningOutOfDescriptorsClosesAnIdleConnection(t *testing.T) {
	l := New(10).Listener(&fakeListener{script: []error{nil, syscall.EMFILE, nil}})
	idle, next := accept(t, l), accept(t, l)
	wantOpen(t, map[net.Conn]bool{idle: false, next: true})
}
