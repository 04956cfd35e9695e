//go:build cgo

package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

// expect checks what a statement gives, or the error that it ends with.
func (b *bearerOf) expect(text, want string) {
	b.Helper()
	told := b.sql(text)
	b.checkBlind(text, told)
	if !strings.Contains(told.text, want) {
		b.Errorf("%s: %s is told %.500q, want %q", text, b.name, told.text, want)
	}
}

func (b *bearerOf) follow(query string) reply {
	b.Helper()
	return b.post("/v1/sql", statement(query), b.header()).ok()
}

func TestSQLNeverMeetsTheRowsOfOtherKeys(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	r.exec(`INSERT INTO events SELECT ['ann', 'bob'][i % 2 + 1], i, 'x' FROM range(10, 20010) AS r(i)`)
	r.exec(`INSERT INTO notes VALUES ('ann', 2, '7'), ('bob', 2, '8')`)
	ann := r.grant("ann", "events notes orders recent totals", "notes", messages.Key{"ann"})
	bob := r.grant("other", "events notes", "", messages.Key{"bob"})
	bob.mustNotSee = []string{"ann"}
	const failsOnOthers = ` WHERE CASE WHEN key != 'ann' THEN error(key) IS NULL END`
	for range 2 {
		bob.expect(`SELECT count(*) AS n FROM notes WHERE id = 2`, `{"n":1}`)
		r.exec(`FROM notes WHERE key = 'bob' AND id = 1`) // so that DuckDB has a copy of found rows
		ann.expect(`SELECT count(*) AS n FROM events`, `{"n":10002}`)
		ann.expect(`SELECT count(*) AS n FROM recent`, `{"n":10002}`)
		ann.expect(`SELECT count(*) AS n FROM events WHERE key > 'ann'`, `{"n":0}`)
		ann.expect(`SELECT count(*) AS n FROM events WHERE _leat_seq = 2`, `{"n":0}`)
		ann.expect(`SELECT count(*) AS n FROM orders WHERE id = 2`, `{"n":0}`)
		ann.expect(`SELECT count(*) AS n FROM notes AT (VERSION => 2)`, `{"n":1}`)
		ann.expect(`FROM leat_timers AT (VERSION => 99)`, `"not_found"`) // and not where it ends
		ann.expect(`STREAM SELECT key FROM notes ORDER BY id`, `"partial_order":true`)
		ann.expect(`EXPLAIN FROM events`, `"rows":10002,"files":0,"skipped":0`)
		for _, from := range []string{"events", "notes", "recent", "totals"} {
			ann.expect(`SELECT count(*) AS n FROM `+from+failsOnOthers, `{"n":0}`)
		}
		r.check(r.db.Seal(r.ctx))
	}
	const counters = "txid_current current_transaction_id current_query_id current_connection_id"
	for counter := range strings.FieldsSeq(counters) {
		ann.expect(`SELECT `+counter+`()`, `is not allowed`) // it would count everyone's statements
	}
	ann.expect(`DELETE FROM notes`, `"done"`)
	bob.expect(`SELECT count(*) AS n FROM notes`, `{"n":2}`)
	described := ann.get(inEvents, ann.header()).ok().text()
	same(r, "whether sizes are withheld", strings.Contains(described, `"bytes":0,"segments":0`), true)
	r.grant("all-keys", "events", "").expect(`SELECT list(name) AS n FROM leat_timers`, `{"n":["of-bob-in-events"]}`)
}

func TestFollowersWithAKeyGetOnlyItsLaterChanges(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	ann := r.grant("ann", "events orders recent moods", "", messages.Key{"ann"})
	followers := []reply{
		ann.get(changes, ann.header()).ok(),
		ann.follow(`STREAM SELECT * FROM recent`),
		ann.follow(`STREAM SELECT max(body) FROM events`),
		ann.follow(`STREAM SELECT a.key, max(b.body) FROM events a, events b GROUP BY ALL`),
		ann.follow(`STREAM HISTORICAL SELECT * FROM moods`),
		ann.follow(`STREAM SELECT * FROM moods`),
	}
	orders := ann.get("/v1/relations/orders/changes", ann.header()).ok()
	for _, follower := range append(followers, orders) {
		until(follower, caughtUp)
	}
	r.write(event{"bob", 2, "bob-2"})
	r.write(event{"bob", 3, "bob-3"}, event{"ann", 3, "ann-3"})
	r.exec(`INSERT INTO moods VALUES ('bob', 1, 'bob-3'), ('ann', 1, 'ann-3')`)
	for i, follower := range followers {
		for _, l := range until(follower, func(l line) bool { return strings.Contains(l.text, "ann-3") }) {
			ann.checkBlind(fmt.Sprint("follower ", i), result{text: l.text})
		}
	}
	r.exec(`UPDATE orders SET customer = CASE id WHEN 1 THEN 'bob' ELSE 'ann' END`)
	for _, want := range []string{`delete{"id":1,"customer":"ann"}`, `insert{"id":2,"customer":"ann"}`} {
		l := lastOf(until(orders, func(l line) bool { return l.Row != nil }))
		ann.checkBlind("a row that changes its key", result{text: l.text})
		same(r, "the change", l.Op+string(l.Row), want)
	}
}

func TestAKeyedTokenCannotReachOtherKeysByWriting(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	ann := r.grant("ann", "notes", "notes events", messages.Key{"ann"})
	cal := r.grant("cal", "", "events", messages.Key{"cal"})
	renewed := r.grant("renewed", "", "events", messages.Key{"ann"})

	same(r, "a first write", ann.request("POST "+rows+`?producer=p&counter=1 {"key":"ann","n":5,"body":""}`).code, "")
	for b, want := range map[*bearerOf]string{cal: `"counter":0`, renewed: `"counter":1`} {
		same(r, b.name+"'s mark", strings.Contains(b.request("GET "+inEvents+"/mark?producer=p").text, want), true)
	}

	before := r.head()
	ann.expect(`INSERT INTO events SELECT if(i = 0, 'cal', 'ann'), i, repeat('x', 1000) FROM range(70000) AS r(i)`,
		"the key is not one of this token's")
	same(r, "the head after a refused bulk write", r.head(), before)

	held := ann.post("/v1/begin", "", ann.header()).ok().next().Transaction
	for _, other := range []string{renewed.header(), "Authorization: Bearer writes-all"} {
		r.post("/v1/commit?transaction="+held, "", other).refused(http.StatusForbidden, messages.ErrUnauthorized)
	}

	r.exec(`CREATE UNIQUE INDEX one_body ON notes (body)`)
	ann.expect(`INSERT INTO notes VALUES ('ann', 7, 'anything')`, "must each include its key")
}

func TestAGrantFollowsARenamingAndEndsWithADrop(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	ann := r.grant("ann", "events notes recent totals", "", messages.Key{"ann"})
	stale := need(r.db.Describe(r.ctx, "hidden_table"))(r).Cursor

	r.exec(`ALTER TABLE notes RENAME TO memos`)
	r.exec(`ALTER TABLE memos RENAME COLUMN key TO owner`)
	ann.expect(`SELECT list(owner) AS n FROM memos`, `{"n":["ann"]}`)

	r.exec(`ALTER TABLE hidden_table RENAME TO notes`)
	ann.expect(`FROM notes`, "not_found")
	r.exec(`ALTER TABLE notes RENAME TO hidden_again`)
	r.exec(`ALTER TABLE memos RENAME TO notes`)
	told := ann.request("GET /v1/relations/notes/changes?cursor=" + string(stale))
	ann.checkBlind("another relation's cursor", told)
	same(r, "its code", told.code, messages.ErrInvalid)

	r.exec(`DROP TABLE notes`)
	r.exec(`CREATE TABLE notes (key TEXT PRIMARY KEY)`)
	ann.expect(`FROM notes`, "not_found")

	r.exec(`CREATE OR REPLACE VIEW recent AS FROM hidden_log`)
	ann.expect(`FROM recent`, `there is no relation named \"recent\"`)
}

func TestAStallDoesNotQuoteItsCauseToAScopedToken(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	r.exec(`CREATE MATERIALIZED VIEW numbers AS
		SELECT key, sum(body::INT) AS n FROM hidden_log WHERE n > 1 GROUP BY key`)
	ann := r.grant("ann", "numbers", "", messages.Key{"ann"})
	follower := ann.get("/v1/relations/numbers/changes", ann.header()).ok()
	r.exec(`INSERT INTO hidden_log VALUES ('bob', 2, 'bob-2')`)
	stall := lastOf(until(follower, func(l line) bool { return l.Op == "stalled" }))
	ann.checkBlind("the marker", result{text: stall.text})
	ann.expect(`FROM numbers`, `"stalled"`)
	ann.checkBlind("the description", ann.request("GET /v1/relations/numbers"))
	status := ann.request("GET /v1/status")
	ann.checkBlind("the status", status)
	same(r, "whether the status has the stall", strings.Contains(status.text, `"stalled","name":"numbers"`), true)

	other := r.grant("other", "events jobs", "")
	other.mustNotSee = append(other.mustNotSee, "numbers", "leat_http", "leat_disk")
	same(r, "what a stalled view out of scope is", other.sql(`FROM numbers`).code, messages.ErrNotFound)
	metrics := other.request("GET /metrics")
	other.checkBlind("the metrics", metrics)
	other.checkBlind("the status", other.request("GET /v1/status"))
	same(r, "whether it has its own lag", strings.Contains(metrics.text, `leat_lag_changes{name="jobs"}`), true)
	owner := &bearerOf{rig: r, name: "owner", token: "owns-all"}
	owner.expect(`FROM numbers`, "bob-2")
}

func isError(l line) bool { return l.Op == "error" }

func TestRevokingEndsWhatIsOpenOverHTTP(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	b, other := r.grant("app", "events", "events jobs"), r.grant("other", "events", "")
	open := []source{
		b.get(changes, b.header()).ok(),
		b.dial(changes + "?access_token=" + b.token),
		b.follow(`STREAM SELECT count(*) FROM events`),
		b.post(inJobs+"/work", "", b.header()).ok(),
		b.post("/v1/begin", "", b.header()).ok(),
	}
	spared := other.get(changes, other.header()).ok()
	publisher := b.dial(rows, b.header())
	publisher.next()
	listed := other.get("/v1/subscribers", other.header()).ok().text()
	same(r, "the subscribers that a token sees", strings.Count(listed, `"relation"`), 1)

	r.check(r.db.RevokeToken(r.ctx, "app"))
	r.grant("app", "events", "events") // which is another token
	for _, s := range open {
		same(r, "the end", lastOf(until(s, isError)).Error.Code, messages.ErrUnauthorized)
	}
	publisher.say(`{"rows":[{"key":"a","n":1,"body":""}]}`)
	same(r, "a later write", publisher.next().Error.Code, messages.ErrUnauthorized)
	b.get(changes, b.header()).refused(http.StatusUnauthorized, messages.ErrUnauthorized)
	until(spared, at(r.write(event{"ann", 3, ""}).Cursor))
}

func TestReadmittingEndsOnlyTheRequestsOfTokensThatAreGone(t *testing.T) {
	t.Parallel()
	closed, kept := web.WithAnonymous(web.NoAccess), web.WithToken("kept", web.ReadOnly)
	r := newRig(t, closed, kept, web.WithToken("gone", web.ReadOnly))
	stays, goes := r.get(changes+"?access_token=kept").ok(), r.get(changes+"?access_token=gone").ok()
	dialled := need(leat.Dial(r.ctx, r.server.URL+prefix, leat.WithToken("gone")))(r)
	defer dialled.Close()

	same(r, "whether a bad token is refused", r.handler.Readmit(web.WithToken("a b", web.ReadOnly)) != nil, true)
	r.get("/v1/relations?access_token=gone").ok()

	r.check(r.handler.Readmit(closed, kept, web.WithToken("new", web.ReadOnly)))
	same(r, "the end", lastOf(until(goes, isError)).Error.Code, messages.ErrUnauthorized)
	await(func() bool {
		_, err := dialled.Relations(r.ctx)
		return err != nil
	})
	r.get("/v1/relations?access_token=gone").refused(http.StatusUnauthorized, messages.ErrUnauthorized)
	r.get("/v1/relations?access_token=new").ok()
	until(stays, at(r.write(event{"ann", 1, ""}).Cursor))
}

func TestMetricsCountTokensAndTheirRefusals(t *testing.T) {
	t.Parallel()
	r := newRig(t, web.WithAnonymous(web.ReadOnly))
	counts := func() [4]float64 {
		return [4]float64{
			r.metric("leat_tokens"), r.metric("leat_token_requests"),
			r.metric("leat_token_requests_denied_total"), r.metric("leat_tokens_rejected_total"),
		}
	}
	same(r, "the counts at first", counts(), [4]float64{})
	ann := r.grant("ann", "events", "", messages.Key{"ann"})
	r.grant("other", "events", "")
	ann.request("GET " + inEvents + "/changes?key=bob")
	follower := ann.get(inEvents+"/changes", ann.header()).ok()
	defer func() { _ = follower.close() }()
	follower.next()
	same(r, "the counts with a follower", counts(), [4]float64{2, 1, 1, 0})
	r.check(r.db.RevokeToken(r.ctx, "ann"))
	follower.text()
	ann.request("GET " + inEvents)
	same(r, "the counts after revoking", counts(), [4]float64{1, 0, 2, 1})
}
