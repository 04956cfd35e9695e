package run

import (
	"cmp"
	"context"
	"errors"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
)

// Output is what a reader's work comes to.
type Output struct {
	Rows plan.Source    // nil if there are none
	Last messages.Reply // the final reply, if that is not a plain [messages.Done]
	// Wrote is set if the rows come of a write that has been made. A failure to give them must not hide that.
	Wrote bool
}

// reader is the actor that serves one call which must read storage. It gives rows a page at a time, as
// its consumer's credit allows. It may block, and holds up nobody else when it does.
type reader struct {
	self   *Ref
	call   *Call
	work   func(context.Context) (Output, error)
	ctx    context.Context
	cancel context.CancelFunc
	output Output
	paged  bool
}

// Read has an actor of its own do some work for the call, and answer it. The work's context ends with the call.
func (c *Call) Read(work func(context.Context) (Output, error)) error {
	if err := c.Track(); err != nil {
		return err
	}
	r := &reader{call: c, work: work}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	c.env.Spawn("reader", func(self *Ref, _ bool) Behavior {
		r.self = self
		return r
	})
	return nil
}

func (r *reader) Start() {
	if r.call.Finished() {
		return
	}
	r.call.OnWake(func() {
		if r.call.Ended() != nil {
			r.cancel()
		}
		r.self.Wake()
	})
	err := r.call.Ended()
	if err == nil {
		r.output, err = r.work(r.ctx)
	}
	if err != nil || r.output.Rows == nil {
		r.end(err)
		return
	}
	r.Receive(Wake{})
}

func (r *reader) Receive(any) {
	if r.call.Finished() {
		return
	}
	if cause := r.call.Ended(); cause != nil {
		r.end(cause)
		return
	}
	if !r.call.HasCredit() {
		r.call.keepsOwnState()
		return
	}
	rows, err := r.output.Rows.Next()
	if rows.Len() > 0 && r.paged && err == nil { // so an erasure leaves a read of one page alone
		r.call.keepsOwnState()
		err = r.call.Ended()
	}
	if err == nil && rows == nil && !r.paged { // an empty page still gives the columns
		r.page(messages.NewBuilder(r.output.Rows.Schema(), messages.Limits{}).Batch())
	}
	if err != nil || rows == nil {
		r.end(err)
		return
	}
	if rows.Len() > 0 {
		r.page(rows)
	}
	r.self.Wake()
}

func (r *reader) page(rows *messages.Batch) {
	r.paged = true
	r.call.Reply(&messages.Page{ID: r.call.ID, Rows: rows})
}

func (r *reader) end(err error) {
	if rows := r.output.Rows; rows != nil {
		r.output.Rows = nil
		rows.Close()
	}
	r.cancel()
	switch cause := r.call.Ended(); {
	case err == nil && r.output.Last != nil:
		r.call.Finish(r.output.Last)
	case err == nil:
		r.call.Finish(&messages.Done{ID: r.call.ID})
	case r.output.Wrote && (!r.paged || !errors.Is(cause, ErrCancelled)):
		r.call.Fail(messages.ErrOutcomeUnknown.Errorf(
			"the statement has written its rows, but its result could not be read: %v", cmp.Or(cause, err)))
	case cause != nil && !errors.Is(err, messages.ErrOutcomeUnknown): // the error only follows from the cause
		r.call.Fail(cause)
	default:
		r.call.Fail(err)
	}
	r.self.Stop()
}

func (r *reader) Abandon(any) {
	r.end(messages.ErrUnavailable.Errorf("the read's actor failed: try it again"))
}
