package blocking

import (
	"context"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// Transaction is a [call.Sender] whose writes are those of an open transaction. Reads must name its number themselves.
type Transaction struct {
	Number uint64
	store  call.Sender
	begin  *Replies // the request that lasts as long as it does
}

// BeginTransaction opens one, which is rolled back when ctx ends. The caller must close it.
func BeginTransaction(ctx context.Context, to call.Sender) (*Transaction, error) {
	begin := Begin(ctx, to, new(messages.Begin))
	opened, err := As[messages.SnapshotOpened](begin.Next())
	if err != nil {
		begin.Close()
		return nil, err
	}
	return &Transaction{Number: opened.Snapshot, store: to, begin: begin}, nil
}

// Close rolls it back, unless it has ended.
func (t *Transaction) Close() { t.begin.Close() }

// Wait returns once it has ended. The error is nil if a commit took it, whatever came of that.
func (t *Transaction) Wait() error {
	_, err := t.begin.Next()
	return err
}

// Send implements [call.Sender].
func (t *Transaction) Send(ctx context.Context, request messages.Request, sink call.Sink) call.Flow {
	switch r := request.(type) {
	case *messages.Append:
		within := *r
		within.Transaction = t.Number
		request = &within
	case *messages.Transact:
		within := *r
		within.Transaction = t.Number
		request = &within
	case *messages.Ingest, *messages.Subscribe, *messages.ReadMark:
		refusal := messages.ErrUnsupported.Errorf("a transaction does not take a %T", request)
		sink.Deliver(&messages.Failed{Err: refusal}, true)
		return ended{}
	}
	return t.store.Send(ctx, request, explaining{t, sink})
}

// ended is the flow of a request that has had its final reply.
type ended struct{}

func (ended) Handled(int) {}
func (ended) Cancel()     {}

// explaining tells a request which fails because its transaction has ended why that is.
type explaining struct {
	*Transaction
	sink call.Sink
}

func (e explaining) Deliver(reply messages.Reply, last bool) {
	failed, ok := reply.(*messages.Failed)
	// A read that a broken connection cuts short is unavailable.
	if ok && (failed.Err.Code == messages.ErrClosed || failed.Err.Code == messages.ErrUnavailable) {
		if end, ok := e.begin.ending().(*messages.Failed); ok {
			cause := *end.Err
			cause.Rerun = cause.Rerun || cause.Code == messages.ErrUnavailable // the connection broke
			reply = &messages.Failed{ID: failed.ID, Err: &cause}
		}
	}
	e.sink.Deliver(reply, last)
}

// Transact stores writes at one moment.
func Transact(ctx context.Context, to call.Sender, request *messages.Transact) (messages.Receipt, error) {
	if _, open := to.(*Transaction); open || request.Transaction != 0 { // a second try would find it ended
		reply, err := Ask[messages.Appended](ctx, to, request)
		return reply.Receipt, err
	}
	return write(ctx, to, request)
}
