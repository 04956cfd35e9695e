//go:build cgo

package readers

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/copies"
	"github.com/leatdb/leat/readers/internal/duck"
)

// An index is used for up to lookupRows rows, or one row in lookupShare if that is more.
// A row found through it may cost a page of every column, so past that a scan is quicker.
const (
	lookupRows  = 1000
	lookupShare = 4096
)

// lookUp finds the rows through an index, and hands DuckDB only those. It returns a nil
// access if there is no index for them, or if they are too many.
func (s *session) lookUp(ctx context.Context, d demand) ([]part, *access, error) {
	name := lookupName(d.selector)
	if name == "" {
		return nil, nil, nil
	}
	how := &access{Plan: name}
	if size(d.span) == 0 && d.own == nil {
		return nil, how, nil
	}
	found, fits, err := s.readThroughIndex(ctx, d)
	if err != nil || !fits {
		return nil, nil, err
	}
	for _, page := range found {
		how.Rows += int64(page.Len())
	}
	if how.Rows == 0 {
		return nil, how, nil
	}
	rows, err := s.copies.Found(ctx, d.relation, rows.Concat(found...))
	if err != nil {
		return nil, nil, err
	}
	return []part{{sql: rows.SQL(d.columns)}}, how, nil
}

// lookupName returns what EXPLAIN calls the use of a selector's index, or "" if it has no index.
func lookupName(selector *read.Selector) string {
	switch selector.Index() {
	case "identity", "primary key":
		return "key lookup"
	case "key":
		return "index"
	case "secondary":
		return "index " + selector.IndexName()
	}
	return ""
}

// readThroughIndex returns the pages of the rows that a demand selects. It gives up, and reports that
// they do not fit, as soon as it knows that they are too many or too large for a lookup.
func (s *session) readThroughIndex(ctx context.Context, d demand) (found []*messages.Batch, fits bool, err error) {
	held := int(d.relation.Head() + 1 - d.relation.First())
	maxRows := min(max(lookupRows, held/lookupShare), duck.MaxAppendRows)
	proposed, err := d.selector.Estimate(d.relation.Extents(), maxRows+1)
	if err != nil || proposed > maxRows {
		return nil, false, err
	}

	scan, err := d.scan()
	if err != nil {
		return nil, false, err
	}
	defer scan.Close()
	rows, bytes := 0, int64(0)
	for page, err := range pages(scan) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, false, err
		}
		rows += page.Len()
		bytes += copies.SizeOf(page)
		if rows > maxRows || bytes > s.db.copies.StepBytes() {
			return nil, false, nil
		}
		found = append(found, page)
	}
	return found, true, nil
}
