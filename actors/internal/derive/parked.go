package derive

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file has the erasure of a view's history take the parked copies of it too, so that no crash comes in between.

// submitErasure commits the erasure of all a view's changes but some, and has done called with the outcome.
func (all *Maintainers) submitErasure(
	view *journal.Relation, kept timeline.Numbers, erase *op.Erase, done func(error),
) {
	streams := parkedStreams(all.env.Journal.State(), view)
	if len(streams) == 0 {
		if !all.config.Committer.Submit(erase, func(_ journal.Result, err error) { done(err) }) {
			done(run.ErrClosed())
		}
		return
	}
	withCopies := func(state *journal.State) (*op.Erase, error) {
		whole := &op.Erase{Parts: slices.Clone(erase.Parts), Then: erase.Then}
		for _, stream := range streams {
			if stream = state.Relation(stream.Generation()); stream == nil {
				continue
			}
			copies, err := parkedExcept(stream, kept)
			if err != nil {
				return nil, err
			}
			if part, needed := state.Erasure(stream, copies); needed {
				whole.Parts = append(whole.Parts, part)
			}
		}
		return whole, nil
	}
	answered := func(reply messages.Reply) { done(call.Failure(context.Background(), reply)) }
	c := all.env.NewInternalCall(call.OnLast(answered))
	c.Open(func() error { return all.config.Streams.Erase(c, streams, withCopies) })
}

// parkedStreams returns those of a view's shared subscriptions.
func parkedStreams(state *journal.State, view *journal.Relation) (streams []*journal.Relation) {
	for _, reader := range state.Dependents(view.Generation()) {
		if !reader.IsShared() {
			continue
		}
		if stream := state.Relation(reader.Derived.Parked); stream != nil {
			streams = append(streams, stream)
		}
	}
	return streams
}

// parkedExcept returns the numbers of a parked stream's rows, but for the copies of some changes.
func parkedExcept(stream *journal.Relation, kept timeline.Numbers) (timeline.Numbers, error) {
	var seqs []uint64
	err := read.EachStored(stream, 0, func(run *extent.Run) error {
		changes, err := messages.Decode[catalog.ParkedChange](run.Rows)
		for i, change := range changes {
			if !kept.Has(uint64(change.Seq)) {
				seqs = append(seqs, run.Seq(i))
			}
		}
		return err
	})
	return timeline.NumbersOf(seqs...), err
}
