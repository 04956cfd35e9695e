package link

import (
	"cmp"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

const maxReplyBytes = math.MaxInt32

// ClientOptions are what a client runs with. A zero field takes its default, but for Dial.
type ClientOptions struct {
	// Dial has a carrier carry a new connection to the server. It must not block.
	Dial func(*Conn)
	// Writes reports whether a SQL statement may write. If it is nil, any may.
	Writes func(sql string) bool
	// Patience is how long requests wait for a server that cannot be reached: a minute. A
	// subscription or a live query that has begun waits for ever.
	Patience time.Duration
	Queue    int64 // bytes of appends that are not yet answered
	Window   int   // the weight of one request's replies that its consumer has not handled
	Logger   *slog.Logger
	Tuning   Tuning
}

// Client reaches a store through one connection after another. It is an [actors.Sender] and an [actors.Host].
type Client struct {
	options ClientOptions
	id      uint64
	queue   *semaphore.Weighted
	first   chan error // how the first connection went
	closed  chan struct{}

	mu sync.Mutex
	connection
	limits     messages.Limits // the server's
	last       uint64          // the id of the last call
	calls      map[uint64]*call
	queued     []*call // not yet sent, in order; some may have finished
	slots      uint32  // how many were ever used
	free       []uint32
	unanchored int // subscriptions from now that the server has not yet placed: later writes wait for them
	inputs     map[inputKey]input
	holders    map[string]*call // of named subscriptions, by folded name
	closing    bool

	// What must happen with no lock held is done in order, by one goroutine at a time.
	chores []chore
	busy   bool
}

type chore struct {
	sink  actors.Sink
	reply messages.Reply
	last  bool
	do    func()
}

// NewClient begins to connect.
func NewClient(options ClientOptions) *Client {
	options.Tuning, options.Patience = options.Tuning.orDefaults(), cmp.Or(options.Patience, time.Minute)
	options.Queue, options.Window = messages.Limits{Queue: options.Queue}.OrDefaults().Queue, cmp.Or(options.Window, actors.DefaultTuning().WindowBytes)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	c := &Client{
		options: options, id: options.Tuning.name(), queue: semaphore.NewWeighted(options.Queue), first: make(chan error, 1), closed: make(chan struct{}),
		limits: messages.Limits{}.OrDefaults(), calls: map[uint64]*call{}, inputs: map[inputKey]input{}, holders: map[string]*call{},
	}
	c.mu.Lock()
	defer c.unlock()
	c.dial()
	return c
}

// Connected gives one value: nil once the first connection is made, or why it failed.
func (c *Client) Connected() <-chan error { return c.first }

func (c *Client) later(do func()) { c.chores = append(c.chores, chore{do: do}) }

// after runs do, with the lock, once some time has passed.
func (c *Client) after(d time.Duration, do func()) {
	c.options.Tuning.Clock.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.unlock()
		do()
	})
}

// unlock sends what can be sent, releases the lock, and does the chores.
func (c *Client) unlock() {
	c.flush()
	if c.busy {
		c.mu.Unlock()
		return
	}
	c.busy = true
	for i := 0; i < len(c.chores); i++ {
		next := c.chores[i]
		c.chores[i] = chore{}
		if i >= 1024 { // others keep adding to them
			c.chores, i = append(c.chores[:0], c.chores[i:]...), 0
		}
		c.mu.Unlock()
		if next.do != nil {
			next.do()
		} else {
			next.sink.Deliver(next.reply, next.last)
		}
		c.mu.Lock()
	}
	c.chores, c.busy = c.chores[:0], false
	c.mu.Unlock()
}

func (c *Client) all() []*call { return inOrder(c.calls) }

// inOrder returns a map's values by key. The simulator cannot repeat what follows a map's own order.
func inOrder[V any](byID map[uint64]V) []V {
	values := make([]V, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		values = append(values, byID[id])
	}
	return values
}

func errClosed() *messages.Error { return messages.ErrClosed.Errorf("the client is closed") }

// submit takes a call that is ready to be sent.
func (c *Client) submit(k *call) {
	c.last++
	k.id = c.last
	c.calls[k.id] = k
	switch {
	case c.closing:
		c.fail(k, errClosed())
	case k.cause != nil:
		c.fail(k, k.cause)
	case len(c.calls) > maxRequests:
		c.fail(k, messages.ErrOverloaded.Errorf("the client has %d requests in progress", maxRequests))
	default:
		c.enqueue(k)
	}
}

// enqueue has a call sent. Between connections there is no queue: the welcome makes it.
func (c *Client) enqueue(k *call) {
	k.state = queued
	if c.welcome != nil {
		c.queued = append(c.queued, k)
	} else {
		c.dial()
	}
}

// flush sends queued calls in order, as far as the first that must wait.
func (c *Client) flush() {
	for c.welcome != nil && len(c.queued) > 0 && (c.queued[0].state != queued || c.begin(c.queued[0])) {
		if c.queued[0].state == asking {
			break
		}
		c.queued[0], c.queued = nil, c.queued[1:]
	}
	if c.closing && len(c.calls) == 0 {
		c.hangUp()
	}
}

// begin reports whether the call has left the state queued.
func (c *Client) begin(k *call) bool {
	if k.needsInput() && !c.giveInput(k) {
		k.state = asking
		c.conn.post(&wire.Packet{Id: k.id, Body: &wire.Packet_Input{Input: k.request.Input()}})
		k.asked = c.last
	}
	if k.state != queued {
		return true
	}
	if k.ticketed && (c.unanchored > 0 || k.slot == 0 && !c.takeSlot(k)) {
		return false
	}
	x := k.request
	request := &wire.Request{Kind: x.Kind, Relation: x.Relation, Terms: x.Terms, Slot: k.slot, Writer: k.writer, Snapshot: x.Snapshot, Details: x.Details}
	k.state, k.since, k.owed = sent, c.conn.peerMoment.Load(), 0
	if k.following != nil {
		c.follow(k, request)
	}
	c.conn.send(outgoing{packet: &wire.Packet{Id: k.id, Body: &wire.Packet_Request{Request: request}}, rows: k.batch})
	if k.upload != nil {
		c.upload(k)
	}
	return true
}

func (c *Client) takeSlot(k *call) bool {
	if n := len(c.free); n > 0 {
		k.slot, c.free = c.free[n-1], c.free[:n-1]
	} else if c.slots < op.TicketSlots {
		c.slots++
		k.slot = c.slots
	}
	return k.slot != 0
}

// Shutdown begins to close the client, and does not wait. While the connection lasts, each
// write is still answered. All else ends with closed.
func (c *Client) Shutdown() {
	c.mu.Lock()
	defer c.unlock()
	if c.closing {
		return
	}
	c.closing = true
	for _, k := range c.all() {
		if kind := k.request.Kind; c.welcome == nil || !k.changes || kind == wire.Request_QUERY || kind == wire.Request_INGEST ||
			kind == wire.Request_SEAL || kind == wire.Request_BACKUP {
			c.cancel(k, errClosed())
		}
	}
}

// Closed is closed once a shutdown is complete.
func (c *Client) Closed() <-chan struct{} { return c.closed }
