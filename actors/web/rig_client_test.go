package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// headerOf takes headers as "Name: value".
func headerOf(headers []string) http.Header {
	header := http.Header{}
	for _, text := range headers {
		name, value, _ := strings.Cut(text, ": ")
		header.Add(name, value)
	}
	return header
}

// reply is an answer whose body is still open.
type reply struct {
	r      *rig
	status int
	header http.Header
	body   *bufio.Reader
	close  func() error
}

func (r *rig) send(method, path string, body io.Reader, headers ...string) reply {
	r.Helper()
	request := need(http.NewRequestWithContext(r.ctx, method, r.server.URL+prefix+path, body))(r)
	request.Header = headerOf(headers)
	request.Host = request.Header.Get("Host")
	response, err := r.server.Client().Do(request)
	r.check(err)
	r.Cleanup(func() { response.Body.Close() })
	return reply{r, response.StatusCode, response.Header, bufio.NewReader(response.Body), response.Body.Close}
}

func (r *rig) get(path string, headers ...string) reply {
	r.Helper()
	return r.send(http.MethodGet, path, nil, headers...)
}

func (r *rig) post(path, body string, headers ...string) reply {
	r.Helper()
	return r.send(http.MethodPost, path, strings.NewReader(body), headers...)
}

func (a reply) ok() reply {
	a.r.Helper()
	if a.status != http.StatusOK {
		a.r.Fatalf("status %d: %s", a.status, a.text())
	}
	return a
}

func (a reply) text() string { return string(need(io.ReadAll(a.body))(a.r)) }

func (a reply) refused(status int, code messages.Code) line {
	a.r.Helper()
	l := a.r.parse(a.text())
	if a.status != status || l.Error.Code != code || l.Error.Message == "" {
		a.r.Fatalf("got %d %s, want %d %s", a.status, l.text, status, code)
	}
	return l
}

// line has the fields of every kind of line, frame and body.
type line struct {
	Op, Cursor, Transaction, Worker, Lease          string
	Seq, Frame, First, Last, Head, Skipped, Counter uint64
	Attempt                                         int
	Duplicate, More                                 bool
	Row                                             json.RawMessage
	Error                                           struct {
		Code            messages.Code
		Message, Column string
		Row             int
		Actual          *uint64
		Rerun           bool
	}
	text, id string
}

func (r *rig) parse(text string) line {
	l := line{text: strings.TrimSuffix(text, "\n")}
	r.Helper()
	if json.Unmarshal([]byte(text), &l) != nil {
		r.Fatalf("cannot read %q", text)
	}
	return l
}

// source gives lines, by whichever transport.
type source interface{ next() line }

// next reads a line, or an event.
func (a reply) next() line {
	a.r.Helper()
	for id := ""; ; {
		text := need(a.body.ReadString('\n'))(a.r)
		if rest, ok := strings.CutPrefix(text, "id: "); ok {
			id = strings.TrimSpace(rest)
		} else if text != "\n" && text != ":\n" {
			l := a.r.parse(strings.TrimPrefix(text, "data: "))
			l.id = id
			return l
		}
	}
}

// until returns the lines through the first that passes a test, or is an error.
func until(s source, last func(line) bool) []line {
	for lines := []line(nil); ; {
		l := s.next()
		lines = append(lines, l)
		if last(l) || l.Op == "error" {
			return lines
		}
	}
}

func caughtUp(l line) bool { return l.Op == "caught_up" }

func at(cursor leat.Cursor) func(line) bool {
	return func(l line) bool { return l.Cursor == string(cursor) }
}

func lastOf(lines []line) line { return lines[len(lines)-1] }

func changesIn(lines []line) (texts []string) {
	for _, l := range lines {
		if l.Row != nil {
			texts = append(texts, l.text)
		}
	}
	return texts
}

type socket struct {
	r *rig
	*websocket.Conn
}

func (r *rig) tryDial(path string, headers ...string) (socket, int) {
	r.Helper()
	ws, response, err := websocket.Dial(r.ctx, r.server.URL+prefix+path, //nolint:bodyclose // Dial closes it
		&websocket.DialOptions{HTTPHeader: headerOf(headers), HTTPClient: r.server.Client()})
	if response == nil {
		r.Fatal(err)
	}
	if err == nil {
		ws.SetReadLimit(-1)
		r.Cleanup(func() { _ = ws.CloseNow() })
	}
	return socket{r, ws}, response.StatusCode
}

func (r *rig) dial(path string, headers ...string) socket {
	r.Helper()
	s, status := r.tryDial(path, headers...)
	same(r, "the handshake", status, http.StatusSwitchingProtocols)
	return s
}

func (s socket) next() line {
	s.r.Helper()
	_, frame, err := s.Read(s.r.ctx)
	s.r.check(err)
	return s.r.parse(string(frame))
}

func (s socket) say(frame string) { s.r.check(s.Write(s.r.ctx, websocket.MessageText, []byte(frame))) }

func (s socket) closeStatus() websocket.StatusCode {
	_, _, err := s.Read(s.r.ctx)
	return websocket.CloseStatus(err)
}

const asEvents = "Accept: text/event-stream"

// followers follows a path by each transport.
func (r *rig) followers(path string) map[string]source {
	return map[string]source{"lines": r.get(path).ok(), "events": r.get(path, asEvents).ok(), "socket": r.dial(path)}
}

// raw sends the start of a request as it is, on a connection of its own.
func (r *rig) raw(method, path, rest string) net.Conn {
	conn := need(net.Dial("tcp", r.server.Listener.Addr().String()))(r)
	r.Cleanup(func() { conn.Close() })
	deadline, _ := r.ctx.Deadline()
	r.check(conn.SetDeadline(deadline))
	need(fmt.Fprintf(conn, "%s %s%s HTTP/1.1\r\nHost: localhost\r\n%s", method, prefix, path, rest))(r)
	return conn
}

func (r *rig) replyOn(conn net.Conn) reply {
	response := need(http.ReadResponse(bufio.NewReader(conn), nil))(r) //nolint:bodyclose // closed with conn
	return reply{r, response.StatusCode, response.Header, bufio.NewReader(response.Body), conn.Close}
}
