package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

const (
	// pipelineFrames is how many frames may await their answers before the server stops reading.
	pipelineFrames = 1024
	// queuePause is the rest between tries at a full write queue.
	queuePause = 10 * time.Millisecond
)

// publishers numbers the publishing sockets of all handlers, as several may serve one store.
var publishers atomic.Uint64

// publisher serves a publishing WebSocket in three stages: reading frames, submitting them to the
// store, and answering. Every frame that is submitted is answered, in order, before the last error.
type publisher struct {
	*socket
	relation messages.Relation
	origin   call.Origin
	frames   chan received
	pending  chan outcome
}

type received struct {
	text []byte
	err  error
}

// outcome takes the one reply to a write.
type outcome chan messages.Reply

func (o outcome) Deliver(reply messages.Reply, _ bool) { o <- reply }

func settled(reply messages.Reply) outcome {
	o := make(outcome, 1)
	o <- reply
	return o
}

func refused(err error) outcome {
	return settled(&messages.Failed{Err: messages.ErrUnavailable.Wrap(err)})
}

func (x *exchange) publish() error {
	relation, err := x.relation()
	if err != nil {
		return err
	}
	s, err := x.upgrade()
	if err != nil {
		return err
	}
	defer s.release()
	origin := *call.OriginOf(x.ctx)
	origin.Writer = fmt.Sprint("web/", publishers.Add(1))
	p := &publisher{
		socket: s, relation: relation, origin: origin,
		frames: make(chan received), pending: make(chan outcome, pipelineFrames),
	}
	s.listen(p.read)
	go p.submitAll()
	p.check(s.send(nil, lineOf(x, greetingOf(relation))))
	p.answerAll()
	s.finish(context.Cause(s.ctx))
	return nil
}

func (p *publisher) check(err error) {
	if err != nil {
		p.end(err)
	}
}

func (p *publisher) read(frame io.Reader) {
	if p.ctx.Err() != nil {
		return
	}
	text, err := p.x.receive(frame.Read, "frame", p.x.limits.Frame)
	select {
	case p.frames <- received{text, err}:
	case <-p.ctx.Done():
		p.x.release(text)
	}
}

func (p *publisher) submitAll() {
	defer close(p.pending)
	for {
		select {
		case <-p.ctx.Done():
			return
		case frame := <-p.frames:
			submitted := p.submit(frame)
			p.x.release(frame.text)
			p.pending <- submitted
		}
	}
}

// submit waits while the store's queue is full, so that a later frame cannot get in first.
func (p *publisher) submit(frame received) outcome {
	if frame.err != nil {
		return refused(frame.err)
	}
	request, err := appendOf(p.relation, frame.text)
	if err != nil {
		return refused(err)
	}
	for {
		o := make(outcome, 1)
		p.x.store.Serve(p.origin, request, o)
		if len(o) == 0 { // A full queue is reported at once, so the write was accepted.
			return o
		}
		if reply := <-o; !errors.Is(call.Failure(p.ctx, reply), messages.ErrOverloaded) {
			return settled(reply)
		}
		select {
		case <-time.After(queuePause):
		case <-p.ctx.Done():
			return refused(context.Cause(p.ctx))
		}
	}
}

// answerAll flushes only when it would otherwise wait, so a group's answers travel together.
func (p *publisher) answerAll() {
	for frame := uint64(1); ; frame++ {
		if len(p.pending) == 0 {
			p.check(p.flush())
		}
		o, more := <-p.pending
		if !more {
			return
		}
		if len(o) == 0 {
			p.check(p.flush())
		}
		p.check(p.send(nil, p.answerTo(frame, <-o)))
	}
}

func (p *publisher) answerTo(frame uint64, reply messages.Reply) []byte {
	if appended, ok := reply.(*messages.Appended); ok {
		return lineOf(p.x, struct {
			Op    string `json:"op"`
			Frame uint64 `json:"frame"`
			jsonlines.Receipt
		}{"ack", frame, jsonlines.ReceiptOf(appended.Receipt)})
	}
	f := failureOf(call.Failure(p.ctx, reply))
	f.Frame = frame
	return lineOf(p.x, f)
}

func appendOf(relation messages.Relation, text []byte) (*messages.Append, error) {
	frame, err := decode[publication](text, `a frame such as {"rows":[…]}`)
	if err != nil {
		return nil, err
	}
	return frame.appendTo(relation)
}
