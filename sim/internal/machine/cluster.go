package machine

import (
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// The faults of a cluster's network. Frames between it and its clients have those of [Network].
const (
	LostEnvelope      Fault = "lost envelope"
	DelayedEnvelopes  Fault = "delayed envelopes"
	OvertakenEnvelope Fault = "overtaken envelope"
	RepeatedEnvelope  Fault = "repeated envelope"
)

// Cluster is several machines under one scheduler, and the network between them. Its own Machine is that of the
// clients, which has no store and never crashes. That one's Odds are the network's.
type Cluster struct {
	*Machine
	Members []*Member

	// Set these before the first member starts.
	NodeTuning  cluster.Tuning
	LinkTuning  link.Tuning // it must have FrameBytes, Beat and SilentBeats
	WindowBytes int
	Latency     time.Duration // about what a message takes
	// Sent is shown each envelope, and told if a partition has cut it off.
	Sent func(from, to *Member, e *peerpb.Envelope, cut bool)

	clients map[string]*link.Exchange
	paths   map[[2]string]*path
}

// path is one direction between two computers.
type path struct {
	last     time.Duration // when the last of the messages that stay in order arrives
	cutUntil time.Duration
}

// pathFaults are those that may strike a message.
type pathFaults struct{ lost, delayed, overtaken, repeated Fault }

var (
	envelopeFaults = pathFaults{LostEnvelope, DelayedEnvelopes, OvertakenEnvelope, RepeatedEnvelope}
	frameFaults    = pathFaults{LostFrame, DelayedFrames, OvertakenFrame, RepeatedFrame}
)

// NewCluster returns one with no members.
func NewCluster(seed uint64, trace *Trace) *Cluster {
	c := &Cluster{Machine: New(seed, trace), clients: map[string]*link.Exchange{}, paths: map[[2]string]*path{}}
	c.process = new(process)
	return c
}

// NewMember adds a machine that is switched off, and has a blank disk.
func (c *Cluster) NewMember(address string) *Member {
	m := &Member{Machine: newMachine(c.scheduler, c.System, c.Rand, c.Trace), Address: address, cluster: c}
	m.mendsItself = true
	c.Members = append(c.Members, m)
	return m
}

func (c *Cluster) member(address string) *Member {
	for _, m := range c.Members {
		if m.Address == address {
			return m
		}
	}
	return nil
}

// RunFor lets actors and timers run until some time has passed.
func (c *Cluster) RunFor(d time.Duration) {
	for end := c.Clock.Elapsed() + d; c.Clock.Elapsed() < end && c.failure == nil; {
		if c.Step() {
			continue
		}
		wait := end - c.Clock.Elapsed()
		if next, due := c.Clock.Next(); due {
			wait = min(wait, next)
		}
		c.Clock.Pass(wait)
	}
}

func (c *Cluster) path(from, to string) *path {
	p := c.paths[[2]string{from, to}]
	if p == nil {
		p = new(path)
		c.paths[[2]string{from, to}] = p
	}
	return p
}

// Cut loses all that one member or client sends to another, for some time.
func (c *Cluster) Cut(from, to string, d time.Duration) {
	c.Trace.Logf("cut from %s to %s for %v", from, to, d)
	c.path(from, to).cutUntil = c.Clock.Elapsed() + d
}

// Mend ends all cuts. Messages that are held up still arrive, but no later ones wait behind them.
func (c *Cluster) Mend() { clear(c.paths) }

// carry has arrive called as often as a message gets through, and reports whether the path is cut. Encoding each would
// make a trial a fifth slower, so a sender and its receiver share it.
func carry[M proto.Message](c *Cluster, p *path, faults pathFaults, message M, arrive func(M)) (cut bool) {
	now := c.Clock.Elapsed()
	if now < p.cutUntil || c.chance(faults.lost) {
		return now < p.cutUntil
	}
	p.last = max(p.last, now+c.Latency/2+time.Duration(c.Rand.Int64N(int64(c.Latency))))
	if c.chance(faults.delayed) {
		p.last = max(p.last, now+c.holdTime())
	}
	wait := p.last - now
	if c.chance(faults.repeated) {
		again := proto.CloneOf(message)
		c.Clock.set(wait+c.holdTime(), timer{fire: func() { arrive(again) }})
	}
	if c.chance(faults.overtaken) {
		wait += c.holdTime()
	}
	c.Clock.set(wait, timer{fire: func() { arrive(message) }})
	return false
}

// holdTime returns a random time to hold a message back, which may outlast a few elections.
func (c *Cluster) holdTime() time.Duration {
	tick := c.NodeTuning.Tick
	longest := Pick(c.Rand, 3*c.Latency, tick, 2*tick, 4*tick*time.Duration(c.NodeTuning.Election))
	return time.Duration(c.Rand.Int64N(int64(longest)))
}

// peerNetwork is the [cluster.Network] of one process.
type peerNetwork struct {
	from    *Member
	process *process
}

func (n peerNetwork) Send(address string, e *peerpb.Envelope) {
	c, to := n.from.cluster, n.from.cluster.member(address)
	if n.process.dead {
		return
	}
	if c.Trace.Verbose {
		c.Trace.Logf("%s to %s: %s", n.from.Address, address, describeEnvelope(e))
	}
	c.Trace.Mix(e.From ^ e.GetRaft().GetTerm()<<32 ^ e.GetRaft().GetIndex())
	cut := carry(c, c.path(n.from.Address, address), envelopeFaults, e, func(arrived *peerpb.Envelope) {
		if !to.Down() {
			to.Node.Receive(arrived)
		}
	})
	c.Sent(n.from, to, e, cut)
}

func describeEnvelope(e *peerpb.Envelope) string {
	switch body := e.Body.(type) {
	case *peerpb.Envelope_Raft:
		m := body.Raft
		return fmt.Sprintf("%v in term %d, at %d/%d with %d entries, commit %d, refused %t",
			m.GetType(), m.GetTerm(), m.GetLogTerm(), m.GetIndex(), len(m.GetEntries()), m.GetCommit(), m.GetReject())
	case *peerpb.Envelope_Frame:
		return describeFrame(body.Frame)
	case *peerpb.Envelope_Chunk:
		return fmt.Sprintf("chunk of %s at %d of %d", body.Chunk.Name, body.Chunk.Offset, body.Chunk.Total)
	}
	return fmt.Sprintf("%.300v", &peerpb.Envelope{Body: e.Body})
}

func describeFrame(frame *wire.Frame) string {
	return fmt.Sprintf("frame %d of %04x, with %d bytes %s",
		frame.Number, frame.Link>>48, len(frame.Data), frame.Close.GetMessage())
}

// sendFrame carries one between a client and a member.
func (c *Cluster) sendFrame(from, to string, frame *wire.Frame) {
	if c.Trace.Verbose {
		c.Trace.Logf("%s to %s: %s", from, to, describeFrame(frame))
	}
	c.Trace.Mix(frame.Link ^ frame.Number<<32 ^ uint64(len(frame.Data)))
	carry(c, c.path(from, to), frameFaults, frame, func(arrived *wire.Frame) {
		switch m := c.member(to); {
		case m == nil:
			c.clients[to].Receive(from, arrived)
		case !m.Down():
			m.clients.Receive(from, arrived)
		case arrived.Close == nil && c.Rand.IntN(4) > 0: // or else the machine says nothing
			c.sendFrame(to, from, &wire.Frame{Link: arrived.Link, Close: wire.EncodeError(errRefused)})
		}
	})
}

var errRefused = messages.ErrUnavailable.Errorf("the connection is refused")

// linkTuning returns that of one process's connections.
func (c *Cluster) linkTuning(m *Machine) link.Tuning {
	t := c.LinkTuning
	t.UploadBytes = math.MaxInt32 // as in Connect
	t.Random = c.Rand.Uint64
	t.Clock = linkClock{Clock: m.Clock, process: m.process}
	t.Go = func(work func()) { t.Clock.AfterFunc(0, work) } // no source of rows blocks
	return t
}

// NewClient starts one that tries some members in turn. It sets the options' Routes and Tuning itself.
func (c *Cluster) NewClient(name string, options link.ClientOptions, members ...*Member) *link.Client {
	options.Tuning = c.linkTuning(c.Machine)
	send := func(to string, frame *wire.Frame) { c.sendFrame(name, to, frame) }
	refuse := func(string) *link.Conn { return link.Refusal(options.Tuning, errRefused) }
	c.within(c.process, func() { c.clients[name] = link.NewExchange(c.System, send, refuse) })
	for _, m := range members {
		dial := func(conn *link.Conn) { c.clients[name].Dial(m.Address, conn) }
		options.Routes = append(options.Routes, link.Route{Name: m.Address, Dial: dial})
	}
	return link.NewClient(options)
}
