package cluster_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

func (r *rig) reportOf(address string) (status messages.Status) {
	r.connect(link.ClientOptions{Stale: true}, address, func(c client) {
		status = must(blocking.Ask[messages.Status](c.Context(), c.link, new(messages.ReadStatus)))
	})
	return status
}

func kindsOf(status messages.Status) (kinds []messages.ProblemKind) {
	for _, p := range status.Problems {
		kinds = append(kinds, p.Kind)
	}
	return slices.Compact(kinds)
}

func TestAStatusShowsRolesLagAndALostMajority(t *testing.T) {
	withThree(t, func(r *rig) {
		time.Sleep(10 * time.Second) // in the bubble
		if s := r.reportOf("b"); !s.Ready || len(s.Problems) > 0 || s.Cluster.Find("a").Role != messages.RoleLeader {
			r.Fatalf("all is well, but b says %+v of %+v", s.Problems, s.Cluster)
		}
		r.through("a", func(c client) {
			for range 10 {
				c.add(5)
				time.Sleep(100 * time.Millisecond)
				for _, n := range r.reportOf("b").Cluster.Nodes {
					if n.LagEntries > 1 {
						r.Fatalf("every node keeps up, but b says %+v", n)
					}
				}
			}
		})
		r.setCut("c", true)
		r.through("a", func(c client) { c.add(4) })
		time.Sleep(3 * time.Second)

		s := r.reportOf("a")
		if c := s.Cluster.Find("c"); c.Reachable || c.LagEntries < 4 || c.Lag == 0 || c.Lag > 4*time.Second {
			r.Errorf("c lacks four commits of three seconds ago, but a says %+v", c)
		}
		if !s.Ready || !slices.Equal(kindsOf(s), []messages.ProblemKind{messages.ProblemNodeUnreachable}) {
			r.Errorf("a is ready: %v, with %+v", s.Ready, s.Problems)
		}
		if s := r.reportOf("c"); s.Ready || s.Cluster.Leader != "" || kindsOf(s)[0] != messages.ProblemNoMajority {
			r.Errorf("c is ready: %v, with %+v", s.Ready, s.Problems)
		}
	})
}

func TestSteppingDownAndRemovingAreSafeToRepeat(t *testing.T) {
	withThree(t, func(r *rig) {
		queries := func() uint64 {
			metrics := r.reportOf("a").Metrics
			isCount := func(m messages.Metric) bool { return m.Name == "leat_queries_total" }
			return uint64(metrics[slices.IndexFunc(metrics, isCount)].Value)
		}
		r.through("a", func(c client) {
			_, _ = call.Ask(c.Context(), c.link, &messages.Query{SQL: "SELECT 1"}) // it counts, though there is no SQL
			first := r.reportOf("a").Cluster.Leader
			must(call.Ask(c.Context(), c.link, &messages.StepDown{Node: first}))
			second := r.reportOf("a").Cluster.Leader
			must(call.Ask(c.Context(), c.link, &messages.StepDown{Node: first}))
			if last := r.reportOf("a").Cluster.Leader; second == first || last != second {
				r.Fatalf("the leaders were %s, %s and %s", first, second, last)
			}
			if got := queries(); got != 1 {
				r.Errorf("after a change of role, a has counted %d queries, and not 1", got)
			}

			removed := r.node(r.reportOf("a").Cluster.Find(second).Address)
			for range 2 {
				must(call.Ask(c.Context(), c.link, &messages.RemoveNode{Node: second}))
			}
			<-removed.Stopped()
			if nodes := r.reportOf("a").Cluster.Nodes; len(nodes) != 2 {
				r.Errorf("the members are %+v", nodes)
			}
			_, err := blocking.Ask[messages.Done](c.Context(), c.link, &messages.RemoveNode{Node: "a"})
			if !errors.Is(err, messages.ErrInvalid) {
				r.Errorf("an address in place of an id: %v", err)
			}
			reader := call.WithAccess(c.Context(), call.ReadOnly)
			_, err = blocking.Ask[messages.Done](reader, c.link, &messages.StepDown{Node: first})
			if !errors.Is(err, messages.ErrUnauthorized) {
				r.Errorf("a reader: %v", err)
			}
		})
	})
}

func TestANodeAnswersTheRequestToRemoveIt(t *testing.T) {
	for _, address := range []string{"a", "b"} { // the leader, and a follower
		t.Run(address, func(t *testing.T) {
			withThree(t, func(r *rig) {
				r.through(address, func(c client) {
					if err := blocking.RemoveNode(c.Context(), c.link, address); err != nil {
						r.Fatal(err)
					}
				})
				<-r.node(address).Stopped()
			})
		})
	}
}
