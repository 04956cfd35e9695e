package ship

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
)

// This file passes an archive from one of a cluster's leaders to the next.

// Lead is a store that may write. A lone one has only a committer.
type Lead struct {
	Committer Committer
	// Cluster is its cluster's id, and Former has those that that was recovered from.
	Cluster uint64
	Former  []uint64
	// Confirm calls done with nil if the node has led at some time since the call. Neither it nor Spread blocks.
	Confirm func(done func(error))
	// Spread calls done with nil once a majority has the files that an operation needs.
	Spread func(o op.Op, done func(error))
}

// The high half of a writer's id is that of its cluster's.
const writerBits = 32

func isOf(cluster, writer uint64) bool { return cluster>>writerBits == writer>>writerBits }

func (s *Shipper) newWriterID(lead *Lead) uint64 {
	if s.node == nil {
		return s.newID()
	}
	return lead.Cluster>>writerBits<<writerBits | uint64(uint32(s.newID()))
}

func awaitDone(ctx context.Context, begin func(done func(error))) error {
	outcome := make(chan error, 1)
	begin(func(err error) { outcome <- err })
	if err, ok := task.Receive(ctx, outcome); ok {
		return err
	}
	return ctx.Err()
}

func (l *Lead) confirm(ctx context.Context) error {
	if l.Confirm == nil {
		return nil
	}
	return awaitDone(ctx, l.Confirm)
}

// set stores a setting.
func (l *Lead) set(ctx context.Context, setting catalog.Archive) error {
	o := &op.SetArchive{Setting: setting}
	if l.Spread != nil {
		if err := awaitDone(ctx, func(done func(error)) { l.Spread(o, done) }); err != nil {
			return err
		}
	}
	return l.commit(ctx, o)
}

// succeed claims the archive for a leader, given its latest link, and returns the claim.
//
// It confirms the lead after that link was read, so the link is no later leader's. One that claims from then on takes
// the same number, which only one of the two can have. So a deposed leader neither follows the next, nor takes the
// next's links for a take-over.
func (w *writer) succeed(ctx context.Context, head archive.Link) (archive.Link, error) {
	if w.lead.Load() != w.tenure { // the node is closing
		return head, run.ErrClosed()
	}
	if err := w.tenure.confirm(ctx); err != nil {
		return head, err
	}
	wasAlone, err := archive.Owns(w.Local, head.Writer)
	if err != nil {
		return head, err
	}
	w.mu.Lock()
	follows := w.latest.Includes(head.Position)
	w.mu.Unlock()
	switch {
	case slices.ContainsFunc(w.tenure.Former, func(cluster uint64) bool { return isOf(cluster, head.Writer) }):
		w.env.Reach("archive taken from a lost cluster")
	case !isOf(w.tenure.Cluster, head.Writer) && head.Writer != w.id && !wasAlone:
		return head, w.fence(takenOver)
	case !follows && (head.Number != head.Claimed || !head.Branch):
		return head, w.fence(putBack)
	}
	w.env.Reach("archive claimed by a leader")
	claim := head.Claim(w.linkID, !follows, w.now())
	return claim.Link, w.chain.Append(ctx, head, claim)
}
