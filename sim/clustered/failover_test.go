//go:build cgo

package clustered_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// whileLeadersChange repeats a step while each node in turn takes the lead, and returns how often. Steps count from 1.
func whileLeadersChange(r *rig.Rig, step func(n int) error) (steps int) {
	r.Helper()
	changing, changed := context.WithCancel(r.Ctx)
	defer changed()
	outcome := make(chan error, 1)
	go func() {
		var err error
		for last := false; !last && err == nil; time.Sleep(300 * time.Millisecond) {
			last = changing.Err() != nil
			steps++
			err = step(steps)
		}
		outcome <- err
	}()
	for _, n := range slices.Backward(r.Cluster.Nodes) {
		r.Cluster.Elect(n)
		time.Sleep(time.Second)
	}
	changed()
	r.OK(<-outcome)
	return steps
}

func writeWhileLeadersChange(r *rig.Rig) []rig.Event {
	r.Helper()
	return rig.EventsOf("a", 1, whileLeadersChange(r, func(n int) error { return r.TryWrite(rig.EventsOf("a", n, 1)) }))
}

// seen has no identity, so a row that is written twice shows.
type seen struct {
	N int64 `leat:"n"`
}

func copyNumber(change leat.Change[rig.Event]) ([]seen, error) { return []seen{{change.Row.N}}, nil }

func declareEverywhere(r *rig.Rig, function func(leat.Change[rig.Event]) ([]seen, error)) {
	r.Helper()
	for _, n := range slices.Backward(r.Cluster.Nodes) { // a follower creates it
		r.OK(leat.DeclareTransform(r.Ctx, n.DB, "copier", "events", "copies", function))
	}
}

// expectNumbers checks that on every node a relation has each number up to the last, once and in order.
func expectNumbers(r *rig.Rig, relation string, last int) {
	r.Helper()
	want := make([]seen, last)
	for i := range want {
		want[i].N = int64(i + 1)
	}
	for _, n := range r.Cluster.Nodes {
		stream := rig.Need(leat.Use[seen](r.Ctx, n.DB, relation))(r)
		rig.Same(r, relation, rig.Need(rig.Gather(stream.Scan(r.Ctx)))(r), want)
	}
}

func TestViewsTransformsAndLiveQueriesCarryOn(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		declareEverywhere(r, copyNumber)
		rig.Need(r.DB.Exec(r.Ctx, `CREATE TRANSFORM by_sql INTO selected AS SELECT n FROM events;
			CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM copies`))(r)
		live := rig.NewFollower(r, leat.Watch[seen](r.Ctx, r.DB, "SELECT n FROM total"))
		live.Replay()
		copies := rig.NewFollower(r, rig.Need(leat.Use[seen](r.Ctx, r.DB, "copies"))(r).Subscribe(r.Ctx))
		copies.Replay()

		last := whileLeadersChange(r, func(n int) error {
			if err := r.TryWrite(rig.EventsOf("a", n, 1)); err != nil {
				return err
			}
			total, err := leat.Select[seen](r.Ctx, r.DB, "SELECT n FROM total")
			if err == nil && total[0].N != int64(n) {
				return fmt.Errorf("after %d rows the view counts %d", n, total[0].N)
			}
			return err
		})
		expectNumbers(r, "copies", last)
		expectNumbers(r, "selected", last)
		delivered := copies.Until(func(step leat.Commit[seen]) bool {
			rig.Same(r, "the reason for a stall", step.Reason, "")
			return step.Last >= uint64(last)
		})
		rig.Same(r, "rows delivered", len(rig.RowsIn(delivered)), last)
		live.Until(func(step leat.Commit[seen]) bool {
			return slices.Contains(rig.RowsIn([]leat.Commit[seen]{step}), seen{int64(last)})
		})
	})
}

func TestTransactionsCarryOn(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		numbers := rig.Need(leat.Declare[seen](r.Ctx, r.DB, "numbers"))(r)
		runs := 0
		last := whileLeadersChange(r, func(int) error {
			return r.DB.Transact(r.Ctx, func(tx *leat.Tx) error {
				runs++
				before, err := rig.Gather(numbers.In(tx).Scan(r.Ctx))
				if err != nil {
					return err
				}
				time.Sleep(1500 * time.Millisecond) // so that some are open when the leader goes
				return rig.ErrorOf(numbers.In(tx).Append(r.Ctx, []seen{{int64(len(before) + 1)}}))
			})
		})
		expectNumbers(r, "numbers", last)
		if runs == last {
			r.Error("no transaction had to run again")
		}
	})
}

func TestTimersFireOnce(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		numbers := rig.Need(leat.Declare[seen](r.Ctx, r.DB, "numbers"))(r)
		last := whileLeadersChange(r, func(n int) error {
			return rig.ErrorOf(numbers.Append(r.Ctx, []seen{{int64(n)}}, leat.At(time.Now().Add(2*time.Second))))
		})
		time.Sleep(3 * time.Second)
		expectNumbers(r, "numbers", last)
	})
}

func TestNamedAndSharedSubscriptionsCarryOn(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		handled := rig.Need(leat.Declare[seen](r.Ctx, r.DB, "handled"))(r)
		options := leat.SubscriptionOptions{Shared: true, MaxAttempts: 100}
		r.OK(r.DB.DeclareSubscription(r.Ctx, "shared", "events", options))
		working, stop := context.WithCancel(r.Ctx)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer stop()
		for _, n := range r.Cluster.Nodes {
			workers.Go(func() {
				_ = leat.Work(working, n.DB, "shared", 1, func(ctx context.Context, job *leat.Job[rig.Event]) error {
					row := leat.Appending("handled", messages.Structs([]seen{{job.Row.N}}))
					return rig.ErrorOf(n.Commit(ctx, row, job.Acking()))
				})
			})
		}
		named := r.FollowLive(leat.Named("named"))

		written := writeWhileLeadersChange(r)
		last := uint64(len(written))
		commits := named.Through(last)
		rig.Same(r, "what the named one gave", rig.RowsIn(commits), written)
		for _, commit := range commits {
			r.OK(r.DB.Ack(r.Ctx, "named", commit.Cursor))
		}
		rig.Same(r, "its place", rig.Need(r.DB.Describe(r.Ctx, "named"))(r).Derived.Position, last)
		rig.NewFollower(r, handled.Subscribe(r.Ctx, leat.FromStart())).Through(last)
		expectNumbers(r, "handled", len(written))
		for _, n := range r.Cluster.Nodes {
			rig.Same(r, "workers", rig.Need(n.Describe(r.Ctx, "shared"))(r).Derived.Work.Workers, 3)
		}
	})
}

func TestRevokingATokenEndsItsRequestsOnEveryNode(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		token := rig.Need(r.DB.CreateToken(r.Ctx, "reader", leat.Scope{Read: []string{"events"}}, 0))(r)
		rig.Settle()
		var followers []rig.Follower[rig.Event]
		for _, n := range r.Cluster.Nodes {
			scoped := call.WithScope(r.Ctx, rig.Need(n.Host().Node.Store().Authenticate(token))(r))
			events := rig.Need(leat.Use[rig.Event](r.Ctx, n.DB, "events"))(r)
			f := rig.NewFollower(r, events.Subscribe(scoped, leat.FromStart()))
			f.Replay()
			followers = append(followers, f)
			r.Refused(n.Seal(scoped), leat.ErrUnauthorized)
		}
		written := writeWhileLeadersChange(r)
		for _, f := range followers {
			rig.Same(r, "rows", rig.RowsIn(f.Through(uint64(len(written)))), written)
		}
		r.OK(r.DB.RevokeToken(r.Ctx, "reader"))
		for _, f := range followers {
			r.Refused(rig.ErrorOf(f.Failure()), leat.ErrUnauthorized)
		}
	})
}

func TestEntitiesCarryOnAtEveryNode(t *testing.T) {
	type added struct{ By int }
	behavior := entity.Behavior[int, int, added]{
		Stream: "counters", Events: map[string]added{"added": {}},
		Decide: func(_, by int) ([]added, error) { return []added{{by}}, nil },
		Apply:  func(count int, e added) int { return count + e.By },
	}
	rig.InCluster(t, func(r *rig.Rig) {
		var all []*entity.Entities[int, int]
		for _, n := range r.Cluster.Nodes {
			counters := rig.Need(entity.Start(r.Ctx, n.DB, behavior))(r)
			defer counters.Stop()
			all = append(all, counters)
		}
		whileLeadersChange(r, func(n int) error {
			count, err := all[n%len(all)].Do(r.Ctx, "one", 1)
			if err == nil && count != n {
				return fmt.Errorf("after %d commands the count is %d", n, count)
			}
			return err
		})
	})
}

func TestBulkCommitsCarryOn(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		const rows = 500
		numbers := rig.Need(leat.Declare[seen](r.Ctx, r.DB, "numbers"))(r)
		last := whileLeadersChange(r, func(n int) error {
			sql := "INSERT INTO numbers SELECT range + $1 FROM range(1, 501)"
			return rig.ErrorOf(r.DB.Exec(r.Ctx, sql, (n-1)*rows))
		})
		expectNumbers(r, "numbers", last*rows)
		if rig.Need(numbers.Describe(r.Ctx))(r).Segments == 0 {
			r.Error("no commit went to a file")
		}
	}, leat.WithLimits(leat.Limits{Commit: 1 << 10}))
}
