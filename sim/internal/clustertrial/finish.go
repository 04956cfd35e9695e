package clustertrial

import (
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

// finish stops the faults, requires the cluster to recover, and then reads everything from every node.
func (t *trial) finish() {
	t.healed = true
	t.stopFaults()
	t.advanceClocks()
	t.recover()
	if t.oneIn(3) { // so that what is read comes from the disks
		t.cutPower()
		t.recover()
	}
	t.await("sealing no longer fails", func() bool { return !slices.ContainsFunc(t.wanted(), (*node).sealingFails) })
	t.strict = true
	var direct []*client
	for _, n := range t.wanted() {
		c := t.newClient(link.ClientOptions{}, n.Member)
		w := t.newWrite(t.scraps, 1)
		t.commit(c, w, w.request())
		direct = append(direct, c)
	}
	t.await("a write through each node is answered", t.answered)
	// Until it has taken a write, a new leader may not have applied the commits that make more jobs.
	t.await("all timers have fired, and all jobs are done", t.caughtUp)
	for _, c := range direct {
		t.readAll(c)
	}
	t.await("a read from each node is answered", t.answered)
	t.await("all subscribers have caught up", func() bool {
		return !slices.ContainsFunc(t.subscribers, func(s *subscriber) bool { return s.at < s.stream.head })
	})
	t.compareReplicas()
	if t.objects != nil {
		t.checkArchive()
	}
	t.await("no node has a secret that was erased", t.allErased)
}

// advanceClocks sets each to the latest time that any has shown, so that all timers are due.
func (t *trial) advanceClocks() {
	var latest time.Time
	for _, n := range t.nodes {
		if n.Clock.Now(); n.Clock.Highest.After(latest) {
			latest = n.Clock.Highest
		}
	}
	for _, n := range t.nodes {
		n.Clock.Shift(latest.Add(time.Second).Sub(n.Clock.Now()))
	}
}

// recover keeps writing, since only a new entry shows that a node has caught up.
func (t *trial) recover() {
	next := t.now()
	t.await("all nodes are members, and all requests are answered", func() bool {
		behind := slices.ContainsFunc(t.wanted(), func(n *node) bool { return n.behind })
		if behind && t.answered() && t.now() > next {
			next = t.now() + election
			t.append()
		}
		return t.answered() && t.settled()
	})
}

// sealingFails reports whether the node may refuse writes, as it does until it has tried a failed seal again.
func (n *node) sealingFails() bool {
	if n.Down() || n.Node.Store() == nil {
		return false
	}
	return slices.ContainsFunc(n.Node.Store().Problems(), func(p messages.Problem) bool {
		return p.Kind == messages.ProblemSealFailed && strings.HasPrefix(p.Cause, "sealing failed")
	})
}

// caughtUp reports whether the leader has no timer and no job left.
func (t *trial) caughtUp() bool {
	leader := t.leader()
	if leader == nil || !t.answered() {
		return false
	}
	state := leader.Node.State()
	timers, err := state.Find(messages.Target{Name: messages.Timers})
	if err == nil {
		if rows, err := timers.Table().Current(); err != nil || rows.Len() > 0 {
			return false
		}
	}
	subscription, err := state.Lookup(messages.Target{Name: queue})
	return err != nil || state.DescribeDerived(subscription).Work.Pending == 0
}

// readAll reads every relation at one node, which must explain all that the clients were told.
func (t *trial) readAll(c *client) {
	t.checkSecrets(c)
	t.scanFrom(c, t.scraps, max(t.scraps.trimmed, 1), func([]storedRow) { t.checkStored(t.scraps) })
	t.scanFrom(c, t.events, 1, func(events []storedRow) {
		t.checkStored(t.events)
		t.checkTimers(events)
		t.checkCounter(c, events)
		if t.workers > 0 {
			t.checkEffects(c, events)
		}
		for _, output := range t.derived {
			t.checkDerived(c, output)
		}
	})
}

func (t *trial) checkStored(s *stream) {
	for _, w := range t.writes {
		if w.stream == s && w.acknowledged && w.first == 0 {
			t.violate(durable, "%s was acknowledged, and is not stored", w)
		}
	}
}

func (t *trial) checkTimers(events []storedRow) {
	for i, r := range events {
		if w := t.writes[r.Tag]; r.At.Before(w.due) {
			t.violate(timely, "%s was due at %v, and is stored at %v", w, w.due, r.At)
		} else if !w.due.IsZero() {
			t.Trace.Count("path: fired timer read")
		}
		if i > 0 && r.At.Before(events[i-1].At) {
			t.violate(ordered, "event %d has an earlier time than the one before it", r.Seq)
		}
	}
}

func (t *trial) checkCounter(c *client, events []storedRow) {
	var count int64
	for _, r := range events {
		if r.Count == 0 {
			continue
		}
		if count++; r.Count != count {
			t.violate(serializable, "transaction number %d made the counter %d", count, r.Count)
		}
	}
	readRows(t, c, &messages.Scan{Relation: counters}, func(rows []counter) {
		if got := append(rows, counter{})[0].Count; got != count {
			t.violate(atomic, "the counter is %d after %d transactions", got, count)
		}
	})
}

func (t *trial) checkEffects(c *client, events []storedRow) {
	var want []effect
	for _, r := range events {
		if r.Key == keys[0] {
			want = append(want, effect{r.Seq})
		}
	}
	readRows(t, c, &messages.Scan{Relation: effects}, func(got []effect) {
		if !slices.Equal(got, want) {
			t.violate(shared, "the jobs were %v, and their effects are %v", want, got)
		}
	})
}

func (t *trial) compareReplicas() {
	nodes := t.wanted()
	t.await("all nodes have applied the same entries", func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool {
			return n.Down() || n.Node.State().Entries() != nodes[0].Node.State().Entries()
		})
	})
	for _, n := range nodes[1:] {
		if t.Failure() != nil {
			return
		}
		if err := n.Differs(nodes[0].Member); err != nil {
			t.violate(replicas, "%s differs from %s: %v", n.Address, nodes[0].Address, err)
		}
	}
}
