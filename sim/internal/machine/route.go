package machine

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages/wire"
)

// echoFrames is how many of a connection's frames an echo repeats.
const echoFrames = 100

// route is one direction between a node and the machine. It is the [actor.Process] of the far end's address.
type route struct {
	network *Network
	name    string
	sent    func(frame *wire.Frame, sender *actor.PID)
	// ends returns whom a frame is for, which is nil if that is gone, and whom it seems to be from.
	ends func() (to, from *actor.PID)

	last     time.Duration // when the last frame arrives that keeps its turn
	cutUntil time.Duration
	echoed   uint64 // the connection whose frames all arrive again
	echo     time.Duration
	mishaps  int // the machine's count at the last frame
}

// SendSystemMessage may tell a watcher that there is no process at the far end, as a refused TCP connection would.
func (r *route) SendSystemMessage(watched *actor.PID, message any) {
	m := r.network.machine
	watch, ok := message.(*actor.Watch)
	if to, _ := r.ends(); !ok || to != nil || m.Rand.IntN(2) == 0 {
		return
	}
	m.Trace.Count("path: connection refused")
	m.Clock.set(r.network.while(), timer{fire: func() {
		if watcher, alive := m.System.ProcessRegistry.Get(watch.Watcher); alive {
			watcher.SendSystemMessage(watch.Watcher, &actor.Terminated{Who: watched, Why: actor.TerminatedReason_AddressTerminated})
		}
	}})
}

func (*route) Stop(*actor.PID) {}

func (r *route) SendUserMessage(_ *actor.PID, envelope any) {
	n, m := r.network, r.network.machine
	_, message, sender := actor.UnwrapEnvelope(envelope)
	frame := message.(*wire.Frame)
	encoded, err := proto.Marshal(frame)
	if err != nil {
		m.Fail(fmt.Errorf("a frame cannot be sent: %w", err))
	}
	r.sent(frame, sender)
	m.Trace.Mix(frame.Link ^ frame.Number<<32 ^ uint64(len(frame.Data)))
	if m.Trace.Verbose {
		m.Trace.Logf("%s: frame %d of %04x, with %d bytes %s", r.name, frame.Number, frame.Link>>48, len(frame.Data), frame.Close.GetMessage())
	}

	now, kind := m.Clock.Elapsed(), heartbeat
	if len(frame.Data) > 0 || frame.Close != nil {
		kind = work
	}
	// What follows a mishap is rare, and so its loss would be too.
	unlucky := r.mishaps != m.Mishaps && m.Odds[LostFrame] > 0 && m.Rand.IntN(3) == 0
	r.mishaps = m.Mishaps
	if now < r.cutUntil || unlucky || n.strikes(LostFrame) {
		n.Stir()
		return
	}
	if frame.Number == 1 && n.strikes(EchoedConnection) {
		r.echoed, r.echo = frame.Link, n.while()+n.while()
	}
	r.last = max(r.last, now+n.latency/2+time.Duration(m.Rand.Int64N(int64(n.latency))))
	if n.strikes(DelayedFrames) {
		r.last, kind = r.last+n.while(), work
	}
	if wait := r.last - now; n.strikes(OvertakenFrame) {
		r.carry(encoded, wait+n.while(), work)
	} else {
		r.carry(encoded, wait, kind)
	}
	if n.strikes(RepeatedFrame) {
		r.carry(encoded, r.last-now+n.while(), work)
	}
	if frame.Link == r.echoed && frame.Number <= echoFrames {
		r.carry(encoded, r.last-now+r.echo, work)
	}
}

// carry delivers a frame to whichever process is there by then.
func (r *route) carry(encoded []byte, wait time.Duration, kind timerKind) {
	n, m := r.network, r.network.machine
	m.Clock.set(wait, timer{kind: kind, fire: func() {
		to, from := r.ends()
		if kind == work || to == nil {
			n.Stir()
		}
		frame := new(wire.Frame)
		if err := proto.Unmarshal(encoded, frame); err != nil {
			m.Fail(fmt.Errorf("a frame cannot be read: %w", err))
		} else if to != nil {
			m.System.Root.RequestWithCustomSender(to, frame, from)
		}
	}})
}
