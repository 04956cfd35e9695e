package trial

import (
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

func TestAWrongQueueBreaksItsGuarantee(t *testing.T) {
	schema, err := messages.NewSchema(columns...)
	if err != nil {
		t.Fatal(err)
	}
	job, at := row{Key: "k", N: ordinaryJob}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	batch, err := messages.Encode(schema, messages.Limits{}, messages.Structs([]row{job}))
	if err != nil {
		t.Fatal(err)
	}
	// Each case starts with two jobs of one key, each done at its first attempt.
	for words, spoil := range map[string]func(*queue, *queueRows){
		"":        func(*queue, *queueRows) {},
		"is lost": func(_ *queue, r *queueRows) { r.jobs = append(r.jobs, job) },
		"is done 2 times": func(_ *queue, r *queueRows) {
			r.effects = append(r.effects, r.effects[1])
		},
		"is given out before": func(q *queue, _ *queueRows) { q.attempts[0].ackSent = 9 },
		"is finished before":  func(_ *queue, r *queueRows) { r.effects[0].Time = at.Add(time.Hour) },
		"may be 1 times":      func(q *queue, _ *queueRows) { q.attempts = append(q.attempts, q.attempts[1]) },
		"is parked after 1": func(_ *queue, r *queueRows) {
			r.jobs, r.parked = append(r.jobs, job), []outcome{{Seq: 3, Attempts: 1, Time: at.Add(time.Hour)}}
		},
	} {
		tr := newTrial(1, new(machine.Trace))
		tr.queue = &queue{keyed: true, options: messages.SubscriptionOptions{MaxAttempts: 2}}
		rows := queueRows{jobs: []row{job, job}}
		for i, lease := range []string{"a", "b"} {
			change := messages.Commit{Rows: batch, First: uint64(i + 1)}
			tr.queue.attempts = append(tr.queue.attempts, &attempt{
				Job: messages.Job{Lease: messages.Lease(lease), Attempt: 1, Change: change}, worker: new(worker),
				delivered: 2*i + 1, ackSent: 2*i + 2, transacted: true, confirmed: true,
			})
			rows.effects = append(rows.effects, outcome{Seq: int64(i + 1), Lease: lease, Time: at})
		}
		spoil(tr.queue, &rows)
		tr.checkQueue(rows)
		if err := tr.Failure(); (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("got the failure %v, want one that says %q", err, words)
		}
	}
}
