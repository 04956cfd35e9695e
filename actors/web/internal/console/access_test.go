//go:build browser

package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat/actors/web"
)

var noAnonymous = web.WithAnonymous(web.NoAccess)

func TestAnAddressWithATokenSignsInAndForgetsIt(t *testing.T) {
	s := serve(t, web.WithToken("a+b", web.ReadOnly), noAnonymous)
	s.exec("CREATE STREAM s (n INTEGER); INSERT INTO s VALUES (1)")
	const forgotten = "navigation.entries().every(({url}) => !url.includes('token'))"
	p := visit(t, s.url+"#token=a%2Bb&relation=s")
	p.lists(tailRows, "1 | insert | 1")
	p.holds(forgotten + " && location.hash === '#relation=s'")

	// A tab that is asking for a token takes it from a new address too, which does not load the page again.
	p = visit(t, s.url+"#relation")
	p.shows("#connection", "Signed out")
	eval[string](p, "location.hash = 'token=a%2Bb&relation'")
	p.lists(tailRows, "1 | insert | 1")
	p.holds(forgotten + " && !document.getElementById('token-dialog').open")
}

func TestAnEventSourceOutlastsAFullServer(t *testing.T) {
	allowed := otherSite(t)
	s := serve(t, web.AllowOrigin(allowed), web.WithLimits(web.Limits{Connections: 1}))
	s.exec("CREATE STREAM s (n INTEGER); INSERT INTO s VALUES (1)")
	got := eval[[]string](visit(t, allowed), `new Promise((resolve) => {
		const url = `+literal(s.url+"v1/relations/s/changes?from=1")+`;
		const first = new EventSource(url), heard = new Set();
		first.onopen = () => {
			const second = new EventSource(url);
			second.onerror = () => second.readyState === EventSource.CLOSED && resolve(['gave up']);
			second.onmessage = ({data}) => {
				const line = JSON.parse(data);
				heard.add(line.error?.code ?? line.op);
				first.close();
				if (line.op === 'caught_up') resolve([...heard]);
			};
		};
	})`)
	if want := []string{"overloaded", "schema", "insert", "caught_up"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATokenIsAskedForAndKeptForTheTab(t *testing.T) {
	s := serve(t, web.WithToken("reader", web.ReadOnly), web.WithToken("writer", web.ReadWrite), noAnonymous)
	s.exec("CREATE STREAM s (n INTEGER); INSERT INTO s VALUES (1)")
	p := visit(t, s.url+"#relation")
	signIn := func(token string) {
		t.Helper()
		p.holds("document.activeElement?.id === 'token'")
		p.press(token + kb.Enter)
	}
	signIn("wrong")
	p.shows("#token-problem code", "unauthorized")
	p.press(kb.Escape)
	p.shows("#connection", "Signed out")
	p.click("#token-button")
	signIn("reader")
	p.lists(tailRows, "1 | insert | 1")

	p.do(chromedp.Reload())
	p.lists(tailRows, "1 | insert | 1")
	p.click("#tab-sql")
	p.runSQL("INSERT INTO s VALUES (2)")
	p.shows("#sql-problem code", "unauthorized")

	p.click("#sql-problem button")
	signIn("writer")
	p.runSQL("INSERT INTO s VALUES (2)")
	p.shows("#result .blank", "Committed 1 change, through number 2.")
	p.holds("localStorage.length === 0 && document.cookie === '' && !location.href.includes('writer')")

	run(p, chromedp.WaitEvent(page.LoadEventFired, nil, chromedp.Click("#token-button")))
	p.shows("#connection", "Signed out")
	p.holds("sessionStorage.length === 0")
}

// otherSite serves an empty page at another origin, and returns that.
func otherSite(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>Another site</title><body>")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// everyWayIn tries each means that a page has to write to the stream s or to read it. Each write
// is a row that names its means. It returns the means by which it could read.
const everyWayIn = `(async (base) => {
	const sql = (means) => JSON.stringify({sql: "INSERT INTO s VALUES ('" + means + "')"});
	const post = (path, options) => fetch(base + path, {method: 'POST', ...options}).catch(() => {});
	await post('v1/sql', {headers: {'Content-Type': 'application/json'}, body: sql('fetch')});
	await post('v1/sql', {mode: 'no-cors', body: sql('blind sql')});
	await post('v1/relations/s/rows', {mode: 'no-cors', body: '{"means":"blind rows"}'});

	const frame = Object.assign(document.createElement('iframe'), {name: 'answer'});
	const form = Object.assign(document.createElement('form'),
		{action: base + 'v1/relations/s/rows', method: 'post', enctype: 'text/plain', target: 'answer'});
	form.append(Object.assign(document.createElement('input'), {name: '{"means":"form', value: '"}'}));
	document.body.append(frame, form);
	await new Promise((resolve) => { frame.onload = resolve; form.submit(); });

	const heard = (source) => new Promise((resolve) => {
		source.onmessage = () => resolve(true);
		source.onerror = source.onclose = () => resolve(false);
	}).finally(() => source.close());
	const socket = (path) => new WebSocket(base.replace('http', 'ws') + path);
	await new Promise((resolve) => {
		const publisher = socket('v1/relations/s/rows');
		publisher.onopen = () => publisher.send('{"rows":[{"means":"socket"}]}');
		publisher.onmessage = ({data}) => JSON.parse(data).op === 'hello' || publisher.close();
		publisher.onclose = resolve;
	});

	const read = {
		fetch: await fetch(base + 'v1/relations').then((answer) => answer.ok, () => false),
		events: await heard(new EventSource(base + 'v1/relations/s/changes')),
		socket: await heard(socket('v1/relations/s/changes')),
	};
	return Object.keys(read).filter((means) => read[means]);
})`

func TestOnlyAnAllowedSiteCanDriveTheServer(t *testing.T) {
	allowed, foreign := otherSite(t), otherSite(t)
	s := serve(t, web.AllowOrigin(allowed))
	s.exec("CREATE STREAM s (means TEXT)")
	try := func(origin string) (read, written []string) {
		read = eval[[]string](visit(t, origin), everyWayIn+"("+literal(s.url)+")")
		return read, s.rows("SELECT means FROM s ORDER BY _leat_seq")
	}
	if read, written := try(foreign); len(read) > 0 || len(written) > 0 {
		t.Errorf("a foreign page read by %q and wrote by %q", read, written)
	}
	// The same means work from here, so it was the origin that stopped them.
	read, written := try(allowed)
	if !slices.Equal(read, []string{"fetch", "events", "socket"}) ||
		!slices.Equal(written, []string{"fetch", "blind sql", "blind rows", "form=", "socket"}) {
		t.Errorf("an allowed page read by %q and wrote by %q", read, written)
	}
}

func TestAnAllowedSiteAuthenticatesAndGetsIntegersAsStrings(t *testing.T) {
	allowed := otherSite(t)
	s := serve(t, web.AllowOrigin(allowed), web.WithToken("secret", web.ReadOnly), noAnonymous)
	got := eval[[]string](visit(t, allowed), `Promise.all(['secret', 'wrong'].map(async (token) => {
		const answer = await fetch(`+literal(s.url+"v1/sql?int64=string")+`, {
			method: 'POST', headers: {Authorization: 'Bearer ' + token}, body: '{"sql":"SELECT 9007199254740993 AS n"}',
		}).then((response) => response.json());
		return answer.n ?? answer.error.code;
	}))`)
	if want := []string{"9007199254740993", "unauthorized"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnotherSiteCannotFrameTheConsole(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	eval[chromedp.Void](visit(t, otherSite(t)), `new Promise((onload) => {
		document.body.append(Object.assign(document.createElement('iframe'), {src: `+literal(s.url)+`, onload}));
	}).then(() => {})`)
	if n := s.requests.Load(); n != 1 {
		t.Errorf("the frame made %d requests, and should have stopped at the page", n)
	}
}
