package machine

import (
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// scheduler runs real actors a message at a time, and routines from one wait to the next. The machines of a
// cluster share one.
type scheduler struct {
	mailboxes []*mailbox // of the actors that have not stopped
	ready     []*mailbox // those that may have a message
	running   *mailbox   // the innermost that is in a step
	waiters   []*waiter
	active    *Routine   // the innermost that is running, unless an actor's step is inside that
	ended     []*process // those that have yet to be unwound
	host      *process   // if set, it is where actors are being spawned
	depth     int
	serial    uint64
	timers    []timer // soonest first
	failure   error
}

// maxDepth bounds the steps that are in progress at once: see interleave.
const maxDepth = 3

// Step lets one actor handle one message, or one routine run until it waits, and reports whether any could.
// Those of nodes run even while the machine is down.
func (m *Machine) Step() bool {
	if m.failure != nil {
		return false
	}
	b, w := m.pick()
	if b == nil && w == nil {
		return false
	}
	outerActor, outerRoutine := m.running, m.active
	m.running, m.active = nil, nil
	m.depth++
	if w != nil {
		m.stepWaiter(w)
	} else {
		m.stepActor(b)
	}
	m.Clock.Pass(time.Duration(m.Rand.IntN(20)) * time.Microsecond)
	m.running, m.active = outerActor, outerRoutine
	m.depth--
	m.crashes(CrashAnywhere)
	m.unwind()
	return true
}

func (m *Machine) stepWaiter(w *waiter) {
	m.Trace.Mix(w.serial)
	m.Trace.Logf("%*s%s", 2*m.depth, "", w.name)
	m.unlist(w)
	w.step()
}

func (m *Machine) stepActor(b *mailbox) {
	m.Trace.Mix(b.serial)
	b.busy = true
	step := func() {
		b.step()
		b.busy = false
	}
	// A reader waits for the writes of its SQL statement, and a loader for its source.
	if m.NewSQL != nil && (b.role == "reader" || b.role == "loader") {
		m.resume(m.newRoutine(b.process, b.pid.Id, b, step))
		return
	}
	m.running = b
	step()
	m.running = nil
}

// Busy reports whether any actor or routine could take a step.
func (m *Machine) Busy() bool {
	canStep := func(b *mailbox) bool { return len(b.system)+len(b.user) > 0 && b.runnable() }
	return m.failure == nil &&
		(slices.ContainsFunc(m.ready, canStep) || slices.ContainsFunc(m.waiters, (*waiter).runnable))
}

// pick returns a mailbox or a waiter, or neither. It favours some heavily, and changes which now and then.
// Uniform choice would hardly ever let one fall far behind, which is when most races show.
func (m *Machine) pick() (box *mailbox, waiting *waiter) {
	m.ready = slices.DeleteFunc(m.ready, func(b *mailbox) bool {
		b.listed = len(b.system)+len(b.user) > 0
		return !b.listed
	})
	total := 0
	wins := func(weight *int) bool {
		if *weight == 0 || m.Rand.IntN(200) == 0 {
			*weight = Pick(m.Rand, 1, 30, 30, 300, 1000)
		}
		total += *weight
		return m.Rand.IntN(total) < *weight
	}
	for _, b := range m.ready {
		if b.runnable() && wins(&b.weight) {
			box = b
		}
	}
	for _, w := range m.waiters {
		if w.runnable() && wins(&w.weight) {
			box, waiting = nil, w
		}
	}
	return box, waiting
}

// interleave is called while an actor waits for the disk, and lets others run meanwhile.
func (m *Machine) interleave() {
	m.mayPanic()
	if m.running == nil || !m.running.ofStore || m.depth >= maxDepth {
		return
	}
	for n := Pick(m.Rand, 0, 0, 2, 12); n > 0 && m.Step(); {
		n--
	}
}

// Spawn starts an actor that is not the store's. Its descendants are simulated too.
func (m *Machine) Spawn(props *actor.Props) *actor.PID { return m.System.Root.Spawn(props) }

// within calls spawn, whose new actors belong to the process p.
func (m *Machine) within(p *process, spawn func()) {
	outer := m.host
	m.host = p
	spawn()
	m.host = outer
}

// current returns the process that a new actor belongs to.
func (m *Machine) current() *process {
	switch {
	case m.host != nil:
		return m.host
	case m.running != nil:
		return m.running.process
	case m.active != nil:
		return m.active.process
	}
	return m.process
}

// withSimulatedMailbox gives a simulated mailbox to each actor that is spawned.
// The store's own actors have one already.
func (m *Machine) withSimulatedMailbox(next actor.SpawnFunc) actor.SpawnFunc {
	return func(
		system *actor.ActorSystem, id string, props *actor.Props, parent actor.SpawnerContext,
	) (*actor.PID, error) {
		if !strings.HasPrefix(id, "leat-") {
			newMailbox := func() actor.Mailbox { return m.newMailbox("", false) }
			props = props.Clone(actor.WithMailbox(newMailbox), actor.WithSpawnMiddleware(m.withSimulatedMailbox))
		}
		return next(system, id, props, parent)
	}
}

// Stall stops an actor from handling messages, or lets it go on. It returns the messages that wait.
func (m *Machine) Stall(pid *actor.PID, stalled bool) []any {
	for _, b := range m.mailboxes {
		if b.pid.Id == pid.Id {
			b.stalled = stalled
			return b.user
		}
	}
	return nil
}

// Delay stalls one of the store's actors that has messages for some time, and reports whether there
// was one. Without this, every actor would be far quicker than the network.
func (m *Machine) Delay(d time.Duration) bool {
	busy := slices.DeleteFunc(slices.Clone(m.ready), func(b *mailbox) bool {
		return !b.ofStore || b.stalled || len(b.user) == 0
	})
	if len(busy) == 0 {
		return false
	}
	b := Pick(m.Rand, busy...)
	m.Trace.Count("fault: slow actor")
	b.stalled = true
	m.Clock.set(d, timer{process: b.process, fire: func() { b.stalled = false }})
	return true
}

// StoreActors returns the role of each of the store's actors that has not stopped.
func (m *Machine) StoreActors() []string {
	var roles []string
	for _, b := range m.mailboxes {
		if b.ofStore {
			roles = append(roles, b.role)
		}
	}
	return roles
}
