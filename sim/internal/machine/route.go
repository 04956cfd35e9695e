package machine

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages/wire"
)

// echoFrames is how many of a connection's first frames [EchoedConnection] repeats.
const echoFrames = 100

// route is one direction between a node and the machine. It is the [actor.Process] of the far end's address.
type route struct {
	network *Network
	name    string
	sent    func(frame *wire.Frame, sender *actor.PID)
	// ends returns whom a frame is for, which is nil if that is gone, and whom it seems to be from.
	ends func() (to, from *actor.PID)

	last        time.Duration // when the last of the frames that stay in order arrives
	cutUntil    time.Duration
	echoed      uint64        // the connection whose frames all arrive again
	echo        time.Duration // how much later they do
	totalFaults int           // the machine's TotalFaults at the last frame
}

// SendSystemMessage may tell a watcher that there is no process at the far end, as a refused TCP connection would.
func (r *route) SendSystemMessage(watched *actor.PID, message any) {
	m := r.network.machine
	watch, ok := message.(*actor.Watch)
	to, _ := r.ends()
	if !ok || to != nil || m.Rand.IntN(2) == 0 {
		return
	}
	m.Trace.Count("path: connection refused")
	m.Clock.set(r.network.holdTime(), timer{fire: func() {
		if watcher, alive := m.System.ProcessRegistry.Get(watch.Watcher); alive {
			gone := &actor.Terminated{Who: watched, Why: actor.TerminatedReason_AddressTerminated}
			watcher.SendSystemMessage(watch.Watcher, gone)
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
		m.Trace.Logf("%s: frame %d of %04x, with %d bytes %s",
			r.name, frame.Number, frame.Link>>48, len(frame.Data), frame.Close.GetMessage())
	}

	now := m.Clock.Elapsed()
	kind := heartbeat
	if len(frame.Data) > 0 || frame.Close != nil {
		kind = work
	}
	// The first frame after a fault in the store is often lost. Such frames are rare, so at the usual odds
	// hardly any trial would lose one.
	unlucky := r.totalFaults != m.TotalFaults && m.Odds[LostFrame] > 0 && m.Rand.IntN(3) == 0
	r.totalFaults = m.TotalFaults
	if now < r.cutUntil || unlucky || n.strikes(LostFrame) {
		n.MarkBusy()
		return
	}
	if frame.Number == 1 && n.strikes(EchoedConnection) {
		r.echoed = frame.Link
		r.echo = n.holdTime() + n.holdTime()
	}
	r.last = max(r.last, now+n.latency/2+time.Duration(m.Rand.Int64N(int64(n.latency))))
	if n.strikes(DelayedFrames) {
		r.last += n.holdTime()
		kind = work
	}
	wait := r.last - now
	if n.strikes(OvertakenFrame) {
		r.deliverAfter(encoded, wait+n.holdTime(), work)
	} else {
		r.deliverAfter(encoded, wait, kind)
	}
	if n.strikes(RepeatedFrame) {
		r.deliverAfter(encoded, r.last-now+n.holdTime(), work)
	}
	if frame.Link == r.echoed && frame.Number <= echoFrames {
		r.deliverAfter(encoded, r.last-now+r.echo, work)
	}
}

// deliverAfter delivers a frame to whichever process is there by then.
func (r *route) deliverAfter(encoded []byte, wait time.Duration, kind timerKind) {
	n, m := r.network, r.network.machine
	m.Clock.set(wait, timer{kind: kind, fire: func() {
		to, from := r.ends()
		if kind == work || to == nil {
			n.MarkBusy()
		}
		frame := new(wire.Frame)
		if err := proto.Unmarshal(encoded, frame); err != nil {
			m.Fail(fmt.Errorf("a frame cannot be read: %w", err))
		} else if to != nil {
			m.System.Root.RequestWithCustomSender(to, frame, from)
		}
	}})
}
