//go:build cgo

package clustered_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// checkCoherent checks that a snapshot has a copy of each event, and at least so many. No follower could work the
// copies out by itself.
func checkCoherent(ctx context.Context, db *leat.DB, least int) error {
	snapshot, err := db.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	events, err := snapshot.Describe(ctx, "events")
	if err != nil {
		return err
	}
	copies, err := snapshot.Describe(ctx, "copies")
	if err == nil && (copies.Last != events.Last || events.Last < uint64(least)) {
		return fmt.Errorf("after %d commits a snapshot has %d events and %d copies", least, events.Last, copies.Last)
	}
	return err
}

func TestAFollowerReadsATransformAsOfItsSource(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		declareEverywhere(r, copyNumber)
		var sent atomic.Int64
		r.Cluster.Lose(func(_, _ *rig.Node, e *peerpb.Envelope) bool {
			return (e.GetWantCut() != nil || e.GetCut() != nil) && sent.Add(1)%5 == 0
		})
		var writers sync.WaitGroup
		for writer := range 4 {
			writers.Go(func() {
				for n := 1; n <= 25; n++ {
					err := r.TryWrite(rig.EventsOf(fmt.Sprint(writer), n, 1))
					if err == nil {
						err = checkCoherent(r.Ctx, r.DB, n)
					}
					if err != nil {
						r.Error(err)
						return
					}
				}
			})
		}
		writers.Wait()
		if sent.Load() < 5 {
			r.Errorf("only %d messages were about cuts", sent.Load())
		}
	})
}

func TestASlowCutOutlastsMoreEntriesThanAFollowerKeeps(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		release := make(chan struct{})
		declareEverywhere(r, func(change leat.Change[rig.Event]) ([]seen, error) {
			<-release
			return copyNumber(change)
		})
		var asked sync.Map
		r.Cluster.Lose(func(_, _ *rig.Node, e *peerpb.Envelope) bool {
			if want := e.GetWantCut(); want != nil {
				asked.Store(want.Id, true)
			}
			return false
		})
		r.Write(rig.EventsOf("a", 1, 1))
		read := make(chan error, 1)
		go func() { read <- checkCoherent(r.Ctx, r.DB, 1) }()
		others := rig.Need(leat.Declare[seen](r.Ctx, r.Local, "others"))(r)
		for range 1100 {
			rig.Need(others.Append(r.Ctx, []seen{{}}))(r)
			time.Sleep(time.Millisecond)
		}
		rig.Same(r, "requests for a cut", countOf(&asked), 1)
		brief, cancel := context.WithTimeout(r.Ctx, time.Second)
		defer cancel()
		r.Refused(checkCoherent(brief, r.DB, 1), context.DeadlineExceeded)
		close(release)
		r.OK(<-read)
		rig.Same(r, "requests, with the one that was given up", countOf(&asked), 2)
	})
}

func countOf(set *sync.Map) (n int) {
	for range set.Range {
		n++
	}
	return n
}

func TestEveryNodeTellsThatTheLeaderLacksAFunction(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		own := r.Cluster.Follower()
		r.OK(leat.DeclareTransform(r.Ctx, own.DB, "copier", "events", "copies", copyNumber))
		r.Refused(leat.DeclareTransform(r.Ctx, own.DB, "copier", "events", "others", copyNumber), leat.ErrExists)
		copies := rig.Need(leat.Use[seen](r.Ctx, own.DB, "copies"))(r)
		f := rig.NewFollower(r, copies.Subscribe(r.Ctx))
		r.Write(rig.EventsOf("a", 1, 1))
		f.Until(func(step leat.Commit[seen]) bool { return step.Marker == leat.Stalled })
		time.Sleep(time.Second)
		for _, n := range r.Cluster.Nodes {
			r.Refused(rig.ErrorOf(n.Scan(r.Ctx, "copies")), leat.ErrStalled, "declared")
			const cause = "its Go function has not been declared on the node that leads"
			rig.Same(r, "the description", rig.Need(n.Describe(r.Ctx, "copier"))(r).Derived.Stalled, cause)
			rig.Same(r, "the status", rig.Need(n.Status(r.Ctx))(r).Consumers[0].Stalled, cause)
		}
		r.Cluster.Elect(own)
		rig.Same(r, "rows before resumed", rig.RowsIn(f.UntilResumed()), []seen{{1}})
		expectNumbers(r, "copies", 1)
	})
}

func TestAStaleReadOfAViewNeedsNoLeader(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		own := r.Cluster.Follower()
		rig.Need(r.DB.Exec(r.Ctx, "CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM events"))(r)
		r.Write(rig.EventsOf("a", 1, 1))
		rig.Need(leat.Select[seen](r.Ctx, r.DB, "SELECT n FROM total"))(r)
		r.Write(rig.EventsOf("a", 2, 1)) // while the view's maintainer rests
		r.Scan()
		r.Cluster.Lose(func(*rig.Node, *rig.Node, *peerpb.Envelope) bool { return true })
		scan := &messages.Scan{Relation: messages.Target{Name: "total"}}
		pages := rig.Need(rig.Gather(blocking.Pages(r.Ctx, own.Host().Stale(), scan)))(r)
		rig.Same(r, "the total", rig.Need(messages.Decode[seen](pages[0]))(r), []seen{{2}})
	})
}

func TestAFollowerBacksUpAndRefusesTheCursorsOfTheCopy(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 2))
		r.Seal()
		r.Write(rig.EventsOf("a", 3, 1))
		dir := filepath.Join(r.TempDir(), "backup")
		rig.Need(r.DB.Backup(r.Ctx, dir))(r)
		copied := rig.New(r.T, dir)
		rig.Same(r, "rows", copied.Scan(), rig.EventsOf("a", 1, 3))
		foreign := copied.Write(rig.EventsOf("a", 4, 1)).Cursor
		r.Refused(rig.ErrorOf(rig.Gather(r.Events.Scan(r.Ctx, leat.After(foreign)))), leat.ErrDiverged)
	})
}

func TestAnErasureReachesAFollowersReaders(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		r.Write(append(rig.EventsOf("a", 1, 1), rig.EventsOf("b", 2, 1)...))
		const numbers = "SELECT n FROM events ORDER BY n"
		rig.Same(r, "before", rig.Need(leat.Select[seen](r.Ctx, r.DB, numbers))(r), []seen{{1}, {2}})
		snapshot := rig.Need(r.DB.Snapshot(r.Ctx))(r)
		defer snapshot.Close()
		f := r.FollowLive()
		rig.Need(r.Local.Erase(r.Ctx, "events", leat.Key("a")))(r)
		rig.Same(r, "after", rig.Need(leat.Select[seen](r.Ctx, r.DB, numbers))(r), []seen{{2}})
		r.Refused(rig.ErrorOf(leat.Select[seen](r.Ctx, snapshot, numbers)), leat.ErrClosed, "erasure")
		f.Until(func(step leat.Commit[rig.Event]) bool { return step.Marker == messages.Erased })
	})
}

func TestACommitKeepsItsTraceOnEveryNode(t *testing.T) {
	provider := sdk.NewTracerProvider()
	rig.InCluster(t, func(r *rig.Rig) {
		ctx, span := provider.Tracer("test").Start(r.Ctx, "request")
		defer span.End()
		rig.Need(r.Events.Append(ctx, rig.EventsOf("a", 1, 1)))(r)
		r.Cluster.Elect(r.Cluster.Follower())
		r.Reopen()
		for _, n := range r.Cluster.Nodes {
			for step, err := range n.Subscribe(r.Ctx, "events", leat.FromStart()) {
				r.OK(err)
				if step.Marker != "" {
					continue
				}
				if !strings.Contains(step.TraceParent, trace.SpanContextFromContext(ctx).TraceID().String()) {
					r.Errorf("the commit has the traceparent %q", step.TraceParent)
				}
				break
			}
		}
	}, leat.WithTracerProvider(provider))
}
