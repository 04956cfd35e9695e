package trial

import (
	"context"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/sim/internal/machine"
)

// maxNodes bounds those of a whole trial. One new client expires the tickets of as many.
const maxNodes = 12

// network is a trial's nodes, if it has any.
type network struct {
	remoteShare float64 // of new clients and requests
	backlog     int     // how many requests may wait on the network before the trial waits too
	patience    time.Duration
	nodes       []*node // all that there have been
	active      []*node
	// lingering has the over of each call that its node has given up, and the store may not have.
	lingering []func()

	expired       timeline.Moment // the last use of any tickets that are known to have expired
	dropsSent     int
	mishapsAtBoot int
	// The last request that was sent before the end of a process that was so.
	lastCrippled, lastDamaged, lastClosing uint64
}

// node is a computer whose clients reach the store over the network.
type node struct {
	*machine.Node
	writers []*client
	window  int
	leaving bool

	waiting, mostWaiting int // requests that are not for long, and have no answer
}

// chooseNetwork gives a third of trials one, and returns what they may do to it.
func (t *trial) chooseNetwork() []action {
	if t.r.IntN(3) > 0 {
		return nil
	}
	t.remoteShare, t.backlog = machine.Pick(t.r, 0.3, 0.7, 1), machine.Pick(t.r, 3, 15, 60)
	t.patience = machine.Pick(t.r, 150*time.Millisecond, 5*time.Second, time.Minute, time.Minute)
	options := link.ServerOptions{Tuning: link.Tuning{
		FrameBytes:  machine.Pick(t.r, 16, 60, 200, 200, 1000, 256<<10),
		Beat:        machine.Pick(t.r, 3*time.Millisecond, 40*time.Millisecond, 2*time.Second),
		SilentBeats: machine.Pick(t.r, 2, 6),
	}}
	if t.limits.Queue > 0 {
		options.Queries = 2
	}
	t.Connect(options, machine.Pick(t.r, 10*time.Microsecond, 100*time.Microsecond, options.Tuning.Beat/20))
	return []action{{t.partition, 2}, {t.interrupt, 3}, {t.sometimes(t.oversleep), 2}, {t.sometimes(t.replaceNode), 2}}
}

func (t *trial) addNode() *node {
	n := &node{window: machine.Pick(t.r, 300, 5000, 1<<20)}
	n.Node = t.Network.NewNode(link.ClientOptions{Patience: t.patience, Window: n.window, Queue: 4 * t.limits.Queue})
	for range 1 + t.r.IntN(2) {
		n.writers = append(n.writers, t.newClientOn(n))
	}
	t.nodes, t.active = append(t.nodes, n), append(t.active, n)
	return n
}

// somewhere returns where the next client is: on a node, or nil for the store's process.
func (t *trial) somewhere() *node {
	if t.remoteShare == 0 || t.r.Float64() >= t.remoteShare {
		return nil
	}
	return machine.Pick(t.r, t.active...)
}

func (t *trial) partition() {
	n, lasts := machine.Pick(t.r, t.active...), machine.Pick(t.r, time.Millisecond, t.Network.Silence(), t.Network.Silence(), t.patience)
	way := machine.Pick(t.r, "from a node", "to a node", "both ways")
	t.Trace.Count("fault: partition " + way)
	n.Partition(way != "to a node", way != "from a node", time.Duration(t.r.Int64N(int64(2*lasts))))
}

// runOn lets so many steps or timers go by.
func (t *trial) runOn(steps int) {
	for steps > 0 && !t.Down() && t.advance() {
		steps--
	}
}

// interrupt breaks a node's connection while the store is slow, so that the next finds work of the last in progress.
func (t *trial) interrupt() {
	for i := 0; i < 50 && !t.Delay(machine.Pick(t.r, 20*time.Millisecond, 2*t.Network.Silence())); i++ {
		t.runOn(1)
	}
	t.Trace.Count("fault: short break")
	machine.Pick(t.r, t.active...).Partition(true, true, machine.Pick(t.r, 100*time.Microsecond, 2*time.Millisecond))
}

// oversleep has a day go by on the server's clock while a node's answers are lost. A new client then expires its tickets.
func (t *trial) oversleep() {
	if len(t.nodes) == maxNodes {
		return
	}
	machine.Pick(t.r, t.active...).Partition(false, true, t.Network.Silence())
	t.runOn(50)
	t.Clock.Shift(journal.TicketLife + time.Hour)
	if g := t.stream(); g != nil && !t.Down() {
		t.send(t.addNode().writers[0], t.usualWrite(g))
	}
}

func (t *trial) replaceNode() {
	if len(t.nodes) < maxNodes {
		t.retireNode(machine.Pick(t.r, t.active...), t.r.IntN(3) == 0)
		t.addNode()
	}
}

// retireNode has a node close its client, or vanish.
func (t *trial) retireNode(n *node, politely bool) {
	t.active = slices.DeleteFunc(t.active, func(other *node) bool { return other == n })
	n.leaving = politely
	if politely {
		t.Trace.Count("path: a node closes its client")
		n.Client.Shutdown()
		return
	}
	t.Trace.Count("fault: vanishing node")
	n.Vanish()
	t.bury(n)
}

// advance takes a step or, if there is none, waits for a timer.
func (t *trial) advance() bool {
	t.noteExpiry()
	if t.Step() {
		return true
	}
	wait, due := t.Clock.Next()
	t.Clock.Pass(wait)
	return due && t.Failure() == nil
}

// keepUp lets the network work. Otherwise most of a trial would be sent during one short break.
func (t *trial) keepUp() {
	behind := func(n *node) bool { return n.waiting > t.backlog }
	for i := 0; i < 100 && !t.Down() && slices.ContainsFunc(t.active, behind) && t.advance(); {
		i++
	}
}

// shutDown stops the server and the store, in either order.
func (t *trial) shutDown() {
	if t.Network == nil {
		t.Store.Shutdown()
		return
	}
	server := t.Network.Server
	first, second := server.Leave, t.Store.Shutdown
	if t.r.IntN(3) == 0 {
		first, second = second, first
	}
	first()
	t.runOn(machine.Pick(t.r, 0, 10, 300))
	second()
	if t.r.IntN(5) == 0 {
		spent, cancel := context.WithCancel(context.Background())
		cancel()
		_ = server.Shutdown(spent) // which breaks what connections remain
	}
}

// stayDown lets the nodes find for a while that the machine is off.
func (t *trial) stayDown() {
	if len(t.nodes) > 0 {
		for n := machine.Pick(t.r, 0, 0, 20, 200); n > 0 && t.advance(); {
			n--
		}
	}
	if t.Crippled {
		t.lastCrippled = uint64(t.sent)
	}
	if t.Damaged {
		t.lastDamaged = uint64(t.sent)
	}
	if t.closing {
		t.lastClosing = uint64(t.sent)
	}
	t.endLingering() // a new process takes no frame of an earlier connection
}

func (t *trial) booted() {
	t.mishapsAtBoot = t.Mishaps
	for _, c := range t.clients {
		c.window = max(c.window, t.Tuning.WindowBytes)
	}
	if t.Network != nil && len(t.nodes) == 0 {
		for range 1 + t.r.IntN(3) {
			t.addNode()
		}
	}
}

func (t *trial) endLingering() {
	for _, over := range t.lingering {
		over()
	}
	t.lingering = nil
}
