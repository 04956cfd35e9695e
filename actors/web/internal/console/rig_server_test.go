//go:build browser

package console_test

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

// prefix is where the handler is mounted, so that a URL which is not relative fails every test.
const prefix = "/tools/leat"

// site is a store that is served on loopback, over a network that can fail.
type site struct {
	t       *testing.T
	db      *leat.DB
	handler http.Handler
	server  *httptest.Server
	url     string

	sockets   sync.Map // has the connection of each WebSocket as a key, since the server forgets them
	suspended sync.RWMutex

	noSockets  atomic.Bool            // no upgrade is passed on, as by a proxy that is not set up for it
	down       atomic.Bool            // no request is answered
	cutAt      atomic.Pointer[string] // the next answer to hold this text is cut just before it
	status     atomic.Pointer[string] // the answer to a request for the store's status, in place of the true one
	requests   atomic.Int64           // all that were answered
	statements atomic.Int64           // requests to run SQL
	streaming  atomic.Int64           // requests for SQL or changes that have not ended
}

// serve lets anyone write, unless the options say otherwise.
func serve(t *testing.T, options ...web.Option) *site {
	t.Helper()
	return serveStore(t, open(t), options...)
}

func open(t *testing.T, options ...leat.Option) *leat.DB {
	t.Helper()
	db, err := leat.Open(t.Context(), t.TempDir(), options...)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func serveStore(t *testing.T, db *leat.DB, options ...web.Option) *site {
	t.Helper()
	handler, err := web.NewHandler(db, append([]web.Option{web.WithAnonymous(web.ReadWrite)}, options...)...)
	check(t, err)
	s := &site{t: t, db: db, handler: handler}
	s.server = httptest.NewServer(http.StripPrefix(prefix, s.unreliable(handler)))
	s.url = s.server.URL + prefix + "/"
	t.Cleanup(func() {
		check(t, handler.Shutdown(context.Background()))
		s.server.Close()
	})
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) exec(sql string, params ...any) {
	s.t.Helper()
	_, err := s.db.Exec(s.t.Context(), sql, params...)
	check(s.t, err)
}

// rows returns a query's result as a table shows it: a line for each row, with " | " between its values.
func (s *site) rows(sql string) []string {
	s.t.Helper()
	result, err := s.db.Query(s.t.Context(), sql)
	check(s.t, err)
	defer result.Close()
	lines := []string{}
	for batch, err := range result.Batches() {
		check(s.t, err)
		for i := range batch.Len() {
			var values []string
			for j, column := range result.Schema().Columns() {
				values = append(values, column.Type.Format(batch.Cell(i, j)))
			}
			lines = append(lines, strings.Join(values, " | "))
		}
	}
	return lines
}

func (s *site) disconnect() {
	s.down.Store(true)
	s.server.CloseClientConnections()
	for conn := range s.sockets.Range {
		_ = conn.(net.Conn).Close()
	}
}

// suspend has the site keep its connections and send nothing, as a stopped process does.
func (s *site) suspend() (resume func()) {
	s.suspended.Lock()
	resume = sync.OnceFunc(s.suspended.Unlock)
	s.t.Cleanup(resume)
	return resume
}

func (s *site) awaitResumption() {
	s.suspended.RLock()
	defer s.suspended.RUnlock()
}

func (s *site) unreliable(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		if s.noSockets.Load() {
			r.Header.Del("Upgrade")
		}
		s.awaitResumption()
		s.requests.Add(1)
		if status := s.status.Load(); status != nil && r.URL.Path == "/v1/status" {
			_, _ = w.Write([]byte(*status))
			return
		}
		if r.URL.Path == "/v1/sql" {
			s.statements.Add(1)
		}
		if r.URL.Path == "/v1/sql" || strings.HasSuffix(r.URL.Path, "/changes") {
			s.streaming.Add(1)
			defer s.streaming.Add(-1)
			if r.Header.Get("Upgrade") != "" {
				w = socketWriter{w, s}
			}
		}
		handler.ServeHTTP(w, r)
	})
}

// socketWriter gives a WebSocket a connection that the site can cut.
type socketWriter struct {
	http.ResponseWriter
	site *site
}

func (w socketWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.site.sockets.Store(conn, nil)
	return &cuttingConn{TCPConn: conn.(*net.TCPConn), site: w.site}, buffers, nil
}

// cuttingConn ends an answer early but in good order, so that the browser is sure to get all before the cut.
type cuttingConn struct {
	*net.TCPConn
	site *site
}

// Write is given one frame at a time, if that is small.
func (c *cuttingConn) Write(frame []byte) (int, error) {
	c.site.awaitResumption()
	at := c.site.cutAt.Load()
	if at == nil || !bytes.Contains(frame, []byte(*at)) || !c.site.cutAt.CompareAndSwap(at, nil) {
		return c.TCPConn.Write(frame)
	}
	const longFrame = 126 // its length is in the next two bytes
	payload := frame[2:]
	if frame[1] == longFrame {
		payload = frame[4:]
	}
	before, _, _ := bytes.Cut(payload, []byte(*at))
	for piece := range slices.Chunk(before, longFrame-1) {
		_, _ = c.TCPConn.Write(append([]byte{frame[0], byte(len(piece))}, piece...))
	}
	return len(frame), c.CloseWrite()
}
