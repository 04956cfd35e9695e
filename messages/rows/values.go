package rows

import (
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// Values returns row i's values in the order of the columns, as [codec.Type.Value] gives them.
func (b *Batch) Values(i int) []any {
	values := make([]any, b.schema.Len())
	rest := Encoded(b, i)
	for column := range values {
		var cell []byte
		cell, rest = codec.NextCell(rest)
		values[column] = b.layout().Columns[column].Type.Value(cell)
	}
	return values
}

// Row returns row i's values by name. A repeated name takes a suffix: a, a_1.
func (b *Batch) Row(i int) codec.Row {
	row := make(codec.Row, b.schema.Len())
	rest := Encoded(b, i)
	for column, name := range b.layout().Labels().Names {
		var cell []byte
		cell, rest = codec.NextCell(rest)
		row[name] = b.layout().Columns[column].Type.Value(cell)
	}
	return row
}

// AppendJSON appends row i as a JSON object on one line, with its columns in order
// and no newline. A repeated name takes a suffix: a, a_1.
func (b *Batch) AppendJSON(dst []byte, i int) []byte {
	rest := Encoded(b, i)
	before := byte('{')
	for column, label := range b.layout().Labels().JSON {
		var cell []byte
		cell, rest = codec.NextCell(rest)
		dst = codec.AppendJSON(&b.layout().Columns[column].Type, append(append(dst, before), label...), cell)
		before = ','
	}
	return append(dst, '}')
}

// Scan copies row i into dest, which has a pointer for each column. As in database/sql,
// NULL needs a destination that can show it: a pointer, slice, map, any or sql.Null.
// A value that its destination cannot hold exactly is refused.
func (b *Batch) Scan(i int, dest ...any) error {
	if i < 0 || i >= b.Len() {
		return fault.ErrInvalid.Errorf("there is no row at index %d in a batch of %d", i, b.Len())
	}
	if len(dest) != b.schema.Len() {
		return fault.ErrInvalid.Errorf("there are %d destinations for %d columns", len(dest), b.schema.Len())
	}
	rest := Encoded(b, i)
	for column, to := range dest {
		var cell []byte
		cell, rest = codec.NextCell(rest)
		if err := codec.Scan(&b.layout().Columns[column].Type, cell, to); err != nil {
			return fault.Locate(err, i+1, b.layout().Columns[column].Name)
		}
	}
	return nil
}
