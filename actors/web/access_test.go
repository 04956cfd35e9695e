package web_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

const (
	asReader = "Authorization: Bearer reader"
	asWriter = "Authorization: bearer writer"
)

var tokens = []web.Option{
	web.WithToken("reader", web.ReadOnly), web.WithToken("writer", web.ReadWrite), web.WithAnonymous(web.NoAccess),
}

func TestEveryRouteButHealthAndTheConsoleNeedsAToken(t *testing.T) {
	r := newRig(t, tokens...)
	paths := []string{"/v1/relations", "/v1/relations/none", changes, rows, "/v1/subscribers", "/metrics"}
	for _, header := range []string{
		"Accept: */*", "Authorization: Bearer write", "Authorization: Bearer writers", "Authorization: Bearer",
		"Authorization: Basic writer",
	} {
		for _, path := range paths {
			r.get(path, header).refused(401, leat.ErrUnauthorized)
		}
		r.post(rows, rowA, header).refused(401, leat.ErrUnauthorized)
		r.post("/v1/sql", `{"sql":"SELECT 1"}`, header).refused(401, leat.ErrUnauthorized)
		r.get("/healthz", header).ok()
		r.get("/", header).ok()
	}
	_, status := r.tryDial(changes + "?access_token=wrong")
	same(r, "a socket", status, 401)
	same(r, "a browser's socket", r.dial(changes+"?access_token=reader").next().Op, "hello")
	same(r, "a browser's events", r.get(changes+"?access_token=reader", asEvents).ok().next().Op, "schema")
	r.stillServes(asWriter)
}

func TestAReadOnlyTokenCannotSendRows(t *testing.T) {
	r := newRig(t, tokens...)
	r.post(rows, rowA, asReader).refused(403, leat.ErrUnauthorized)
	_, status := r.tryDial(rows, asReader)
	same(r, "publishing", status, 403)
	same(r, "the head", r.get("/v1/relations/events", asReader).ok().next().Last, 0)
}

func TestWhatARequestWithNoTokenMayDo(t *testing.T) {
	r := newRig(t)
	const here, elsewhere = "[::1]:1234", "192.0.2.1:1234"
	for name, c := range map[string]struct {
		options      []web.Option
		peer, header string
		want         [2]int // to read, and to write
	}{
		"here":                {nil, here, "", [2]int{401, 401}},
		"elsewhere":           {nil, elsewhere, "", [2]int{401, 401}},
		"through a proxy":     {nil, here, "X-Forwarded-For: 192.0.2.1", [2]int{401, 401}},
		"with a wrong token":  {nil, here, asWriter, [2]int{401, 401}},
		"beside a token":      {tokens[:1], here, "", [2]int{401, 401}},
		"beside an owner":     {[]web.Option{web.WithToken("owner", web.Owner)}, here, "", [2]int{401, 401}},
		"where all may write": {[]web.Option{web.WithAnonymous(web.ReadWrite)}, here, "", [2]int{200, 200}},
		"where all may read":  {[]web.Option{web.WithAnonymous(web.ReadOnly)}, elsewhere, "", [2]int{200, 403}},
		"where none may read": {[]web.Option{web.WithAnonymous(web.NoAccess)}, here, "", [2]int{401, 401}},
	} {
		handler := need(web.NewHandler(r.db, c.options...))(r)
		var got [2]int
		for i, request := range []*http.Request{
			httptest.NewRequest("GET", "http://localhost/v1/relations", nil),
			httptest.NewRequest("POST", "http://localhost"+rows, strings.NewReader(rowA)),
		} {
			request.RemoteAddr, request.Header = c.peer, headerOf([]string{c.header})
			recorder := httptest.NewRecorder()
			handler.ServeHTTP(recorder, request)
			got[i] = recorder.Code
		}
		same(r, name, got, c.want)
		r.check(handler.Shutdown(r.ctx))
	}
}

func TestAForeignPageCannotDriveTheServer(t *testing.T) {
	r := newRig(t, web.AllowOrigin("https://app.example"))
	otherScheme := strings.Replace(r.server.URL, "http", "ftp", 1)
	for _, origin := range []string{
		"https://other.example", "null", "http://127.0.0.1:1", "http://app.example",
		"https://app.example.other.example", otherScheme,
	} {
		header := "Origin: " + origin
		answer := r.post(rows, rowA, header, "Content-Type: text/plain")
		answer.refused(403, leat.ErrUnauthorized)
		same(r, "who may read the refusal", answer.header.Get("Access-Control-Allow-Origin"), "")
		r.send(http.MethodOptions, rows, nil, header).refused(403, leat.ErrUnauthorized)
		for _, path := range []string{changes, rows, "/v1/link"} {
			_, status := r.tryDial(path, header)
			same(r, path, status, 403)
		}
	}
	r.get(changes, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: script").refused(403, leat.ErrUnauthorized)
	r.post(rows, rowA, "Host: rebound.example", "Origin: http://rebound.example").refused(403, leat.ErrUnauthorized)
	r.get("/v1/relations", "Host: localhost.rebound.example").refused(403, leat.ErrUnauthorized)
	same(r, "the head", r.head(), 0)
	r.stillServes("Origin: " + r.server.URL)
}

func TestAllowedPagesAndHostsAreServed(t *testing.T) {
	r := newRig(t, web.AllowOrigin("HTTPS://App.example:443/"), web.AllowHost("Leat.example"), tokens[1], tokens[2])
	const page = "Origin: https://app.example"
	preflight := r.send(http.MethodOptions, rows, nil, page, "Access-Control-Request-Method: POST")
	same(r, "the preflight", preflight.status, http.StatusNoContent)
	allowedHeaders := preflight.header.Get("Access-Control-Allow-Headers")
	same(r, "a token may be sent", strings.Contains(allowedHeaders, "Authorization"), true)
	for _, answer := range []reply{preflight, r.post(rows, rowA, page), r.post(rows, rowA, page, asWriter).ok()} {
		same(r, "who may read", answer.header.Get("Access-Control-Allow-Origin"), "https://app.example")
	}
	r.dial(changes+"?access_token=writer", page)
	hosts := []string{"leat.example:8080", "LEAT.example.", "localhost:1", "a.localhost", "[::1]:7420", "192.0.2.1"}
	for _, host := range hosts {
		r.get("/v1/relations", "Host: "+host, asWriter).ok()
	}
	newRig(t, web.AllowOrigin("*"), web.AllowHost("*")).stillServes("Host: any.example", "Origin: null")
}

func TestOptionsThatCannotBeMeantAreRefused(t *testing.T) {
	r := newRig(t)
	for i, option := range []web.Option{
		web.WithToken("", web.ReadOnly), web.WithToken("secret\n", web.ReadOnly),
		web.WithToken("secret", web.NoAccess), web.WithToken("reader", web.Owner),
		web.WithAnonymous(9),
		web.AllowOrigin("app.example"), web.AllowOrigin("https://app.example/page"),
		web.AllowOrigin("https://*.example"),
		web.AllowHost("https://leat.example"), web.AllowHost(""),
		web.WithLimits(web.Limits{Body: -1}), web.WithLimits(web.Limits{Stall: 30}),
	} {
		_, err := web.NewHandler(r.db, tokens[0], option)
		if !errors.Is(err, leat.ErrInvalid) || strings.Contains(err.Error(), "secret") {
			t.Errorf("option %d: got %v", i, err)
		}
	}
}
