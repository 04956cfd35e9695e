package provider

import (
	"context"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// relation is one generation of the stream of events or the table of snapshots. Both are keyed by an actor's name.
// Its calls take no context, because Proto.Actor's persistence interface has none to give.
type relation struct {
	to     call.Sender
	target messages.Target
}

// declare creates the relation whose rows are T, or checks that the one which exists fits T.
func declare[T any](ctx context.Context, to call.Sender, name string) (relation, error) {
	definition, err := messages.DefinitionOf[T](name)
	if err != nil {
		return relation{}, err
	}
	stored, err := blocking.Declare(ctx, to, definition)
	return relation{to, messages.Target{Name: stored.Name, Generation: stored.Generation}}, err
}

// get returns a table's row with a primary key.
func get[T any](table relation, key messages.Row) (row T, found bool, err error) {
	batch, err := blocking.Get(context.Background(), table.to, &messages.Get{Relation: table.target, Match: key})
	if err != nil {
		return row, false, err
	}
	rows, err := messages.Decode[T](batch)
	if err != nil || len(rows) == 0 {
		return row, false, err
	}
	return rows[0], true, nil
}

// lastSeq returns the sequence number of an actor's last change, or 0.
func (r relation) lastSeq(name string) (uint64, error) {
	request := &messages.ReadLastSeq{Relation: r.target, Key: messages.Key{name}}
	reply, err := blocking.Await[messages.LastSeq](context.Background(), r.to, request)
	return reply.Seq, err
}

// writeIfAt writes rows only if seq is still the sequence number of an actor's last change.
func (r relation) writeIfAt(
	name string, seq uint64, action messages.Action, rows messages.Rows,
) (messages.Receipt, error) {
	terms := messages.Terms{
		Action: action, IfKeys: []messages.KeySeq{{Key: messages.Key{name}, Seq: seq}},
		Owner: messages.PersistentActors,
	}
	return blocking.Append(context.Background(), r.to, &messages.Append{Relation: r.target, Rows: rows, Terms: terms})
}
