package cluster

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file fills what a node keeps in memory for all of its tenures: transforms' functions, and commits' traces.

// KeepFunction is [link.ClientOptions.KeepFunction] for a client of this node. The leader creates the transform, and
// the node then has the function for whenever it leads.
func (n *Node) KeepFunction(through call.Sender, request *messages.CreateTransform, sink call.Sink) call.Sink {
	r := *request
	r.Columns = slices.Clone(r.Columns)
	end := n.kept.Functions.Expect(r.Name)
	answer := func(reply messages.Reply) {
		end()
		sink.Deliver(reply, true)
	}
	return call.OnLast(func(reply messages.Reply) {
		created, ok := reply.(*messages.Described)
		if !ok {
			answer(reply)
			return
		}
		// The leader's answer may come before its entry. A read is answered only once this node has that too.
		read := &messages.ReadMark{ID: r.ID, Relation: r.Source}
		through.Send(context.Background(), read, call.OnLast(func(outcome messages.Reply) {
			err := call.Failure(context.Background(), outcome)
			if err == nil {
				err = n.kept.Functions.Declare(n.State(), created.Relation.Generation, &r)
			}
			if err != nil {
				reply = &messages.Failed{ID: r.ID, Err: messages.ErrUnavailable.Wrap(err)}
			}
			answer(reply)
		}))
	})
}

// applyTraced applies an entry, and remembers the traceparents of its operations for the commits that they make.
func (n *Node) applyTraced(entry op.Entry, edits []journal.Edited, traces []string) (journal.Applied, error) {
	if len(traces) == 0 {
		return n.replica.Apply(entry, edits)
	}
	defer n.kept.Traces.Expect(n.State().Moment())()
	applied, err := n.replica.Apply(entry, edits)
	for i, result := range applied.Results {
		if i < len(traces) && result.Moment != 0 {
			n.kept.Traces.Add(result.Moment, traces[i])
		}
	}
	return applied, err
}
