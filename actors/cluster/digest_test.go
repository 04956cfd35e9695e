package cluster_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// plantDifference has node b apply an entry that is not in the log, and starts it again.
func (r *rig) plantDifference() {
	const address = "b"
	r.stop(address)
	replica, stored, err := journal.OpenReplica(r.open(address), rand.Uint64())
	must(0, err)
	must(replica.Apply(op.Entry{Ops: []op.Op{&op.ForgetTickets{Client: 1}}}, nil))
	must(0, replica.Store(replica.Begin(), stored.Node))
	must(0, replica.Close())
	r.start(address)
}

func (r *rig) awaitEndByDigest(address string) {
	r.Helper()
	r.await(address+" to stop", func() bool { return r.node(address).Status().Halted != nil })
	r.stop(address)
	if err := r.tryStart(address); err == nil || !strings.Contains(err.Error(), "differed") {
		r.Errorf("starting it again: %v", err)
	}
}

func TestAFollowerThatDiffersFromTheMajorityStopsForGood(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(2) })
		r.plantDifference()
		r.awaitEndByDigest("b")
		r.expectRows(2)
	})
}

func TestALeaderThatDiffersFromTheMajorityStopsForGood(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(2) })
		r.stop("c")
		r.plantDifference()
		r.await("b to lead", func() bool {
			r.node("a").StepDown(r.node("a").Status().ID, func(error) {})
			return r.node("b").Status().Leader == r.node("b").Status().ID
		})
		r.start("c")
		r.awaitEndByDigest("b")
		r.connect(link.ClientOptions{}, "ac", func(c client) { c.add(1) })
		time.Sleep(time.Second)
		r.expectRows(3)
	})
}

func TestAFollowerThatDiffersFromItsLeaderWithNoMajorityRefusesReads(t *testing.T) {
	withThree(t, func(r *rig) {
		r.stop("c")
		r.plantDifference()
		time.Sleep(time.Minute) // in which b gives up waiting for c, and either is elected
		leader, follower := "a", "b"
		if s := r.node("b").Status(); s.Leader == s.ID {
			leader, follower = "b", "a"
		}
		for _, address := range r.running() {
			s := r.reportOf(address)
			if !s.Cluster.Find(follower).Differs || !slices.Contains(kindsOf(s), messages.ProblemNodeDiffers) {
				r.Errorf("%s has the problems %v, and sees %+v", address, s.Problems, s.Cluster)
			}
		}
		r.connect(link.ClientOptions{Patience: time.Second}, follower, func(c client) {
			if rows, err := c.tryCount(); !errors.Is(err, messages.ErrUnavailable) {
				r.Errorf("it read %d rows: %v", rows, err)
			}
		})
		r.through(leader, func(c client) { c.add(1) })
	})
}

func TestDigestsOfDifferentVersionsAreNotCompared(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setFilter(func(to string, e *peerpb.Envelope) bool {
			if digest := e.GetStanding().GetDigest(); digest != nil && (to == "b" || e.Address == "b") {
				digest.Version++
			}
			return true
		})
		r.plantDifference()
		time.Sleep(25 * time.Second)
		r.expectRows(0)
	})
}
