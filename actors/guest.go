package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

// guest is the sink of an actor's request. It earns credit for the actor with no code
// of the actor's own: every so often it sends Proto.Actor's Touch, which any actor
// answers by itself, and only once it has handled what came before.
type guest struct {
	door      *Door
	to        *actor.PID
	writer    string
	id        uint64
	call      Prepared
	number    uint32
	unwatched bool
	unprobed  int
	probes    []int // the weight that each unanswered Touch stands for; under door.mu

	// A future takes one reply, so a read's pages are gathered into one for it.
	pages    []*messages.Batch
	gathered int64
}

// gather returns what to send in a reply's place, or nil for nothing yet.
func (g *guest) gather(reply messages.Reply) messages.Reply {
	switch r := reply.(type) {
	case *messages.Page:
		limit := g.door.limits.Commit
		g.gathered += int64(len(r.Rows.Bytes()))
		if g.gathered > limit {
			g.call.End(messages.ErrTooLarge.Errorf("the result is over %d bytes, which is too much for a future: read it from an actor", limit))
		} else {
			g.pages = append(g.pages, r.Rows)
			g.call.Handled(Weight(r))
		}
		return nil
	case *messages.Done:
		if g.pages != nil && !r.Cancelled {
			return &messages.Page{ID: r.ID, Rows: messages.Concat(g.pages...)}
		}
	}
	return reply
}

func (g *guest) Deliver(reply messages.Reply, last bool) {
	d := g.door
	if last && g.number != 0 {
		d.dismiss(g)
	}
	process, alive := d.system.ProcessRegistry.Get(g.to)
	if !alive { // a dead letter would be logged with its rows
		if !last {
			g.call.Cancel()
		}
		return
	}
	if g.unwatched {
		reply = g.gather(reply)
		if reply == nil {
			return
		}
	}
	process.SendUserMessage(g.to, reply)
	if last {
		return
	}
	if g.unwatched {
		// A future is gone after one reply, and a Touch would replace that.
		if _, alive := d.system.ProcessRegistry.Get(g.to); !alive {
			g.call.Cancel()
			return
		}
	}
	g.unprobed += Weight(reply)
	if g.unprobed > d.window/4 {
		d.mu.Lock()
		g.probes, g.unprobed = append(g.probes, g.unprobed), 0
		d.mu.Unlock()
		from := &actor.PID{Address: d.pid.Address, Id: d.pid.Id, RequestId: g.number}
		process.SendUserMessage(g.to, &actor.MessageEnvelope{Message: &actor.Touch{}, Sender: from})
	}
}
