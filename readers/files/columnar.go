package files

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// columnar reads the formats that arrow-go decodes into record batches.
type columnar struct {
	*file
	format string
	// open starts a pass, which may leave out the columns that are not wanted.
	open    func(ctx context.Context, f *file, wanted func(name string) bool) (*records, error)
	options Options
}

// records is one pass over a columnar file. Its memory is the garbage collector's.
type records struct {
	schema *arrow.Schema
	next   func() (arrow.RecordBatch, error) // [io.EOF] at the end
	// isJSON, if set, says which leaves of the schema, counted in order, are JSON that arrow-go calls bytes.
	isJSON func(leaf int) bool
	// positions has the place in the relation, or -1, of each field of the schema.
	positions []int
}

// guard is deferred around calls into arrow-go, which may panic on a damaged file.
func (c *columnar) guard(err *error) {
	if cause := recover(); cause != nil {
		*err = c.damaged(fmt.Errorf("%v", cause))
	}
}

func (c *columnar) damaged(cause error) error {
	if errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	if l, ok := errors.AsType[located](cause); ok {
		return l.error
	}
	return place{file: c.name}.invalid("it cannot be read as %s, and may be damaged or cut short: %v", c.format, cause)
}

func (c *columnar) survey(ctx context.Context, found *survey) (err error) {
	defer c.guard(&err)
	r, err := c.open(ctx, c.file, func(string) bool { return true })
	if err != nil {
		return c.damaged(err)
	}
	at := place{file: c.name}
	columns, err := messages.ArrowColumns(r.schema)
	if err != nil {
		return at.refuse(err)
	}
	leaf := 0
	for i, column := range columns {
		if r.isJSON != nil {
			leaf = r.restoreJSON(&column.Type, leaf)
		}
		f, err := found.column(column.Name, at)
		if err != nil {
			return err
		}
		if r.schema.Field(i).Type.ID() == arrow.NULL { // another file may tell the type
			continue
		}
		if err := f.declare(codec.Storable(column.Type), at); err != nil {
			return err
		}
	}
	return nil
}

// restoreJSON corrects a type whose first leaf has a number, and returns the number after its last.
func (r *records) restoreJSON(t *messages.Type, leaf int) int {
	if len(t.Fields) == 0 {
		if t.Kind == messages.KindBlob && r.isJSON(leaf) {
			t.Kind = messages.KindJSON
		}
		return leaf + 1
	}
	for i := range t.Fields {
		leaf = r.restoreJSON(&t.Fields[i].Type, leaf)
	}
	return leaf
}

func (c *columnar) load(ctx context.Context, to *sink) (err error) {
	defer c.guard(&err)
	names, skip := newMatcher(to.Schema()), c.options.SkipUnknown
	r, err := c.open(ctx, c.file, func(name string) bool { return !skip || names.position(name) >= 0 })
	if err != nil {
		return c.damaged(err)
	}
	var given []string
	for _, f := range r.schema.Fields() {
		given = append(given, f.Name)
	}
	var absent []string
	if r.positions, absent, err = names.bind(given, place{file: c.name}, skip); err != nil {
		return err
	}
	if absent != nil {
		c.remarks = []string{fmt.Sprintf("columns that the file lacks, and that are NULL in new rows: %q", absent)}
	}
	for before := int64(0); ctx.Err() == nil; {
		record, err := r.next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
			return nil
		}
		if err == nil {
			for _, column := range record.Columns() {
				mendNulls(column.Data())
			}
			err = array.ValidateRecord(record)
		}
		if err != nil {
			return c.damaged(err)
		}
		if err := c.add(r, record, before, to); err != nil {
			return err
		}
		before += record.NumRows()
	}
	return ctx.Err()
}

// mendNulls gives arrays of the null type a buffer that arrow-go does not read, and yet checks for.
func mendNulls(data arrow.ArrayData) {
	if data.DataType().ID() == arrow.NULL {
		data.Reset(arrow.Null, data.Len(), make([]*memory.Buffer, 1), nil, data.Len(), 0)
	}
	for _, child := range data.Children() {
		mendNulls(child)
	}
}

// slice returns some of a record batch's rows, with the columns that the schema has and by its names.
func (r *records) slice(record arrow.RecordBatch, from, end int64, schema *messages.Schema) arrow.RecordBatch {
	var fields []arrow.Field
	var columns []arrow.Array
	for i, position := range r.positions {
		if position >= 0 {
			fields = append(fields, arrow.Field{Name: schema.Column(position).Name, Type: record.Column(i).DataType()})
			columns = append(columns, array.NewSlice(record.Column(i), from, end))
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, end-from)
}

// add converts a record batch, of any size, in slices of about a quarter of a chunk.
// before counts the rows of the file that precede it.
func (c *columnar) add(r *records, record arrow.RecordBatch, before int64, to *sink) error {
	const firstStep, longestStep = 16, 4096
	for from, step := int64(0), int64(firstStep); from < record.NumRows(); {
		end := min(from+step, record.NumRows())
		rows, size := to.Len(), to.Size()
		if err := messages.Arrow(r.slice(record, from, end, to.Schema())).AppendTo(to.Builder); err != nil {
			at := place{file: c.name}
			if row := messages.ErrInvalid.Wrap(err).Row; row > 0 {
				at.row = before + from + int64(row-rows)
			}
			return at.refuse(err)
		}
		step = min(max((end-from)*(chunkBytes/4)/int64(to.Size()-size+1), 1), longestStep)
		from = end
		if err := to.spill(); err != nil {
			return err
		}
	}
	return nil
}

// largestBuffer bounds what a length in a file can make a decoder allocate. Go
// cannot recover from running out of memory, as it can from this allocator's panic.
const largestBuffer = 1 << 30

type boundedAllocator struct{ memory.GoAllocator }

func (a *boundedAllocator) Allocate(size int) []byte {
	checkBuffer(size)
	return a.GoAllocator.Allocate(size)
}

func (a *boundedAllocator) Reallocate(size int, b []byte) []byte {
	checkBuffer(size)
	return a.GoAllocator.Reallocate(size, b)
}

func checkBuffer(size int) {
	if size > largestBuffer {
		panic(fmt.Sprintf("it needs a buffer of %d bytes, and the limit is %d", size, largestBuffer))
	}
}
