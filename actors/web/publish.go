package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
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
	origin := call.Origin{
		Access: x.access.inStore(), Writer: fmt.Sprint("web/", publishers.Add(1)), Peer: x.request.RemoteAddr,
	}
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

// publication is a frame: one commit.
type publication struct {
	Rows         json.RawMessage   `json:"rows"`
	IfSeq        *count            `json:"if_seq"`
	IfKeys       []json.RawMessage `json:"if_keys"`
	Producer     string            `json:"producer"`
	Counter      count             `json:"counter"`
	SkipExisting bool              `json:"skip_existing"`
	Action       string            `json:"action"`
}

// keyCondition is one of a frame's if_keys.
type keyCondition struct {
	Key json.RawMessage `json:"key"`
	Seq *count          `json:"seq"`
}

// count is a sequence number or a counter, as a number or a string.
type count uint64

func (c *count) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseUint(string(bytes.Trim(text, `"`)), 10, 64)
	*c = count(n)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number from 0 up", text)
	}
	return nil
}

func appendOf(relation messages.Relation, text []byte) (*messages.Append, error) {
	frame, err := decode[publication](text, `a frame such as {"rows":[…]}`)
	if err != nil {
		return nil, err
	}
	if frame.Rows == nil {
		return nil, messages.ErrInvalid.Errorf(`the frame has no "rows"`)
	}
	r := &messages.Append{Relation: targetOf(relation), Rows: messages.JSON(frame.Rows), Terms: messages.Terms{
		IfSeq: (*uint64)(frame.IfSeq), SkipExisting: frame.SkipExisting,
		Producer: frame.Producer, Counter: uint64(frame.Counter),
	}}
	for _, spelled := range frame.IfKeys {
		condition, err := keyConditionOf(relation, spelled)
		if err != nil {
			return nil, err
		}
		r.IfKeys = append(r.IfKeys, condition)
	}
	r.Action, err = actionOf(frame.Action)
	return r, err
}

func keyConditionOf(relation messages.Relation, spelled json.RawMessage) (messages.KeySeq, error) {
	condition, err := decode[keyCondition](spelled, `each of "if_keys" to be such as {"key":"a","seq":1}`)
	if err != nil {
		return messages.KeySeq{}, err
	}
	text := string(condition.Key)
	missing := condition.Seq == nil || text == "" || text == "null"
	if missing || text[0] == '{' || text[0] == '[' && len(relation.RoutingKey()) == 1 {
		return messages.KeySeq{}, messages.ErrInvalid.Errorf(
			`each of "if_keys" needs a "seq", and a "key" that is a value or, for a composite key, an array`)
	}
	_ = json.Unmarshal(condition.Key, &text) // A string loses its quotes, and all else stays as it is spelled.
	key, err := keyOf(relation.Definition, text)
	return messages.KeySeq{Key: key, Seq: uint64(*condition.Seq)}, err
}
