package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
)

const (
	someDay = "2200-01-02T03:04:05Z"
	anEvent = `{"relation":"events","rows":` + rowA + `}`
	anOrder = `{"relation":"orders","rows":[{"id":1,"customer":"ann"}]}`
)

func writes(each ...string) string { return `{"writes":[` + strings.Join(each, ",") + `]}` }

// heads returns the last sequence numbers of events and orders.
func (r *rig) heads() [2]uint64 {
	return [2]uint64{r.head(), need(r.db.Describe(r.ctx, "orders"))(r).Last}
}

// begin returns the parameter that joins a new transaction, and the answer that holds it open.
func (r *rig) begin(headers ...string) (string, reply) {
	r.Helper()
	held := r.post("/v1/begin", "", headers...).ok()
	return "?transaction=" + held.next().Transaction, held
}

func TestACommitStoresAllItsWritesOrNone(t *testing.T) {
	r := newRig(t)
	const guarded = `{"relation":"events","rows":` + rowA + `,"if_keys":[{"key":"a","seq":%d}],` +
		`"producer":"p","counter":1}`
	refusal := r.post("/v1/commit", writes(anOrder, fmt.Sprintf(guarded, 7))).refused(409, leat.ErrConflict)
	same(r, "the key's number", *refusal.Error.Actual, 0)
	same(r, "after a refusal", r.heads(), [2]uint64{})
	for _, repeat := range []bool{false, true} {
		receipt := r.post("/v1/commit", writes(anOrder, fmt.Sprintf(guarded, 0))).ok().next()
		same(r, "the receipt", []any{receipt.Last, receipt.Duplicate}, []any{uint64(1), repeat})
	}
	same(r, "after a commit and its repeat", r.heads(), [2]uint64{1, 1})
	same(r, "committed", r.metric("leat_transactions_committed_total"), 1)
	same(r, "conflicts", r.metric("leat_transaction_conflicts_total"), 1)
}

func TestAMistakeInOneWriteRefusesTheCommit(t *testing.T) {
	r := newRig(t)
	for _, body := range []string{``, `[]`, `{}`, `{"writes":null}`, `{"writes":` + anOrder + `}`, `{"write":[]}`} {
		r.post("/v1/commit", body).refused(400, leat.ErrInvalid)
	}
	const events = `{"relation":"events","rows":` + rowA
	for _, write := range []string{
		`null`, `1`, `{}`, `{"relation":"events"}`, `{"rows":[]}`, `{"relation":"events","rows":{"n":"x"}}`,
		events + `,"if_sq":1}`, events + `,"relation":"orders"}`, events + `,"at":""}`, events + `,"timer":"t"}`,
		events + `,"at":"` + someDay + `","timer":""}`, events + `,"cancel":"t"}`, `{"cancel":""}`, `{"cancel":null}`,
	} {
		refusal := r.post("/v1/commit", writes(anOrder, write)).refused(400, leat.ErrInvalid)
		same(r, refusal.text+" names the write", strings.HasSuffix(refusal.Error.Message, "(in write 2 of 2)"), true)
	}
	r.post("/v1/commit", writes(anOrder, `{"relation":"none","rows":[]}`)).refused(404, leat.ErrNotFound)
	r.post("/v1/commit", writes(strings.Repeat("1,", 1<<16)+"1")).refused(413, leat.ErrTooLarge)
	same(r, "the store", r.heads(), [2]uint64{})
}

func TestAWriteIsScheduledByEveryRoute(t *testing.T) {
	r := newRig(t)
	counts := func() [2]float64 { return [2]float64{r.metric("leat_timers_pending"), r.metric("leat_timers_failed")} }
	same(r, "the receipt", r.post(rows+"?timer=a&at="+someDay, rowA).ok().text(), `{"first":0,"last":0}`+"\n")
	socket := r.dial(rows)
	socket.next()
	socket.say(`{"rows":` + rowA + `,"at":"` + someDay + `","timer":"b"}`)
	same(r, "a frame's answer", socket.next().Op, "ack")
	same(r, "scheduled", counts(), [2]float64{2, 0})
	for _, query := range []string{"?at=", "?at=soon", "?timer=c", "?timer=&at=" + someDay} {
		r.post(rows+query, rowA).refused(400, leat.ErrInvalid)
	}
	same(r, "before any is due", r.head(), 0)

	anHourAgo := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
	replacement := `{"relation":"events","rows":` + rowA + `,"timer":"a","at":"` + anHourAgo + `"}`
	r.post("/v1/commit", writes(replacement, `{"cancel":"b"}`)).ok()
	r.post(rows+"?if_seq=9&at="+anHourAgo, rowA).ok()
	await(func() bool { return counts() == [2]float64{0, 1} && r.metric("leat_timer_lateness_seconds_count") == 1 })
	same(r, "after they are due", r.head(), 1)
	same(r, "an hour late", int(r.metric("leat_timer_lateness_seconds_sum")/3600), 1)
}

func TestAnOpenTransactionSeesItsWritesAndConflictsByKey(t *testing.T) {
	r := newRig(t)
	for key, status := range map[string]int{"other": http.StatusOK, "read": http.StatusConflict} {
		within, held := r.begin()
		before := r.heads()
		lastSeq := "/v1/relations/events/last_seq" + within + "&key="
		r.get(lastSeq + "read").ok()
		own := r.post(rows+within, `{"key":"own","n":1,"body":""}`).ok().next().Last
		same(r, "its own write", r.get(lastSeq+"own").ok().next().Seq, own)
		same(r, "what others see", r.heads(), before)
		r.write(event{key, 1, ""})

		answer := r.post("/v1/commit"+within, writes(anOrder))
		same(r, "after a write to "+key, answer.status, status)
		want := [2]uint64{before[0] + 2, before[1] + 1}
		if status == http.StatusConflict {
			same(r, "whether to run it again", answer.refused(status, leat.ErrConflict).Error.Rerun, true)
			want = [2]uint64{before[0] + 1, before[1]}
		}
		same(r, "the store", r.heads(), want)
		same(r, "the holder's end", held.text(), `{"op":"done"}`+"\n")
		r.post("/v1/commit"+within, "").refused(404, leat.ErrNotFound)
	}
}

func TestAnOpenTransactionIsRolledBackHoweverItIsLeft(t *testing.T) {
	r := newRig(t)
	for how, leave := range map[string]func(within string, held reply){
		"by hanging up": func(_ string, held reply) { r.check(held.close()) },
		"by a rollback": func(within string, _ reply) { r.post("/v1/rollback"+within, "").ok() },
		"by a bad commit": func(within string, _ reply) {
			r.post("/v1/commit"+within, "{").refused(400, leat.ErrInvalid)
		},
	} {
		within, held := r.begin()
		r.post(rows+within, rowA).ok()
		same(r, "open", r.metric("leat_transactions_open"), 1)
		leave(within, held)
		r.awaitAlone()
		same(r, "open after it is left "+how, r.metric("leat_transactions_open"), 0)
		r.post(rows+within, rowA).refused(404, leat.ErrNotFound)
	}
	r.post(rows+"?transaction=", rowA).refused(404, leat.ErrNotFound)
	_, held := r.begin()
	r.check(r.handler.Shutdown(r.ctx))
	same(r, "after a shutdown", held.next().Error.Code, leat.ErrClosed)
	same(r, "the store", r.head(), 0)
}

func TestAnOpenTransactionEndsAtItsLimit(t *testing.T) {
	r := newRigWith(t, leat.Limits{TransactionTime: 20 * time.Millisecond}, (*httptest.Server).Start)
	within, held := r.begin()
	same(r, "the holder's end", held.next().Error.Code, leat.ErrTooLarge)
	r.post("/v1/commit"+within, writes(anOrder)).refused(404, leat.ErrNotFound)
}

func TestAReadOnlyTokenReadsInATransactionButCannotWrite(t *testing.T) {
	r := newRig(t, tokens...)
	r.post("/v1/commit", writes(anEvent), asReader).refused(403, leat.ErrUnauthorized)
	r.post("/v1/begin", "").refused(401, leat.ErrUnauthorized)
	within, _ := r.begin(asReader)
	r.get("/v1/relations/events/last_seq"+within+"&key=a", asReader).ok()
	r.post(rows+within, rowA, asReader).refused(403, leat.ErrUnauthorized)
	r.post("/v1/commit"+within, writes(anEvent), asReader).refused(403, leat.ErrUnauthorized)
	within, _ = r.begin(asReader)
	r.post("/v1/commit"+within, "", asReader).ok()

	within, _ = r.begin(asWriter)
	r.post(rows+within, rowA, asWriter).ok()
	r.post("/v1/commit"+within, "", asReader).refused(403, leat.ErrUnauthorized)
	same(r, "the store", r.head(), 0)
}
