package trial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// Operations is how many requests a trial sends before it lets the store settle.
const Operations = 500

// guarantee names what a check is for.
type guarantee string

const (
	durable      guarantee = "Durable"
	atomic       guarantee = "Atomic"
	ordered      guarantee = "Ordered"
	seamless     guarantee = "Seamless"
	routed       guarantee = "Routed"
	fresh        guarantee = "Fresh"
	coherent     guarantee = "Coherent"
	isolated     guarantee = "Isolated"
	terminal     guarantee = "Terminal"
	honest       guarantee = "Honest"
	serializable guarantee = "Serializable"
	timely       guarantee = "Timely"
	unique       guarantee = "Unique"
	shared       guarantee = "Shared work"
	terms        guarantee = "A write's terms"
	checked      guarantee = "Defaults and checks"
	erased       guarantee = "Erased"
	archived     guarantee = "Archived"
	liveness     guarantee = "Liveness"
	truthful     guarantee = "Status"
)

// trial is the state of one run: the machine, what its clients have learnt, and what they are doing.
type trial struct {
	*machine.Machine
	model
	limits  messages.Limits
	names   []string // of the streams that it may create
	actions []func() // a likelier action is in it more times
	sent    int      // requests so far, which also gives the order in which they were sent

	aboutUnique     bool
	aboutMigrations bool
	timerShare      float64 // of transactions, those that set or cancel a timer
	keylessHasKey   bool    // the table with no primary key has a routing key

	network
	clients       []*client
	subscriptions []*subscription
	snapshots     []*snapshot
	paused        []*transaction // open, and waiting for a turn
	queue         *queue         // set in a trial about workers
	claims        []*claims      // set in a trial about unique values
	rules         *rules         // set in a trial about defaults and checks
	changing      []*changing    // set in a trial about migrations, once they are made
	people        *people        // set in a trial about erasure
	archiving     *archiving     // set in a trial whose store has an archive
	answering     *exchange      // the one whose reply is being checked

	// These are of the current process.
	writers []*client
	closing bool
	idle    bool // every message and timer was handled before the requests now on their way
}

func newTrial(seed uint64, trace *machine.Trace) *trial {
	t := &trial{Machine: machine.New(seed, trace), model: newModel()}
	t.aboutUnique, t.aboutMigrations = seed%24 == 11, seed%12 == 4
	if seed%24 == 7 {
		t.rules = new(rules)
	}
	if seed%24 == 23 {
		t.people = &people{byName: map[string]*person{}}
	}
	t.Planner, t.Checker = t, slowChecker{}
	t.Replicate = true
	return t
}

// Run runs one trial, and returns how many requests it sent and the first check that failed.
func Run(seed uint64, trace *machine.Trace) (int, error) {
	t := newTrial(seed, trace)
	t.choose()
	if seed%17 == 5 || seed%48 == 23 {
		t.chooseArchive()
	}
	t.reboot()
	pace := 1
	for t.sent < Operations && t.Failure() == nil {
		if t.oneIn(50) {
			pace = pick(t, 1, 4, 10, 40)
		}
		t.turn(pace)
	}
	t.finish()
	for _, n := range t.nodes {
		n.Vanish()
	}
	t.endRival()
	t.endArchiveReader()
	return t.sent, t.Failure()
}

// oneIn is true one time in n, at random.
func (t *trial) oneIn(n int) bool { return t.Rand.IntN(n) == 0 }

// pick returns one of some values at random. A value that is given twice is twice as likely.
func pick[T any](t *trial, values ...T) T { return machine.Pick(t.Rand, values...) }

// choose leaves out some faults and actions for the whole trial, and makes others common.
// Rare states come from such imbalance. Each trial has its own limits too.
func (t *trial) choose() {
	t.names = []string{"a", "b", "c"}[:1+t.Rand.IntN(3)]
	t.limits.Queue = pick[int64](t, 0, 0, 4000)
	t.limits.Commit = pick[int64](t, 0, 800)
	t.limits.TransactionTime = pick(t, 0, 400*time.Millisecond)
	t.Files = pick(t, 0, 0.5, 1)
	t.Odds = map[machine.Fault]float64{}
	t.chooseOdds(usualOdds)
	t.actions = []func(){t.append, t.create}
	for _, a := range append(t.chooseActions(), t.chooseNetwork()...) {
		t.actions = append(t.actions, slices.Repeat([]func(){a.do}, a.weight*pick(t, 0, 1, 1, 4))...)
	}
}

func (t *trial) chooseOdds(usual []faultOdds) {
	for _, f := range usual {
		t.Odds[f.fault] = f.odds * pick(t, 0, 0, 1.0, 3)
	}
}

type faultOdds struct {
	fault machine.Fault
	odds  float64
}

// usualOdds is a slice, and not a map, so that the draws for the faults come in one order.
var usualOdds = []faultOdds{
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
	case t.Journal.Stopped() != nil && !t.WritesMayFail:
		t.violate(liveness, "the disk and the committer are sound, yet %v", t.Journal.Stopped())
	case t.Journal.Stopped() != nil && t.oneIn(8):
		if t.Network != nil { // so that nodes meet the store in that state
			t.advanceBy(pick(t, 0, 300))
		}
		if !t.Down() {
			pick(t, t.close, t.Crash)()
		}
	default:
		pick(t, t.actions...)()
	}
	for n := t.Rand.IntN(pace + 1); n > 0 && t.Step(); {
		n--
	}
	t.waitForNetwork()
	t.checkNotAhead()
}

func (t *trial) reboot() {
	t.Crash()
	t.forgetClients(nil)
	t.stayDown()
	t.writers = nil
	t.closing = false
	for _, g := range t.generations {
		g.headAtBoot = g.head
	}
	t.Boot(t.limits)
	if t.Failure() != nil {
		return
	}
	for range 1 + t.Rand.IntN(4) {
		t.writers = append(t.writers, t.newClientOn(nil))
	}
	t.booted()
	t.list()
}

// settle runs the actors and the timers until nothing is left to do, or the process crashes.
// With a network, it stops once that is quiet or the server has closed, since nodes redial for ever.
func (t *trial) settle() {
	const (
		maxSteps = 2_000_000
		// After so many steps the network stops losing frames, so that the work can end.
		stepsWithFaults = 2000
	)
	n := t.Network
	if n != nil {
		n.MarkBusy()
		defer func() { n.Reliable = false }()
	}
	for i := range maxSteps {
		if n != nil && i == stepsWithFaults {
			n.Reliable = true
		}
		if t.closing {
			t.noteExpiry()
		}
		if t.Down() || t.Failure() != nil {
			return
		}
		if t.Step() {
			continue
		}
		if n != nil && isClosed(t.Store.Closed()) && isClosed(n.Server.Closed()) && len(t.StoreActors()) == 0 {
			return
		}
		t.restoreClock()
		if !t.Clock.Idle() {
			t.finishAbandoned()
			return
		}
	}
	t.violate(liveness, "the actors are still busy after %d steps", maxSteps)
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

// violate fails the trial, and names the guarantee that the store has broken.
func (t *trial) violate(g guarantee, format string, args ...any) {
	t.Fail(fmt.Errorf("%s: %s", g, fmt.Sprintf(format, args...)))
}
