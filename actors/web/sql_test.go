//go:build cgo

package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

func statement(sql string) string {
	body, _ := json.Marshal(map[string]string{"sql": sql})
	return string(body)
}

func (r *rig) sql(query, sql string, headers ...string) reply {
	r.Helper()
	return r.post("/v1/sql"+query, statement(sql), headers...)
}

func TestAResultIsRowsAloneOrFramedByItsSchema(t *testing.T) {
	r := newRig(t)
	const sql = "SELECT 1 AS a, [9007199254740993] AS b"
	same(r, "rows", r.sql("", sql).ok().text(), `{"a":1,"b":[9007199254740993]}`+"\n")
	same(r, "no rows", r.sql("", "FROM events").ok().text(), "")
	same(r, "framed", r.sql("?schema=true&int64=string", sql).ok().text(),
		`{"op":"schema","columns":[{"name":"a","type":"INTEGER"},{"name":"b","type":"BIGINT[]"}]}
{"op":"row","row":{"a":1,"b":["9007199254740993"]}}
{"op":"done"}
`)
	same(r, "a definition", r.sql("", "CREATE STREAM s (n INTEGER)").ok().text(), `{"op":"done"}`+"\n")
	text := r.sql("?schema=true", "INSERT INTO s VALUES (1), (2);").ok().text()
	if !strings.HasPrefix(text, `{"op":"done","receipt":{"first":1,"last":2,"ts":"`) {
		t.Errorf("an insert gives %s", text)
	}
}

func TestParametersKeepTheirValues(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ sql, params, want string }{
		{"?[2] % 1000", "[[1, 170141183460469231731687303715884105727]]", "727"},
		{"INTERVAL 30 DAYS = ? AND TIME '10:00' < ?", `["1 month", "24:00"]`, "true"},
		{"?", `[9007199254740993]`, `9007199254740993`},
		{"?::UBIGINT", `[18446744073709551615]`, `18446744073709551615`},
		{"?::DECIMAL(38,20)", `[1.00000000000000000001]`, `"1.00000000000000000001"`},
		{"?::DOUBLE", `[1e300]`, `1e+300`},
		{"?", `["'; DROP STREAM events; \u0000"]`, `"'; DROP STREAM events; \u0000"`},
		{"9007199254740993 = ?", `["9007199254740993"]`, `true`},
		{"'abc'::BLOB = ?", `["YWJj"]`, `true`},
		{"TIMESTAMPTZ '2026-01-02 03:00:00Z' = ?", `["2026-01-02T04:00:00+01:00"]`, `true`},
		{"? IS NULL AND ?", `[null,true]`, `true`},
		{"'b' IN ? AND 2 IN ?", `[["a","b"],[1,2]]`, `true`},
		{"2.5 IN ? AND 1e300 IN ?", `[[1,2.5,null],[1,1e300]]`, `true`},
		{"18446744073709551615 IN ?", `[[1,18446744073709551615]]`, `true`},
		{"DATE '2026-01-02' IN ? AND 'a' NOT IN ?", `[["2026-01-02"],[]]`, `true`},
		{"'a' NOT IN ?", `[["b",null]]`, `null`},
		{"'a' NOT IN ?", `[[]]`, `true`},
		{"?->>'a'", `[{"a":"x"}]`, `"x"`},
		{"$a - $b", `{"b":1,"a":3}`, `2`},
	} {
		body := `{"sql":"SELECT ` + c.sql + ` AS v","params":` + c.params + `}`
		same(r, c.sql, r.post("/v1/sql", body).ok().text(), `{"v":`+c.want+"}\n")
	}
}

func TestAStatementThatCannotStartHasAnErrorStatus(t *testing.T) {
	r := newRig(t)
	for _, body := range []string{
		``, `SELECT 1`, `{}`, `{"sql":1}`, `{"sql":""}`, `{"sql":"SELEC"}`, `{"sql":"SELECT 1; SELEC"}`,
		`{"sql":"SELECT ?"}`, `{"sql":"SELECT ?","params":1}`, `{"sql":"SELECT 1","param":[]}`,
		`{"sql":"SELECT 1","cursor":"x"}`, `{"sql":"STREAM FROM events","cursor":""}`,
		`{"sql":"SELECT 'a' IN ?","params":["abc"]}`, `{"sql":"SELECT 'a' IN ?","params":[{"a":1}]}`,
		`{"sql":"SELECT 'a' NOT IN ?","params":[null]}`,
	} {
		r.post("/v1/sql", body).refused(400, leat.ErrInvalid)
	}
	r.post("/v1/sql", `{"sql":"SELECT ?","params":[[`+strings.Repeat("1,", 1<<20)+`1]]}`).refused(413, leat.ErrTooLarge)
	r.sql("", "FROM none").refused(404, leat.ErrNotFound)
	r.sql("", "STREAM SELECT * FROM none").refused(404, leat.ErrNotFound)
}

func TestAnErrorInMidAnswerIsTheLastLine(t *testing.T) {
	r := newRigWith(t, leat.Limits{}, narrow)
	answer, done := r.sql("?schema=true", "SELECT * FROM range(1000000)").ok(), make(chan error)
	answer.next()
	go func() { done <- r.db.Close() }()
	last := lastOf(until(answer, func(l line) bool { return l.Op == "done" }))
	same(r, "the last line", last.Error.Code, leat.ErrClosed)
	same(r, "what follows", answer.text(), "")
	r.check(<-done)
	r.get("/healthz").refused(503, leat.ErrClosed)
}

func TestALiveQueryFollowsAndResumes(t *testing.T) {
	r := newRig(t)
	r.write(event{"a", 1, ""})
	const body = `{"sql":"STREAM SELECT n FROM events WHERE key = ?","params":["a"]`
	live := r.post("/v1/sql", body+`}`).ok()
	first := until(live, caughtUp)
	same(r, "the result", []string{first[0].Op, string(first[1].Row)}, []string{"schema", `{"n":1}`})
	r.write(event{"b", 2, ""}, event{"a", 3, ""})
	later := changesIn(until(live, func(l line) bool { return l.Seq == 3 }))
	resumed := r.post("/v1/sql?follow=false", body+`,"cursor":"`+lastOf(first).Cursor+`"}`).ok()
	same(r, "resumed", changesIn(until(resumed, caughtUp)), later)
	same(r, "after caught_up", resumed.text(), "")
	r.check(live.close())
	r.awaitAlone()
}

func TestAReadOnlyTokenCannotWriteBySQL(t *testing.T) {
	r := newRig(t, tokens...)
	r.sql("", "INSERT INTO orders VALUES (1, 'a')", asWriter).ok()
	before := r.get("/v1/relations", asReader).ok().text()
	for _, sql := range []string{
		"INSERT INTO events VALUES ('a', 1, '')", "INSERT OR REPLACE INTO orders SELECT 1, 'b'",
		"UPDATE orders SET customer = 'b'", "DELETE FROM orders", "ERASE FROM orders WHERE true",
		"CREATE STREAM s (n INTEGER)", "CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM events",
		"CREATE INDEX i ON orders (customer)", "CREATE TRANSFORM t INTO u AS SELECT n FROM events",
		"ALTER STREAM events RETIRE", "ALTER STREAM events ADD COLUMN c TEXT", "DROP STREAM events",
	} {
		r.sql("", sql, asReader).refused(403, leat.ErrUnauthorized)
	}
	for _, sql := range []string{
		"SELECT 1; DELETE FROM orders", "WITH x AS (SELECT 1) DELETE FROM orders", "EXPLAIN ANALYZE DELETE FROM orders",
	} {
		same(r, sql+" is run", r.sql("", sql, asReader).status == http.StatusOK, false)
	}
	same(r, "the store", r.get("/v1/relations", asReader).ok().text(), before)
	same(r, "a query", r.sql("", "SELECT customer FROM orders", asReader).ok().text(), `{"customer":"a"}`+"\n")
}

func TestAnErasureIsCountedInItsReceiptAndInTheMetrics(t *testing.T) {
	r := newRig(t)
	r.sql("", "INSERT INTO orders VALUES (1, 'a'), (2, 'b')").ok()
	receipt := r.sql("", "ERASE FROM orders WHERE customer = 'a'").ok().text()
	same(r, "the receipt "+receipt+" has the count", strings.Contains(receipt, `"erased":1`), true)
	metrics := r.get("/metrics").ok().text()
	same(r, "the metrics have it", strings.Contains(metrics, `leat_erased_rows_total{relation="orders"} 1`), true)
}

func TestQueriesAreBoundedAndOneThatIsLeftFreesItsPlace(t *testing.T) {
	r := newRigWith(t, leat.Limits{}, narrow, web.WithLimits(web.Limits{Queries: 1}))
	until(r.sql("", "STREAM SELECT * FROM events").ok(), caughtUp)
	long := r.sql("", "SELECT * FROM range(3000000)").ok()
	r.sql("", "SELECT 1").refused(429, leat.ErrOverloaded)
	r.check(long.close())
	await(func() bool { return r.sql("", "SELECT 1").status == http.StatusOK })
}

func TestAShutdownEndsAQueryThatIsStillRunning(t *testing.T) {
	r := newRig(t)
	body := statement("SELECT max(hash(range)) FROM range(1000000000000)")
	running := r.raw("POST", "/v1/sql", fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body))
	await(func() bool { return r.metric("leat_http_connections") == 2 })
	r.check(r.handler.Shutdown(r.ctx))
	r.replyOn(running).refused(503, leat.ErrClosed)
}
