//go:build browser

package console_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

// prefix is where the handler is mounted, so that a URL which is not relative fails every test.
const prefix = "/tools/leat"

// site is a store that is served on loopback, over a network that can fail.
type site struct {
	t      *testing.T
	db     *leat.DB
	server *httptest.Server
	url    string

	down       atomic.Bool            // no request is answered
	cutAt      atomic.Pointer[string] // the next answer to hold this text is cut just before it
	requests   atomic.Int64           // all that were answered
	statements atomic.Int64           // requests to run SQL
	streaming  atomic.Int64           // requests for SQL or changes that have not ended
}

// serve lets anyone write, unless the options say otherwise.
func serve(t *testing.T, options ...web.Option) *site {
	t.Helper()
	db, err := leat.Open(t.Context(), t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	handler, err := web.NewHandler(db, append([]web.Option{web.WithAnonymous(web.ReadWrite)}, options...)...)
	check(t, err)
	s := &site{t: t, db: db}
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
}

func (s *site) unreliable(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		s.requests.Add(1)
		if r.URL.Path == "/v1/sql" {
			s.statements.Add(1)
		}
		if r.URL.Path == "/v1/sql" || strings.HasSuffix(r.URL.Path, "/changes") {
			s.streaming.Add(1)
			defer s.streaming.Add(-1)
			if r.Header.Get("Upgrade") == "" {
				w = &cuttingWriter{ResponseWriter: w, at: &s.cutAt}
			}
		}
		handler.ServeHTTP(w, r)
	})
}

// cuttingWriter ends an answer early but in good order, so that the browser is sure to get all before the cut.
type cuttingWriter struct {
	http.ResponseWriter
	at  *atomic.Pointer[string]
	cut bool
}

var errCut = errors.New("the answer was cut")

func (w *cuttingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *cuttingWriter) Write(data []byte) (int, error) {
	if w.cut {
		return 0, errCut
	}
	if at := w.at.Load(); at != nil {
		if before, _, found := bytes.Cut(data, []byte(*at)); found && w.at.CompareAndSwap(at, nil) {
			w.cut = true
			n, _ := w.ResponseWriter.Write(before)
			return n, errCut
		}
	}
	return w.ResponseWriter.Write(data)
}
