//go:build unix

package crash_test

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// The names of a shared subscription, and of the relations around it.
const (
	killCrew   = "crew"
	killChores = "chores"
	killDone   = "chores_done"
	killParked = killCrew + "_parked"
)

var killQueue = []string{killChores, killDone, killParked}

// chore is a row of chores, or with its sequence number there a row of chores_done.
type chore struct {
	Key int64  `leat:"key,key"`
	Seq uint64 `leat:"seq"`
}

type queue struct {
	db           *leat.DB
	chores, done *leat.Stream[chore]
}

func declareQueue(ctx context.Context, db *leat.DB) (queue, error) {
	chores, choresErr := leat.Declare[chore](ctx, db, killChores)
	done, doneErr := leat.Declare[chore](ctx, db, killDone)
	options := leat.SubscriptionOptions{Shared: true, MaxAttempts: 3, RetryAfter: time.Millisecond}
	err := db.DeclareSubscription(ctx, killCrew, killChores, options, leat.FromStart())
	return queue{db, chores, done}, cmp.Or(choresErr, doneErr, err)
}

func hopeless(seq uint64) bool { return seq%13 == 0 }

// work does each chore in the transaction that acknowledges it, and calls did after that.
func (q queue) work(ctx context.Context, did func(seq uint64)) error {
	return leat.Work(ctx, q.db, killCrew, 4, func(ctx context.Context, job *leat.Job[chore]) error {
		if hopeless(job.Seq) {
			return errors.New("hopeless")
		}
		_, err := q.db.Commit(ctx, q.done.Appending([]chore{{job.Row.Key, job.Seq}}), job.Acking())
		if err == nil {
			did(job.Seq)
		}
		return err
	})
}

func addChores(v *worker) error {
	q, err := declareQueue(v.ctx, v.db)
	for n := int64(0); err == nil; n++ {
		_, err = q.chores.Append(v.ctx, []chore{{Key: n * n % 11}})
	}
	return err
}

func doChores(v *worker) error {
	q, err := declareQueue(v.ctx, v.db)
	if err != nil {
		return err
	}
	return q.work(v.ctx, func(seq uint64) { v.tell(report{Kind: reportTransacted, Name: killDone, Number: seq}) })
}

// auditQueue finishes the chores that the kill left. Each must then be done or parked, once, and in its key's order.
func (w *auditor) auditQueue(db *leat.DB) {
	q := rig.Need(declareQueue(w.Context(), db))(w)
	ctx, cancel := context.WithCancel(w.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- q.work(ctx, func(seq uint64) {
			if seq == w.setup.Counters[killDone] {
				w.Errorf("the chore %d was acknowledged, and is given out again", seq)
			}
		})
	}()
	pending := func() uint64 { return rig.Need(db.Describe(w.Context(), killCrew))(w).Derived.Work.Pending }
	for deadline := time.Now().Add(time.Minute); pending() > 0 && len(ended) == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		w.Fatal(err)
	}

	outcomes := make([]int, rig.Need(q.chores.Describe(w.Context()))(w).Last)
	last := map[int64]uint64{}
	for _, c := range rig.Need(rig.Gather(q.done.Scan(w.Context())))(w) {
		if c.Seq < last[c.Key] {
			w.Errorf("the chore %d was done after %d, which has its key", c.Seq, last[c.Key])
		}
		last[c.Key] = c.Seq
		outcomes[c.Seq-1]++
	}
	type parked struct{ Seq, Attempts int64 }
	for _, p := range rig.Need(leat.Collect[parked](rig.Need(db.Scan(w.Context(), killParked))(w)))(w) {
		rig.Same(w, "the attempts at a parked chore", p.Attempts, 3)
		outcomes[p.Seq-1]++
	}
	for i, count := range outcomes {
		if count != 1 {
			w.Errorf("the chore %d was done or parked %d times", i+1, count)
		}
	}
	w.figures.chores += len(outcomes)
}
