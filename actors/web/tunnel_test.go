package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

const asTunnel = "Sec-WebSocket-Protocol: leat.request"

// tunnelled reads the answer to a request that went through a WebSocket.
type tunnelled struct {
	socket
	rest []byte
}

func (r *rig) openTunnel(method, path, token, body string) *tunnelled {
	r.Helper()
	ws, _, err := websocket.Dial(r.ctx, r.server.URL+prefix+path, //nolint:bodyclose // Dial closes it
		&websocket.DialOptions{Subprotocols: []string{"leat.request"}})
	r.check(err)
	ws.SetReadLimit(-1)
	r.Cleanup(func() { _ = ws.CloseNow() })
	t := &tunnelled{socket: socket{r, ws}}
	t.say(fmt.Sprintf(`{"method":%q,"token":%q}`, method, token))
	t.say(body)
	return t
}

func (r *rig) tunnel(method, path, token, body string) reply {
	r.Helper()
	t := r.openTunnel(method, path, token, body)
	var head struct{ Status int }
	for head.Status == 0 {
		_, frame, err := t.Conn.Read(r.ctx)
		r.check(err)
		if len(frame) > 0 {
			r.check(json.Unmarshal(frame, &head))
		}
	}
	return reply{r: r, status: head.Status, body: bufio.NewReader(t), close: t.CloseNow}
}

func (t *tunnelled) Read(p []byte) (int, error) {
	for len(t.rest) == 0 {
		kind, frame, err := t.Conn.Read(t.r.ctx)
		switch {
		case websocket.CloseStatus(err) == websocket.StatusNormalClosure:
			return 0, io.EOF
		case err != nil:
			return 0, err
		case kind == websocket.MessageBinary:
			t.rest = frame
			t.say("")
		}
	}
	n := copy(p, t.rest)
	t.rest = t.rest[n:]
	return n, nil
}

// writeMany writes far more than a tunnel leaves unread.
func (r *rig) writeMany() { r.write(eventsOf("a", 1, 64, strings.Repeat("x", 64<<10))...) }

func TestARequestThroughAWebSocketIsAnsweredAsAPlainOne(t *testing.T) {
	r := newRig(t, web.WithAnonymous(web.NoAccess), web.WithToken("w", web.ReadWrite), web.WithToken("r", web.ReadOnly))
	const row = `{"key":"b","n":1,"body":""}`
	r.tunnel(http.MethodPost, rows, "", row).refused(401, leat.ErrUnauthorized)
	r.tunnel(http.MethodPost, rows, "r", row).refused(403, leat.ErrUnauthorized)
	r.tunnel(http.MethodPost, rows+"?misspelt", "w", strings.Repeat(row, 1000)).refused(400, leat.ErrInvalid)
	r.tunnel(http.MethodGet, rows, "w", "").refused(426, leat.ErrInvalid)
	same(r, "the receipt", r.tunnel(http.MethodPost, rows, "w", row).ok().next().Last, 1)

	r.writeMany()
	const all = changes + "?from=1&follow=false"
	same(r, "a long answer", r.tunnel(http.MethodGet, all, "r", "").ok().text(),
		r.get(all, "Authorization: Bearer r").ok().text())

	_, status := r.tryDial(changes, asTunnel, "Origin: https://elsewhere.example")
	same(r, "another site's page", status, http.StatusForbidden)
}

func TestAQuietTunnelHasHeartbeatsAndEndsWithItsClient(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	quiet := r.openTunnel(http.MethodGet, changes, "", "")
	for beat := false; !beat; {
		kind, frame, err := quiet.Conn.Read(r.ctx)
		r.check(err)
		beat = kind == websocket.MessageText && len(frame) == 0
	}
	r.check(quiet.CloseNow())
	r.awaitAlone()
}

func TestATunnelSendsOnlySoMuchThatIsUnread(t *testing.T) {
	t.Parallel()
	r := newRig(t, web.WithLimits(web.Limits{Stall: time.Second}))
	r.writeMany()
	idle := r.openTunnel(http.MethodGet, changes+"?from=1&follow=false", "", "")
	frames := 0
	kind, _, err := idle.Conn.Read(r.ctx)
	for ; err == nil; kind, _, err = idle.Conn.Read(r.ctx) {
		if kind == websocket.MessageBinary {
			frames++
		}
	}
	same(r, "the frames", frames, 32)
	same(r, "the end", websocket.CloseStatus(err), websocket.StatusPolicyViolation)
}

func TestAShutdownEndsATunnelWithItsError(t *testing.T) {
	r := newRig(t)
	follower := r.tunnel(http.MethodGet, changes, "", "").ok()
	until(follower, caughtUp)
	r.check(r.handler.Shutdown(r.ctx))
	same(r, "the last line", follower.next().Error.Code, leat.ErrClosed)
}
