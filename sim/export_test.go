package sim

import (
	"time"

	"github.com/leatdb/leat/actors"
)

// Engine returns the store as a server has it.
func (w *World) Engine() *actors.Store { return w.machine.Store }

// SetPatience sets the real time for which a program may run without waiting.
func (w *World) SetPatience(d time.Duration) { w.machine.Patience = d }

// NewReliableNode returns a node whose calls no fault of the network can fail.
func (w *World) NewReliableNode() *Node {
	node := w.NewNode()
	w.machine.Network.Reliable = true
	return node
}
