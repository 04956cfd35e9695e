package call

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// actorSink sends a request's replies to the actor that made it. It earns credit for the actor with no
// code of the actor's own: every so often it sends Proto.Actor's Touch, which any actor answers by
// itself, and only once it has handled what came before.
type actorSink struct {
	process *Process
	to      *actor.PID
	sender  string // to, as text
	id      uint64
	request Prepared

	// The rest is for a request that lasts.
	number    uint32 // names it in a Touch
	untouched int    // the weight of the replies since the last Touch
	touches   []int  // the weight that each unanswered Touch stands for; under process.mu

	// A future takes one reply, so a read's pages are gathered into one for it.
	isFuture  bool
	pages     []*messages.Batch
	pageBytes int64
}

func (s *actorSink) Deliver(reply messages.Reply, last bool) {
	if last && s.number != 0 {
		s.process.remove(s)
	}
	registry := s.process.system.ProcessRegistry
	to, alive := registry.Get(s.to)
	if !alive { // a dead letter would be logged with its rows
		if !last {
			s.request.Cancel()
		}
		return
	}
	if s.isFuture {
		reply = s.gather(reply)
	}
	if reply == nil {
		return
	}
	to.SendUserMessage(s.to, reply)
	if last {
		return
	}
	if s.isFuture {
		if _, alive := registry.Get(s.to); !alive { // it is gone after one reply, and a Touch would replace that
			s.request.Cancel()
			return
		}
	}
	s.untouched += Weight(reply)
	if s.untouched > s.process.window/4 {
		s.touch(to)
	}
}

func (s *actorSink) touch(to actor.Process) {
	p := s.process
	p.mu.Lock()
	s.touches, s.untouched = append(s.touches, s.untouched), 0
	p.mu.Unlock()
	from := &actor.PID{Address: p.pid.Address, Id: p.pid.Id, RequestId: s.number}
	to.SendUserMessage(s.to, &actor.MessageEnvelope{Message: &actor.Touch{}, Sender: from})
}

// gather returns what to send a future in a reply's place, or nil for nothing yet.
func (s *actorSink) gather(reply messages.Reply) messages.Reply {
	switch r := reply.(type) {
	case *messages.Page:
		s.pageBytes += int64(len(r.Rows.Bytes()))
		if limit := s.process.limits.Commit; s.pageBytes > limit {
			s.request.End(messages.ErrTooLarge.Errorf(
				"the result is over %d bytes, which is too much for a future: read it from an actor", limit))
			return nil
		}
		s.pages = append(s.pages, r.Rows)
		s.request.Handled(Weight(r))
		return nil
	case *messages.Done:
		if s.pages != nil && !r.Cancelled {
			return &messages.Page{ID: r.ID, Rows: rows.Concat(s.pages...)}
		}
	}
	return reply
}
