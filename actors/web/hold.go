package web

import (
	"bytes"
	"context"
	"errors"

	"github.com/leatdb/leat/messages"
)

// prepareToHold refuses a request whose answer could not be kept open until the client goes.
func (x *exchange) prepareToHold() error {
	if err := x.checkFlush(true); err != nil {
		return err
	}
	// net/http notices that a client has gone only once the request's body has been read.
	body, err := x.body()
	defer x.release(body)
	if text := string(bytes.TrimSpace(body)); text != "" && text != "{}" {
		return messages.ErrInvalid.Errorf("this route takes no body")
	}
	return err
}

// finishHolding ends the answer that has held a transaction or a worker: with done if another request ended that.
func (x *exchange) finishHolding(out outlet, err error) {
	if err == nil || errors.Is(err, context.Canceled) && x.ctx.Err() == nil {
		out.finish(out.send(nil, lineOf(x, doneLine{Op: "done"})))
		return
	}
	out.finish(explain(x.ctx, err))
}
