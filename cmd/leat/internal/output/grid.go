package output

import (
	"bufio"
	"cmp"
	"io"

	"github.com/leatdb/leat/messages"
)

// heading is a column of a grid.
type heading struct {
	name string
	kind messages.Kind
}

func (h heading) numeric() bool {
	return messages.KindInteger <= h.kind && h.kind <= messages.KindDecimal
}

// value is what a grid shows in one place.
type value struct {
	text   string
	null   bool
	quoted bool // in CSV, even if it need not be
}

// grid prints rows of text under headings.
type grid interface {
	// add takes a row, which it does not keep.
	add(row []value) error
	// flush writes all that has been added, and the headings even if nothing has.
	flush() error
}

// newGrid returns a grid for Table or CSV.
func newGrid(w io.Writer, format Format, headings []heading) grid {
	if format.IsCSV() {
		return newCSV(bufio.NewWriterSize(w, bufferBytes), headings, cmp.Or(format.sheet, &Spreadsheet{}))
	}
	return newTable(bufio.NewWriterSize(w, bufferBytes), headings)
}

const bufferBytes = 64 << 10

// printGrid prints all of a grid's rows.
func printGrid(w io.Writer, format Format, headings []heading, rows ...[]value) error {
	g := newGrid(w, format, headings)
	for _, row := range rows {
		if err := g.add(row); err != nil {
			return err
		}
	}
	return g.flush()
}

func texts(row ...string) []value {
	values := make([]value, len(row))
	for i, text := range row {
		values[i].text = text
	}
	return values
}
