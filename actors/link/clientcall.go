package link

import (
	"context"
	"errors"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// state is how far a call has got.
type callState uint8

const (
	queued   callState = iota // it waits for its turn to be sent
	asking                    // it waits for its relation's columns, and stays first in the queue
	sent                      // it was sent on this connection
	doubtful                  // it was sent on an earlier connection, and the next welcome will say what came of it
	held                      // the server is shutting down, so it waits for the next connection
	pausing                   // the server could not take it yet, and a timer will queue it again
	finished                  // it has had its final reply
)

// clientCall is a request that a client has in progress.
type clientCall struct {
	client   *Client
	original messages.Request // nil once it has started
	replyID  uint64
	sink     call.Sink
	writer   uint64 // a hash of the sending actor's name, or 0 for a caller that waits

	request  *wire.Request // shared with connections, so never changed
	origin   *wire.Origin  // likewise; nil if it is the connection's
	changes  bool          // it may change the store
	ticketed bool          // it must not change the store twice, so it carries a ticket
	admitted int64         // the bytes that it takes of the client's queue

	// The rest is under client.mu.
	id    uint64
	state callState
	slot  uint32 // where the store keeps its ticket, from 1
	since int64  // a moment of the store from before it was sent
	cause error  // why it should end early

	writes    []rowsToSend           // an append's one, or one for each of a transaction's writes
	asked     uint64                 // the id of the client's last call when this one asked for columns
	question  func(*messages.Schema) // if set, the call only asks for columns, and gives them to this
	upload    *upload
	following *following

	applied   bool   // its change is made, and it now asks for the description that is its answer
	delivered bool   // it has had a reply
	unhandled int    // the weight of the replies that the consumer has not handled
	owed      uint64 // the weight of the replies for which the server has not been given credit
}

var errCancelled = errors.New("cancelled")

// Send starts a request. An append waits, for as long as ctx lasts, for its relation's columns and for room
// in the queue.
//
// The request has the access, the scope and the peer that ctx has, for which the connection must be an owner's. Of a
// [call.Resumed] in ctx, only Seen and Within travel.
func (c *Client) Send(ctx context.Context, request messages.Request, sink call.Sink) call.Flow {
	k := &clientCall{client: c, original: request, replyID: request.RequestID(), sink: sink}
	k.start(ctx, call.OriginOf(ctx))
	return k
}

// Serve is Send for a caller that cannot wait, like [actors.Store.Serve]: if the queue is full, the answer is
// overloaded. The writes with one Writer in their origin stay in order.
func (c *Client) Serve(origin call.Origin, request messages.Request, sink call.Sink) call.Flow {
	k := c.prepare(origin.Writer, request, sink)
	k.start(context.Background(), &origin)
	return k
}

// Prepare readies an actor's request.
func (c *Client) Prepare(writer string, request messages.Request, sink call.Sink) call.Prepared {
	return c.prepare(writer, request, sink)
}

func (c *Client) prepare(writer string, request messages.Request, sink call.Sink) *clientCall {
	return &clientCall{
		client: c, original: request, replyID: request.RequestID(), sink: sink,
		writer: xxh3.HashString(writer) | 1, // never 0
	}
}

func (k *clientCall) Start(traceParent string) {
	ctx := call.WithTraceParent(context.Background(), traceParent)
	k.start(ctx, call.OriginOf(ctx))
}

func (k *clientCall) start(ctx context.Context, origin *call.Origin) {
	c := k.client
	// The user's rows or values may panic, on the user's goroutine.
	err := error(errPanicked)
	defer func() {
		c.mu.Lock()
		defer c.unlock()
		k.original = nil
		if err != nil {
			k.cause = err
		}
		c.submit(k)
	}()
	err = k.read(ctx, origin)
}

var errPanicked = messages.ErrInvalid.Errorf("the request panicked while it was being read")

// read takes all that the call needs from the user's request.
func (k *clientCall) read(ctx context.Context, origin *call.Origin) (err error) {
	c := k.client
	if k.request, err = wire.EncodeRequest(k.original); err != nil {
		return messages.ErrInvalid.Wrap(err)
	}
	k.origin = narrowing(origin)
	parent := tracing.Checked(origin.TraceParent)
	if tracer := c.options.Tracer; tracer != nil {
		parent, k.sink = tracer.Request(ctx, parent, trace.SpanKindClient, k.original, k.sink)
	}
	k.request.TraceParent = parent
	switch r := k.original.(type) {
	case *messages.Append:
		k.changes, k.ticketed = r.Transaction == 0, r.Transaction == 0
		k.writes = []rowsToSend{{request: k.request}}
		err = k.readRows(ctx, []messages.Write{r})
	case *messages.Transact:
		k.changes, k.ticketed = true, true
		for _, x := range k.request.Writes {
			k.writes = append(k.writes, rowsToSend{request: x})
		}
		err = k.readRows(ctx, r.Writes)
	case *messages.Ingest:
		if r.Source == nil {
			return messages.ErrInvalid.Errorf("the ingest has no Source")
		}
		k.changes, k.ticketed = true, true
		k.upload = &upload{source: r.Source}
	case *messages.CreateTransform:
		k.changes, k.ticketed = true, true
		err = k.keepFunction(r)
	case *messages.Create, *messages.Drop, *messages.Alter, *messages.CreateToken, *messages.RevokeToken,
		*messages.CreateView, *messages.CreateIndex, *messages.CreateSubscription:
		k.changes, k.ticketed = true, true
	case *messages.Query:
		k.changes = r.Snapshot == 0 && (c.options.Writes == nil || c.options.Writes(r.SQL))
		k.ticketed = k.changes
	case *messages.Ack, *messages.Refuse, *messages.Resign, *messages.Erase, *messages.Seal, *messages.Backup,
		*messages.SetArchive, *messages.RemoveNode, *messages.StepDown:
		k.changes = true
	case *messages.Subscribe:
		k.following = &following{
			named: r.Name != "", fromNow: r.From == messages.Start{}, fromBeginning: r.From.Beginning,
		}
		if resumed := origin.Resumed; resumed != nil {
			k.following.seen, k.following.within = resumed.Seen, resumed.Within
			k.request.Details.Resumption = &wire.Resumption{Seen: resumed.Seen, Within: resumed.Within}
		}
	case *messages.Live:
		k.following = &following{live: true, after: r.After}
	}
	onlyRows := k.request.Details == nil && k.request.Terms == nil && k.request.Writes == nil && origin.Scope == nil
	if err != nil || onlyRows {
		return err
	}
	size := proto.Size(k.request) + proto.Size(k.origin)
	limit := maxRequestBytes(c.serverLimits()) - packetSlack/2
	if size+k.rowBytes() > limit {
		return messages.ErrTooLarge.Errorf("the request has %d bytes beside its rows, and the limit is %d", size, limit)
	}
	return nil
}

func (k *clientCall) keepFunction(r *messages.CreateTransform) error {
	keep := k.client.options.KeepFunction
	switch {
	case r.Func == nil:
	case keep == nil:
		return messages.ErrUnsupported.Errorf("a Go function cannot be sent to a server: " +
			"declare the transform in the process that opens the store, or write it in SQL")
	default:
		k.sink = keep(k.client, r, k.sink)
	}
	return nil
}

func (c *Client) serverLimits() messages.Limits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limits
}

func (k *clientCall) Cancel() { k.End(errCancelled) }

func (k *clientCall) End(cause error) {
	k.client.mu.Lock()
	defer k.client.unlock()
	k.client.cancel(k, cause)
}

func (k *clientCall) Handled(weight int) {
	k.client.mu.Lock()
	defer k.client.unlock()
	k.unhandled -= weight
	k.client.grantCredit(k)
}

// grantCredit gives the server credit for what has arrived, unless the consumer is behind.
func (c *Client) grantCredit(k *clientCall) {
	if k.state == sent && k.unhandled < c.options.Window && k.owed > c.welcome.Window/4 {
		c.conn.post(&wire.Packet{Id: k.id, Body: &wire.Packet_Credit{Credit: k.owed}})
		k.owed = 0
	}
}

// isWorker reports whether the call is a worker that has begun. It begins afresh on each connection.
func (k *clientCall) isWorker() bool { return k.delivered && k.request.Kind == wire.Request_WORK }

// uncertain reports whether the call may have changed the store.
func (k *clientCall) uncertain() bool {
	if k.applied {
		return true
	}
	unanswered := !k.delivered && (k.state == sent || k.state == doubtful)
	whole := k.upload == nil || k.upload.endSent
	return k.changes && unanswered && whole
}

// cancel ends a call at once, unless its true outcome can be waited for.
func (c *Client) cancel(k *clientCall, cause error) {
	if k.state == finished || k.cause != nil {
		return
	}
	k.cause = cause
	if k.id == 0 { // It has not been submitted yet, and will fail when it is.
		return
	}
	if k.state == sent {
		c.conn.post(&wire.Packet{Id: k.id, Body: &wire.Packet_Cancel{Cancel: new(wire.Empty)}})
	}
	if k.state != sent || !k.uncertain() {
		c.abandon(k, cause)
	}
}

// abandon ends a call without an answer from the server.
func (c *Client) abandon(k *clientCall, cause error) {
	switch {
	case k.applied:
		cause = messages.ErrOutcomeUnknown.Errorf("the change was made, but its result could not be read: %v", cause)
	case k.uncertain():
		cause = messages.ErrOutcomeUnknown.Errorf(
			"the connection broke, and the write may or may not be stored: %v", cause)
	}
	c.fail(k, cause)
}

func (c *Client) fail(k *clientCall, cause error) {
	if errors.Is(cause, errCancelled) {
		c.finish(k, &messages.Done{ID: k.replyID, Cancelled: true})
	} else {
		c.finish(k, &messages.Failed{ID: k.replyID, Err: messages.ErrUnavailable.Wrap(cause)})
	}
}

// finish gives a call its final reply.
func (c *Client) finish(k *clientCall, reply messages.Reply) {
	k.state = finished
	k.writes = nil
	delete(c.calls, k.id)
	if len(c.calls) == 0 {
		c.outage = 0 // With no calls the client stops dialling, so the next call's patience starts afresh.
	}
	if k.slot != 0 {
		c.free = append(c.free, k.slot)
	}
	if k.admitted > 0 {
		c.queue.Release(k.admitted)
	}
	if k.following != nil {
		c.unfollow(k)
	}
	if k.upload != nil {
		c.pull(k)
	}
	c.tasks = append(c.tasks, deferred{sink: k.sink, reply: reply, last: true})
}
