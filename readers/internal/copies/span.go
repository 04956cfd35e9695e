//go:build cgo

package copies

import (
	"context"
	"encoding/binary"
	"sort"

	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// stepRows is the most rows in one transaction, and so the most work that a cancellation
// wastes. It is a whole number of DuckDB's row groups.
const stepRows = 4 * 122_880

// nextSeq returns the sequence number of the first row that a copy of a stream's rows lacks.
func (c *rowCopy) nextSeq() uint64 { return c.from + c.rows.Load() }

// extend copies the stream's rows that the table lacks, up to a sequence number.
func (f filler) extend(ctx context.Context, through uint64) error {
	for f.nextSeq() <= through {
		if err := f.change(ctx, func() error { return f.step(ctx, through) }); err != nil {
			return err
		}
	}
	return nil
}

// step is one transaction of extend. It ends after stepRows, or with the row that reaches stepBytes.
func (f filler) step(ctx context.Context, through uint64) error {
	from := f.nextSeq()
	through = min(through, from-1+stepRows)
	if through < from { // another query copied the rows while this one waited for the lock
		return nil
	}
	spec := read.ScanSpec{Columns: sqlcolumns.All(f.relation), From: from, Through: through}
	scan, err := read.NewScan(f.relation, spec)
	if err != nil {
		return err
	}
	defer scan.Close()
	if err := f.create(ctx, f.conn, scan.Schema()); err != nil {
		return err
	}

	var bytes int64
	pages := func(yield func(*messages.Batch, error) bool) {
		for !scan.Done() {
			page, err := scan.Next()
			if err != nil {
				yield(nil, err)
				return
			}
			// A page may be a whole commit, and so far more than one step.
			last := sort.Search(page.Len(), func(i int) bool { return bytes+SizeOf(page.Slice(0, i+1)) >= f.stepBytes })
			full := last < page.Len()
			if full {
				page = page.Slice(0, last+1)
				through = binary.LittleEndian.Uint64(page.Cell(last, f.columns.Index(messages.SeqColumn)))
			}
			bytes += SizeOf(page)
			if !yield(page, nil) || full {
				return
			}
		}
	}
	if err := f.conn.Load(ctx, f.table, f.columns, pages); err != nil {
		return err
	}
	f.rows.Store(through + 1 - f.from)
	f.bytes.Add(bytes)
	return nil
}
