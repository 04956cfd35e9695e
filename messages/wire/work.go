package wire

import (
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// encodeWork encodes the requests of declared and shared subscriptions.
func (x *Request) encodeWork(request messages.Request) error {
	d := x.Details
	switch r := request.(type) {
	case *messages.CreateSubscription:
		x.setTarget(Request_CREATE_SUBSCRIPTION, r.Relation, 0)
		d.Name, d.Lenient = r.Name, r.IfAbsent
		d.Working = &Working{Options: encodeOptions(&r.Options), Amend: r.Amend}
		return d.encodeRange(r.Options.Start, r.Selection)
	case *messages.Work:
		x.Kind, d.Name, d.Columns = Request_WORK, r.Subscription, slices.Clone(r.Columns)
		d.Working = &Working{Concurrency: int64(r.Concurrency), AnswersAll: r.AnswersAll}
	case *messages.Refuse:
		x.Kind, d.Name = Request_REFUSE, r.Subscription
		kept := r.Reason[:min(len(r.Reason), messages.MaxReasonBytes)]
		d.Working = &Working{Lease: string(r.Lease), Reason: text(kept)}
	case *messages.Extend:
		x.Kind, d.Name = Request_EXTEND, r.Subscription
		d.Working = &Working{Lease: string(r.Lease)}
	case *messages.Resign:
		x.Kind, d.Name = Request_RESIGN, r.Subscription
		d.Working = &Working{Worker: r.Worker}
	default:
		return x.encodeTokenRequest(request)
	}
	return nil
}

// work decodes what encodeWork encodes, and passes on a request of any other kind.
func (r *reader) work(x *Request) messages.Request {
	d := x.GetDetails()
	name, w := d.GetName(), d.GetWorking()
	switch x.GetKind() {
	case Request_CREATE_SUBSCRIPTION:
		create := &messages.CreateSubscription{
			Name: name, Relation: decodeTarget(x.GetRelation()), Selection: r.selection(d),
			IfAbsent: d.GetLenient(), Amend: w.GetAmend(),
		}
		if options := decodeOptions(w.GetOptions()); options != nil {
			create.Options = *options
		}
		create.Options.Start = decodeStart(d.GetFrom())
		return create
	case Request_WORK:
		return &messages.Work{
			Subscription: name, Columns: d.GetColumns(),
			Concurrency: int(w.GetConcurrency()), AnswersAll: w.GetAnswersAll(),
		}
	case Request_REFUSE:
		return &messages.Refuse{Subscription: name, Lease: messages.Lease(w.GetLease()), Reason: w.GetReason()}
	case Request_EXTEND:
		return &messages.Extend{Subscription: name, Lease: messages.Lease(w.GetLease())}
	case Request_RESIGN:
		return &messages.Resign{Subscription: name, Worker: w.GetWorker()}
	}
	return r.tokenRequest(x)
}

func encodeOptions(o *messages.SubscriptionOptions) *SubscriptionOptions {
	if o == nil {
		return nil
	}
	return &SubscriptionOptions{
		Shared: o.Shared, AckWaitNanoseconds: int64(o.AckWait), HoldsNoHistory: o.HoldsNoHistory,
		MaxAttempts: int64(o.MaxAttempts), RetryAfterNanoseconds: int64(o.RetryAfter),
	}
}

func decodeOptions(o *SubscriptionOptions) *messages.SubscriptionOptions {
	if o == nil {
		return nil
	}
	return &messages.SubscriptionOptions{
		Shared: o.Shared, AckWait: time.Duration(o.AckWaitNanoseconds), HoldsNoHistory: o.HoldsNoHistory,
		MaxAttempts: int(o.MaxAttempts), RetryAfter: time.Duration(o.RetryAfterNanoseconds),
	}
}

func encodeWorkStatus(s *messages.WorkStatus) *WorkStatus {
	if s == nil {
		return nil
	}
	return &WorkStatus{Pending: s.Pending, InFlight: s.InFlight, Workers: s.Workers, Parked: s.Parked}
}

func decodeWorkStatus(s *WorkStatus) *messages.WorkStatus {
	if s == nil {
		return nil
	}
	return &messages.WorkStatus{Pending: s.Pending, InFlight: s.InFlight, Workers: s.Workers, Parked: s.Parked}
}

func (e *Encoder) leased(r *messages.Leased) *Leased {
	return &Leased{
		Worker:             r.Worker,
		AckWaitNanoseconds: int64(r.AckWait),
		Changes:            e.delivery(mapped(r.Jobs, func(j messages.Job) messages.Commit { return j.Change })),
		Leases:             mapped(r.Jobs, func(j messages.Job) string { return string(j.Lease) }),
		Attempts:           mapped(r.Jobs, func(j messages.Job) uint32 { return uint32(j.Attempt) }),
	}
}

func (d *Decoder) leased(x *Leased) (*messages.Leased, error) {
	changes, err := d.delivery(x.GetChanges())
	if err != nil {
		return nil, err
	}
	notOneRow := func(change messages.Commit) bool { return change.Rows.Len() != 1 }
	agree := len(x.GetLeases()) == len(changes) && len(x.GetAttempts()) == len(changes)
	if !agree || slices.ContainsFunc(changes, notOneRow) {
		return nil, malformed("the parts of some jobs disagree")
	}
	leased := &messages.Leased{Worker: x.GetWorker(), AckWait: time.Duration(x.GetAckWaitNanoseconds())}
	for i, change := range changes {
		job := messages.Job{Lease: messages.Lease(x.Leases[i]), Attempt: int(x.Attempts[i]), Change: change}
		leased.Jobs = append(leased.Jobs, job)
	}
	return leased, nil
}
