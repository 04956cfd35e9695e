package machine

import (
	"fmt"
	"math"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
)

// Network joins the machine to [Node]s. It stands where Proto.Actor's remote would, between
// the real gateway and each client's real dialer.
type Network struct {
	// Server is of the machine's current process.
	Server *link.Server
	// Reliable suspends the faults that strike single frames.
	Reliable bool

	machine  *Machine
	options  link.ServerOptions
	latency  time.Duration
	gateway  *actor.PID
	routes   map[string]*route // by the address that they lead to
	lastBusy time.Duration     // when it last carried or lost anything but a heartbeat
}

// Connect gives the machine a network, on which this process and each later one serves its store.
// The options' tuning must have FrameBytes, Beat and SilentBeats. A frame takes about latency.
func (m *Machine) Connect(options link.ServerOptions, latency time.Duration) {
	// An ingest that outgrew UploadBytes would have the store's loader wait for the rest.
	options.Tuning.UploadBytes = math.MaxInt32
	options.Tuning.Random = m.Rand.Uint64
	n := &Network{machine: m, options: options, latency: latency, routes: map[string]*route{}}
	m.System.ProcessRegistry.RegisterAddressResolver(func(pid *actor.PID) (actor.Process, bool) {
		route, known := n.routes[pid.Address]
		return route, known
	})
	m.Network = n
	if !m.Down() {
		n.serve()
	}
}

func (n *Network) serve() {
	m, options := n.machine, n.options
	options.Tuning.Clock = linkClock{Clock: m.Clock, process: m.process, beat: options.Tuning.Beat}
	n.Server = link.NewServer(m.Store, options)
	var err error
	if n.gateway, err = link.SpawnGateway(m.System, n.Server, call.Owner); err != nil {
		m.Fail(fmt.Errorf("the store cannot be served: %w", err))
	}
}

// Silence returns how long it may take either end of a connection to notice that the other is gone.
func (n *Network) Silence() time.Duration {
	return time.Duration(n.options.Tuning.SilentBeats+2) * n.options.Tuning.Beat
}

// MarkBusy makes the network count as busy, until it has next been quiet for long enough.
func (n *Network) MarkBusy() { n.lastBusy = n.machine.Clock.Elapsed() }

// quiet reports whether only heartbeats have passed for so long that each end knows how it stands.
func (n *Network) quiet() bool { return n.machine.Clock.Elapsed() > n.lastBusy+n.Silence() }

// strikes is [Machine.chance] for a frame, which may be on its way while the machine is down.
// Small frames are spared more often, or nothing long would ever arrive.
func (n *Network) strikes(f Fault) bool {
	m := n.machine
	odds := m.Odds[f] * min(float64(n.options.Tuning.FrameBytes)/400, 1)
	if n.Reliable || odds == 0 || m.Rand.Float64() >= odds {
		return false
	}
	m.Trace.Count("fault: " + string(f))
	return true
}

// holdTime returns a random time to hold a frame back. That may be less than the next frame takes, or so long
// that the connection is given up.
func (n *Network) holdTime() time.Duration {
	r := n.machine.Rand
	longest := Pick(r, 3*n.latency, 20*time.Millisecond, n.options.Tuning.Beat, 2*n.Silence())
	return time.Duration(r.Int64N(int64(longest)))
}

// linkClock is the clock of one process's connections.
type linkClock struct {
	*Clock
	process *process
	beat    time.Duration
	before  func() // if set, it is called before each timer
}

func (c linkClock) AfterFunc(d time.Duration, f func()) {
	kind := work
	if d == c.beat {
		kind = beat
	}
	c.set(d, timer{process: c.process, kind: kind, fire: func() {
		if c.before != nil {
			c.before()
		}
		f()
	}})
}
