package clustertrial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/sim/internal/machine"
)

const (
	tick          = 10 * time.Millisecond
	electionTicks = 5
	election      = electionTicks * tick
	// faultyTime is how long faults go on for.
	faultyTime = 22 * election
)

// guarantee names what a check is for.
type guarantee string

const (
	durable      guarantee = "Durable"
	once         guarantee = "Exactly once"
	atomic       guarantee = "Atomic"
	ordered      guarantee = "Ordered"
	seamless     guarantee = "Seamless"
	fresh        guarantee = "Fresh"
	honest       guarantee = "Honest"
	conditions   guarantee = "Conditions"
	serializable guarantee = "Serializable"
	timely       guarantee = "Timely"
	derived      guarantee = "Views and transforms"
	shared       guarantee = "Shared work"
	erased       guarantee = "Erased"
	archived     guarantee = "Archived"
	oneLeader    guarantee = "One leader"
	replicas     guarantee = "Equal replicas"
	liveness     guarantee = "Liveness"
)

// trial is the state of one run.
type trial struct {
	*machine.Cluster
	operator
	workload
	features
	secrets []*secret

	bug        bug
	faults     []func()      // a likelier one is in it more times
	faultPause time.Duration // the longest between two
	agenda     []item        // soonest first
}

// item is something to do between steps, since no process may start inside one.
type item struct {
	at time.Duration
	do func()
}

// bug is what a test plants, to show that the checks can fail.
type bug struct {
	tune func(*trial) // changes what the trial has chosen
	// onCut is given each message of a leader that a partition cuts off.
	onCut func(from, to *machine.Member, e *peerpb.Envelope)
}

// Run runs one trial, and returns how many requests it sent and the first check that failed.
func Run(seed uint64, trace *machine.Trace) (int, error) { return run(seed, trace, bug{}) }

func run(seed uint64, trace *machine.Trace, planted bug) (int, error) {
	t := &trial{Cluster: machine.NewCluster(seed, trace), bug: planted}
	t.Planner, t.Sent = planner{}, t.observe
	t.choose()
	t.chooseFaults()
	if planted.tune != nil {
		planted.tune(t)
	}
	t.found()
	t.declare()
	t.beginFaults()
	t.beginWork()
	t.runUntil(faultyTime, func() bool { return false })
	t.finish()
	t.closeClients()
	return t.sent, t.Failure()
}

func (t *trial) choose() {
	t.size = pick(t, 3, 3, 5)
	t.Trace.Count(fmt.Sprintf("path: cluster of %d", t.size))
	t.rollsBack = t.oneIn(2)
	t.NodeTuning = cluster.DefaultTuning()
	tuning := &t.NodeTuning
	tuning.Tick, tuning.Election, tuning.Gossip = tick, electionTicks, 2
	tuning.Digest = pick(t, 2, 6) * electionTicks
	if t.damagesFiles = t.oneIn(3); t.damagesFiles {
		tuning.Recheck = 6 * electionTicks
	}
	tuning.Grace = 2 * electionTicks
	if t.rollsBack {
		tuning.Grace = 10 * electionTicks
	}
	tuning.MessageBytes = pick(t, 1, 500, tuning.MessageBytes)
	tuning.LogBytes = pick(t, 1500, 8000, tuning.LogBytes)
	tuning.ChunkBytes = pick(t, 700, tuning.ChunkBytes)
	t.LinkTuning = link.Tuning{FrameBytes: pick(t, 300, 64<<10), Beat: 2 * election, SilentBeats: 4}
	t.WindowBytes = pick(t, 500, 1<<20)
	t.Latency = pick(t, 100*time.Microsecond, tick/5)
	files := pick(t, 0, 0, 0.5, 1)
	for i := range t.size + 1 { // one is spare
		n := &node{Member: t.NewMember(string(rune('a' + i)))}
		n.Files, n.SyncTime = files, pick(t, 0, tick/10, tick/2)
		t.nodes = append(t.nodes, n)
	}
	if t.oneIn(10) {
		t.chooseArchive()
	}
}

// oneIn is true one time in n, at random.
func (t *trial) oneIn(n int) bool { return t.Rand.IntN(n) == 0 }

// pick returns one of some values at random. A value that is given twice is twice as likely.
func pick[T any](t *trial, values ...T) T { return machine.Pick(t.Rand, values...) }

// upTo returns a random time below one of some limits.
func (t *trial) upTo(limits ...time.Duration) time.Duration {
	return time.Duration(t.Rand.Int64N(int64(pick(t, limits...))))
}

// choice is something that a trial may do, and how often it usually does.
type choice struct {
	do     func()
	weight int
}

// mix leaves out some choices for the whole trial, and makes others common. Rare states come from such imbalance.
func (t *trial) mix(choices []choice) (mixed []func()) {
	for _, c := range choices {
		mixed = append(mixed, slices.Repeat([]func(){c.do}, c.weight*pick(t, 0, 1, 1, 4))...)
	}
	return mixed
}

func (t *trial) now() time.Duration { return t.Clock.Elapsed() }

// after puts something on the agenda.
func (t *trial) after(d time.Duration, do func()) {
	p := item{t.now() + d, do}
	at := slices.IndexFunc(t.agenda, func(other item) bool { return other.at > p.at })
	if at < 0 {
		at = len(t.agenda)
	}
	t.agenda = slices.Insert(t.agenda, at, p)
}

// untilHealed does something again and again, with pauses of up to some time.
func (t *trial) untilHealed(pause time.Duration, do func()) {
	t.after(t.upTo(pause), func() {
		if !t.healed {
			do()
			t.untilHealed(pause, do)
		}
	})
}

// runUntil runs the cluster and the agenda, and reports whether something came to hold within a time.
func (t *trial) runUntil(limit time.Duration, holds func() bool) bool {
	const stride = tick / 10 // by which an item may be late
	for end := t.now() + limit; t.now() < end && t.Failure() == nil; {
		if holds() {
			return true
		}
		t.RunFor(stride)
		for len(t.agenda) > 0 && t.agenda[0].at <= t.now() && t.Failure() == nil {
			next := t.agenda[0]
			t.agenda = t.agenda[1:]
			next.do()
		}
	}
	return false
}

// await requires something to come to hold, now that no fault strikes.
func (t *trial) await(what string, holds func() bool) {
	const patience = 150 * election
	if !t.runUntil(patience, holds) && t.Failure() == nil {
		t.violate(liveness, "gave up waiting until %s\n%s%s", what, t.describeNodes(), t.describePending())
	}
}

// violate fails the trial, and names the guarantee that the cluster has broken.
func (t *trial) violate(g guarantee, format string, args ...any) {
	t.Fail(fmt.Errorf("%s: %s", g, fmt.Sprintf(format, args...)))
}
