package link

import (
	"context"
	"errors"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/messages/wire"
)

// A client encodes rows itself, so it keeps the columns of the relations that it writes to. They
// may be out of date. Rows that do not fit them are encoded again with fresh ones, and the server
// checks the rows that do (see encoded.go).

const (
	maxInputs = 16 << 10
	// appendOverhead is what an append counts for in the queue beside its rows.
	appendOverhead = 512
)

type inputKey struct {
	name       string
	generation uint64
	deletes    bool
}

// input is the columns that a write to a relation takes.
type input struct {
	schema *messages.Schema
	asked  uint64 // the columns are fresh for the calls with ids up to this one
}

func keyOf(x *wire.Request) inputKey {
	deletes := x.Terms.GetAction() == uint32(messages.DeleteRows)
	return inputKey{x.Relation.GetName(), x.Relation.GetGeneration(), deletes}
}

// readRows encodes an append's rows or, for an actor that cannot wait for the columns, copies them.
func (k *clientCall) readRows(ctx context.Context, source messages.Rows) (err error) {
	c := k.client
	if source == nil {
		return messages.ErrInvalid.Errorf("the append has no Rows")
	}
	c.mu.Lock()
	schema, limits := c.inputs[keyOf(k.request)].schema, c.limits
	c.mu.Unlock()
	if schema != nil {
		k.batch, err = messages.Encode(schema, limits, source)
	}
	switch {
	case k.batch != nil, errors.Is(err, messages.ErrTooLarge): // Fresh columns would make no difference.
	case k.writer != 0:
		k.rows, err = rows.Detach(source)
	default:
		if schema, err = c.askColumns(ctx, k.request); err != nil {
			return err
		}
		k.batch, err = messages.Encode(schema, c.serverLimits(), source)
	}
	if err != nil {
		return messages.ErrInvalid.Wrap(err)
	}
	share := min(int64(len(k.batch.Bytes()))+appendOverhead, c.options.Queue)
	switch {
	case c.queue.TryAcquire(share):
	case k.writer != 0:
		return messages.ErrOverloaded.Errorf(
			"the client has %d bytes of writes queued: nothing was written, so send it again later", c.options.Queue)
	case c.queue.Acquire(ctx, share) != nil:
		return errCancelled
	}
	k.admitted = share
	return nil
}

type finalReply chan messages.Reply

func (ch finalReply) Deliver(reply messages.Reply, _ bool) { ch <- reply }

// askColumns waits for the columns that a write needs.
func (c *Client) askColumns(ctx context.Context, x *wire.Request) (schema *messages.Schema, err error) {
	replies := make(finalReply, 1)
	k := &clientCall{client: c, sink: replies, request: x, question: func(fresh *messages.Schema) { schema = fresh }}
	c.mu.Lock()
	c.submit(k)
	c.unlock()
	unwatch := context.AfterFunc(ctx, k.Cancel)
	defer unwatch()
	reply := <-replies
	if done, ok := reply.(*messages.Done); ok && done.Cancelled {
		return nil, errCancelled
	}
	return schema, call.Failure(ctx, reply)
}

func (k *clientCall) needsInput() bool {
	return k.rows != nil || k.question != nil || k.upload != nil && k.upload.builder == nil
}

// useKnownColumns gives a call its columns if the client has fresh ones, and reports whether it did.
// That may end the call.
func (c *Client) useKnownColumns(k *clientCall) bool {
	in := c.inputs[keyOf(k.request)]
	if in.asked < k.id || k.upload != nil {
		return false
	}
	c.giveColumns(k, in.schema)
	return true
}

// learnColumns takes the server's answer to a call that asked for columns.
func (c *Client) learnColumns(k *clientCall, columns *wire.Columns) error {
	schema, err := columns.Schema()
	if err != nil || k.state != asking {
		return err
	}
	if len(c.inputs) >= maxInputs {
		clear(c.inputs)
	}
	k.state = queued
	if k.upload == nil { // An ingest's columns are not kept, since they may be of a relation that it will create.
		c.inputs[keyOf(k.request)] = input{schema, k.asked}
	}
	c.giveColumns(k, schema)
	return nil
}

func (c *Client) giveColumns(k *clientCall, schema *messages.Schema) {
	switch {
	case k.question != nil:
		k.question(schema)
		c.finish(k, new(messages.Done))
	case k.upload != nil:
		k.upload.builder = messages.NewBuilder(schema, messages.Limits{Row: c.limits.Row, Commit: maxReplyBytes})
	default:
		var err error
		if k.batch, err = messages.Encode(schema, c.limits, k.rows); err != nil {
			c.fail(k, messages.ErrInvalid.Wrap(err))
		}
		k.rows = nil
	}
}
