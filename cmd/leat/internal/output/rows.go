package output

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"iter"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

// Rows prints a result, in bounded memory. If it ends in an error, the rows before that are printed.
// In any format but a table, ingest reads the same rows back.
func Rows(w io.Writer, format Format, schema *messages.Schema, batches iter.Seq2[*messages.Batch, error]) error {
	if format == Parquet {
		return writeParquet(w, schema, batches)
	}
	add, flush := rowPrinter(w, format, schema)
	printed := false
	for batch, err := range batches {
		if err != nil && !printed {
			return err
		}
		if err != nil {
			return cmp.Or(err, flush())
		}
		for i := range batch.Len() {
			printed = true
			if err := add(batch, i); err != nil {
				return cmp.Or(err, flush())
			}
		}
	}
	return flush()
}

func rowPrinter(
	w io.Writer, format Format, schema *messages.Schema,
) (add func(*messages.Batch, int) error, flush func() error) {
	if format == JSONLines {
		to := bufio.NewWriterSize(w, bufferBytes)
		return func(batch *messages.Batch, i int) error {
			_, err := to.Write(append(batch.AppendJSON(to.AvailableBuffer(), i), '\n'))
			return err
		}, to.Flush
	}
	g := newGrid(w, format, headingsOf(schema))
	row := newRowText(schema, 0)
	return func(batch *messages.Batch, i int) error { return g.add(row.of(batch, i)) }, g.flush
}

func headingsOf(schema *messages.Schema) []heading {
	headings := make([]heading, schema.Len())
	for i := range headings {
		headings[i] = heading{schema.Column(i).Name, schema.Column(i).Type.Kind}
	}
	return headings
}

// rowText spells rows for a grid, after some leading values that its user fills.
type rowText struct {
	cells  [][]byte
	values []value
}

func newRowText(schema *messages.Schema, leading int) rowText {
	return rowText{make([][]byte, schema.Len()), make([]value, leading+schema.Len())}
}

func (r rowText) of(batch *messages.Batch, row int) []value {
	batch.Cells(row, r.cells)
	own := r.values[len(r.values)-len(r.cells):]
	for i, cell := range r.cells {
		own[i] = (value{null: cell == nil})
		if cell != nil {
			own[i].text = batch.Schema().Column(i).Type.Format(cell)
		}
	}
	return r.values
}

// Receipt prints a write's receipt, which is a line of JSON in every format.
func Receipt(w io.Writer, receipt messages.Receipt) error {
	return writeJSON(w, jsonlines.ReceiptOf(receipt))
}

func writeJSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
