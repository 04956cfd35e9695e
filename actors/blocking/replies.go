package blocking

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/messages"
)

// Replies lets one goroutine take a request's replies at its own pace. The store sends only as much as
// it has credit for, which bounds how many replies wait here.
type Replies struct {
	ctx     context.Context
	request call.Flow // nil if the request was never sent
	unwatch func() bool
	// harmless is set if the request changes nothing, so that its outcome need not be known.
	harmless bool

	mu      sync.Mutex
	waiting []messages.Reply
	final   messages.Reply
	arrived chan struct{}

	taken int // the weight of the reply that the consumer is working on
}

// Begin sends a request, which is cancelled when ctx ends. The caller must close the result.
func Begin(ctx context.Context, to call.Sender, request messages.Request) *Replies {
	r := &Replies{ctx: ctx, arrived: make(chan struct{}, 1)}
	if ctx.Err() != nil {
		r.final = &messages.Done{Cancelled: true}
		return r
	}
	r.harmless = isHarmless(request)
	r.request = to.Send(ctx, request, r)
	r.unwatch = task.AfterFunc(ctx, r.request.Cancel)
	return r
}

func isHarmless(request messages.Request) bool {
	switch r := request.(type) {
	case *messages.Scan, *messages.Get, *messages.ReadLastSeq:
		return true
	case *messages.Subscribe:
		return r.Name == ""
	}
	return false
}

// Deliver makes Replies an [call.Sink].
func (r *Replies) Deliver(reply messages.Reply, last bool) {
	r.mu.Lock()
	if last {
		r.final = reply
	} else {
		r.waiting = append(r.waiting, reply)
	}
	r.mu.Unlock()
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

// Next waits for the next reply. After the final reply, it returns that one again.
//
// Once the context has ended, a request that has given rows fails at once. Any other request may be a write,
// so Next waits for its true outcome.
func (r *Replies) Next() (messages.Reply, error) {
	if r.taken > 0 {
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		r.request.Handled(r.taken)
	}
	for {
		reply, final := r.poll()
		if reply != nil {
			r.taken = call.Weight(reply)
			return reply, nil
		}
		if final != nil {
			r.taken = 0
			return final, call.Failure(r.ctx, final)
		}
		if !r.wait() {
			return nil, r.ctx.Err()
		}
	}
}

// cancelGrace is how long a cancelled read has to end. One that takes longer is waiting for an archive.
const cancelGrace = time.Second

// wait reports false if a reply is no longer worth waiting for.
func (r *Replies) wait() bool {
	if !r.harmless {
		task.Wait(r.ctx, r.arrived)
		return true
	}
	if _, arrived := task.Receive(r.ctx, r.arrived); arrived {
		return true
	}
	grace, cancel := task.WithTimeout(context.WithoutCancel(r.ctx), cancelGrace)
	defer cancel()
	_, arrived := task.Receive(grace, r.arrived)
	return arrived
}

func (r *Replies) poll() (reply, final messages.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) > 0 {
		reply = r.waiting[0]
		r.waiting[0] = nil
		r.waiting = r.waiting[1:]
	}
	return reply, r.final
}

// ending returns the final reply if it has come, and else nil.
func (r *Replies) ending() messages.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.final
}

// Close ends the request, if it has not ended.
func (r *Replies) Close() {
	if r.request != nil {
		r.unwatch()
		r.request.Cancel()
	}
}

// Pages sends a scan or a lookup, and yields the rows of each page, which may be none. An error is the last
// thing yielded.
func Pages(ctx context.Context, to call.Sender, request messages.Request) iter.Seq2[*messages.Batch, error] {
	return func(yield func(*messages.Batch, error) bool) {
		replies := Begin(ctx, to, request)
		defer replies.Close()
		for {
			reply, err := replies.Next()
			if err != nil {
				yield(nil, err)
				return
			}
			page, ok := reply.(*messages.Page)
			if !ok || !yield(page.Rows, nil) {
				return
			}
		}
	}
}
