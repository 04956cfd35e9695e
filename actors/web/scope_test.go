//go:build cgo

package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
	parser "github.com/leatdb/leat/readers/statement"
)

// bearers returns a client for each kind of valid token, in the order of the letters in a [trial]'s outcomes.
func (r *rig) bearers() []*bearerOf {
	const all, written = "events notes orders moods totals recent", "events notes"
	return []*bearerOf{
		r.grant("reader", all+" jobs", ""),
		r.grant("inserter", "", written),
		r.grant("writer", all, written+" jobs mailer"),
		r.grant("key-reader", all, "", messages.Key{"ann"}),
		r.grant("key-writer", all, written, messages.Key{"ann"}),
		{rig: r, name: "read-only", token: "reads-all"},
		{rig: r, name: "read-write", token: "writes-all"},
		{rig: r, name: "owner", token: "owns-all"},
	}
}

// strangers returns a client for each kind of token that allows nothing.
func (r *rig) strangers() []*bearerOf {
	revoked := r.grant("revoked", "events", "events")
	r.check(r.db.RevokeToken(r.ctx, "revoked"))
	expired := need(r.db.CreateToken(r.ctx, "expired", leat.Scope{Read: []string{"events"}}, time.Nanosecond))(r)
	return []*bearerOf{
		revoked,
		{rig: r, name: "expired", token: expired},
		{rig: r, name: "guessed", token: "leat.writer.AAAAAAAAAAAAAAAAAAAAAAAAAA"},
		{rig: r, name: "wrong", token: "wrong"},
		{rig: r, name: "anonymous"},
	}
}

// trial is one thing that every kind of token tries.
type trial struct {
	// outcomes has a letter for each of the bearers. Spaces set the keyed ones apart from those before and after.
	outcomes string
	text     string // a request or a statement, in which # stands for a number that is new each time
	shows    string // what each answer that is no error must have
}

var outcomeLetters = map[messages.Code]byte{
	"": '+', messages.ErrUnauthorized: 'u', messages.ErrNotFound: 'n',
	messages.ErrInvalid: 'i', messages.ErrConflict: 'c', messages.ErrUnsupported: 's',
}

// These turn a request for what is in scope into one for what is not, and then into one for what does not exist.
var (
	toHidden = strings.NewReplacer("events", "hidden_log", "notes", "hidden_table", "totals", "hidden_sums",
		"recent", "hidden_view", "jobs", "hidden_work", "mailer", "hidden_place")
	toAbsent   = strings.NewReplacer("hidden_", "hiddan_")
	fromAbsent = strings.NewReplacer("hiddan_", "hidden_")
)

// tryEvery has each kind of token make each trial. spell is to be applied to whatever names the attempt uses.
func (r *rig) tryEvery(trials []trial, attempt func(b *bearerOf, i int, spell func(string) string) result) {
	bearers, strangers, number := r.bearers(), r.strangers(), 100
	for i, trial := range trials {
		numbered := func(text string) string { return strings.ReplaceAll(text, "#", strconv.Itoa(number)) }
		for _, b := range strangers {
			if told := attempt(b, i, numbered); told.code != messages.ErrUnauthorized {
				r.Errorf("%s: %s is told %.300q", trial.text, b.name, told.text)
			}
		}
		for j, b := range bearers {
			number++
			told, want := attempt(b, i, numbered), strings.ReplaceAll(trial.outcomes, " ", "")[j]
			if outcomeLetters[told.code] != want || told.code == "" && !strings.Contains(told.text, trial.shows) {
				r.Errorf("%s: %s is told %.300q, want %c and %q", trial.text, b.name, told.text, want, trial.shows)
			}
			b.checkBlind(trial.text, told)
			if !b.scoped || toHidden.Replace(trial.text) == trial.text {
				continue
			}
			toldOf := func(spell func(string) string) string { return fromAbsent.Replace(attempt(b, i, spell).text) }
			hidden := func(text string) string { return toHidden.Replace(numbered(text)) }
			there, absent := toldOf(hidden), toldOf(func(text string) string { return toAbsent.Replace(hidden(text)) })
			if there != absent {
				r.Errorf("%s: %s can tell %.300q from %.300q", trial.text, b.name, there, absent)
			}
		}
	}
}

func checkCovered(t *testing.T, all, tried []string) {
	t.Helper()
	for _, name := range all {
		if !slices.Contains(tried, name) {
			t.Errorf("no token tries %s: decide what a scope allows of it, and add a trial", name)
		}
	}
}

// typesWith returns the types of a package that have an empty method, which marks them as of an interface.
func typesWith(r *rig, dir, method string) (names []string) {
	marker := regexp.MustCompile(`func \(\*?(\w+)\) ` + method + `\(\) +\{\}`)
	for _, path := range need(filepath.Glob(filepath.Join("..", "..", dir, "*.go")))(r) {
		for _, match := range marker.FindAllStringSubmatch(string(need(os.ReadFile(path))(r)), -1) {
			names = append(names, match[1])
		}
	}
	same(r, "whether any type has "+method, len(names) > 0, true)
	return names
}

const (
	inEvents = "/v1/relations/events"
	inJobs   = "/v1/relations/jobs"
	annsRow  = `{"key":"ann","n":#,"body":""}`
	calsRow  = `{"key":"cal","n":#,"body":""}`
)

var routeTrials = []trial{
	{"+++ ++ +++", "GET /v1/relations", `"events"`},
	{"+++ ++ +++", "GET " + inEvents, `"body"`},
	{"+n+ ++ +++", "GET /v1/relations/totals", `"materialized view"`},
	{"+n+ nn +++", "GET " + inJobs, `"events"`},
	{"+++ ++ +++", "GET " + inEvents + "/mark?producer=p", `"counter":0`},
	{"+++ ++ +++", "GET " + inEvents + "/last_seq?key=ann", `"seq":3`},
	{"+++ uu +++", "GET " + inEvents + "/last_seq?key=cal", `"seq":0`},
	{"uuu uu +++", "GET /v1/relations/leat_catalog/last_seq?key=hidden_log", ""},
	{"+u+ ++ +++", "GET " + inEvents + "/changes?from=1&follow=false", "ann-2"},
	{"+u+ uu +++", "GET " + inEvents + "/changes?from=1&follow=false&key=ann&key=cal", "ann-2"},
	{"+u+ ++ +++", "GET " + inEvents + "/changes?from=1&follow=false&where=n%3D1", "ann-1"},
	{"+u+ ++ +++", "GET /v1/relations/notes/changes?current=true&follow=false&also=events", "ann-1"},
	{"+++ ++ +++", "GET /v1/relations/leat_catalog/changes?from=1&follow=false", "events"},
	{"uuu uu +++", "GET " + inEvents + "/changes?from=1&follow=false&also=leat_catalog", ""},
	{"+n+ nn +++", "GET /v1/relations/leat_timers", "encoded_rows"},
	{"+n+ nn +++", "GET /v1/relations/leat_timers/changes?from=1&follow=false", "caught_up"},
	{"nu+ nn u++", "GET " + inEvents + "/changes?follow=false&subscription=mailer", "ann-1"},
	{"nun nn u++", "GET " + inEvents + "/changes?follow=false&subscription=new#", ""},
	{"u++ u+ u++", "POST " + inEvents + "/rows " + annsRow, `"last"`},
	{"u++ uu u++", "POST " + inEvents + "/rows " + calsRow, `"last"`},
	{"uu+ u+ u++", `POST /v1/relations/notes/rows?action=upsert {"key":"ann","id":#}`, `"last"`},
	{"unu uu u++", `POST /v1/relations/orders/rows {"id":#,"customer":"ann"}`, `"last"`},
	{"uuu uu u++", "POST " + inEvents + "/rows?at=2999-01-01T00:00:00Z " + annsRow, ""},
	{"u++ u+ u++", "SOCKET " + inEvents + `/rows {"rows":[` + annsRow + `]}`, `"last"`},
	{"u++ uu u++", "SOCKET " + inEvents + `/rows {"rows":[` + calsRow + `]}`, `"last"`},
	{"+u+ ++ +++", `POST /v1/sql {"sql":"FROM events"}`, "ann-1"},
	{"+++ ++ +++", "POST /v1/begin", "begun"},
	{"u++ u+ u++", `POST /v1/commit {"writes":[{"relation":"events","rows":[` + annsRow + `]}]}`, `"last"`},
	{"u++ uu u++", `POST /v1/commit {"writes":[{"relation":"events","rows":[` + calsRow + `]}]}`, `"last"`},
	{"uuu uu u++", `POST /v1/commit {"writes":[{"cancel":"t#"}]}`, ""},
	{"nnn nn nnn", "POST /v1/rollback?transaction=none", ""},
	{"un+ un u++", "POST " + inJobs + "/work", "working"},
	{"unc un ucc", "POST " + inJobs + `/ack {"lease":"none"}`, ""},
	{"unc un ucc", "POST " + inJobs + `/refuse {"lease":"none"}`, ""},
	{"unc un ucc", "POST " + inJobs + `/extend {"lease":"none"}`, ""},
	{"un+ un u++", "POST " + inJobs + `/resign {"worker":"none"}`, ""},
	{"+++ ++ +++", "GET /v1/subscribers", "subscribers"},
	{"uuu uu u++", "GET /v1/tokens", "key-writer"},
	{"uuu uu u++", `POST /v1/tokens {"name":"t#","read":["events"],"keys":["ann"],"expires":"1h"}`, "leat.t"},
	{"uuu uu unn", `POST /v1/tokens/revoke {"name":"none"}`, ""},
	{"uuu uu uss", `POST /v1/cluster/remove {"node":"none"}`, ""},
	{"uuu uu uss", "POST /v1/cluster/step_down", ""},
	{"+++ ++ +++", "SOCKET /v1/link", ""},
	{"+++ ++ +++", "GET /v1/status", `"ready":true`},
	{"+++ ++ +++", "GET /metrics", ""},
}

func TestEveryRouteHoldsEveryTokenToItsScope(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	var tried []string
	name := regexp.MustCompile(`/relations/\w+`)
	for _, trial := range routeTrials {
		words := strings.Fields(strings.NewReplacer("SOCKET", "GET", "?", " ").Replace(trial.text))
		tried = append(tried, words[0]+" "+name.ReplaceAllString(words[1], "/relations/{name}"))
	}
	checkCovered(t, web.RouteNames(), tried)
	until(r.get("/v1/relations/hidden_log/changes?key=bob", "Authorization: Bearer reads-all").ok(), caughtUp)
	r.tryEvery(routeTrials, func(b *bearerOf, i int, spell func(string) string) result {
		return b.request(spell(routeTrials[i].text))
	})
}

var statementTrials = []trial{
	{"+u+ ++ +++", "SELECT * FROM events", "ann-2"},
	{"+u+ ++ +++", "FROM events AT (VERSION => 3)", "ann-2"},
	{"+u+ ++ +++", "SELECT (SELECT max(body) FROM notes), * FROM notes", "ann-1"},
	{"+n+ ++ +++", "FROM recent", "ann-2"},
	{"+n+ ++ +++", "FROM totals", "ann"},
	{"+u+ ++ +++", "SUMMARIZE events", "body"},
	{"iui ii iii", "SELECT bodi FROM events", ""},
	{"nnn nn nnn", "FROM hiden_log", ""},
	{"+++ ++ +++", "FROM leat_catalog", "events"},
	{"+n+ nn +++", "SELECT name, relation FROM leat_timers", "of-bob-in-events"},
	{"nnn nn nnn", "FROM leat_tokens", ""},
	{"+++ ++ +++", "FROM information_schema.tables", "events"},
	{"+++ ++ +++", "SELECT table_name, column_name FROM information_schema.columns", "body"},
	{"+u+ ++ +++", "EXPLAIN SELECT * FROM events", "events"},
	{"+n+ ++ +++", "EXPLAIN FROM totals", "totals"},
	{"+u+ ++ +++", "STREAM SELECT * FROM events", "ann-2"},
	{"+u+ ++ +++", "STREAM SELECT key, max(body) FROM events GROUP BY key", "ann-2"},
	{"+u+ ++ +++", "STREAM SELECT * FROM events JOIN notes USING (body)", "ann-1"},
	{"+n+ ++ +++", "STREAM HISTORICAL SELECT * FROM moods", "ann-1"},
	{"+++ ++ +++", "STREAM SELECT name FROM leat_catalog", "events"},
	{"+n+ ++ +++", "EXPLAIN STREAM SELECT * FROM recent", "events"},
	{"+++ ++ +++", "SHOW TABLES", "events"},
	{"+++ ++ +++", "SHOW CREATE STREAM events", "body"},
	{"+n+ ++ +++", "SHOW CREATE VIEW recent", "events"},
	{"unu uu +++", "SHOW CREATE VIEW totals", "hidden_log"},
	{"+++ ++ +++", "DESCRIBE events", "body"},
	{"+u+ ++ +++", "DESCRIBE SELECT body FROM events", "body"},
	{"u++ u+ u++", "INSERT INTO events VALUES ('ann', #, '')", ""},
	{"u++ uu u++", "INSERT INTO events VALUES ('ann', #, ''), ('cal', #, '')", ""},
	{"uu+ u+ u++", "INSERT INTO events SELECT key, #, body FROM notes WHERE id = 1 RETURNING body", "ann-1"},
	{"uu+ u+ u++", "INSERT INTO events VALUES ('ann', #, 'new') RETURNING body", "new"},
	{"uu+ u+ u++", "INSERT OR REPLACE INTO notes VALUES ('ann', #, '')", ""},
	{"uu+ uu u++", "INSERT OR REPLACE INTO notes (key, id) VALUES ('bob', 1) RETURNING upper(body)", "BOB-1"},
	{"uui uu iii", "INSERT INTO notes VALUES ('bob', 1, '') ON CONFLICT DO UPDATE SET body = error(notes.body)", ""},
	{"uu+ u+ u++", "INSERT INTO notes VALUES ('ann', #, '') ON CONFLICT DO UPDATE SET body = 'again'", ""},
	{"uu+ u+ u++", "UPDATE notes SET body = body || '.' WHERE id = 1 RETURNING body", "ann-1"},
	{"uu+ uu u++", "UPDATE notes SET key = 'cal', id = # WHERE key = 'ann' AND id = (SELECT max(id) FROM notes " +
		"WHERE key = 'ann')", ""},
	{"u++ u+ u++", "BEGIN; INSERT INTO notes VALUES ('ann', #, ''); COMMIT", ""},
	{"u++ uu u++", "BEGIN; INSERT INTO notes VALUES ('cal', #, ''); COMMIT", ""},
	{"uu+ u+ u++", "BEGIN; UPDATE notes SET body = body || '.' WHERE id = 1; FROM notes; ROLLBACK", "ann-1"},
	{"uu+ u+ u++", "BEGIN; DELETE FROM notes RETURNING body; ROLLBACK", "ann-1"},
	{"uuu uu u++", "ERASE FROM notes WHERE key = 'ann' AND id = 0", ""},
	{"uuu uu u++", "CREATE TABLE made# AS SELECT * FROM events", ""},
	{"uuu uu u++", "CREATE STREAM made# (n BIGINT)", ""},
	{"uuu uu u++", "CREATE VIEW made# AS FROM events", ""},
	{"uuu uu u++", "CREATE INDEX made# ON notes (body)", ""},
	{"uuu uu u++", "DROP STREAM IF EXISTS made#", ""},
	{"uuu uu u++", "ALTER TABLE notes SET RETENTION INTERVAL 9 DAYS", ""},
	{"uuu uu ucc", "TRUNCATE events", ""},
}

func TestEveryKindOfStatementHoldsEveryTokenToItsScope(t *testing.T) {
	t.Parallel()
	r := newScopedRig(t)
	var tried []string
	for _, trial := range statementTrials {
		for text := range strings.SplitSeq(strings.ReplaceAll(trial.text, "#", "1"), ";") {
			tried = append(tried, reflect.TypeOf(need(parser.Parse(text))(r)).Name())
		}
	}
	checkCovered(t, typesWith(r, "readers/statement", "statement"), tried)
	r.tryEvery(statementTrials, func(b *bearerOf, i int, spell func(string) string) result {
		return b.sql(spell(statementTrials[i].text))
	})
}

type messageTrial struct {
	outcomes, shows string
	request         messages.Request
}

// messageTrials returns the trials with their names as spell has them.
func messageTrials(spell func(string) string, dir string) []messageTrial {
	events, notes := messages.Target{Name: spell("events")}, messages.Target{Name: spell("notes")}
	jobs, made := spell("jobs"), spell("made#")
	absent := messages.Target{Name: made}
	anns, cals := messages.JSON([]byte(spell(annsRow))), messages.JSON([]byte(spell(calsRow)))
	source := func(rows messages.Rows) func(func(messages.Rows, error) bool) {
		return func(yield func(messages.Rows, error) bool) { yield(rows, nil) }
	}
	transact := func(writes ...messages.Write) messages.Request { return &messages.Transact{Writes: writes} }
	declared, _ := messages.DefinitionOf[event](events.Name)
	other, _ := messages.DefinitionOf[event](made)
	start, onlyCal := messages.Start{Beginning: true}, messages.Selection{Keys: []messages.Key{{"cal"}}}
	token := &messages.CreateToken{Name: made, Scope: messages.Scope{Read: []string{events.Name}}}
	token.Generate()
	return []messageTrial{
		{"+++ ++ +++", "events", &messages.List{}},
		{"+++ ++ +++", "ready", &messages.ReadStatus{}},
		{"+++ ++ +++", "body", &messages.Describe{Relation: events, Files: true}},
		{"+++ ++ +++", "", &messages.ReadMark{Relation: events, Producer: "p"}},
		{"+++ uu +++", "", &messages.ReadLastSeq{Relation: events, Key: messages.Key{"cal"}}},
		{"+u+ ++ +++", "ann-2", &messages.Scan{Relation: events}},
		{"+u+ uu +++", "", &messages.Scan{Relation: events, Selection: onlyCal}},
		{"+++ ++ +++", "events", &messages.Scan{Relation: messages.Target{Name: "leat_catalog"}}},
		{"+u+ ++ +++", "ann-1", &messages.Get{Relation: notes, Match: messages.Row{"key": "ann", "id": 1}}},
		{"+u+ ++ +++", "", &messages.Get{Relation: notes, Match: messages.Row{"key": "bob", "id": 1}}},
		{"+u+ ++ +++", "", &messages.Get{Relation: events, Match: messages.Row{"key": "bob", "n": 1}}},
		{"+n+ ++ +++", "", &messages.Get{Relation: messages.Target{Name: "orders"}, Match: messages.Row{"id": 2}}},
		{"+n+ nn +++", "", &messages.Get{
			Relation: messages.Target{Name: messages.Timers}, Match: messages.Row{"name": "of-ann-in-hidden_log"},
		}},
		{"+u+ ++ +++", "ann-2", &messages.Subscribe{Relation: events, From: start, Also: []messages.Target{notes}}},
		{"nu+ nn u++", "ann-2", &messages.Subscribe{Relation: events, Name: spell("mailer")}},
		{"+u+ ++ +++", "ann-2", &messages.Query{SQL: spell("FROM events")}},
		{"+u+ ++ +++", "ann-2", &messages.Live{SQL: spell("STREAM SELECT * FROM events")}},
		{"+++ ++ +++", "", &messages.OpenSnapshot{}},
		{"+++ ++ +++", "", &messages.Begin{}},
		{"u++ u+ u++", "", &messages.Append{Relation: events, Rows: anns}},
		{"u++ uu u++", "", &messages.Append{Relation: events, Rows: cals}},
		{"u++ uu u++", "", &messages.Append{Relation: events, Rows: anns, Terms: messages.Terms{
			IfKeys: []messages.KeySeq{{Key: messages.Key{"dee"}}},
		}}},
		{"u++ u+ u++", "", &messages.Ingest{Relation: events, Source: source(anns), Create: &declared}},
		{"u++ uu u++", "", &messages.Ingest{Relation: events, Source: source(cals)}},
		{"nnn nn u++", "", &messages.Ingest{Relation: absent, Source: source(anns), Create: &other}},
		{"u++ u+ u++", "", transact(&messages.Append{Relation: events, Rows: anns})},
		{"u++ uu u++", "", transact(&messages.Append{Relation: events, Rows: cals})},
		{"unc nn ucc", "", transact(&messages.Ack{Subscription: jobs, Lease: "no"})},
		{"un+ nn u++", "", &messages.Work{Subscription: jobs}},
		{"unc nn ucc", "", &messages.Ack{Subscription: jobs, Lease: "none"}},
		{"unc nn ucc", "", &messages.Refuse{Subscription: jobs, Lease: "none"}},
		{"unc nn ucc", "", &messages.Extend{Subscription: jobs, Lease: "none"}},
		{"un+ nn u++", "", &messages.Resign{Subscription: jobs, Worker: "none"}},
		{"+++ ++ u++", "body", &messages.Create{Definition: declared, IfAbsent: true}},
		{"uuu uu u++", "", &messages.Create{Definition: other}},
		{"uuu uu u++", "", &messages.CreateView{Name: made, SQL: spell("FROM events"), Plain: true}},
		{"uuu uu u++", "", &messages.CreateTransform{Name: made, Into: made + "s", SQL: spell("FROM events")}},
		{"uuu uu u++", "", &messages.CreateIndex{Name: made, Relation: notes, Columns: []string{"body"}}},
		{"uuu uu u++", "", &messages.CreateSubscription{Name: made, Relation: events}},
		{"uuu uu u++", "", &messages.Alter{Relation: events, Change: messages.Retain{For: time.Hour}}},
		{"uuu uu u++", "", &messages.Drop{Relation: absent, IfExists: true}},
		{"uuu uu u++", "", &messages.Erase{Relation: notes, Selection: onlyCal}},
		{"uuu uu u++", "", &messages.Seal{Relation: events}},
		{"uuu uu uu+", "", &messages.Backup{Dir: dir}},
		{"uuu uu uu+", "", &messages.SetArchive{Off: true}},
		{"uuu uu uii", "", &messages.SyncArchive{}},
		{"uuu uu uss", "", &messages.RemoveNode{Node: "none"}},
		{"uuu uu uss", "", &messages.StepDown{Node: "none"}},
		{"uuu uu u++", "", token},
		{"uuu uu u++", "key-writer", &messages.ListTokens{}},
		{"uuu uu unn", "", &messages.RevokeToken{Name: "none"}},
	}
}

func TestEveryMessageHoldsEveryTokenToItsScope(t *testing.T) {
	t.Parallel()
	r, dir := newScopedRig(t), t.TempDir()
	tried := []string{"Cancel"} // which is how each trial that lasts is ended
	var trials []trial
	for i, m := range messageTrials(strings.Clone, dir) {
		kind := reflect.TypeOf(m.request).Elem().Name()
		text := fmt.Sprintf("message %d, %s%+v", i, kind, m.request)
		tried, trials = append(tried, kind), append(trials, trial{m.outcomes, text, m.shows})
	}
	checkCovered(t, typesWith(r, "messages", "request"), tried)
	r.tryEvery(trials, func(b *bearerOf, i int, spell func(string) string) result {
		for { // the last holder's Cancel is on another connection, and may not have arrived
			told := b.message(messageTrials(spell, dir)[i].request)
			if !strings.Contains(told.text, "has a holder already") {
				return told
			}
		}
	})
}
