package link

import (
	"context"
	"errors"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

type state uint8

const (
	queued   state = iota
	asking         // for its relation's columns; it stays first in the queue
	sent           // on this connection
	doubtful       // sent on an earlier one, and the next welcome will say what came of it
	held           // until the next connection
	resting        // until a timer queues it
	finished
)

// call is a request that a client has in progress.
type call struct {
	client   *Client
	original messages.Request // until it is started
	replyID  uint64
	sink     actors.Sink
	writer   uint64 // of an actor; 0 for a caller that waits

	request  *wire.Request // shared with connections, so never changed
	changes  bool          // it may change the store
	ticketed bool          // and must not do so twice
	admitted int64         // bytes of the client's queue

	// The rest is under client.mu.
	id    uint64
	state state
	slot  uint32
	since int64 // a moment of the store from before it was sent
	cause error // why it should end early

	rows      messages.Rows // of an append, until the columns are known
	batch     *messages.Batch
	asked     uint64                 // the last call's id when it asked for columns
	question  func(*messages.Schema) // if set, the call only asks for those
	upload    *upload
	following *following

	applied   bool // its change is made, and it now asks for the description that is its answer
	delivered bool // it has had a reply
	unhandled int  // by the consumer
	owed      uint64
}

var errCancelled = errors.New("cancelled")

// Send starts a request. An append waits, for as long as ctx lasts, for its relation's columns and for room in the queue.
func (c *Client) Send(ctx context.Context, request messages.Request, sink actors.Sink) actors.Flow {
	k := &call{client: c, original: request, replyID: request.RequestID(), sink: sink}
	k.start(ctx)
	return k
}

// Prepare readies an actor's request.
func (c *Client) Prepare(writer string, request messages.Request, sink actors.Sink) actors.Prepared {
	return &call{client: c, original: request, replyID: request.RequestID(), sink: sink, writer: xxh3.HashString(writer) | 1}
}

func (k *call) Start() { k.start(context.Background()) }

func (k *call) start(ctx context.Context) {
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
	err = k.read(ctx)
}

var errPanicked = messages.ErrInvalid.Errorf("the request panicked while it was being read")

// read takes all that the call needs from the user's request.
func (k *call) read(ctx context.Context) (err error) {
	c := k.client
	if k.request, err = wire.EncodeRequest(k.original); err != nil {
		return messages.ErrInvalid.Wrap(err)
	}
	switch r := k.original.(type) {
	case *messages.Append:
		k.changes, k.ticketed = true, true
		err = k.readRows(ctx, r.Rows)
	case *messages.Ingest:
		if r.Source == nil {
			return messages.ErrInvalid.Errorf("the ingest has no Source")
		}
		k.changes, k.ticketed, k.upload = true, true, &upload{source: r.Source}
	case *messages.Create, *messages.Drop, *messages.Alter, *messages.CreateView, *messages.CreateTransform, *messages.CreateIndex:
		k.changes, k.ticketed = true, true
	case *messages.Query:
		k.changes = r.Snapshot == 0 && (c.options.Writes == nil || c.options.Writes(r.SQL))
		k.ticketed = k.changes
	case *messages.Ack, *messages.Seal, *messages.Backup:
		k.changes = true
	case *messages.Subscribe:
		k.following = &following{named: r.Name != "", fromNow: r.From == messages.Start{}, fromBeginning: r.From.Beginning}
	case *messages.Live:
		k.following = &following{live: true, after: r.After}
	}
	if err != nil || k.request.Details == nil && k.request.Terms == nil {
		return err
	}
	if size, limit := proto.Size(k.request), maxRequestBytes(c.serverLimits())-packetSlack/2; size+len(k.batch.Bytes()) > limit {
		return messages.ErrTooLarge.Errorf("the request has %d bytes beside its rows, and the limit is %d", size, limit)
	}
	return nil
}

func (c *Client) serverLimits() messages.Limits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limits
}

func (k *call) Cancel() { k.End(errCancelled) }

func (k *call) End(cause error) {
	k.client.mu.Lock()
	defer k.client.unlock()
	k.client.cancel(k, cause)
}

func (k *call) Handled(weight int) {
	k.client.mu.Lock()
	defer k.client.unlock()
	k.unhandled -= weight
	k.client.repay(k)
}

// repay gives the server credit for what has arrived, unless the consumer is behind.
func (c *Client) repay(k *call) {
	if k.state == sent && k.unhandled < c.options.Window && k.owed > c.welcome.Window/4 {
		c.conn.post(&wire.Packet{Id: k.id, Body: &wire.Packet_Credit{Credit: k.owed}})
		k.owed = 0
	}
}

// uncertain reports whether the call may have changed the store.
func (k *call) uncertain() bool {
	return k.applied || k.changes && !k.delivered && (k.state == sent || k.state == doubtful) && (k.upload == nil || k.upload.endSent)
}

// cancel ends a call at once, unless its true outcome can be waited for.
func (c *Client) cancel(k *call, cause error) {
	if k.state == finished || k.cause != nil {
		return
	}
	k.cause = cause
	if k.id == 0 {
		return
	}
	if k.state == sent {
		c.conn.post(&wire.Packet{Id: k.id, Body: &wire.Packet_Cancel{Cancel: new(wire.Empty)}})
	}
	if k.state != sent || !k.uncertain() {
		c.abandon(k, cause)
	}
}

// abandon ends a call with no word from the server.
func (c *Client) abandon(k *call, cause error) {
	switch {
	case k.applied:
		cause = messages.ErrOutcomeUnknown.Errorf("the change was made, but its result could not be read: %v", cause)
	case k.uncertain():
		cause = messages.ErrOutcomeUnknown.Errorf("the connection broke, and the write may or may not be stored: %v", cause)
	}
	c.fail(k, cause)
}

func (c *Client) fail(k *call, cause error) {
	if errors.Is(cause, errCancelled) {
		c.finish(k, &messages.Done{ID: k.replyID, Cancelled: true})
	} else {
		c.finish(k, &messages.Failed{ID: k.replyID, Err: messages.ErrUnavailable.Wrap(cause)})
	}
}

// finish gives a call its final reply.
func (c *Client) finish(k *call, reply messages.Reply) {
	k.state, k.rows, k.batch = finished, nil, nil
	delete(c.calls, k.id)
	if len(c.calls) == 0 {
		c.outage = 0 // it stops trying, so the next call's patience starts afresh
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
	c.chores = append(c.chores, chore{sink: k.sink, reply: reply, last: true})
}
