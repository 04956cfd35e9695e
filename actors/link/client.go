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
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

const maxReplyBytes = math.MaxInt32

// ClientOptions are what a client runs with. A zero field takes its default, but for Dial or Routes.
type ClientOptions struct {
	// Dial starts to carry a new connection to the server. It must not block.
	Dial func(*Conn)
	// Routes, if there are any, take the place of Dial. They lead to the nodes of one cluster, and are tried in turn.
	Routes []Route
	// Stale has the client only read, and take whatever a node has, even if it is cut off from its cluster.
	Stale bool
	// Writes reports whether a SQL statement may write. If it is nil, any may.
	Writes func(sql string) bool
	// Returns reports whether a statement that writes gives rows too. If it is nil, none does.
	Returns func(sql string) bool
	// KeepFunction is set only in a cluster's node, for its own client. It takes the function of a transform that is
	// about to be created, and returns the sink for that request. If it is nil, such a request is unsupported.
	KeepFunction func(through call.Sender, request *messages.CreateTransform, sink call.Sink) call.Sink
	// Patience is how long requests wait for a server that cannot be reached: a minute. A
	// subscription or a live query that has begun waits for ever.
	Patience time.Duration
	// Impatient has those too end with the patience, and workers, for consumers who can go to another server.
	Impatient bool
	Queue     int64 // bytes of appends that are not yet answered
	Window    int   // the weight of one request's replies that its consumer has not handled
	Logger    *slog.Logger
	Tuning    Tuning
	Tracer    *tracing.Tracer // if nil, it makes no spans

	// Expected, if set, reports whether the server is sure to come. Patience then starts again. It must not block.
	Expected func() bool
}

// Client reaches a store through one connection after another. It is an [call.Sender] and an [call.Host].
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
	calls      map[uint64]*clientCall
	queued     []*clientCall // not yet sent, in order; some may have finished
	slots      uint32        // how many ticket slots were ever used
	free       []uint32      // the slots among those that no call has
	unanchored int           // subscriptions from now that the server has not yet placed: later writes wait for them
	inputs     map[inputKey]input
	holders    map[string]*clientCall // the calls of named subscriptions, by folded name
	closing    bool

	// Work that must be done with no lock held. One goroutine at a time does it, in order, when it unlocks.
	tasks []deferred
	busy  bool
}

// deferred is a reply to deliver to a sink or, if do is set, a function to call.
type deferred struct {
	sink  call.Sink
	reply messages.Reply
	last  bool
	do    func()
}

// NewClient begins to connect.
func NewClient(options ClientOptions) *Client {
	options.Tuning = options.Tuning.orDefaults()
	options.Patience = cmp.Or(options.Patience, time.Minute)
	options.Queue = messages.Limits{Queue: options.Queue}.OrDefaults().Queue
	options.Window = cmp.Or(options.Window, actors.DefaultTuning().WindowBytes)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if len(options.Routes) == 0 {
		options.Routes = []Route{{Dial: options.Dial}}
	}
	c := &Client{
		options: options,
		id:      options.Tuning.randomID(),
		queue:   semaphore.NewWeighted(options.Queue),
		first:   make(chan error, 1),
		closed:  make(chan struct{}),
		limits:  messages.Limits{}.OrDefaults(),
		calls:   map[uint64]*clientCall{},
		inputs:  map[inputKey]input{},
		holders: map[string]*clientCall{},
	}
	c.failures = make([]*messages.Error, len(options.Routes))
	c.mu.Lock()
	defer c.unlock()
	c.dial()
	return c
}

// Connected gives one value: nil once the first connection is made, or why it failed on every route.
func (c *Client) Connected() <-chan error { return c.first }

// later has a function called once the lock is released.
func (c *Client) later(do func()) { c.tasks = append(c.tasks, deferred{do: do}) }

// after runs do, with the lock, once some time has passed.
func (c *Client) after(d time.Duration, do func()) {
	c.options.Tuning.Clock.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.unlock()
		do()
	})
}

// unlock sends what can be sent, releases the lock, and runs the tasks that were left for then.
func (c *Client) unlock() {
	c.flush()
	if c.busy {
		c.mu.Unlock()
		return
	}
	c.busy = true
	for i := 0; i < len(c.tasks); i++ {
		next := c.tasks[i]
		c.tasks[i] = deferred{}
		if i >= 1024 { // Other goroutines may keep adding tasks, so drop the ones that are done.
			c.tasks = append(c.tasks[:0], c.tasks[i:]...)
			i = 0
		}
		c.mu.Unlock()
		if next.do != nil {
			next.do()
		} else {
			next.sink.Deliver(next.reply, next.last)
		}
		c.mu.Lock()
	}
	c.tasks = c.tasks[:0]
	c.busy = false
	c.mu.Unlock()
}

func (c *Client) all() []*clientCall { return inOrder(c.calls) }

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
func (c *Client) submit(k *clientCall) {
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

// enqueue has a call sent. Between connections there is no queue: it is rebuilt when the welcome arrives.
func (c *Client) enqueue(k *clientCall) {
	k.state = queued
	if c.welcome != nil {
		c.queued = append(c.queued, k)
	} else {
		c.dial()
	}
}

// flush sends queued calls in order, as far as the first that must wait.
func (c *Client) flush() {
	for c.welcome != nil && len(c.queued) > 0 {
		k := c.queued[0]
		if k.state == queued {
			c.begin(k)
		}
		if k.state == queued || k.state == asking {
			break
		}
		c.queued[0] = nil
		c.queued = c.queued[1:]
	}
	if c.closing && len(c.calls) == 0 {
		c.hangUp()
	}
}

// begin sends a call, or asks for the columns that it needs. If it must wait, it stays queued.
func (c *Client) begin(k *clientCall) {
	for k.state == queued && k.lacksColumns() != nil {
		if !c.useKnownColumns(k) {
			k.state = asking
			question := k.lacksColumns().Input()
			question.Origin = k.origin
			c.conn.post(&wire.Packet{Id: k.id, Body: &wire.Packet_Input{Input: question}})
			k.asked = c.last
		}
	}
	if k.state != queued {
		return
	}
	if c.isAheadOfNode(k) {
		c.sendAgain(k, behindPause)
		return
	}
	if k.ticketed && (c.unanchored > 0 || k.slot == 0 && !c.takeSlot(k)) {
		return
	}
	x := k.request
	request := &wire.Request{
		Kind: x.Kind, Relation: x.Relation, Terms: x.Terms, Snapshot: x.Snapshot, Details: x.Details,
		Slot: k.slot, Writer: k.writer, TraceParent: x.TraceParent, Origin: k.origin,
	}
	for _, w := range x.Writes { // copied too, since the connection puts their rows in them
		request.Writes = append(request.Writes, &wire.Request{
			Kind: w.Kind, Relation: w.Relation, Terms: w.Terms, Details: w.Details,
		})
	}
	k.state = sent
	k.since = c.conn.peerMoment.Load()
	k.owed = 0
	if k.following != nil {
		c.follow(k, request)
	}
	packet := &wire.Packet{Id: k.id, Body: &wire.Packet_Request{Request: request}}
	c.conn.send(outgoing{packet: packet, writes: k.writes})
	if k.upload != nil {
		c.upload(k)
	}
}

// takeSlot gives a call a place for its ticket, and reports whether one was free.
func (c *Client) takeSlot(k *clientCall) bool {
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
		if c.welcome == nil || !k.changes || mayTakeLong(k.request.Kind) {
			c.cancel(k, errClosed())
		}
	}
}

func mayTakeLong(kind wire.Request_Kind) bool {
	return kind == wire.Request_QUERY || kind == wire.Request_INGEST ||
		kind == wire.Request_ERASE || kind == wire.Request_SEAL || kind == wire.Request_BACKUP
}

// Closed is closed once a shutdown is complete.
func (c *Client) Closed() <-chan struct{} { return c.closed }

// Tracing returns what makes the client's spans, or nil.
func (c *Client) Tracing() *tracing.Tracer { return c.options.Tracer }
