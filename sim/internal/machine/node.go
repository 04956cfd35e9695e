package machine

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// Node is another computer, with one client of the machine's store. It outlasts the machine's crashes.
type Node struct {
	Name   string // its address, and so the peer of its subscribers
	Client *link.Client
	ID     uint64 // under which the store keeps its tickets
	// Outages rises whenever a timer finds that the node has had no working connection for as long as its patience.
	Outages int
	// Dialed is the store's moment when the node last began to connect.
	Dialed timeline.Moment

	machine  *Machine
	process  *process
	local    *call.Process // takes the requests of the node's actors to its client
	up, down *route
	dialer   *actor.PID
	jobs     []func() // what the client has given to other goroutines, and they have not begun

	conn     *link.Conn
	dials    int
	welcomes map[uint64]uint64 // by connection, the bytes from the server that end with its welcome
	worked   time.Duration     // when a connection was last seen to work
}

// NewNode starts a node. It sets the options' Dial and Tuning itself.
func (n *Network) NewNode(options link.ClientOptions) *Node {
	m := n.machine
	node := &Node{
		Name:     fmt.Sprint("node", len(n.routes)/2),
		machine:  m,
		process:  new(process),
		welcomes: map[uint64]uint64{},
		worked:   m.Clock.Elapsed(),
	}
	server := n.addRoutes(node)

	var dialer *link.ActorDialer
	m.within(node.process, func() { dialer = link.NewActorDialer(m.System, server) })
	options.Dial = func(conn *link.Conn) {
		node.conn = conn
		node.dials++
		node.Dialed = m.Store.Moment()
		dialer.Dial(conn)
	}
	options.Tuning = n.options.Tuning
	options.Tuning.Go = node.startJob
	options.Tuning.Random = func() uint64 {
		random := m.Rand.Uint64() | 1
		if node.ID == 0 { // a client's first random number is its ID
			node.ID = random
		}
		return random
	}
	countOutage := func() {
		if m.Clock.Elapsed()-node.worked >= options.Patience {
			node.Outages++
		}
	}
	options.Tuning.Clock = linkClock{
		Clock: m.Clock, process: node.process, beat: options.Tuning.Beat, before: countOutage,
	}
	node.Client = link.NewClient(options)
	node.local = call.NewProcess(m.System, node.Client, messages.Limits{}.OrDefaults(), options.Window)
	return node
}

// addRoutes joins a node to the machine in both directions, and returns the PID by which the node knows the gateway.
func (n *Network) addRoutes(node *Node) *actor.PID {
	client := actor.NewPID(node.Name, "dialer")
	server := actor.NewPID("server of "+node.Name, link.GatewayName)
	node.up = &route{
		network: n, name: node.Name + " to the server", sent: node.noteOutbound,
		ends: func() (to, from *actor.PID) { return n.machine.process.ifAlive(n.gateway), client },
	}
	node.down = &route{
		network: n, name: "the server to " + node.Name, sent: node.noteInbound,
		ends: func() (to, from *actor.PID) { return node.process.ifAlive(node.dialer), server },
	}
	n.routes[server.Address] = node.up
	n.routes[client.Address] = node.down
	return server
}

// startJob has some work done by a routine. That may be an ingest's source, which may wait.
func (node *Node) startJob(work func()) {
	node.jobs = append(node.jobs, work)
	tasks{node.machine, node.process}.Go(node.work)
}

func (node *Node) work() {
	next := node.jobs[0]
	node.jobs = node.jobs[1:]
	next()
}

// noteInbound sees each frame for the node. A server's first packet is its welcome.
func (node *Node) noteInbound(frame *wire.Frame, _ *actor.PID) {
	if _, known := node.welcomes[frame.Nonce]; !known && len(frame.Data) > 0 {
		size, n := binary.Uvarint(frame.Data)
		node.welcomes[frame.Nonce] = size + uint64(n)
	}
}

// noteOutbound sees each frame from the node. One that acknowledges the welcome shows that its connection works.
func (node *Node) noteOutbound(frame *wire.Frame, dialer *actor.PID) {
	if welcome, known := node.welcomes[frame.Nonce]; known && frame.Received >= welcome {
		node.worked = node.machine.Clock.Elapsed()
	}
	node.dialer = dialer
}

// Store returns the PID by which the node's actors reach the store.
func (node *Node) Store() *actor.PID { return node.local.PID() }

// Spawn starts an actor on the node.
func (node *Node) Spawn(props *actor.Props) (pid *actor.PID) {
	node.machine.within(node.process, func() { pid = node.machine.System.Root.Spawn(props) })
	return pid
}

// Cuts returns how many of its connections have ended.
func (node *Node) Cuts() int {
	select {
	case <-node.conn.Done():
		return node.dials
	default:
		return node.dials - 1
	}
}

// Partition loses all that the node sends, or all that it is sent, or both, for some time.
func (node *Node) Partition(outbound, inbound bool, d time.Duration) {
	until := node.machine.Clock.Elapsed() + d
	if outbound {
		node.up.cutUntil = until
	}
	if inbound {
		node.down.cutUntil = until
	}
}

// Vanish ends the node with no word to the server. Its frames that are on their way still arrive.
func (node *Node) Vanish() {
	if node.process.dead {
		return
	}
	node.machine.end(node.process)
	// Nothing that it does now has any effect, but an ingest's source holds a coroutine until it is stopped.
	node.Client.Shutdown()
	for len(node.jobs) > 0 {
		node.work()
	}
}
