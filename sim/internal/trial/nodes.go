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

// maxNodes bounds the nodes of a whole trial, so that one new client's write can expire the tickets of them all.
const maxNodes = 12

// network is a trial's nodes, if it has any.
type network struct {
	remoteShare float64 // the share of new clients and requests that are on nodes
	backlog     int     // how many requests may wait on the network before the trial waits too
	patience    time.Duration
	nodes       []*node // all that there have been
	active      []*node
	// abandoned has the finished function of each request that its node has given up, and the store may still have.
	abandoned []func()

	expired      timeline.Moment // the last use of any tickets that are known to have expired
	dropsSent    int
	faultsAtBoot int // the machine's TotalFaults when the current process began
	// Each of these is the ID of the last request that was sent before the end of a process whose writes could
	// fail, that had a damaged file, or that was closing. A node may hear of that only after the next boot.
	lastWritesMayFail, lastDamaged, lastClosing uint64
}

// node is a computer whose clients reach the store over the network.
type node struct {
	*machine.Node
	writers []*client
	window  int
	leaving bool // it has been told to close its client

	waiting, mostWaiting int // its unanswered requests that should be answered soon: now, and at most
}

// chooseNetwork gives a third of trials a network, and returns what they may do to it.
func (t *trial) chooseNetwork() []action {
	if !t.oneIn(3) {
		return nil
	}
	t.remoteShare = pick(t, 0.3, 0.7, 1)
	t.backlog = pick(t, 3, 15, 60)
	t.patience = pick(t, 150*time.Millisecond, 5*time.Second, time.Minute, time.Minute)
	options := link.ServerOptions{Tuning: link.Tuning{
		FrameBytes:  pick(t, 16, 60, 200, 200, 1000, 256<<10),
		Beat:        pick(t, 3*time.Millisecond, 40*time.Millisecond, 2*time.Second),
		SilentBeats: pick(t, 2, 6),
	}}
	if t.limits.Queue > 0 {
		options.Queries = 2
	}
	t.Connect(options, pick(t, 10*time.Microsecond, 100*time.Microsecond, options.Tuning.Beat/20))
	return []action{
		{t.partition, 2}, {t.interrupt, 3}, {t.sometimes(t.expireTickets), 2}, {t.sometimes(t.replaceNode), 2},
	}
}

func (t *trial) addNode() *node {
	n := &node{window: pick(t, 300, 5000, 1<<20)}
	n.Node = t.Network.NewNode(link.ClientOptions{Patience: t.patience, Window: n.window, Queue: 4 * t.limits.Queue})
	for range 1 + t.Rand.IntN(2) {
		n.writers = append(n.writers, t.newClientOn(n))
	}
	t.nodes = append(t.nodes, n)
	t.active = append(t.active, n)
	return n
}

// somewhere returns where the next client is: on a node, or nil for the store's process.
func (t *trial) somewhere() *node {
	if t.remoteShare == 0 || t.Rand.Float64() >= t.remoteShare {
		return nil
	}
	return pick(t, t.active...)
}

func (t *trial) partition() {
	n := pick(t, t.active...)
	lasts := pick(t, time.Millisecond, t.Network.Silence(), t.Network.Silence(), t.patience)
	way := pick(t, "from a node", "to a node", "both ways")
	t.Trace.Count("fault: partition " + way)
	n.Partition(way != "to a node", way != "from a node", time.Duration(t.Rand.Int64N(int64(2*lasts))))
}

// advanceBy lets so many steps or timers go by.
func (t *trial) advanceBy(steps int) {
	for steps > 0 && !t.Down() && t.advance() {
		steps--
	}
}

// interrupt breaks a node's connection while the store is slow, so that the node's next connection finds the
// work of this one still in progress.
func (t *trial) interrupt() {
	for range 50 {
		if t.Delay(pick(t, 20*time.Millisecond, 2*t.Network.Silence())) {
			break
		}
		t.advanceBy(1)
	}
	t.Trace.Count("fault: short break")
	pick(t, t.active...).Partition(true, true, pick(t, 100*time.Microsecond, 2*time.Millisecond))
}

// expireTickets has a day go by on the server's clock while a node's answers are lost.
// The write of a new node then expires the first one's tickets.
func (t *trial) expireTickets() {
	if len(t.nodes) == maxNodes {
		return
	}
	pick(t, t.active...).Partition(false, true, t.Network.Silence())
	t.advanceBy(50)
	t.Clock.Shift(journal.TicketLife + time.Hour)
	if g := t.stream(); g != nil && !t.Down() {
		t.send(t.addNode().writers[0], t.usualWrite(g))
	}
}

func (t *trial) replaceNode() {
	if len(t.nodes) < maxNodes {
		t.retireNode(pick(t, t.active...), t.oneIn(3))
		t.addNode()
	}
}

// retireNode has a node close its client, or vanish.
func (t *trial) retireNode(n *node, closes bool) {
	t.active = slices.DeleteFunc(t.active, func(other *node) bool { return other == n })
	n.leaving = closes
	if closes {
		t.Trace.Count("path: a node closes its client")
		n.Client.Shutdown()
		return
	}
	t.Trace.Count("fault: vanishing node")
	n.Vanish()
	t.forgetClients(n)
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

// waitForNetwork lets the nodes work off their backlog. Otherwise most of a trial would be sent during one short break.
func (t *trial) waitForNetwork() {
	behind := func(n *node) bool { return n.waiting > t.backlog }
	for range 100 {
		if t.Down() || !slices.ContainsFunc(t.active, behind) || !t.advance() {
			return
		}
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
	if t.oneIn(3) {
		first, second = second, first
	}
	first()
	t.advanceBy(pick(t, 0, 10, 300))
	second()
	if t.oneIn(5) {
		spent, cancel := context.WithCancel(context.Background())
		cancel()
		_ = server.Shutdown(spent) // which breaks what connections remain
	}
}

// stayDown lets the nodes find for a while that the machine is off.
func (t *trial) stayDown() {
	if len(t.nodes) > 0 {
		for n := pick(t, 0, 0, 20, 200); n > 0 && t.advance(); {
			n--
		}
	}
	if t.WritesMayFail || t.EntryRefused {
		t.lastWritesMayFail = uint64(t.sent)
	}
	if t.Damaged {
		t.lastDamaged = uint64(t.sent)
	}
	if t.closing {
		t.lastClosing = uint64(t.sent)
	}
	t.finishAbandoned() // a new process takes no frame of an earlier connection
}

// booted notes what is new in a process, and starts the first nodes.
func (t *trial) booted() {
	t.faultsAtBoot = t.TotalFaults
	for _, c := range t.clients {
		c.window = max(c.window, t.Tuning.WindowBytes)
	}
	if t.Network != nil && len(t.nodes) == 0 {
		for range 1 + t.Rand.IntN(3) {
			t.addNode()
		}
	}
}

// finishAbandoned is called once the store cannot still have any request that a node has given up.
func (t *trial) finishAbandoned() {
	for _, finished := range t.abandoned {
		finished()
	}
	t.abandoned = nil
}
