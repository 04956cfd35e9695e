package live

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Compute starts a query's whole result at a state.
type Compute func(ctx context.Context, state *journal.State) (plan.Source, error)

// Recomputed is the plan that runs a query again, and gives the difference.
type Recomputed struct {
	shape   plan.Shape
	compute Compute
	budget  budget
	key     []int

	state   *journal.State // of the first result, until that is computed
	rows    [][]byte
	backlog backlog
}

var _ plan.Plan = (*Recomputed)(nil)

// NewRecomputed returns the plan of a query that reads some generations, starting at a state.
func NewRecomputed(state *journal.State, sources []uint64, compute Compute, result Result) (*Recomputed, error) {
	if result.Schema == nil {
		return nil, messages.ErrInvalid.Errorf("a recomputed plan needs the schema of its result")
	}
	key, err := positions(result.Schema, result.Key...)
	shape := result.shape(nil, sources...)
	return &Recomputed{shape: shape, compute: compute, budget: result.budget(), key: key, state: state}, err
}

// Shape implements [plan.Plan].
func (r *Recomputed) Shape() plan.Shape { return r.shape }

// rowOverhead is about what keeping a row costs beyond its bytes.
const rowOverhead = 32

func (r *Recomputed) run(ctx context.Context, state *journal.State) ([][]byte, error) {
	var rows [][]byte
	size := 0
	result := pager{open: func(ctx context.Context) (plan.Source, error) { return r.compute(ctx, state) }}
	err := result.drain(ctx, func(page *messages.Batch) error {
		rows = append(rows, rowsOf(page)...)
		size += len(page.Bytes()) + page.Len()*rowOverhead
		return r.budget.allow(size)
	})
	return rows, err
}

// Next implements [plan.Plan].
func (r *Recomputed) Next(ctx context.Context) (inserts messages.Commit, more bool, err error) {
	if r.state != nil {
		r.rows, err = r.run(ctx, r.state)
		if err != nil {
			return inserts, false, err
		}
		r.state = nil
		r.backlog = make(backlog, len(r.rows))
		for i, row := range r.rows {
			r.backlog[i].row = row
		}
	}
	return r.backlog.page(r.shape.Schema)
}

// Refresh implements [plan.Plan]. Deletes added first, so that no key is ever held twice.
func (r *Recomputed) Refresh(ctx context.Context, state *journal.State) (messages.Commit, error) {
	rows, err := r.run(ctx, state)
	if err != nil {
		return messages.Commit{}, err
	}
	removed, added := difference(r.rows, rows)
	replaced := r.pair(removed, added)
	var c changes
	for _, row := range removed {
		c.add(row, nil, 0)
	}
	for i, row := range added {
		c.add(replaced[i], row, 0)
	}
	r.rows = rows
	return c.commit(r.shape.Schema)
}

// difference returns what each of two multisets has that the other lacks, in their own orders.
func difference(before, after [][]byte) (removed, added [][]byte) {
	left := make(map[string]int, len(before))
	for _, row := range before {
		left[string(row)]++
	}
	taken := func(row []byte) bool {
		n := left[string(row)]
		if n > 0 {
			left[string(row)] = n - 1
		}
		return n > 0
	}
	for _, row := range after {
		if !taken(row) {
			added = append(added, row)
		}
	}
	for _, row := range before {
		if taken(row) {
			removed = append(removed, row)
		}
	}
	return removed, added
}

// pair finds the updates. For each added row it returns the removed row that has the same key,
// or nil, and it sets that row to nil in removed.
func (r *Recomputed) pair(removed, added [][]byte) [][]byte {
	replaced := make([][]byte, len(added))
	if len(r.key) == 0 {
		return replaced
	}
	keyOf := func(row []byte) string {
		var key []byte
		for _, column := range r.key {
			key = codec.AppendCell(key, cellAt(row, column))
		}
		return string(key)
	}
	byKey := make(map[string]int, len(removed))
	for i, row := range removed {
		byKey[keyOf(row)] = i
	}
	for i, row := range added {
		if at, ok := byKey[keyOf(row)]; ok {
			replaced[i], removed[at] = removed[at], nil
		}
	}
	return replaced
}

// Apply implements [plan.Plan], and is an error.
func (*Recomputed) Apply(context.Context, *messages.Commit) (messages.Commit, error) {
	return messages.Commit{}, messages.ErrInvalid.Errorf("a recomputed plan has no feed")
}

// Close implements [plan.Plan]. The plan holds only memory.
func (*Recomputed) Close() {}
