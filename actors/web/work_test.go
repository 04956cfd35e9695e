package web_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const mail = "/v1/relations/mail"

// share declares the subscription mail to events.
func (r *rig) share() {
	options := leat.SubscriptionOptions{Shared: true, AckWait: time.Hour, MaxAttempts: 2, RetryAfter: time.Millisecond}
	r.check(r.db.DeclareSubscription(r.ctx, "mail", "events", options))
}

// worker returns a new worker's name, and the answer that has its jobs.
func (r *rig) worker(query string) (string, reply) {
	r.Helper()
	jobs := r.post(mail+"/work"+query, "").ok()
	return jobs.next().Worker, jobs
}

func leaseOf(job line) string { return fmt.Sprintf(`{"lease":%q}`, job.Lease) }

// backlog returns the changes that are pending, in flight and parked, and the workers.
func (r *rig) backlog() (counts [4]float64) {
	for i, name := range []string{"pending", "in_flight", "parked", "workers"} {
		counts[i] = r.metric("leat_work_" + name + `{subscription="mail"}`)
	}
	return counts
}

func TestAWorkerAcknowledgesExtendsAndRefuses(t *testing.T) {
	r := newRig(t)
	r.share()
	r.write(event{"a", 1, ""}, event{"b", 2, ""}, event{"a", 3, ""})
	_, jobs := r.worker("?concurrency=3")
	first, second := jobs.next(), jobs.next()
	followed := changesIn(until(r.get(changes+"?from=1&follow=false").ok(), caughtUp))[0]
	same(r, "a job", first.text, strings.TrimSuffix(followed, "}")+`,"lease":"`+first.Lease+`","attempt":1}`)
	same(r, "while a key's first change is out", r.backlog(), [4]float64{3, 2, 0, 3})

	r.post(mail+"/extend", leaseOf(first)).ok()
	r.post(mail+"/ack", leaseOf(first)).ok()
	for _, route := range []string{"/ack", "/extend", "/refuse"} {
		r.post(mail+route, leaseOf(first)).refused(409, leat.ErrConflict)
	}
	same(r, "the key's next change", jobs.next().Seq, 3)

	r.post(mail+"/refuse", leaseOf(second)).ok()
	again := jobs.next()
	same(r, "after a refusal", []any{again.Seq, again.Attempt}, []any{uint64(2), 2})
	r.post(mail+"/refuse", `{"lease":"`+again.Lease+`","reason":"no such address"}`).ok()
	parked := changesIn(until(r.get(mail+"_parked/changes?from=1&follow=false").ok(), caughtUp))
	same(r, "the reason is in "+parked[0], strings.Contains(parked[0], `"no such address"`), true)
	same(r, "at the end", r.backlog(), [4]float64{1, 1, 1, 3})
}

func TestAWorkersJobGoesOnWhenItLeavesAndItsLeaseCommitsNothing(t *testing.T) {
	r := newRig(t)
	r.share()
	r.write(event{"a", 1, ""})
	acking := func(job line) string { return writes(anOrder, `{"ack":"mail","lease":"`+job.Lease+`"}`) }
	name, jobs := r.worker("")
	jobs.next()
	r.post(mail+"/resign", `{"worker":"`+name+`"}`).ok()
	same(r, "a resigned worker's end", jobs.text(), `{"op":"done"}`+"\n")

	_, jobs = r.worker("")
	lost := jobs.next()
	same(r, "the attempt after a resignation", lost.Attempt, 1)
	r.check(jobs.close())
	_, jobs = r.worker("")
	held := jobs.next()
	same(r, "the attempt after a hang-up", held.Attempt, 2)
	r.post("/v1/commit", acking(lost)).refused(409, leat.ErrConflict)
	same(r, "with a lease that has ended", r.heads(), [2]uint64{1, 0})
	within, _ := r.begin()
	r.post("/v1/commit"+within, acking(held)).ok()
	same(r, "with one that has not", r.heads(), [2]uint64{1, 1})
	same(r, "the backlog", r.backlog(), [4]float64{0, 0, 0, 1})

	r.check(r.handler.Shutdown(r.ctx))
	same(r, "after a shutdown", jobs.next().Error.Code, leat.ErrClosed)
}

func TestWorkRoutesRefuseMistakesAndReaders(t *testing.T) {
	r := newRig(t, tokens...)
	r.share()
	r.write(event{"a", 1, ""})
	for _, path := range []string{
		mail + "/work?concurrency=0", mail + "/work?concurrency=4097", mail + "/work?concurrency=x",
		"/v1/relations/events/work", mail + "/ack", mail + "/extend", mail + "/refuse", mail + "/resign",
	} {
		r.post(path, "{}", asWriter).refused(400, leat.ErrInvalid)
		r.post(path, "{}", asReader).refused(403, leat.ErrUnauthorized)
	}
	r.post(mail+"/work", `{"concurrency":2}`, asWriter).refused(400, leat.ErrInvalid)
	r.post("/v1/relations/none/work", "", asWriter).refused(404, leat.ErrNotFound)
	r.post("/v1/commit", writes(`{"ack":"mail"}`), asWriter).refused(400, leat.ErrInvalid)

	jobs := r.post(mail+"/work", "", asWriter).ok()
	jobs.next()
	job := jobs.next()
	within, _ := r.begin(asReader)
	ack := writes(`{"ack":"mail","lease":"` + job.Lease + `"}`)
	r.post("/v1/commit"+within, ack, asReader).refused(403, leat.ErrUnauthorized)
	r.post(mail+"/ack", leaseOf(job), asWriter).ok()
}

func TestTheMetricsNameWhatHoldsHistory(t *testing.T) {
	r := newRig(t)
	r.share()
	r.write(event{"a", 1, ""}, event{"b", 2, ""})
	_, err := r.db.Alter(r.ctx, "events", messages.Retain{For: time.Microsecond})
	r.check(err)
	await(func() bool {
		return r.metric(`leat_retention_overdue_changes{holder="mail",kind="subscription",relation="events"}`) == 2
	})
}
