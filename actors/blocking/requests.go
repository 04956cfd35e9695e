package blocking

import (
	"context"
	"errors"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Ask sends a request that has one reply, of type *R. If ctx ends first, the outcome is unknown.
func Ask[R any](ctx context.Context, to call.Sender, request messages.Request) (R, error) {
	return As[R](call.Ask(ctx, to, request))
}

// Await is [Ask] for a request that ends promptly when it is cancelled. It always waits for the true outcome.
func Await[R any](ctx context.Context, to call.Sender, request messages.Request) (R, error) {
	replies := Begin(ctx, to, request)
	defer replies.Close()
	return As[R](replies.Next())
}

// As returns the value of a reply that should be a *R.
func As[R any](reply messages.Reply, err error) (R, error) {
	var none R
	if err != nil {
		return none, err
	}
	typed, ok := any(reply).(*R)
	if !ok {
		return none, messages.ErrUnavailable.Errorf("the store answered with an unexpected %T", reply)
	}
	return *typed, nil
}

// Declare creates a relation or, if it exists, checks that it fits the definition.
func Declare(ctx context.Context, to call.Sender, definition messages.Definition) (messages.Relation, error) {
	stored, err := Ask[messages.Described](ctx, to, &messages.Create{Definition: definition, IfAbsent: true})
	if err != nil {
		return messages.Relation{}, err
	}
	return stored.Relation, definition.Fits(stored.Relation.Definition)
}

// Append writes one commit.
func Append(ctx context.Context, to call.Sender, request *messages.Append) (messages.Receipt, error) {
	return write(ctx, to, request)
}

// client is a sender that goes through a link, as the host of a cluster's node does too.
type client interface{ Connected() <-chan error }

func write(ctx context.Context, to call.Sender, request messages.Request) (messages.Receipt, error) {
	reply, err := Ask[messages.Appended](ctx, to, request)
	store := to
	if t, within := to.(*Transaction); within {
		store = t.store
	}
	if _, remote := store.(client); remote && errors.Is(err, messages.ErrSchemaChanged) {
		// A client encodes rows for the columns that it last heard of, which may have changed long ago.
		// The refusal made it forget those, so a second try uses the current ones.
		reply, err = Ask[messages.Appended](ctx, to, request)
	}
	return reply.Receipt, err
}

// maxLookups is how often a lookup is begun if it is cut short each time.
const maxLookups = 8

// Get returns all the rows of a lookup as one batch. A lookup that succeeds has at least one page.
//
// One whose connection ends after some of its pages starts again, since the caller has seen none of them. A lookup in
// a snapshot or a transaction cannot: those end with the connection.
func Get(ctx context.Context, to call.Sender, request *messages.Get) (*messages.Batch, error) {
	_, within := to.(*Transaction)
	for lookups := 1; ; lookups++ {
		pages, err := lookUp(ctx, to, request)
		if err == nil {
			return rows.Concat(pages...), nil
		}
		cut := len(pages) > 0 && errors.Is(err, messages.ErrUnavailable)
		if !cut || within || request.Snapshot != 0 || lookups == maxLookups {
			return nil, err
		}
	}
}

// lookUp returns a lookup's pages. With an error, they are those that came before it.
func lookUp(ctx context.Context, to call.Sender, request *messages.Get) (pages []*messages.Batch, _ error) {
	for page, err := range Pages(ctx, to, request) {
		if err != nil {
			return pages, err
		}
		if pages == nil {
			// With two batches or more Concat copies the rows, so a caller that keeps them keeps nothing else.
			pages = append(pages, page.Slice(0, 0))
		}
		pages = append(pages, page)
	}
	return pages, nil
}
