package codec

import "github.com/leatdb/leat/messages/fault"

// Writer appends framed cells to a buffer, and converts each value exactly to the type that it is
// given. After an error Data may end in a part of a cell, so the caller must cut it back to RowStart.
type Writer struct {
	Data     []byte // finished rows, then the framed cells of the row in progress
	RowStart int    // where in Data the row in progress starts

	RowLimit, TotalLimit int64 // the most bytes in one row, and in Data

	// comparing is set while [Operand] converts a value. rounded then records that a time lost precision.
	comparing, rounded bool
}

// Room refuses n more bytes that would take the row in progress, or the whole, past its limit.
func (w *Writer) Room(n int) error {
	switch total := int64(len(w.Data)) + int64(n); {
	case total-int64(w.RowStart) > w.RowLimit:
		return fault.ErrTooLarge.Errorf("the row is larger than the limit of %d bytes", w.RowLimit)
	case total > w.TotalLimit:
		return fault.ErrTooLarge.Errorf("the commit is larger than the limit of %d bytes: write fewer rows at a time",
			w.TotalLimit)
	}
	return nil
}
