package sim

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/sim/internal/machine"
)

// Node is another computer, whose programs and actors reach the store as they would through leat.Connect. It
// outlasts the world's crashes. The network between them loses, delays, repeats and reorders
// frames, and those take time: run it with [World.Advance] or [Task.Wait].
//
// Only requests to [Node.Store] and their replies cross the network. Any other message arrives at once.
type Node struct {
	world *World
	node  *machine.Node
}

// NewNode starts a node.
func (w *World) NewNode() *Node {
	m := w.machine
	if m.Network == nil {
		tuning := link.Tuning{FrameBytes: 4096, Beat: 2 * time.Second, SilentBeats: 6}
		m.Connect(link.ServerOptions{Tuning: tuning}, time.Millisecond)
		for _, fault := range []machine.Fault{
			machine.LostFrame, machine.DelayedFrames, machine.OvertakenFrame, machine.RepeatedFrame,
		} {
			m.Odds[fault] = 0.02
		}
	}
	node := m.Network.NewNode(link.ClientOptions{Patience: time.Minute, Window: actors.DefaultTuning().WindowBytes})
	w.nodes = append(w.nodes, node)
	return &Node{w, node}
}

// Store returns the PID to which the node's actors send requests. It stays the same.
func (n *Node) Store() *actor.PID { return n.node.Store() }

// Spawn starts an actor on the node.
func (n *Node) Spawn(props *actor.Props) *actor.PID { return n.node.Spawn(props) }

// Partition cuts the node off for some time. Its requests wait for a minute, and then fail.
func (n *Node) Partition(d time.Duration) { n.node.Partition(true, true, d) }

// Vanish ends the node and all that runs on it, with no word to the store.
func (n *Node) Vanish() { n.node.Vanish() }
