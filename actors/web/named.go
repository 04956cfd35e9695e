package web

import "github.com/leatdb/leat/messages"

// A follower holds a named subscription for as long as its answer is open. It acknowledges in requests of their own.

// readSubscription returns the name under which the store is to keep a follower's place, or "".
func (x *exchange) readSubscription() (string, error) {
	name, given := x.query.text("subscription")
	switch {
	case !given || x.query.err != nil:
		return "", x.query.err
	case name == "":
		return "", messages.ErrInvalid.Errorf("the subscription's name is empty")
	case followsForeignLink(x.request):
		return "", messages.ErrUnauthorized.Errorf("a link on another site's page cannot hold a subscription")
	}
	// The stored place decides where it resumes, so that what was sent and not acknowledged comes again.
	x.request = x.request.Clone(x.request.Context())
	x.request.Header.Del("Last-Event-ID")
	return name, nil
}

// acknowledgement names a worker's job by its lease, or a named subscription's commit by its cursor.
type acknowledgement struct {
	Lease   messages.Lease  `json:"lease"`
	Cursor  messages.Cursor `json:"cursor"`
	Through bool            `json:"through"`
}

func (a acknowledgement) request(subscription string) (*messages.Ack, error) {
	switch {
	case a.Lease == "" && a.Cursor == "":
		return nil, messages.ErrInvalid.Errorf(
			`there is no "lease" or "cursor": take it from the line of the job or the change`)
	case a.Lease != "" && (a.Cursor != "" || a.Through):
		return nil, messages.ErrInvalid.Errorf(`a "lease" cannot go with "cursor" or "through"`)
	}
	return &messages.Ack{Subscription: subscription, Lease: a.Lease, Cursor: a.Cursor, Through: a.Through}, nil
}

func (x *exchange) ack() error {
	const shape = `a body such as {"cursor":"…"} or {"lease":"…"}`
	return tell(x, shape, func(body acknowledgement) (messages.Request, error) { return body.request(x.name) })
}

// ackWrite is the write of a commit that acknowledges.
type ackWrite struct {
	Subscription string `json:"ack"`
	acknowledgement
}

func ackOf(text []byte) (messages.Write, error) {
	write, err := decode[ackWrite](text, `a write such as {"ack":"mail","lease":"…"}`)
	if err != nil {
		return nil, err
	}
	return write.request(write.Subscription)
}
