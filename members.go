package leat

import (
	"context"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// RemoveNode takes a node out of the store's cluster, for good. node is its id or its peer address, as [DB.Status]
// gives them. It is refused if no majority of the remaining voters would be up.
func (db *DB) RemoveNode(ctx context.Context, node string) error {
	return blocking.RemoveNode(ctx, db.to, node)
}

// StepDown has the leader of the store's cluster hand over to another node, and returns that one.
func (db *DB) StepDown(ctx context.Context) (messages.Node, error) {
	return blocking.StepDown(ctx, db.to)
}
