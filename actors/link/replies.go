package link

import (
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// overloadedPause is how long an append waits to be sent again after the server had no room for it.
const overloadedPause = 10 * time.Millisecond

func (c *Client) take(conn *Conn, p *wire.Packet) error {
	var reply messages.Reply
	// A reply is decoded even if its call has ended, since later rows may use a schema that it carries.
	if p.GetReply() != nil {
		var err error
		if reply, err = conn.decoder.Reply(p); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.unlock()
	if conn != c.conn {
		return nil
	}
	if welcome := p.GetWelcome(); welcome != nil && c.welcome == nil {
		return c.welcomed(welcome)
	}
	k := c.calls[p.Id]
	if k == nil || k.state != sent && k.state != asking {
		return nil
	}
	if k.following != nil {
		k.following.heard = conn.peerMoment.Load()
	}
	switch body := p.Body.(type) {
	case *wire.Packet_Reply:
		wire.SetID(reply, k.replyID)
		if body.Reply.Last {
			c.answer(k, reply)
		} else {
			c.deliver(k, reply, body.Reply.Weight)
		}
	case *wire.Packet_Columns:
		return c.learnColumns(k, body.Columns)
	case *wire.Packet_Anchor:
		c.anchor(k, body.Anchor)
	case *wire.Packet_Credit:
		if k.upload != nil {
			k.upload.outstanding -= int(body.Credit)
			c.upload(k)
		}
	case *wire.Packet_Deferred:
		c.retry(k, held, errShuttingDown())
	}
	return nil
}

func (c *Client) deliver(k *clientCall, reply messages.Reply, weight uint64) {
	k.delivered = true
	k.owed += weight
	if delivery, ok := reply.(*messages.Delivery); ok && k.following != nil {
		var err error
		if delivery.Commits, err = k.following.note(delivery.Commits); err != nil {
			c.cancel(k, err)
			return
		}
		if len(delivery.Commits) == 0 {
			c.grantCredit(k)
			return
		}
	}
	k.unhandled += call.Weight(reply)
	c.tasks = append(c.tasks, deferred{sink: k.sink, reply: reply})
	c.grantCredit(k)
}

// answer takes the server's final reply.
func (c *Client) answer(k *clientCall, reply messages.Reply) {
	kind := k.request.Kind
	writesRows := kind == wire.Request_APPEND || kind == wire.Request_TRANSACT
	// An open transaction's commit cannot be sent again, as its refusal has ended the transaction.
	canRepeat := writesRows && k.request.Snapshot == 0
	switch r := reply.(type) {
	case *messages.Failed:
		switch code := r.Err.Code; {
		case k.applied:
			c.abandon(k, r.Err)
			return
		case code == messages.ErrOverloaded && canRepeat && k.writer == 0 && k.cause == nil:
			c.sendAgain(k, overloadedPause)
			return
		case code == messages.ErrInvalid && k.following != nil && k.following.greeted && k.following.live:
			r.Err = k.following.explain(r.Err)
		case code == messages.ErrSchemaChanged || code == messages.ErrInvalid:
			for _, w := range k.writes {
				delete(c.inputs, k.keyOf(w.request))
			}
		}
	case *messages.Appended:
		c.acknowledgedWithin(k.request)
	case *messages.Done:
		if r.Cancelled && k.cause != nil {
			c.fail(k, k.cause)
			return
		}
		if kind == wire.Request_ACK {
			c.acknowledged(k.request.Details)
		}
	}
	if k.ticketed && !writesRows {
		clear(c.inputs) // The request may have changed some relation's columns.
	}
	c.finish(k, reply)
}

func (c *Client) sendAgain(k *clientCall, pause time.Duration) {
	k.state = pausing
	c.after(pause, func() {
		if k.state == pausing {
			c.enqueue(k)
		}
	})
}

// retry readies a call that is known to have changed nothing to be sent again, or ends it if it cannot be.
func (c *Client) retry(k *clientCall, to callState, cause *messages.Error) {
	k.state = to
	switch {
	case k.cause != nil:
		c.abandon(k, k.cause)
	case k.following != nil:
		c.place(k, false)
	case k.request.Kind == wire.Request_TRANSACT && k.request.Snapshot != 0:
		lost := messages.ErrUnavailable.Errorf(
			"the transaction was lost with a connection, and nothing was written: %s", cause.Message)
		lost.Rerun = true
		c.fail(k, lost)
	case k.delivered && k.changes && k.request.Kind == wire.Request_QUERY:
		c.fail(k, errReturnedRowsLost)
	case k.delivered && !k.isWorker():
		c.fail(k, messages.ErrUnavailable.Errorf(
			"the connection ended in the middle of a read, so start it again: %s", cause.Message))
	case k.upload != nil && !k.upload.rewind():
		c.fail(k, messages.ErrUnavailable.Errorf(
			"the connection ended in the middle of a large ingest, and nothing was written: %s", cause.Message))
	}
}
