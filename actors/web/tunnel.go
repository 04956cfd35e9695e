package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/leatdb/leat/messages"
)

// A browser has six HTTP/1.1 connections to a server for all its windows, but does not count WebSockets among them.
// So a page may send any request through a WebSocket to the same URL. docs/reference/http.md has the frames.

const (
	tunnelProtocol = "leat.request"
	// tunnelFrames is how many frames of an answer may be unread. A browser's WebSocket would queue any number.
	tunnelFrames = 32
	// tunnelHeartbeat is short, so that a page can tell within seconds that the server has stopped.
	tunnelHeartbeat = time.Second
	// The first frame is read before the client has shown a token, so it must be small and prompt.
	tunnelHeadBytes = 8 << 10
	tunnelHeadTime  = 10 * time.Second
)

// tunnel is the ResponseWriter of a request that came through a WebSocket.
type tunnel struct {
	*socket
	received int // frames so far
	head     chan []byte
	body     *io.PipeReader
	bodySink *io.PipeWriter
	unread   chan struct{} // has an element for each frame that the client has yet to answer

	header   http.Header
	answered bool        // the status has been sent
	broken   atomic.Bool // the answer is not whole
}

func (x *exchange) wantsTunnel() bool {
	return x.wantsSocket() && x.request.Header.Get("Sec-WebSocket-Protocol") == tunnelProtocol
}

// serveTunnel grants nothing by itself: the request inside is routed and checked like any other.
func (x *exchange) serveTunnel() error {
	finish := x.begin()
	defer finish()
	s, err := x.upgrade(tunnelProtocol)
	if err != nil {
		return err
	}
	defer s.release()
	t := &tunnel{
		socket: s, head: make(chan []byte, 1), unread: make(chan struct{}, tunnelFrames), header: http.Header{},
	}
	t.body, t.bodySink = io.Pipe()
	s.listen(t.take)
	err = t.serve()
	_ = t.body.Close() // so that the client's closing frame is read
	s.finish(err)
	return nil
}

// take is given the request's head, then its body, and then a frame for each frame that the client has read.
func (t *tunnel) take(frame io.Reader) {
	t.received++
	switch t.received {
	case 1:
		text, _ := io.ReadAll(io.LimitReader(frame, tunnelHeadBytes)) // one that is cut short does not parse
		t.head <- text
	case 2:
		_, err := io.Copy(t.bodySink, frame)
		t.bodySink.CloseWithError(err)
	default:
		select {
		case <-t.unread:
		default:
		}
	}
}

func (t *tunnel) serve() error {
	ctx, cancel := context.WithCancel(t.x.request.Context())
	defer cancel()
	request, err := t.awaitRequest(ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(t.ctx, func() {
		cause := context.Cause(t.ctx)
		if !errors.Is(cause, errClosing) { // A shutdown waits for a write, but its client must be there.
			cancel()
		}
		t.bodySink.CloseWithError(cause)
	})
	go t.beatUntil(ctx)
	t.x.ServeHTTP(t, request)
	t.WriteHeader(http.StatusOK)
	if t.broken.Load() {
		return messages.ErrUnavailable.Errorf("the answer was cut short")
	}
	return nil
}

func (t *tunnel) awaitRequest(ctx context.Context) (*http.Request, error) {
	var text []byte
	select {
	case text = <-t.head:
	case <-time.After(min(t.x.limits.Stall, tunnelHeadTime)):
	case <-t.ctx.Done():
		return nil, context.Cause(t.ctx)
	}
	head, err := decode[struct {
		Method string `json:"method"`
		Token  string `json:"token"`
	}](text, `a first frame such as {"method":"POST","token":"…"}`)
	if err != nil {
		return nil, err
	}
	request := t.x.request.Clone(ctx)
	request.Method, request.Body = head.Method, t.body
	request.Header.Del("Upgrade")
	if head.Token != "" {
		request.Header.Add("Authorization", "Bearer "+head.Token)
	}
	return request, nil
}

func (t *tunnel) beatUntil(ctx context.Context) {
	ticker := time.NewTicker(tunnelHeartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = t.ws.Write(context.Background(), websocket.MessageText, nil) // The reader finds a broken socket.
		}
	}
}

func (t *tunnel) Header() http.Header { return t.header }

func (t *tunnel) WriteHeader(status int) {
	if t.answered {
		return
	}
	t.answered = true
	_ = t.body.Close() // The client's later frames are behind whatever is left of it.
	line := lineOf(t.x, map[string]int{"status": status})
	_ = t.ws.Write(context.Background(), websocket.MessageText, line) // A later write reports any error.
}

func (t *tunnel) Write(p []byte) (int, error) {
	t.WriteHeader(http.StatusOK)
	select {
	case t.unread <- struct{}{}:
	case <-t.ctx.Done(): // The client has gone and the write fails, or a shutdown has its last lines to send.
	case <-time.After(t.x.limits.Stall):
		t.broken.Store(true)
	}
	if t.broken.Load() {
		return 0, io.ErrClosedPipe
	}
	if err := t.ws.Write(context.Background(), websocket.MessageBinary, p); err != nil {
		t.broken.Store(true)
		return 0, err
	}
	return len(p), nil
}

// Flush has nothing to do, as each write is sent at once.
func (*tunnel) Flush() {}

func (t *tunnel) SetReadDeadline(deadline time.Time) error { return t.conn.SetReadDeadline(deadline) }

// SetWriteDeadline only heeds one that has passed, which breaks the answer. The socket has its own stall limit.
func (t *tunnel) SetWriteDeadline(deadline time.Time) error {
	if !deadline.IsZero() && deadline.Before(time.Now()) {
		t.broken.Store(true)
	}
	return nil
}
