package web

import (
	"bytes"
	"net/http"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// A worker lasts as long as the request that gives it its jobs, so those of a client that goes are soon another's.
// It answers each job in a request of its own.

func (x *exchange) work() error {
	concurrency, given := x.query.number("concurrency")
	if given && (concurrency < 1 || concurrency > messages.MaxConcurrency) {
		x.query.fail("concurrency is from 1 to %d, and not %d", messages.MaxConcurrency, concurrency)
	}
	if x.query.err != nil {
		return x.query.err
	}
	if err := x.prepareToHold(); err != nil {
		return err
	}
	f, err := x.open(&messages.Work{Subscription: x.name, Concurrency: int(concurrency)})
	if err != nil {
		return err
	}
	defer f.close()
	out := x.beginLines(linesType)
	err = x.relayJobs(f, out)
	f.close() // Its jobs go to others first, because finishing may wait for the client.
	x.finishHolding(out, err)
	return nil
}

func (x *exchange) relayJobs(f *feed, out outlet) error {
	var told workingLine // after a change of leader, the worker has another name
	for {
		reply, err := f.next(x.ctx, out, x.limits.heartbeat())
		if err != nil {
			return err
		}
		leased := reply.(*messages.Leased)
		if working := (workingLine{"working", leased.Worker, leased.AckWait}); working != told {
			told = working
			_ = out.send(nil, lineOf(x, working)) // The flush reports any error.
		}
		for _, job := range leased.Jobs {
			if err := x.sendJob(out, job); err != nil {
				return err
			}
		}
		f.flow.Handled(call.Weight(leased))
	}
}

type workingLine struct {
	Op      string        `json:"op"`
	Worker  string        `json:"worker"`
	AckWait time.Duration `json:"ack_wait_ns"`
}

type jobFields struct {
	Lease       messages.Lease `json:"lease"`
	Attempt     int            `json:"attempt"`
	TraceParent string         `json:"traceparent,omitempty"`
}

// sendJob sends the line that a follower would get for the change, with the job's own fields added.
func (x *exchange) sendJob(out outlet, job messages.Job) error {
	change, err := x.speller.Append(nil, &job.Change)
	if err != nil {
		return err
	}
	added := lineOf(x, jobFields{job.Lease, job.Attempt, job.Change.TraceParent})
	line := append(bytes.TrimSuffix(change, []byte("}\n")), ',')
	return out.send(nil, append(line, bytes.TrimPrefix(added, []byte("{"))...))
}

// leaseField is the part of a body that names a job.
type leaseField struct {
	Lease messages.Lease `json:"lease"`
}

func (f leaseField) check() error {
	if f.Lease == "" {
		return messages.ErrInvalid.Errorf(`there is no "lease": take it from the job's line`)
	}
	return nil
}

const leaseShape = `a body such as {"lease":"…"}`

func (x *exchange) extendJob() error {
	return tell(x, leaseShape, func(body leaseField) (messages.Request, error) {
		return &messages.Extend{Subscription: x.name, Lease: body.Lease}, body.check()
	})
}

func (x *exchange) refuseJob() error {
	type refusal struct {
		leaseField
		Reason string `json:"reason"`
	}
	return tell(x, `a body such as {"lease":"…","reason":"…"}`, func(body refusal) (messages.Request, error) {
		return &messages.Refuse{Subscription: x.name, Lease: body.Lease, Reason: body.Reason}, body.check()
	})
}

func (x *exchange) resign() error {
	type resignation struct {
		Worker string `json:"worker"`
	}
	return tell(x, `a body such as {"worker":"…"}`, func(body resignation) (messages.Request, error) {
		if body.Worker == "" {
			return nil, messages.ErrInvalid.Errorf(`there is no "worker": take it from the line "working"`)
		}
		return &messages.Resign{Subscription: x.name, Worker: body.Worker}, nil
	})
}

// tell makes a request of the body, which is a B, and answers once the store has carried it out.
func tell[B any](x *exchange, shape string, requestOf func(B) (messages.Request, error)) error {
	text, err := x.body()
	if err != nil {
		return err
	}
	body, err := decode[B](text, shape)
	x.release(text)
	if err != nil {
		return err
	}
	request, err := requestOf(body)
	if err != nil {
		return err
	}
	if _, err := blocking.Ask[messages.Done](x.lasting, x.store, request); err != nil {
		return explain(x.lasting, err)
	}
	answer(x, http.StatusOK, doneLine{Op: "done"})
	return nil
}
