package trial

import (
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// outcome is a row of the effects, or of the parked stream.
type outcome struct {
	Seq      int64
	Lease    string
	Attempts int64
	Time     time.Time
}

// queueRows is what the relations of a queue hold at the end.
type queueRows struct {
	jobs            []row
	effects, parked []outcome
}

// finishQueue runs when faults have stopped. It has the workers finish every job, and checks all that they did.
func (t *trial) finishQueue() {
	q := t.queue
	if q == nil || !q.ready || t.Failure() != nil {
		return
	}
	q.draining = true
	t.hireWorker(t.newClientOn(nil))
	t.settle()
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Describe{ID: id, Relation: messages.Target{Name: queueName}}
		return request, t.streamExchange("describe the queue", nil, func(reply messages.Reply) {
			d := reply.(*messages.Described).Relation.Derived
			if d.Lag+d.Work.Pending+d.Work.InFlight > 0 {
				t.violate(liveness, "the queue has a worker, and stays %d behind with %+v", d.Lag, *d.Work)
			}
		})
	})
	type storedEffect struct {
		effect
		Time time.Time `leat:"_leat_ts"`
	}
	type storedParked struct {
		Seq, Attempts int64
		Time          time.Time `leat:"_leat_ts"`
	}
	rows := queueRows{jobs: scanAll[row](t, jobsName)}
	for _, e := range scanAll[storedEffect](t, effectsName) {
		rows.effects = append(rows.effects, outcome{Seq: e.Seq, Lease: e.Lease, Time: e.Time})
	}
	for _, p := range scanAll[storedParked](t, queueName+"_parked") {
		rows.parked = append(rows.parked, outcome{Seq: p.Seq, Attempts: p.Attempts, Time: p.Time})
	}
	if t.Failure() == nil {
		t.checkQueue(rows)
	}
	for _, w := range q.workers {
		if t.alive(w) {
			w.client.cancel(w.id)
		}
	}
	t.settle()
}

func scanAll[T any](t *trial, name string) (rows []T) {
	columns, _ := messages.ColumnsOf[T]() // decoding reports what is wrong with T
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Scan{ID: id, Relation: messages.Target{Name: name}, Columns: columns}
		return request, &exchange{what: "read " + name, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				rows = append(rows, decode[T](t, reply.Rows)...)
				return false
			case *messages.Failed:
				t.violate(liveness, "%s cannot be read: %v", name, reply.Err)
			}
			return true
		}}
	})
	t.settle()
	return rows
}

// jobHistory is all that happened to one job.
type jobHistory struct {
	row
	seq             int
	attempts        []*attempt
	effects, parked []outcome
}

func (t *trial) checkQueue(rows queueRows) {
	q := t.queue
	jobs := make([]jobHistory, len(rows.jobs))
	for i, r := range rows.jobs {
		jobs[i] = jobHistory{row: r, seq: i + 1}
	}
	for _, a := range q.attempts {
		if a.seq() > uint64(len(jobs)) || !jobs[a.seq()-1].same(decode[row](t, a.Change.Rows)[0]) {
			t.violate(durable, "%s has a row that the stream does not", a)
			return
		}
		jobs[a.seq()-1].attempts = append(jobs[a.seq()-1].attempts, a)
	}
	for _, e := range rows.effects {
		jobs[e.Seq-1].effects = append(jobs[e.Seq-1].effects, e)
	}
	for _, p := range rows.parked {
		jobs[p.Seq-1].parked = append(jobs[p.Seq-1].parked, p)
	}
	last := map[string]*jobHistory{}
	for i := range jobs {
		j := &jobs[i]
		if j.N == unwantedJob {
			if len(j.attempts)+len(j.parked) > 0 {
				t.violate(routed, "job %d is not selected, and is given out", j.seq)
			}
			continue
		}
		t.checkOutcome(j)
		t.checkAttempts(j)
		if before := last[j.Key]; q.keyed && before != nil {
			t.checkKeyOrder(before, j)
		}
		last[j.Key] = j
	}
}

// checkOutcome checks that a job was done or parked, and no more often than it was asked for.
func (t *trial) checkOutcome(j *jobHistory) {
	q := t.queue
	done, mayBeDone := len(j.effects), len(j.effects) > 0
	for _, a := range j.attempts {
		stored := slices.ContainsFunc(j.effects, func(e outcome) bool { return e.Lease == string(a.Lease) })
		switch {
		case a.transacted && a.confirmed && !stored:
			t.violate(durable, "%s was acknowledged with its effect, which is not stored", a)
		case a.refused && stored:
			t.violate(shared, "%s was refused its acknowledgement, and has its effect", a)
		case !a.transacted && a.ackSent > 0 && !a.refused:
			mayBeDone = true
			if a.confirmed {
				done++
			}
		}
	}
	switch {
	case !mayBeDone && len(j.parked) == 0:
		t.violate(shared, "job %d is lost: it is neither acknowledged nor parked", j.seq)
	case done > 1+q.resets:
		t.violate(shared, "job %d is done %d times", j.seq, done)
	case done+len(j.parked) > (1+q.resets)*(1+q.retries):
		t.violate(shared, "job %d is done %d times, and parked %d", j.seq, done, len(j.parked))
	}
}

// checkAttempts checks that a job had its attempts, across crashes, and no more.
func (t *trial) checkAttempts(j *jobHistory) {
	q := t.queue
	most := q.options.MaxAttempts
	for _, p := range j.parked {
		if p.Attempts != int64(most) {
			t.violate(shared, "job %d is parked after %d of its %d attempts", j.seq, p.Attempts, most)
		}
	}
	rounds, seen := 1+q.resets, map[int]int{}
	if q.retries > 0 && len(j.parked) > 0 {
		rounds += len(j.parked) + q.resets // a reset also gives a retry that is under way new attempts
	}
	for _, a := range j.attempts {
		if !slices.Contains(a.worker.resigned, a.workerName) {
			seen[a.Attempt]++
		}
		if a.Attempt < 1 || a.Attempt > most || seen[a.Attempt] > rounds {
			t.violate(shared, "%s is given out, where each of %d may be %d times", a, most, rounds)
		}
	}
}

// checkKeyOrder checks that a job was not begun, or finished, before the last one with its key was.
func (t *trial) checkKeyOrder(before, j *jobHistory) {
	if len(j.attempts) > 0 && len(before.parked) == 0 {
		begun := j.attempts[0].delivered
		answered := func(a *attempt) bool { return a.ackSent > 0 && a.ackSent < begun && !a.refused }
		if !slices.ContainsFunc(before.attempts, answered) {
			t.violate(shared, "job %d is given out before job %d, which has its key, is done", j.seq, before.seq)
		}
	}
	earlier, later := before.firstOutcome(), j.firstOutcome()
	if t.queue.resets == 0 && !later.IsZero() && earlier.After(later) {
		t.violate(shared, "job %d is finished before job %d, which has its key", j.seq, before.seq)
	}
}

// firstOutcome returns when the job was first parked or had an effect, or the zero time.
func (j *jobHistory) firstOutcome() (first time.Time) {
	for _, o := range slices.Concat(j.effects, j.parked) {
		if first.IsZero() || o.Time.Before(first) {
			first = o.Time
		}
	}
	return first
}
