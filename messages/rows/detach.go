package rows

import (
	"bytes"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// Detach returns rows that every relation takes as it takes these, and that stay as they are
// whatever is done to these. Rows of a type that this package did not make are returned as they are.
func Detach(rows Rows) (Rows, error) {
	if own, ok := rows.(interface{ detach() (Rows, error) }); ok {
		return own.detach()
	}
	return rows, nil
}

func (text jsonRows) detach() (Rows, error) { //nolint:unparam // Detach needs this signature
	return jsonRows(bytes.Clone(text)), nil
}

// detach copies the arrays. Turning them into cells instead would lose a timestamp's zone,
// which decides the date that it gives to a DATE column.
func (rows arrowRows) detach() (_ Rows, err error) {
	if rows.batch == nil {
		return rows, nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = errMalformedArrow(cause)
		}
	}()
	copies := make([]arrow.Array, rows.batch.NumCols())
	for i := range copies {
		copies[i], err = array.Concatenate([]arrow.Array{rows.batch.Column(i)}, memory.NewGoAllocator())
		if err != nil {
			return nil, fault.Locate(err, 0, rows.batch.ColumnName(i))
		}
	}
	return Arrow(array.NewRecordBatch(rows.batch.Schema(), copies, rows.batch.NumRows())), nil
}

func (rows structRows[T]) detach() (Rows, error) {
	var fields []codec.GoField
	if rt := reflect.TypeFor[T](); !codec.IsDynamicRow(rt) {
		var err error
		if fields, err = codec.RecordOf(rt); err != nil {
			return nil, err
		}
	}
	detached := make([]codec.Row, len(rows))
	for i := range rows {
		var err error
		record := reflect.ValueOf(&rows[i]).Elem()
		detached[i], err = codec.DetachRow(record)
		if err != nil {
			return nil, fault.Locate(err, i+1, fault.ErrInvalid.Wrap(err).Column)
		}
		for j := range fields {
			if f := &fields[j]; f.Default != "" && detached[i] != nil && leavesOut(f, f.In(reflect.Indirect(record))) {
				delete(detached[i], f.Name)
			}
		}
	}
	return Structs(detached), nil
}
