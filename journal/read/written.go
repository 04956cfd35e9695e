package read

import (
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// ScanWritten starts a scan of the rows that one write stored, as its receipt numbers them. own is what the write's
// transaction has written, if that is still open. With deleted it gives the rows that were deleted, and otherwise
// the rest.
func ScanWritten(r Relation, own *Own, receipt messages.Receipt, deleted bool, columns []string) (*Scan, error) {
	set := r.Extents()
	projection, err := Project(set.Entry, columns)
	if err != nil {
		return nil, err
	}
	if receipt.First <= set.Trimmed.Last {
		return nil, set.ErrTrimmed()
	}
	stored := newReader(set, new(Selector), receipt.First, min(receipt.Last, set.Head.Last))
	written := &writtenReader{source: stored, last: receipt.Last, deleted: deleted}
	if own != nil {
		written.source = &ownReader{reader: stored, left: own.Runs}
	}
	return &Scan{PageBytes: extent.StepBytes, Projection: projection, reader: stored, source: written}, nil
}

// writtenReader gives the rows of some changes.
type writtenReader struct {
	source
	last    uint64
	deleted bool
}

func (r *writtenReader) step() (*extent.Run, error) {
	run, err := r.source.step()
	if run == nil || err != nil {
		return nil, err
	}
	var wanted []int
	var data []byte
	for i := range run.Rows.Len() {
		op, row := messages.Insert, rows.Encoded(run.Rows, i)
		if run.HasChanges() {
			op, row, _ = run.Change(i)
		}
		if run.Seq(i) <= r.last && (op == messages.Delete) == r.deleted {
			wanted, data = append(wanted, i), append(data, row...)
		}
	}
	if wanted == nil {
		return nil, nil
	}
	plain := *run.Pick(wanted)
	plain.Rows = catalog.TrustedBatch(run.Version.Schema, data)
	return &plain, nil
}
