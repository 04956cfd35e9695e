//go:build cgo

package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

const twoWrites = "INSERT INTO orders VALUES (1, 'ann'); INSERT INTO events SELECT customer, id, '' FROM orders; "

// outline returns each line's op, with a row's value, an error's code, or + if more follows.
func (a reply) outline() (ops []string) {
	for text := range strings.Lines(a.ok().text()) {
		l := a.r.parse(text)
		ops = append(ops, l.Op+string(l.Row)+string(l.Error.Code)+map[bool]string{true: "+"}[l.More])
	}
	return ops
}

func TestAScriptAnswersEachStatementAndSharesItsParameters(t *testing.T) {
	r := newRig(t)
	answer := r.post("/v1/sql", `{"sql":"BEGIN; INSERT INTO orders VALUES ($id, $who); `+
		`SELECT customer FROM orders WHERE id IN ($id, $ID); COMMIT;","params":{"id":1,"who":"'; --"}}`)
	same(r, "the answer", answer.outline(),
		[]string{"done+", "done+", "schema", `row{"customer":"'; --"}`, "done+", "done"})
	for _, params := range []string{`[1]`, `{"b":1}`, `{"a":1,"b":1}`} {
		r.post("/v1/sql", `{"sql":"DELETE FROM orders; SELECT $a","params":`+params+`}`).refused(400, leat.ErrInvalid)
	}
	same(r, "the store", r.heads(), [2]uint64{0, 1})
}

func TestAWriteAnswersWithTheRowsThatItReturns(t *testing.T) {
	r := newRig(t)
	answer := r.sql("", "INSERT INTO orders VALUES (1, 'ann') RETURNING id; DELETE FROM orders RETURNING customer")
	same(r, "the answer", answer.outline(),
		[]string{"schema", `row{"id":1}`, "done+", "schema", `row{"customer":"ann"}`, "done"})
}

func TestAScriptThatDoesNotCommitStoresNothing(t *testing.T) {
	r := newRig(t)
	r.sql("", "BEGIN; "+twoWrites+"ROLLBACK").ok()
	r.sql("", "BEGIN; "+twoWrites+twoWrites+"COMMIT").refused(409, leat.ErrConflict)
	for _, sql := range []string{
		"BEGIN", "COMMIT", "BEGIN; " + twoWrites, "BEGIN; " + twoWrites + "BEGIN",
		twoWrites + "STREAM FROM events", twoWrites + "CREATE STRAEM s",
	} {
		r.sql("", sql).refused(400, leat.ErrInvalid)
	}
	body := statement("BEGIN; " + twoWrites + "SELECT max(hash(range)) FROM range(1000000000000); COMMIT")
	running := r.raw("POST", "/v1/sql", fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body))
	await(func() bool { return r.metric("leat_transactions_open") == 1 })
	r.check(running.Close())
	r.awaitAlone()
	same(r, "open", r.metric("leat_transactions_open"), 0)
	same(r, "the store", r.heads(), [2]uint64{})
}

func TestAFailureAfterACommitIsAScriptsLastLine(t *testing.T) {
	r := newRig(t)
	same(r, "the answer", r.sql("", twoWrites+twoWrites).outline(), []string{"done+", "done+", "errorconflict"})
	same(r, "the store", r.heads(), [2]uint64{1, 1})
}

func TestAReadOnlyTokenCannotWriteByAScript(t *testing.T) {
	r := newRig(t, tokens...)
	r.sql("", "BEGIN; "+twoWrites+"COMMIT", asReader).refused(403, leat.ErrUnauthorized)
	r.sql("", "INSERT INTO orders VALUES (1, 'ann') RETURNING id + 1", asReader).refused(403, leat.ErrUnauthorized)
	r.sql("", "CREATE TABLE copy AS FROM orders", asReader).refused(403, leat.ErrUnauthorized)
	r.sql("", "BEGIN; FROM orders; FROM events; COMMIT", asReader).ok()
	same(r, "the store", r.heads(), [2]uint64{})
}

func TestOfTwoTransactionsThatEachSawNoOrderOneCommits(t *testing.T) {
	r := newRig(t)
	first, _ := r.begin()
	second, _ := r.begin()
	for id, within := range []string{first, second} {
		same(r, "the count", r.sql(within, "SELECT count(*) AS n FROM orders").ok().text(), `{"n":0}`+"\n")
		r.sql(within, fmt.Sprintf("INSERT INTO orders VALUES (%d, 'ann')", id)).ok()
		r.sql(within, "STREAM FROM orders").refused(400, leat.ErrInvalid)
	}
	r.sql(first, "COMMIT").ok()
	same(r, "whether to run it again", r.sql(second, "COMMIT").refused(409, leat.ErrConflict).Error.Rerun, true)
	same(r, "the orders", r.sql("", "SELECT id FROM orders").ok().text(), `{"id":0}`+"\n")
}
