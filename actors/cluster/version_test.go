package cluster_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

func TestARollingRestartUnderLoadLosesNothingAndTheDigestsAgree(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.tuning.Digest = 5
		r.start("a")
		r.start("b", "a")
		r.start("c", "a")
		r.awaitVoters(3)
		r.connect(link.ClientOptions{}, "abc", func(c client) {
			c.create()
			var writers sync.WaitGroup
			for range 2 {
				writers.Go(func() {
					for n := range 40 {
						must(c.tryAppend(n))
						time.Sleep(300 * time.Millisecond)
					}
				})
			}
			for _, address := range r.running() {
				c.seal()
				r.stop(address)
				time.Sleep(time.Second)
				r.start(address)
				r.awaitVoters(3)
				time.Sleep(2 * time.Second)
			}
			writers.Wait()
		})
		time.Sleep(2 * time.Second)
		r.expectRows(80)
		if s := r.reportOf("a"); len(s.Problems) > 0 || s.Cluster.Version != op.Version {
			r.Errorf("a says %+v of %+v", s.Problems, s.Cluster)
		}
	})
}

func (r *rig) awaitUnsupported(address string) {
	r.Helper()
	r.await(address+" to stop", func() bool { return r.node(address).Status().Halted != nil })
	if halted := r.node(address).Status().Halted; !errors.Is(halted, messages.ErrUnsupported) {
		r.Errorf("it stopped with %v", halted)
	}
}

func TestANodeStopsAtAnEntryOfALaterVersionAndItsClientsMoveOn(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(1) })
		r.expectRows(1)
		r.setFilter(func(to string, e *peerpb.Envelope) bool {
			for _, entry := range e.GetRaft().GetEntries() {
				if to == "b" && entry.GetType() == raftpb.EntryNormal && len(entry.GetData()) > 10 {
					entry.Data = append(entry.Data, 1<<3, op.Version+1) // a field's last value counts
				}
			}
			return true
		})
		r.through("a", func(c client) { c.add(1) })
		r.awaitUnsupported("b")
		r.connect(link.ClientOptions{}, "ab", func(c client) { c.add(1) })

		r.stop("b")
		r.start("b") // it still has the entry, for a later version to apply
		r.awaitUnsupported("b")
	})
}

func TestAJoinerThatIsTooOldIsRefused(t *testing.T) {
	withThree(t, func(r *rig) {
		var told atomic.Bool
		r.setFilter(func(_ string, e *peerpb.Envelope) bool {
			if e.GetJoin() != nil {
				e.GetJoin().Version = op.Version - 1
			}
			told.CompareAndSwap(false, e.GetNotice().GetVersion() == op.Version)
			return true
		})
		r.start("d", "b")
		r.awaitUnsupported("d")
		if members := r.node("a").Status().Members; len(members) != 3 || !told.Load() {
			r.Errorf("the members are %+v", members)
		}
	})
}
