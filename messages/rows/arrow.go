package rows

import (
	"slices"

	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// Arrow returns a record batch as rows. A column that it lacks has its default, or is NULL.
// The batch is not retained: release it only after the rows have been appended.
func Arrow(batch arrow.RecordBatch) Rows { return arrowRows{batch} }

// ArrowReader returns a reader's record batches as the source of an ingest. It does not release the reader.
func ArrowReader(reader array.RecordReader) iter.Seq2[Rows, error] {
	return func(yield func(Rows, error) bool) {
		for reader.Next() {
			if !yield(Arrow(reader.RecordBatch()), nil) {
				return
			}
		}
		if err := reader.Err(); err != nil {
			yield(nil, err)
		}
	}
}

type arrowRows struct{ batch arrow.RecordBatch }

func (rows arrowRows) AppendTo(b *Builder) (err error) {
	if rows.batch == nil {
		return fault.ErrInvalid.Errorf("the Arrow record batch is nil")
	}
	column := -1
	defer func() {
		// arrow-go trusts the offsets and indexes of an array, which may come from a damaged file.
		if cause := recover(); cause != nil {
			err = b.refuse(column, errMalformedArrow(cause))
		}
	}()
	names := make([]string, rows.batch.NumCols())
	for i := range names {
		names[i] = rows.batch.ColumnName(i)
	}
	sources, mismatch := b.layout().Match(names)
	if mismatch != nil {
		return b.refuseNamed(mismatch)
	}
	n := int(rows.batch.NumRows())
	size := 0
	puts := make([]codec.ArrowPut, len(sources))
	for column = range puts {
		size += n
		if sources[column] < 0 {
			continue
		}
		c := &b.layout().Columns[column]
		values := rows.batch.Column(sources[column])
		puts[column] = b.w.ArrowPut(&c.Type, values)
		if text, ok := values.(interface{ ValueBytes() []byte }); ok && c.Type.Width() == 0 && n > 0 {
			size += len(text.ValueBytes())
		} else {
			size += n * min(c.Type.Width(), 64)
		}
	}
	// Reserve nothing for rows so large that one of them must be refused.
	if size > 0 && int64(size/n) <= b.w.RowLimit {
		b.Grow(n, size)
	}
	for row := range n {
		for column = range puts {
			if puts[column] == nil {
				b.putAbsent(column)
				continue
			}
			start := len(b.w.Data)
			if err := b.endCell(&b.layout().Columns[column], start, puts[column](row)); err != nil {
				return b.refuse(column, err)
			}
		}
		if err := b.endRow(); err != nil {
			return err
		}
	}
	return nil
}

func errMalformedArrow(cause any) error {
	return fault.ErrInvalid.Errorf("the Arrow array is malformed or was released: %v", cause)
}

// Arrow returns a copy of the rows as a record batch. Its memory is Go's, so calling
// Release is optional. Arrow's offsets limit each column to 2 GiB.
//
// Arrow's intervals have up to 292 years in their hours, minutes and seconds. In a column that has
// one with more, the intervals are text, so the record batch then differs from [schema.Schema.Arrow].
func (b *Batch) Arrow() arrow.RecordBatch {
	fields := b.schema.Arrow()
	arrays := make([]arrow.Array, b.schema.Len())
	next := append([]uint32(nil), b.offsets[:b.Len()]...) // where each row's next cell is
	cells := make([][]byte, b.Len())
	for column := range arrays {
		for row, at := range next {
			cell, rest := codec.NextCell(b.data[at:])
			cells[row] = cell
			next[row] = uint32(len(b.data) - len(rest))
		}
		t := &b.layout().Columns[column].Type
		unfit := func(cell []byte) bool { return !codec.FitsArrow(t, cell) }
		if codec.Contains(*t, codec.KindInterval) && slices.ContainsFunc(cells, unfit) {
			t, fields = spellIntervals(t, cells, fields, column)
		}
		data := codec.ArrowData(t, fields.Field(column).Type, cells)
		arrays[column] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(fields, arrays, int64(b.Len()))
}

// spellIntervals changes the intervals in a column's cells to text, and returns its type and the fields with that.
func spellIntervals(t *codec.Type, cells [][]byte, given *arrow.Schema, column int) (*codec.Type, *arrow.Schema) {
	spelled := codec.Spelled(*t, codec.KindInterval)
	for row, cell := range cells {
		cells[row] = codec.Spell(&spelled, t, cell)
	}
	fields := given.Fields()
	fields[column].Type = codec.ArrowType(&spelled)
	return &spelled, arrow.NewSchema(fields, nil)
}
