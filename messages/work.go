package messages

import "time"

// SubscriptionOptions are those of a declared subscription. A zero field takes its default.
type SubscriptionOptions struct {
	// Shared lets any number of workers compete for its changes: see [Work]. Without it, it has one holder at a
	// time, and takes none of the options after HoldsNoHistory.
	Shared bool `json:"shared,omitempty"`
	// Start counts only when it is created, and is not kept. With none it starts now.
	Start Start `json:"-"`
	// HoldsNoHistory lets trims and retention take changes that it has not acknowledged: see [Hold].
	HoldsNoHistory bool `json:"holds_no_history,omitempty"`
	// AckWait is how long a worker may be silent about a change: 30 seconds, and at least 10 milliseconds.
	AckWait time.Duration `json:"ack_wait_ns,omitempty"`
	// MaxAttempts is how often a change is given out before it is parked: 5 times.
	MaxAttempts int `json:"max_attempts,omitempty"`
	// RetryAfter is the wait after a first attempt fails: a second. It doubles with each further one, up to an hour.
	RetryAfter time.Duration `json:"retry_after_ns,omitempty"`
}

// CreateSubscription declares a named subscription, and is answered by [Described]. A shared one also gets the stream
// Name_parked, for the changes that have used up their attempts.
type CreateSubscription struct {
	ID       uint64
	Name     string
	Relation Target
	Selection
	Options SubscriptionOptions
	// IfAbsent accepts one that exists, unless it differs in its relation, its selection or whether it is shared.
	IfAbsent bool
	// Amend is IfAbsent that also gives one that exists these options. It keeps its place.
	Amend bool
}

// ResetTo is the [Alteration] that has a subscription go on from a sequence number, inclusive, or with 0 from the
// oldest change that is held. It ends every lease, and a holder's request.
type ResetTo struct{ Seq uint64 }

// RetryParked is the [Alteration] that gives out a shared subscription's parked changes again, with new attempts.
type RetryParked struct{}

func (ResetTo) alteration()     {}
func (RetryParked) alteration() {}

// WorkStatus is how a shared subscription is getting on.
type WorkStatus struct {
	// Pending is how many changes are not done, those in flight included. Of those that it has yet to read,
	// it also counts the ones that its selection will leave out.
	Pending  uint64 `json:"pending"`
	InFlight uint64 `json:"in_flight"` // how many are leased
	Workers  uint64 `json:"workers"`   // how many its workers can take at once
	Parked   uint64 `json:"parked"`    // how many were parked since the last [RetryParked]
}

// The limits of workers.
const (
	MaxConcurrency = 4096 // the jobs that a subscription has out at once
	MaxReasonBytes = 4096 // what is kept of the reason for a refusal
)

// Work makes its sender a worker of a shared subscription. It is answered by a [Leased] with no jobs, and then by one
// after another, until [Resign], [Cancel] or [Failed], or until the sender stops. Answer each job with [Ack] or
// [Refuse]. The jobs of a worker that ends in any other way than Resign are failed attempts.
//
// A client carries on after a broken connection as a new worker, whose earlier leases have ended.
type Work struct {
	ID           uint64
	Subscription string
	Concurrency  int // how many jobs it takes at once: 1 by default
	// Columns, if set, fixes the rows' columns, as for [Subscribe].
	Columns []string
	// AnswersAll promises an [Ack] or a [Refuse], outside a transaction, for every job, even one whose lease has ended.
	// Each counts towards Concurrency until then. So a worker that is stuck gets no jobs that it cannot start.
	AnswersAll bool
}

// Lease names one attempt at one change. It is opaque, and safe in a URL. It ends when it is answered, when its time
// runs out, and when its worker or the store stops. From then on, any use of it is [ErrConflict].
type Lease string

// Job is one change that a worker holds.
type Job struct {
	Lease   Lease
	Attempt int    // from 1
	Change  Commit // it has one row, and no cursor
}

// Leased gives a worker its next jobs.
type Leased struct {
	ID      uint64
	Worker  string        // names it in a [Resign]
	AckWait time.Duration // how long each lease lasts
	Jobs    []Job
}

// Refuse ends an attempt as failed. It is answered by [Done], after the change is parked if that attempt was its last.
type Refuse struct {
	ID           uint64
	Subscription string
	Lease        Lease
	Reason       string // it is stored with the change, if that is parked
}

// Extend starts a lease's time afresh, and is answered by [Done].
type Extend struct {
	ID           uint64
	Subscription string
	Lease        Lease
}

// Resign ends a worker, whose [Work] then gets [Done]. The jobs that it holds go to others at once, and do not count
// as attempts. It is answered by [Done].
type Resign struct {
	ID           uint64
	Subscription string
	Worker       string
}

// RequestID returns ID.
func (r *CreateSubscription) RequestID() uint64 { return r.ID }
func (*CreateSubscription) request()            {}

// RequestID returns ID.
func (r *Work) RequestID() uint64 { return r.ID }
func (*Work) request()            {}

// RequestID returns ID.
func (r *Refuse) RequestID() uint64 { return r.ID }
func (*Refuse) request()            {}

// RequestID returns ID.
func (r *Extend) RequestID() uint64 { return r.ID }
func (*Extend) request()            {}

// RequestID returns ID.
func (r *Resign) RequestID() uint64 { return r.ID }
func (*Resign) request()            {}

// RequestID returns ID.
func (r *Leased) RequestID() uint64 { return r.ID }
func (*Leased) reply()              {}
