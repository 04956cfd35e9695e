package web

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// handshake is the answer to an upgrade. It puts a socketConn under the WebSocket, and
// leaves a refusal for the exchange to send, with a code.
type handshake struct {
	http.ResponseWriter
	x    *exchange
	conn *socketConn
}

func (h *handshake) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		h.ResponseWriter.WriteHeader(status)
	}
}

func (*handshake) Write(p []byte) (int, error) { return len(p), nil }

func (h *handshake) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := h.x.control.Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.x.upgraded = true
	h.x.writing.moveTo(conn.SetWriteDeadline)
	h.conn = &socketConn{Conn: conn, writing: &h.x.writing}
	h.conn.pending.to = writerFunc(h.conn.writeNow)
	buffers.Writer.Reset(h.conn)
	return h.conn, buffers, nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// socketConn gives a WebSocket's writes the stall limit, and lets many frames share a system call.
type socketConn struct {
	net.Conn
	writing   *deadlines
	listening atomic.Bool // a read is waiting
	active    atomic.Bool // something was read or sent since isQuiet last looked

	mu      sync.Mutex // pings and pongs are written by other goroutines
	held    bool
	pending lazyWriter
}

func (c *socketConn) Read(p []byte) (int, error) {
	c.listening.Store(true)
	n, err := c.Conn.Read(p)
	c.listening.Store(false)
	c.active.Store(true)
	return n, err
}

func (c *socketConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held {
		return c.pending.Write(p)
	}
	return c.writeNow(p)
}

func (c *socketConn) writeNow(p []byte) (int, error) { return c.writing.write(p, c.Conn.Write) }

// hold keeps what is written until flush.
func (c *socketConn) hold() {
	c.active.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = true
}

func (c *socketConn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = false
	return c.pending.flush()
}

// isQuiet reports whether the server has only listened, and heard nothing, since the last call.
func (c *socketConn) isQuiet() bool {
	return !c.active.Swap(false) && c.listening.Load() && !c.writing.isWaiting()
}
