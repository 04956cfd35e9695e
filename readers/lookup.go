//go:build cgo

package readers

import (
	"cmp"
	"context"
	"fmt"

	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

// An index is used for up to lookupRows rows, or one row in lookupShare if that is more.
// A row found through it may cost a page of every column, so past that a scan is quicker.
const (
	lookupRows  = 1000
	lookupShare = 4096
)

// lookUp finds the rows through an index, and hands DuckDB only those. It returns no
// plan if there is no index for them, or if they are too many.
func (s *session) lookUp(ctx context.Context, n need) ([]part, *access, error) {
	plan := &access{Plan: map[string]string{"identity": "key lookup", "primary key": "key lookup", "key": "index"}[n.selector.Index()]}
	if n.selector.Index() == "secondary" {
		plan.Plan = "index " + n.selector.IndexName()
	}
	if plan.Plan == "" {
		return nil, nil, nil
	}
	if size(n.span) == 0 {
		return nil, plan, nil
	}
	limit := min(max(lookupRows, int(n.relation.Head()+1-n.relation.First())/lookupShare), duck.MaxAppendRows)
	if proposed, err := n.selector.Estimate(n.relation.Extents(), limit+1); err != nil || proposed > limit {
		return nil, nil, err
	}
	of, columns := contents{from: lookups}, ownColumns(n.relation)
	of.system = len(n.columns) > len(columns)
	if of.system {
		columns = allColumns(n.relation)
	}
	scan, err := read.NewScan(n.relation, read.ScanSpec{Columns: columns, From: n.span.From, Through: n.span.Through, Selection: n.selection})
	if err != nil {
		return nil, nil, err
	}
	defer scan.Close()
	var found []*messages.Batch
	var bytes int64
	for page, err := range pages(scan) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		bytes += sizeOf(page)
		if bytes > s.cache.budget/4 || plan.Rows+int64(page.Len()) > int64(limit) {
			return nil, nil, nil
		}
		found, plan.Rows = append(found, page), plan.Rows+int64(page.Len())
	}
	if plan.Rows == 0 {
		return nil, plan, nil
	}
	t := s.hold(n.relation, of)
	first, err := t.add(ctx, s.Conn, messages.Concat(found...))
	if err != nil {
		return nil, nil, err
	}
	return []part{{sql: t.rowsSQL(n, fmt.Sprintf("t.rowid BETWEEN %d AND %d", first, first+uint64(plan.Rows)-1))}}, plan, nil
}
