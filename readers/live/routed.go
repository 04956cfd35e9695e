package live

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Routed is the plan of a filter and a projection. It keeps no state.
type Routed struct {
	followsFeed
	mapping *mapping
	budget  budget

	first   pager
	mapped  bool // first gives the result's rows, and not the feed's
	backlog backlog
}

var _ plan.Plan = (*Routed)(nil)

// NewRouted returns the plan of a projection. Its first result comes from a scan.
func NewRouted(source Source, projection Projection, result Result) (*Routed, error) {
	if projection.Columns == nil {
		projection.Columns = namesOf(source.Relation.Schema())
	}
	feed, m, err := source.follow(projection)
	if err != nil {
		return nil, err
	}
	r := &Routed{mapping: m, budget: result.budget()}
	r.shape = result.shape(m.schema, source.Relation.Generation())
	feed.Resumes = true
	r.shape.Feed = feed
	if !source.History {
		r.first.open = source.scan(feed, messages.SeqColumn)
	}
	return r, nil
}

// StartFrom takes the first result from rows that have its columns and then a sequence number.
func (r *Routed) StartFrom(open Opener) {
	r.first.open = open
	r.mapped = true
}

// Next implements [plan.Plan].
func (r *Routed) Next(ctx context.Context) (messages.Commit, bool, error) {
	if err := r.read(ctx); err != nil {
		return messages.Commit{}, false, err
	}
	inserts, more, err := r.backlog.page(r.shape.Schema)
	return inserts, more || r.first.open != nil, err
}

// read refills the backlog: with a page or, if the result has an order, with all of it.
func (r *Routed) read(ctx context.Context) error {
	if len(r.backlog) > 0 {
		return nil
	}
	if len(r.shape.Order) == 0 {
		page, err := r.first.next(ctx)
		if err != nil {
			return err
		}
		return r.take(ctx, page)
	}
	size, counted := 0, 0
	err := r.first.drain(ctx, func(page *messages.Batch) error {
		if err := r.take(ctx, page); err != nil {
			return err
		}
		for ; counted < len(r.backlog); counted++ {
			size += len(r.backlog[counted].row) + rowOverhead
		}
		return r.budget.allow(size)
	})
	r.backlog.sort(r.shape)
	return err
}

// framedSeq is the size of a sequence number at the end of a row.
const framedSeq = 1 + 8

// take adds a page of the first rows to the backlog. Each of them ends with its sequence number.
func (r *Routed) take(ctx context.Context, page *messages.Batch) error {
	encoded := rowsOf(page)
	for i, row := range encoded {
		encoded[i] = row[:len(row)-framedSeq]
	}
	if !r.mapped {
		if err := r.mapping.apply(ctx, encoded); err != nil {
			return err
		}
	}
	for i, row := range encoded {
		if row != nil {
			numbered := rows.Encoded(page, i)
			r.backlog = append(r.backlog, entry{row, le.Uint64(numbered[len(numbered)-8:])})
		}
	}
	return nil
}

// Apply implements [plan.Plan].
func (r *Routed) Apply(ctx context.Context, source *messages.Commit) (messages.Commit, error) {
	r.first.close() // a query that resumes from a cursor never reads its first result
	before, after, err := r.mapping.applyTo(ctx, source)
	if err != nil {
		return messages.Commit{}, err
	}
	var c changes
	for i := range before {
		c.add(before[i], after[i], source.Seq(i))
	}
	return c.commit(r.shape.Schema)
}

// Close implements [plan.Plan].
func (r *Routed) Close() { r.first.close() }
