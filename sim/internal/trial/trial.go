// Package trial tests a store in the simulator: clients do random things to it while
// faults strike, and everything that they are told is held against a model.
//
// The checks see only what a client sees. The model (model.go) is the facts that any
// client has been told, which may never change. reading.go holds each read and
// subscription to those facts, and verdict.go replays each stream's commits, one at a
// time, to see that each was allowed where it stands.
//
// In some trials clients are on other nodes (nodes.go). The same checks hold for them, and
// excuses.go has the few further reasons for which their requests may fail.
package trial

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// Operations is how many requests a trial sends before it lets the store settle.
const Operations = 500

// guarantee names what a check is for.
type guarantee string

const (
	durable  guarantee = "Durable"
	atomic   guarantee = "Atomic"
	ordered  guarantee = "Ordered"
	seamless guarantee = "Seamless"
	routed   guarantee = "Routed"
	fresh    guarantee = "Fresh"
	coherent guarantee = "Coherent"
	isolated guarantee = "Isolated"
	terminal guarantee = "Terminal"
	honest   guarantee = "Honest"
	terms    guarantee = "A write's terms"
	liveness guarantee = "Liveness"
)

type trial struct {
	*machine.Machine
	model
	r       *rand.Rand
	limits  messages.Limits
	names   []string
	actions []func() // each as many times as it is likely
	sent    int      // requests so far; also the clock by which sends are ordered

	network
	clients       []*client
	subscriptions []*subscription
	snapshots     []*snapshot
	answering     *call

	// Of the current process:
	writers []*client
	closing bool
	idle    bool // every message and timer was handled before the requests now on their way
}

// Run runs one trial, and returns how many requests it sent and the first check that failed.
func Run(seed uint64, trace *machine.Trace) (int, error) {
	m := machine.New(seed, trace)
	t := &trial{Machine: m, r: m.Rand}
	m.Planner, m.Replicate = t, true
	t.creates, t.texts = map[string]int{}, map[string]*query{}
	t.choose()
	t.reboot()
	for pace := 1; t.sent < Operations && t.Failure() == nil; {
		if t.r.IntN(50) == 0 {
			pace = machine.Pick(t.r, 1, 4, 10, 40)
		}
		t.turn(pace)
	}
	t.finish()
	for _, n := range t.nodes {
		n.Vanish()
	}
	return t.sent, t.Failure()
}

// choose leaves out some faults and actions for the whole trial, and makes others common.
// Rare states come from such imbalance.
func (t *trial) choose() {
	t.names = []string{"a", "b", "c"}[:1+t.r.IntN(3)]
	t.limits.Queue = machine.Pick[int64](t.r, 0, 0, 4000)
	t.limits.Commit = machine.Pick[int64](t.r, 0, 800)
	t.Files = machine.Pick(t.r, 0, 0.5, 1)
	t.Odds = map[machine.Fault]float64{}
	for _, f := range usualOdds {
		t.Odds[f.fault] = f.odds * machine.Pick(t.r, 0, 0, 1.0, 3)
	}
	t.actions = []func(){t.append, t.create}
	for _, a := range append(t.repertoire(), t.chooseNetwork()...) {
		t.actions = append(t.actions, slices.Repeat([]func(){a.do}, a.weight*machine.Pick(t.r, 0, 1, 1, 4))...)
	}
}

var usualOdds = []struct {
	fault machine.Fault
	odds  float64
}{
	{machine.CrashAnywhere, 0.0003},
	{machine.CrashInWrite, 0.004},
	{machine.CrashInSync, 0.012},
	{machine.CrashInRecovery, 0.03},
	{machine.CrashInFile, 0.003},
	{machine.FailedFileRead, 0.0005},
	{machine.DamagedFile, 0.0003},
	{machine.FailedWrite, 0.002},
	{machine.FailedSync, 0.008},
	{machine.FailedRead, 0.02},
	{machine.FullDisk, 0.002},
	{machine.FlippedBit, 0.1},
	{machine.TornTransaction, 0.2},
	{machine.ActorPanic, 0.001},
	{machine.ClockJump, 0.01},
	{machine.ClockStepBack, 0.02},
	{machine.LostFrame, 0.004},
	{machine.DelayedFrames, 0.004},
	{machine.OvertakenFrame, 0.004},
	{machine.RepeatedFrame, 0.02},
	{machine.EchoedConnection, 0.15},
}

// turn does one thing, then lets the actors take up to so many steps.
func (t *trial) turn(pace int) {
	switch {
	case t.Down():
		t.reboot()
	case t.Journal.Stopped() != nil && !t.Crippled:
		t.violate(liveness, "the disk and the committer are sound, yet %v", t.Journal.Stopped())
	case t.Journal.Stopped() != nil && t.r.IntN(8) == 0:
		if t.Network != nil { // so that nodes meet the store in that state
			t.runOn(machine.Pick(t.r, 0, 300))
		}
		if !t.Down() {
			machine.Pick(t.r, t.close, t.Crash)()
		}
	default:
		machine.Pick(t.r, t.actions...)()
	}
	for n := t.r.IntN(pace + 1); n > 0 && t.Step(); {
		n--
	}
	t.keepUp()
}

func (t *trial) reboot() {
	t.Crash()
	t.bury(nil)
	t.stayDown()
	t.writers, t.closing = nil, false
	for _, g := range t.generations {
		g.headAtBoot = g.head
	}
	t.Boot(t.limits)
	if t.Failure() != nil {
		return
	}
	for range 1 + t.r.IntN(4) {
		t.writers = append(t.writers, t.newClientOn(nil))
	}
	t.booted()
	t.list()
}

// settle runs the actors and the timers until nothing is left to do, or the process crashes.
// A network has that once it is quiet, or once the server has closed: nodes knock for ever.
func (t *trial) settle() {
	const patience, foulWeather = 2_000_000, 2000
	n := t.Network
	if n != nil {
		n.Stir()
		defer func() { n.Fair = false }()
	}
	for i := range patience {
		if n != nil && i == foulWeather {
			n.Fair = true
		}
		if t.closing {
			t.noteExpiry()
		}
		switch {
		case t.Down() || t.Failure() != nil:
			return
		case t.Step():
		case n != nil && isClosed(t.Store.Closed()) && isClosed(n.Server.Closed()) && len(t.StoreActors()) == 0:
			return
		case !t.Clock.Idle():
			t.endLingering()
			return
		}
	}
	t.violate(liveness, "the actors are still busy after %d steps", patience)
}

// close shuts the store down while requests are in flight and consumers are stalled.
func (t *trial) close() {
	t.Trace.Count("path: close under load")
	t.closing = true
	t.shutDown()
	t.append()
	t.settle()
	if t.Down() {
		return
	}
	if !isClosed(t.Store.Closed()) {
		t.violate(liveness, "the store does not close")
	}
	t.resumeAll()
	t.settle()
	if left := t.StoreActors(); !t.Down() && len(left) > 0 {
		t.violate(liveness, "a closed store leaves actors behind: %v", left)
	}
	t.checkAnswered(liveness, true)
	t.Crash()
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// finish stops the faults, and checks that all comes right.
func (t *trial) finish() {
	t.remoteShare = 0 // audits must not fail
	t.Calm()
	if t.Failure() == nil && !t.Down() {
		t.settle()
		t.checkAnswered(isolated, false)
		t.audit()
		t.checkCaughtUp(isolated)
		t.resumeAll()
		t.settle()
		t.checkAnswered(liveness, false)
		t.checkCaughtUp(liveness)
		t.checkFollowers()
		t.checkHeld()
		if t.Troubles == 0 && len(t.snapshots) == 0 {
			t.checkFiles()
		}
		machine.Pick(t.r, t.close, t.Crash)()
	}
	t.reboot()
	if t.Failure() != nil {
		return
	}
	t.settle()
	t.checkLog() // a sweep that was cut short must not wait for a write
	t.reviveAll()
	t.checkDerived()
	t.audit()
	for _, g := range t.generations {
		if !g.dropped {
			t.send(t.writers[0], t.newWrite(g, 1))
		}
	}
	t.audit()
	t.finishNetwork()
	t.checkFiles()
	t.close()
	t.verdict()
}

// audit learns every row of every stream that exists.
func (t *trial) audit() {
	t.settle()
	t.idle = t.Journal.Stopped() == nil
	t.list()
	t.settle()
	t.idle = false
	for _, g := range t.generations {
		if !g.dropped {
			t.read(t.newClient(), g, nil, everything, &messages.Scan{})
		}
	}
	for _, k := range t.keyed {
		t.catchUpOn(k)
	}
	t.settle()
}

// checkFiles runs when nothing is being read or written.
func (t *trial) checkFiles() {
	if t.Failure() != nil {
		return
	}
	if present, listed := t.FileNames(), slices.Sorted(slices.Values(t.Journal.State().FileNames())); !slices.Equal(present, listed) {
		t.violate(liveness, "the disk has the files %v, and the store lists %v", present, listed)
	}
}

func (t *trial) violate(g guarantee, format string, args ...any) {
	t.Fail(fmt.Errorf("%s: %s", g, fmt.Sprintf(format, args...)))
}
