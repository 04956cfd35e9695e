package web_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

var impatient = web.WithLimits(web.Limits{Stall: time.Second})

const upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"

// narrow starts a server whose connections have small buffers, which soon fill.
func narrow(s *httptest.Server) {
	s.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10) }
	s.Start()
}

// flood writes more than a connection's buffers hold.
func (r *rig) flood() {
	for i := range 16 {
		r.write(eventsOf("a", 100*i, 100, strings.Repeat("x", 10_000))...)
	}
}

func TestAnOversizedBodyIsRefused(t *testing.T) {
	r := newRig(t, web.WithLimits(web.Limits{Body: 1000, Frame: 1, Buffered: 1000}))
	full := rowA + strings.Repeat(" ", 1000-len(rowA))
	r.post(rows, full+" ").refused(413, leat.ErrTooLarge)
	r.send(http.MethodPost, rows, io.MultiReader(strings.NewReader(full+" "))).refused(413, leat.ErrTooLarge)
	r.replyOn(r.raw("POST", "/v1/sql", "Content-Length: 99999999999\r\n\r\n")).refused(413, leat.ErrTooLarge)
	same(r, "one at the limit", r.post(rows, full).ok().next().Last, 1)
}

func TestBodiesBeingReadShareOneBudget(t *testing.T) {
	r := newRig(t, web.WithLimits(web.Limits{Body: 1000, Frame: 1, Buffered: 1000}))
	var slow net.Conn
	await(func() bool { // the probe itself may be what leaves no room for the slow one
		slow = r.raw("POST", rows, "Content-Length: 1000\r\n\r\n"+rowA+strings.Repeat(" ", 900))
		for range 20 {
			if r.post(rows, strings.Repeat(" ", 500)).status == http.StatusTooManyRequests {
				return true
			}
		}
		return slow.Close() != nil
	})
	r.check(slow.Close())
	r.awaitAlone()
	same(r, "what half a body wrote", r.head(), 0)
	r.post(rows, strings.Repeat(" ", 1000)).ok()
}

func TestABodyThatStopsArrivingWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, impatient)
	r.replyOn(r.raw("POST", rows, "Content-Length: 999\r\n\r\n"+rowA)).refused(408, leat.ErrUnavailable)
	same(r, "the head", r.head(), 0)
	r.stillServes()
}

func TestAStalledReaderIsCutOffWithAnError(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, leat.Limits{}, narrow, impatient)
	lines, s := r.get(changes).ok(), r.dial(changes)
	r.flood()
	r.awaitAlone()
	if _, err := io.Copy(io.Discard, lines.body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the lines end with %v", err)
	}
	var err error
	for err == nil {
		_, _, err = s.Read(r.ctx)
	}
	same(r, "the socket seems complete", websocket.CloseStatus(err) == websocket.StatusNormalClosure, false)
	r.stillServes()
}

func TestAReaderThatIsBehindShowsItsLagAndMissesNothing(t *testing.T) {
	r := newRigWith(t, leat.Limits{}, narrow)
	s := r.dial(changes)
	r.flood()
	await(func() bool { return r.metric(`leat_subscriber_lag{relation="events"}`) > 0 })
	same(r, "the changes", len(changesIn(until(s, func(l line) bool { return l.Seq == 1600 }))), 1600)
}

func TestAClientThatLeavesAQuietStreamIsCleanedUp(t *testing.T) {
	r := newRig(t)
	for _, rest := range []string{"\r\n", asEvents + "\r\n\r\n", upgrade} {
		r.check(r.replyOn(r.raw("GET", changes, rest)).close())
	}
	r.check(r.publisher().CloseNow())
	r.awaitAlone()
}

func TestASocketThatGoesSilentIsCleanedUpAndOneThatListensIsNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, impatient)
	listener, frames := r.dial(changes), make(chan string, 10)
	until(listener, caughtUp)
	go func() {
		_, frame, _ := listener.Read(r.ctx)
		frames <- string(frame)
	}()
	// These stay connected and answer no ping, as a machine that lost its power would.
	for _, silent := range []net.Conn{r.raw("GET", changes, upgrade), r.raw("GET", rows, upgrade)} {
		if said := string(need(io.ReadAll(silent))(r)); !strings.Contains(said, `"code":"unavailable"`) {
			t.Errorf("it was told %q", said)
		}
	}
	r.stillServes()
	same(r, "the listener's next", r.parse(<-frames).Seq, 1)
	r.check(listener.CloseNow())
	r.awaitAlone()
}

func TestAQuietFollowerGetsHeartbeatsAndOutlastsTheServersTimeouts(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*httptest.Server){
		"HTTP/1": (*httptest.Server).Start,
		"HTTP/2": (*httptest.Server).StartTLS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRigWith(t, leat.Limits{}, func(s *httptest.Server) {
				s.EnableHTTP2, s.Config.ReadTimeout, s.Config.WriteTimeout = true, time.Second, time.Second
				start(s)
			}, impatient)
			lines := r.get(changes).ok()
			until(lines, caughtUp)
			for range 3 {
				same(r, "while quiet", lines.next().Op, "heartbeat")
			}
			same(r, "a change", lastOf(until(lines, at(r.write(event{}).Cursor))).Seq, 1)
		})
	}
}

func TestAFrameThatIsNotWantedOrNotAFrameEndsOnlyItsSocket(t *testing.T) {
	r := newRig(t)
	s := r.dial(changes)
	until(s, caughtUp)
	s.say("hello")
	same(r, "the answer", s.next().Error.Code, leat.ErrInvalid)
	same(r, "the close", s.closeStatus(), websocket.StatusPolicyViolation)

	broken := r.raw("GET", rows, upgrade)
	same(r, "the handshake", r.replyOn(broken).status, http.StatusSwitchingProtocols)
	need(broken.Write([]byte("\xff\x80\x00\x00\x00\x00")))(r)
	if said := string(need(io.ReadAll(broken))(r)); !strings.Contains(said, "\x03\xea") { // the close code 1002
		t.Errorf("it was told %q", said)
	}
	r.stillServes()
}

func TestConnectionsAreBounded(t *testing.T) {
	r := newRig(t, web.WithLimits(web.Limits{Connections: 2}))
	s := r.dial(changes)
	r.get(changes).ok()
	r.get("/v1/relations").refused(429, leat.ErrOverloaded)
	r.get("/healthz").ok()
	r.check(s.CloseNow())
	await(func() bool { return r.get("/v1/relations").status == http.StatusOK })
}

func TestAShutdownEndsEveryFollowerWithACode(t *testing.T) {
	r := newRig(t)
	followers, done := r.followers(changes), make(chan error)
	go func() { done <- r.handler.Shutdown(r.ctx) }()
	for name, f := range followers {
		same(r, name, lastOf(until(f, func(line) bool { return false })).Error.Code, leat.ErrClosed)
	}
	same(r, "the close", followers["socket"].(socket).closeStatus(), websocket.StatusGoingAway)
	r.check(<-done)
	r.post(rows, rowA).refused(503, leat.ErrClosed)
	r.get("/healthz").refused(503, leat.ErrClosed)
	r.write(event{})
}

func TestAShutdownDoesNotWaitOutAStalledClient(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, leat.Limits{}, narrow, web.WithLimits(web.Limits{Stall: time.Hour}))
	r.get(changes).ok()
	r.dial(changes)
	upload := r.raw("POST", rows, "Content-Length: 999\r\n\r\n"+rowA)
	r.flood()
	await(func() bool { return r.metric("leat_http_connections") == 4 })
	over, cancel := context.WithCancel(r.ctx)
	cancel()
	same(r, "with no time", r.handler.Shutdown(over), context.Canceled)
	r.check(r.handler.Shutdown(r.ctx))
	r.replyOn(upload).refused(503, leat.ErrClosed)
}

func TestAShutdownWithNothingToWaitForNeedsNoTime(t *testing.T) {
	r := newRig(t)
	spent, cancel := context.WithCancel(r.ctx)
	cancel()
	for range 40 { // It is repeated because a select with two ready cases chooses at random.
		r.check(r.handler.Shutdown(spent))
	}
}
