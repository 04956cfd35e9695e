package link

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// Conn is one end of one connection. It cuts packets into numbered frames, under credit, and
// joins the peer's frames into packets.
//
// Its carrier calls Carry once, Receive from one goroutine at a time, Next from one goroutine at a
// time, and Break if it fails.
type Conn struct {
	tuning    *Tuning
	end       endpoint
	maxPacket int
	moment    func() int64 // at a server, returns the store's moment for each frame to carry
	hasty     bool         // at a client that has other servers to try: see [haste]
	done      chan struct{}

	peerMoment atomic.Int64
	unpaced    atomic.Int64 // packets waiting to be encoded that no credit bounds

	mu          sync.Mutex
	link, nonce uint64 // the client's and the server's random names for the connection
	wake        func()
	woken       bool // the carrier will call Next again without being woken
	outbox      []outgoing
	urgent      bool   // a frame is due even with no data
	sent, acked uint64 // bytes of data sent, and how many of them the peer has reported
	received    uint64 // bytes of data received
	reported    uint64 // how many of those the peer has been told of
	expected    uint64 // the number of the peer's next frame
	silent      int    // beats since the peer sent anything
	stuck       int    // beats since the peer took anything, while there was something to take

	finishing *messages.Error // if set, the connection breaks with this once all is sent
	cause     *messages.Error // why it is over
	told      bool            // the peer knows that it is over
	byPeer    bool            // it was the peer that ended it

	writer
	decoder wire.Decoder
	inbound []byte // the start of a packet
}

// writer is the state of Next.
type writer struct {
	encoder wire.Encoder
	taken   []outgoing // from the outbox
	next    int        // of taken
	unsent  []byte
	number  uint64
}

// endpoint is a client, a session or a relay. Its methods are called with no lock held.
type endpoint interface {
	// take is given each packet, in order. An error breaks the connection.
	take(*Conn, *wire.Packet) error
	// lost is called once.
	lost(*Conn, *messages.Error)
}

// outgoing is a packet that is encoded only when it is its turn, since its rows may refer to a schema that an
// earlier packet carried.
type outgoing struct {
	packet *wire.Packet
	rows   *messages.Batch // a part of an ingest
	writes []rowsToSend    // of a request

	reply  messages.Reply
	last   bool
	weight int
	gone   *atomic.Int64 // the weight is added to this once the reply is encoded
}

func newConn(tuning *Tuning, end endpoint, maxPacket int) *Conn {
	return &Conn{tuning: tuning, end: end, maxPacket: maxPacket, expected: 1, done: make(chan struct{})}
}

// Carry starts the connection. From then on wake is called, from any goroutine, whenever Next
// has something new to give. It must not block, or call the Conn.
func (c *Conn) Carry(wake func()) {
	c.mu.Lock()
	c.wake, c.woken = wake, false
	c.wakeCarrier()
	c.mu.Unlock()
	c.tuning.Clock.AfterFunc(c.beatPeriod(), c.beat)
}

// haste is how many times sooner a hasty end gives up on a silent peer. It beats that much more often, and
// asks the peer, whose own beat is slower, for an answer.
const haste = 4

func (c *Conn) beatPeriod() time.Duration {
	if c.hasty {
		return c.tuning.Beat / haste
	}
	return c.tuning.Beat
}

// Done is closed once the connection is over. Next may then still give the frame that says why.
func (c *Conn) Done() <-chan struct{} { return c.done }

// wakeCarrier tells the carrier that Next has something new. The caller has the lock.
func (c *Conn) wakeCarrier() {
	if !c.woken && c.wake != nil {
		c.woken = true
		c.wake()
	}
}

func (c *Conn) send(o outgoing) {
	if o.gone == nil {
		c.unpaced.Add(1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == nil {
		c.outbox = append(c.outbox, o)
		c.wakeCarrier()
	}
}

func (c *Conn) post(p *wire.Packet) { c.send(outgoing{packet: p}) }

// finish breaks the connection once everything before it has been sent.
func (c *Conn) finish(cause *messages.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishing = cause
	c.wakeCarrier()
}

// Break ends the connection at once. An error with no code is unavailable.
func (c *Conn) Break(err error) { c.breakOff(messages.ErrUnavailable.Wrap(err), false) }

// breakOff ends the connection. told says whether the peer knows that already.
func (c *Conn) breakOff(cause *messages.Error, told bool) {
	c.mu.Lock()
	first := c.cause == nil
	if first {
		c.cause, c.told, c.byPeer = cause, told, told
		c.outbox = nil
		close(c.done)
		c.wakeCarrier()
	}
	c.mu.Unlock()
	if first {
		c.end.lost(c, cause)
	}
}

func (c *Conn) wasEndedByPeer() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byPeer
}

// beat has a frame sent to show that this end is there, and breaks the connection if the peer seems gone.
func (c *Conn) beat() {
	c.mu.Lock()
	c.silent++
	if c.sent > c.acked {
		c.stuck++
	}
	period, patience := c.beatPeriod(), time.Duration(c.tuning.SilentBeats)*c.tuning.Beat
	silent := c.silent > c.tuning.SilentBeats
	stuck := time.Duration(c.stuck)*period > patience
	over := c.cause != nil
	c.urgent = true
	c.wakeCarrier()
	c.mu.Unlock()
	switch {
	case over:
	case silent:
		silence := time.Duration(c.tuning.SilentBeats) * period
		c.Break(messages.ErrUnavailable.Errorf("nothing came from the other end for %v", silence))
	case stuck:
		c.Break(messages.ErrUnavailable.Errorf("the other end read nothing for %v", patience))
	default:
		c.tuning.Clock.AfterFunc(period, c.beat)
	}
}

// setLink gives a server's end the client's name for the connection, which even a refusal must carry.
func (c *Conn) setLink(link uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = link
}
