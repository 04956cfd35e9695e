package blocking_test

import (
	"context"
	"errors"
	"testing"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// scripted answers one request. It sends its replies at once, and its final reply when it is cancelled.
type scripted struct {
	replies []messages.Reply
	final   messages.Reply

	sink   call.Sink
	credit int
}

func (s *scripted) Send(_ context.Context, _ messages.Request, sink call.Sink) call.Flow {
	s.sink = sink
	for _, reply := range s.replies {
		sink.Deliver(reply, false)
	}
	return s
}

func (s *scripted) Handled(weight int) { s.credit += weight }
func (s *scripted) Cancel()            { s.sink.Deliver(s.final, true) }

// cancelling ends the caller's context as soon as the request is sent.
type cancelling struct {
	*scripted
	cancel func()
}

func (c cancelling) Send(ctx context.Context, request messages.Request, sink call.Sink) call.Flow {
	defer c.cancel()
	return c.scripted.Send(ctx, request, sink)
}

func page(t *testing.T) *messages.Page {
	schema, err := messages.NewSchema(messages.Column{Name: "n", Type: messages.Type{Kind: messages.KindBigInt}})
	if err != nil {
		t.Fatal(err)
	}
	rows, err := messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(`{"n":1}`)))
	if err != nil {
		t.Fatal(err)
	}
	return &messages.Page{Rows: rows}
}

func TestAReplyIsCreditedOnlyWhenTheNextIsWanted(t *testing.T) {
	first := page(t)
	store := &scripted{replies: []messages.Reply{first, page(t)}, final: new(messages.Done)}
	replies := blocking.Begin(t.Context(), store, new(messages.Scan))
	defer replies.Close()
	for _, want := range []int{0, call.Weight(first)} {
		if _, err := replies.Next(); err != nil || store.credit != want {
			t.Fatalf("got %v with a credit of %d, want %d", err, store.credit, want)
		}
	}
}

func TestACancelledReadEndsWithItsContextsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store := &scripted{replies: []messages.Reply{page(t), page(t)}, final: &messages.Done{Cancelled: true}}
	var errs []error
	for _, err := range blocking.Pages(ctx, store, new(messages.Scan)) {
		cancel()
		errs = append(errs, err)
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], context.Canceled) {
		t.Errorf("got %v, want one page and then the cancellation", errs)
	}
}

func TestAwaitGivesTheTrueOutcomeOfACancelledWrite(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	store := cancelling{&scripted{final: &messages.Appended{Receipt: messages.Receipt{Last: 7}}}, cancel}
	got, err := blocking.Await[messages.Appended](ctx, store, new(messages.Ingest))
	if err != nil || got.Receipt.Last != 7 {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestAReplyOfAnotherTypeIsAnError(t *testing.T) {
	if _, err := blocking.As[messages.Appended](new(messages.Done), nil); !errors.Is(err, messages.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

// cutting answers each request with one page, and ends the first few as a broken connection does.
type cutting struct {
	scripted
	cuts, requests int
}

func (c *cutting) Send(ctx context.Context, request messages.Request, sink call.Sink) call.Flow {
	flow := c.scripted.Send(ctx, request, sink)
	c.requests++
	if c.requests <= c.cuts {
		sink.Deliver(&messages.Failed{Err: messages.ErrUnavailable.Errorf("the connection ended")}, true)
	} else {
		sink.Deliver(new(messages.Done), true)
	}
	return finished{flow}
}

// finished is the flow of a request that has had its final reply.
type finished struct{ call.Flow }

func (finished) Cancel() {}

func TestALookupThatIsCutShortStartsAgain(t *testing.T) {
	onePage := scripted{replies: []messages.Reply{page(t)}}
	got, err := blocking.Get(t.Context(), &cutting{scripted: onePage, cuts: 2}, new(messages.Get))
	if err != nil || got.Len() != 1 {
		t.Errorf("got %d rows and %v, want the row once", got.Len(), err)
	}
	for name, c := range map[string]struct {
		store    cutting
		snapshot uint64
		requests int
	}{
		"in a snapshot":      {cutting{scripted: onePage, cuts: 1}, 7, 1},
		"that never began":   {cutting{cuts: 1}, 0, 1},
		"that is always cut": {cutting{scripted: onePage, cuts: 100}, 0, 8},
	} {
		_, err := blocking.Get(t.Context(), &c.store, &messages.Get{Snapshot: c.snapshot})
		if !errors.Is(err, messages.ErrUnavailable) || c.store.requests != c.requests {
			t.Errorf("a lookup %s got %v after %d requests", name, err, c.store.requests)
		}
	}
}
