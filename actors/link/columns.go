package link

import (
	"context"
	"errors"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/task"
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
	token      uint64 // the Seq of a scope, to which the columns that were given to others must not be shown
}

// input is the columns that a write to a relation takes.
type input struct {
	schema *messages.Schema
	asked  uint64 // the columns are fresh for the calls with ids up to this one
}

func (k *clientCall) keyOf(x *wire.Request) inputKey {
	deletes := x.Terms.GetAction() == uint32(messages.DeleteRows)
	return inputKey{x.Relation.GetName(), x.Relation.GetGeneration(), deletes, k.origin.GetScope().GetSeq()}
}

// rowsToSend is the rows of one write. An acknowledgement has none.
type rowsToSend struct {
	request *wire.Request
	given   messages.Rows   // until the columns are known
	encoded *messages.Batch // from then on
}

func (k *clientCall) rowBytes() (bytes int) {
	for _, w := range k.writes {
		bytes += len(w.encoded.Bytes())
	}
	return bytes
}

// encodeRows encodes an append's rows or, for an actor that cannot wait for the columns, copies them.
func (k *clientCall) encodeRows(ctx context.Context, w *rowsToSend, source messages.Rows) (err error) {
	c := k.client
	if source == nil {
		return messages.ErrInvalid.Errorf("the append has no Rows")
	}
	c.mu.Lock()
	schema, limits := c.inputs[k.keyOf(w.request)].schema, c.limits
	c.mu.Unlock()
	if schema != nil {
		w.encoded, err = messages.Encode(schema, limits, source)
	}
	switch {
	case w.encoded != nil, errors.Is(err, messages.ErrTooLarge): // Fresh columns would make no difference.
	case k.writer != 0:
		w.given, err = rows.Detach(source)
	default:
		if schema, err = c.askColumns(ctx, w.request, k.origin); err != nil {
			return err
		}
		w.encoded, err = messages.Encode(schema, c.serverLimits(), source)
	}
	if err != nil {
		return messages.ErrInvalid.Wrap(err)
	}
	return nil
}

// readRows takes the rows of the call's writes, and its share of the queue.
func (k *clientCall) readRows(ctx context.Context, writes []messages.Write) error {
	c := k.client
	for i, w := range writes {
		if r, isAppend := w.(*messages.Append); isAppend {
			if err := k.encodeRows(ctx, &k.writes[i], r.Rows); err != nil {
				return err
			}
		}
	}
	share := min(int64(k.rowBytes())+appendOverhead, c.options.Queue)
	switch {
	case c.queue.TryAcquire(share):
	case k.writer != 0:
		return messages.ErrOverloaded.Errorf(
			"the client has %d bytes of writes queued: nothing was written, so send it again later", c.options.Queue)
	case task.Acquire(ctx, c.queue, share) != nil:
		return errCancelled
	}
	k.admitted = share
	return nil
}

type finalReply chan messages.Reply

func (ch finalReply) Deliver(reply messages.Reply, _ bool) { ch <- reply }

// askColumns waits for the columns that a write needs.
func (c *Client) askColumns(
	ctx context.Context, x *wire.Request, origin *wire.Origin,
) (schema *messages.Schema, err error) {
	replies := make(finalReply, 1)
	k := &clientCall{client: c, sink: replies, request: x, origin: origin}
	k.question = func(fresh *messages.Schema) { schema = fresh }
	c.mu.Lock()
	c.submit(k)
	c.unlock()
	unwatch := task.AfterFunc(ctx, k.Cancel)
	defer unwatch()
	reply := task.Wait(ctx, replies)
	if done, ok := reply.(*messages.Done); ok && done.Cancelled {
		return nil, errCancelled
	}
	return schema, call.Failure(ctx, reply)
}

// lacksColumns returns the request, or the first of its writes, for which the call needs columns, or nil.
func (k *clientCall) lacksColumns() *wire.Request {
	if w := k.unencoded(); w != nil {
		return w.request
	}
	if k.question != nil && k.state != finished || k.upload != nil && k.upload.builder == nil {
		return k.request
	}
	return nil
}

func (k *clientCall) unencoded() *rowsToSend {
	for i := range k.writes {
		if k.writes[i].given != nil {
			return &k.writes[i]
		}
	}
	return nil
}

// useKnownColumns gives a call its columns if the client has fresh ones, and reports whether it did.
// That may end the call.
func (c *Client) useKnownColumns(k *clientCall) bool {
	in := c.inputs[k.keyOf(k.lacksColumns())]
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
		c.inputs[k.keyOf(k.lacksColumns())] = input{schema, k.asked}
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
		w := k.unencoded()
		encoded, err := messages.Encode(schema, c.limits, w.given)
		w.given, w.encoded = nil, encoded
		if err != nil {
			c.fail(k, messages.ErrInvalid.Wrap(err))
		}
	}
}
