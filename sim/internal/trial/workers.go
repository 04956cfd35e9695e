package trial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// The relations of a trial about workers. Each job that is acknowledged in a transaction writes one effect with that.
const (
	jobsName    = "jobs"
	effectsName = "effects"
	queueName   = "queue"
)

// What a job's N says of it. The subscription leaves out those that are unwanted.
const (
	unwantedJob int32 = iota
	ordinaryJob
	deadlyJob // it is never acknowledged, and may crash the process
)

// effect is a row of that stream.
type effect struct {
	Seq   int64
	Lease string
}

// queue is a shared subscription, and all that its workers have been told and have said.
type queue struct {
	keyed   bool
	options messages.SubscriptionOptions
	ready   bool // it is known to exist

	workers  []*worker
	attempts []*attempt
	held     []*attempt // that have had no answer yet
	events   int        // a count that orders deliveries and acknowledgements
	draining bool       // workers answer at once

	resets, retries int // that were sent
}

type worker struct {
	client   *client
	id       uint64
	name     string
	resigned []string // its names that it has asked to resign under
	ended    bool
}

// attempt is a job that a worker was given.
type attempt struct {
	messages.Job
	worker     *worker
	workerName string
	delivered  int // the event

	ackSent    int  // the event, or 0
	transacted bool // its acknowledgement was in a transaction
	// Of that acknowledgement:
	confirmed, refused bool
}

func (a *attempt) seq() uint64 { return a.Change.First }

func (a *attempt) String() string { return fmt.Sprintf("attempt %d at job %d", a.Attempt, a.seq()) }

func (t *trial) chooseWorkerActions() []action {
	t.queue = &queue{keyed: !t.oneIn(4), options: messages.SubscriptionOptions{
		Shared: true, Start: messages.Start{Beginning: true}, MaxAttempts: pick(t, 1, 2, 5),
		AckWait: pick(t, 20*time.Millisecond, time.Second), RetryAfter: pick(t, time.Millisecond, 200*time.Millisecond),
	}}
	t.actions = append(t.actions, slices.Repeat([]func(){t.work}, 100)...) // which no such trial leaves out
	actions := []action{
		{t.dismissWorker, 3}, {t.retryParked, 1},
		{t.seal, 2}, {t.wait, 4}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 2},
	}
	if t.oneIn(4) {
		actions = append(actions, action{t.sometimes(t.resetQueue), 3})
	}
	return actions
}

// askOfQueue sends a request that has one reply. ended, if set, is given its error, which is nil if there is none.
// Beside the failures that any request may have, it may have the code expected.
func (t *trial) askOfQueue(
	c *client, what string, expected messages.Code,
	request func(id uint64) messages.Request, ended func(*messages.Error),
) {
	if ended == nil {
		ended = func(*messages.Error) {}
	}
	c.ask(func(id uint64) (messages.Request, *exchange) {
		failed := func(err *messages.Error) {
			if err.Code != expected {
				t.checkFailure(what, err, nil)
			}
			ended(err)
		}
		return request(id), oneReply(what, func(messages.Reply) { ended(nil) }, failed)
	})
}

// declareQueue makes the relations and the subscription, unless a fault cuts that short.
func (t *trial) declareQueue() {
	q := t.queue
	jobs := messages.Definition{Name: jobsName, Columns: columns}
	if q.keyed {
		jobs.Key = []string{"key"}
	}
	effects, err := messages.DefinitionOf[effect](effectsName)
	if err != nil {
		panic(err)
	}
	made := 0
	count := func(err *messages.Error) {
		if err == nil {
			made++
		}
	}
	for _, definition := range []messages.Definition{jobs, effects} {
		t.askOfQueue(t.localWriter(), "create "+definition.Name, "", func(id uint64) messages.Request {
			return &messages.Create{ID: id, Definition: definition, IfAbsent: true}
		}, count)
	}
	t.settle()
	if made < 2 || t.Down() {
		return
	}
	wanted := messages.Filter{Column: "n", Operator: messages.NotEqual, Values: []any{unwantedJob}}
	t.askOfQueue(t.writer(), "declare the queue", "", func(id uint64) messages.Request {
		return &messages.CreateSubscription{
			ID: id, Name: queueName, Relation: messages.Target{Name: jobsName}, Options: q.options, IfAbsent: true,
			Selection: messages.Selection{Filters: []messages.Filter{wanted}},
		}
	}, func(err *messages.Error) { q.ready = q.ready || err == nil })
	t.settle()
}

// alive reports whether a worker's actor can still send.
func (t *trial) alive(w *worker) bool { return !w.client.dead && slices.Contains(t.clients, w.client) }

func (t *trial) work() {
	q := t.queue
	q.workers = slices.DeleteFunc(q.workers, func(w *worker) bool { return w.ended || !t.alive(w) })
	q.held = slices.DeleteFunc(q.held, func(a *attempt) bool { return !t.alive(a.worker) })
	switch {
	case !q.ready:
		t.declareQueue()
	case len(q.workers) < 3 && t.oneIn(1+10*len(q.workers)):
		t.hireWorker(t.newClient())
	case len(q.held) > 0 && !t.oneIn(10):
		i := t.Rand.IntN(len(q.held))
		a := q.held[i]
		q.held = slices.Delete(q.held, i, i+1)
		t.answerJob(a)
	case t.oneIn(4) && t.pendingJobs() < 20:
		t.addJobs()
	default:
		t.advanceBy(10)
	}
}

// pendingJobs looks inside the store, only to keep the trial short.
func (t *trial) pendingJobs() uint64 {
	state := t.Journal.State()
	own, err := state.Lookup(messages.Target{Name: queueName})
	if err != nil {
		return 0
	}
	return state.Describe(own).Derived.Work.Pending
}

func (t *trial) addJobs() {
	jobs := make([]row, pick(t, 1, 1, 2, 6))
	for i := range jobs {
		jobs[i] = row{Key: pick(t, "hot", "hot", "hot", "x", "y", "z"), N: ordinaryJob}
		if t.oneIn(6) {
			jobs[i].N = pick(t, unwantedJob, unwantedJob, deadlyJob)
		}
	}
	t.askOfQueue(t.writer(), "add jobs", messages.ErrOverloaded, func(id uint64) messages.Request {
		return &messages.Append{ID: id, Relation: messages.Target{Name: jobsName}, Rows: messages.Structs(jobs)}
	}, nil)
}

func (t *trial) hireWorker(c *client) {
	q, w := t.queue, &worker{client: c}
	q.workers = append(q.workers, w)
	hear := func(reply messages.Reply) bool {
		switch reply := reply.(type) {
		case *messages.Leased:
			w.name = reply.Worker
			for _, job := range reply.Jobs {
				t.takeJob(&attempt{Job: job, worker: w, workerName: w.name})
			}
			return false
		case *messages.Failed:
			t.checkFailure("work", reply.Err, nil)
			if reply.Err.Code == messages.ErrUnavailable && w.name != "" && t.oneIn(2) {
				t.hireWorker(c) // while transactions of a dispatcher that has failed may still be under way
			}
		}
		w.ended = true
		return true
	}
	c.ask(func(id uint64) (messages.Request, *exchange) {
		w.id = id
		request := &messages.Work{ID: id, Subscription: queueName, Concurrency: pick(t, 1, 2, 8)}
		request.AnswersAll = !q.draining && t.oneIn(3)
		return request, &exchange{what: "work", lasting: true, reply: hear}
	})
}

func (t *trial) takeJob(a *attempt) {
	q := t.queue
	t.Trace.MixText(string(a.Lease))
	t.Trace.Logf("%s is given out, as %s", a, a.Lease)
	q.events++
	a.delivered, q.attempts = q.events, append(q.attempts, a)
	if q.draining {
		t.answerJob(a)
	} else {
		q.held = append(q.held, a)
	}
}

func (t *trial) answerJob(a *attempt) {
	q, c := t.queue, a.worker.client
	deadly := decode[row](t, a.Change.Rows)[0].N == deadlyJob
	switch {
	case deadly && !q.draining && t.oneIn(8):
		t.Trace.Count("fault: a job crashes the process")
		t.Crash()
	case deadly, !q.draining && t.oneIn(8):
		t.askOfQueue(c, "refuse "+a.String(), messages.ErrConflict, func(id uint64) messages.Request {
			return &messages.Refuse{ID: id, Subscription: queueName, Lease: a.Lease, Reason: "no"}
		}, nil)
	case !q.draining && t.oneIn(10):
		q.held = append(q.held, a)
		t.askOfQueue(c, "extend "+a.String(), messages.ErrConflict, func(id uint64) messages.Request {
			return &messages.Extend{ID: id, Subscription: queueName, Lease: a.Lease}
		}, nil)
	default:
		t.acknowledgeJob(a)
	}
}

func (t *trial) acknowledgeJob(a *attempt) {
	q := t.queue
	a.transacted = !t.oneIn(4)
	request := func(id uint64) messages.Request {
		q.events++
		a.ackSent = q.events
		ack := &messages.Ack{ID: id, Subscription: queueName, Lease: a.Lease}
		if !a.transacted {
			return ack
		}
		write := &messages.Append{
			Relation: messages.Target{Name: effectsName},
			Rows:     messages.Structs([]effect{{int64(a.seq()), string(a.Lease)}}),
		}
		if t.oneIn(10) { // so that the transaction fails with the lease claimed
			write.IfSeq = new(uint64(1 << 40))
		}
		return &messages.Transact{ID: id, Writes: []messages.Write{write, ack}}
	}
	a.worker.client.ask(func(id uint64) (messages.Request, *exchange) {
		what := "acknowledge " + a.String()
		return request(id), oneReply(what, func(messages.Reply) { a.confirmed = true }, func(err *messages.Error) {
			if err.Code != messages.ErrConflict && err.Code != messages.ErrOverloaded {
				t.checkFailure(what, err, nil)
				return
			}
			// A client sends a plain one again if its answer is lost, and the conflict may be with the first.
			a.refused = a.transacted || a.worker.client.node == nil
		})
	})
}

func (t *trial) dismissWorker() {
	q := t.queue
	if len(q.workers) == 0 {
		return
	}
	w := pick(t, q.workers...)
	switch {
	case w.name == "" || w.ended || !t.alive(w):
	case t.oneIn(3):
		w.client.cancel(w.id)
	case t.oneIn(2):
		t.askOfQueue(w.client, "resign", "", func(id uint64) messages.Request {
			w.resigned = append(w.resigned, w.name)
			return &messages.Resign{ID: id, Subscription: queueName, Worker: w.name}
		}, nil)
	default:
		t.Trace.Count("fault: dying worker")
		w.client.dead = true
		t.System.Root.Stop(w.client.pid)
	}
}

func (t *trial) retryParked() { t.alterQueue(messages.RetryParked{}, &t.queue.retries) }

func (t *trial) resetQueue() { t.alterQueue(messages.ResetTo{}, &t.queue.resets) }

func (t *trial) alterQueue(change messages.Alteration, count *int) {
	if !t.queue.ready {
		return
	}
	*count++
	t.askOfQueue(t.writer(), fmt.Sprintf("alter the queue: %T", change), "", func(id uint64) messages.Request {
		return &messages.Alter{ID: id, Relation: messages.Target{Name: queueName}, Change: change}
	}, nil)
}
