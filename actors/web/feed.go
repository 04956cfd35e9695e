package web

import (
	"context"
	"sync"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

// feed is a subscription, a live query or a worker in progress. Unlike leat.DB.Subscribe it shows
// when nothing more is waiting, which is when to flush. The store's credit bounds what waits.
type feed struct {
	flow    call.Flow
	arrived chan struct{}
	quiet   *time.Timer // until the next heartbeat

	mu      sync.Mutex
	waiting []messages.Reply
	ended   error
}

// open waits for the first delivery, so that a refusal can still have its HTTP status.
// Unless there is an error, the caller must close the feed.
func (x *exchange) open(request messages.Request) (*feed, error) {
	f := &feed{arrived: make(chan struct{}, 1), quiet: time.NewTimer(x.limits.heartbeat())}
	f.flow = x.store.Send(x.ctx, request, f)
	select {
	case <-f.arrived:
	case <-x.ctx.Done():
		f.close()
		return nil, context.Cause(x.ctx)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) == 0 {
		return nil, explain(x.ctx, f.ended)
	}
	return f, nil
}

func (f *feed) close() { f.flow.Cancel() }

// Deliver makes a feed an [call.Sink].
func (f *feed) Deliver(reply messages.Reply, _ bool) {
	f.mu.Lock()
	switch reply := reply.(type) {
	case *messages.Delivery, *messages.Leased:
		f.waiting = append(f.waiting, reply)
	case *messages.Failed:
		f.ended = reply.Err
	default:
		f.ended = context.Canceled
	}
	f.mu.Unlock()
	select {
	case f.arrived <- struct{}{}:
	default:
	}
}

// poll returns the next delivery. If none is waiting, it returns why the feed has ended, or nil if it has not.
func (f *feed) poll() (next messages.Reply, ended error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) == 0 {
		return nil, f.ended
	}
	next = f.waiting[0]
	f.waiting[0] = nil
	f.waiting = f.waiting[1:]
	return next, nil
}

// next waits for the next delivery. Meanwhile it flushes what has been sent, and sends heartbeats.
func (f *feed) next(ctx context.Context, out outlet, heartbeat time.Duration) (messages.Reply, error) {
	for {
		reply, err := f.poll()
		if reply != nil || err != nil {
			return reply, err
		}
		if err := out.flush(); err != nil {
			return nil, err
		}
		f.quiet.Reset(heartbeat)
		select {
		case <-f.arrived:
		case <-f.quiet.C:
			err = out.beat()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

// relay passes each step to send until an error, or until the first caught_up unless follow is set.
func (f *feed) relay(
	ctx context.Context, out outlet, heartbeat time.Duration, follow bool, send func(*messages.Commit) error,
) error {
	for {
		reply, err := f.next(ctx, out, heartbeat)
		if err != nil {
			return err
		}
		delivery := reply.(*messages.Delivery)
		for i := range delivery.Commits {
			step := &delivery.Commits[i]
			for piece := range jsonlines.Pieces(step) {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if err := send(piece); err != nil {
					return err
				}
			}
			if !follow && step.Marker == messages.CaughtUp {
				return nil
			}
		}
		f.flow.Handled(call.Weight(delivery))
	}
}
