package leat

import (
	"context"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// Status returns what is wrong with the store, how far each view, transform and named subscription has got, and the
// store's metrics. It waits for no view, and its cost does not grow with the number of rows or timers.
//
// In a cluster it is that of the node which answers. One with no majority answers its own program, and a client that
// has [WithStaleReads].
func (db *DB) Status(ctx context.Context) (messages.Status, error) {
	return blocking.Ask[messages.Status](ctx, db.to, &messages.ReadStatus{})
}
