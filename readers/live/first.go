package live

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
)

// Opener starts the rows that a first result is made from. ctx lasts until they are closed.
type Opener func(ctx context.Context) (plan.Source, error)

// pager reads an opener's rows over several calls, each with a context of its own. The rows
// must outlive any one of those, so they get a context that a call's can cancel only while the call lasts.
type pager struct {
	open   Opener
	rows   plan.Source
	ctx    context.Context
	cancel context.CancelFunc
}

// next returns some more rows, possibly none, or nil after the last.
func (p *pager) next(ctx context.Context) (page *messages.Batch, err error) {
	if err := ctx.Err(); err != nil || p.open == nil {
		return nil, err
	}
	if p.ctx == nil {
		p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	}
	defer context.AfterFunc(ctx, p.cancel)()
	if p.rows == nil {
		rows, err := p.open(p.ctx)
		if err != nil {
			return nil, err
		}
		p.rows = rows
	}
	page, err = p.rows.Next()
	if page == nil && err == nil {
		p.close()
	}
	return page, err
}

// drain calls take with each remaining page, and closes the rows.
func (p *pager) drain(ctx context.Context, take func(*messages.Batch) error) error {
	defer p.close()
	for {
		page, err := p.next(ctx)
		if page == nil || err != nil {
			return err
		}
		if err := take(page); err != nil {
			return err
		}
	}
}

// close also lets go of the opener, and so of the state that it holds in memory.
func (p *pager) close() {
	if p.rows != nil {
		p.rows.Close()
	}
	if p.cancel != nil {
		p.cancel()
	}
	*p = pager{}
}

// entry is a row of a first result, and its sequence number if it has one.
type entry struct {
	row []byte
	seq uint64
}

// backlog is the rows of a first result that are yet to be given.
type backlog []entry

const pageBytes = 256 << 10

func (b backlog) sort(shape plan.Shape) {
	if len(shape.Order) == 0 {
		return
	}
	columns := make([]int, len(shape.Order))
	for i, order := range shape.Order {
		columns[i] = shape.Schema.Index(order.Column)
	}
	slices.SortStableFunc(b, func(x, y entry) int {
		for i, column := range columns {
			t := shape.Schema.Column(column).Type
			if c := compareBy(shape.Order[i], t, cellAt(x.row, column), cellAt(y.row, column)); c != 0 {
				return c
			}
		}
		return 0
	})
}

func compareBy(order messages.Order, t messages.Type, a, b []byte) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil || b == nil:
		if (a == nil) == order.NullsFirst {
			return -1
		}
		return 1
	case order.Descending:
		return t.Compare(b, a)
	}
	return t.Compare(a, b)
}

// page takes some rows off the backlog, and reports whether any are left.
func (b *backlog) page(schema *messages.Schema) (messages.Commit, bool, error) {
	var c changes
	for len(*b) > 0 && len(c.rows) < pageBytes {
		c.add(nil, (*b)[0].row, (*b)[0].seq)
		*b = (*b)[1:]
	}
	if len(*b) == 0 {
		*b = nil
	}
	commit, err := c.commit(schema)
	return commit, *b != nil, err
}
