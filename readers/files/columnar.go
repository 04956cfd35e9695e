package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/leatdb/leat/messages"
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
	// kinds may say, for each leaf of the schema, what arrow-go calls bytes. TIMESTAMP_NS is Parquet's INT96.
	kinds   []messages.Kind
	folders []folder
	// positions has the place in the relation, or -1, of each field of the schema and then of each folder.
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

// folders returns those that add a column to the file's own.
func (c *columnar) folders(r *records) []folder {
	own := map[string]bool{}
	for _, f := range r.schema.Fields() {
		own[looseName(f.Name)] = true
	}
	return slices.DeleteFunc(foldersOf(c.name, &c.options), func(f folder) bool { return own[looseName(f.key)] })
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
	for i, column := range columns {
		f, err := found.column(column.Name, at)
		if err != nil {
			return err
		}
		switch corrected := r.correct(&column.Type); {
		case r.schema.Field(i).Type.ID() == arrow.NULL: // another file may tell the type
		case corrected && column.Type.Kind == messages.KindTimestampNS:
			err = c.surveyTimes(ctx, column.Name, &f.profile)
		default:
			err = f.declare(column.Type, at)
		}
		if err != nil {
			return err
		}
	}
	for _, folder := range c.folders(r) {
		f, err := found.column(folder.key, at)
		if err != nil {
			return err
		}
		f.addFolder(folder)
	}
	return nil
}

// correct gives a type's leaves the next of the kinds, and reports whether the type itself was one that changed.
func (r *records) correct(t *messages.Type) bool {
	for i := range t.Fields {
		r.correct(&t.Fields[i].Type)
	}
	if len(t.Fields) > 0 || len(r.kinds) == 0 {
		return false
	}
	kind := r.kinds[0]
	r.kinds = r.kinds[1:]
	if kind != 0 {
		*t = messages.Type{Kind: kind}
	}
	return kind != 0
}

// surveyTimes reads a column of INT96, as no one type holds every such timestamp.
func (c *columnar) surveyTimes(ctx context.Context, column string, p *profile) error {
	r, err := c.open(ctx, c.file, func(name string) bool { return name == column })
	if err != nil {
		return c.damaged(err)
	}
	p.forms, p.storedInNanos = p.forms|formLocalTime, true
	return c.read(ctx, r, func(record arrow.RecordBatch, _ int64) error {
		texts := array.NewStringData(record.Column(0).Data())
		for i := range texts.Len() {
			var t instant
			if t.parse([]byte(texts.Value(i))) {
				p.addInstant(&t)
			}
		}
		return nil
	})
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
	r.folders = c.folders(r)
	for _, f := range r.folders {
		given = append(given, f.key)
	}
	bound, err := names.bind(given, place{file: c.name}, skip)
	if err != nil {
		return err
	}
	r.positions, c.remarks = bound.positions, bound.remarks
	return c.read(ctx, r, func(record arrow.RecordBatch, before int64) error { return c.add(r, record, before, to) })
}

// read visits each record batch, with its offsets and lengths checked. before counts the rows that precede it.
func (c *columnar) read(ctx context.Context, r *records, visit func(_ arrow.RecordBatch, before int64) error) error {
	for before := int64(0); ctx.Err() == nil; {
		record, err := r.next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
			return nil
		}
		if err == nil {
			err = r.prepare(record)
		}
		if err != nil {
			return c.damaged(err)
		}
		if err := visit(record, before); err != nil {
			return err
		}
		before += record.NumRows()
	}
	return ctx.Err()
}

// prepare checks a record batch, and changes the data of its INT96 and INTERVAL leaves to text.
// Only a new slice shows that.
func (r *records) prepare(record arrow.RecordBatch) error {
	var leaves []*array.Data
	for _, column := range record.Columns() {
		leaves = appendLeaves(leaves, column.Data())
	}
	for _, leaf := range leaves {
		if leaf.DataType().ID() == arrow.NULL { // arrow-go reads it without a buffer that its own check asks for
			leaf.Reset(arrow.Null, leaf.Len(), make([]*memory.Buffer, 1), nil, leaf.Len(), 0)
		}
	}
	err := array.ValidateRecord(record)
	for i, kind := range r.kinds {
		switch {
		case err != nil:
		case kind == messages.KindTimestampNS:
			err = spellLeaf(leaves[i], spellInt96)
		case kind == messages.KindInterval && leaves[i].DataType().ID() == arrow.FIXED_SIZE_BINARY:
			err = spellLeaf(leaves[i], spellInterval)
		}
	}
	return err
}

func appendLeaves(leaves []*array.Data, data arrow.ArrayData) []*array.Data {
	if data.DataType().ID() == arrow.DICTIONARY {
		return appendLeaves(leaves, data.Dictionary())
	}
	if len(data.Children()) == 0 {
		return append(leaves, data.(*array.Data))
	}
	for _, child := range data.Children() {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

// slice returns some of a record batch's rows, with the columns that the schema has and by its names.
func (r *records) slice(record arrow.RecordBatch, from, end int64, schema *messages.Schema) arrow.RecordBatch {
	var fields []arrow.Field
	var columns []arrow.Array
	for i, position := range r.positions {
		if position < 0 {
			continue
		}
		var values arrow.Array
		if own := r.schema.NumFields(); i < own {
			values = array.NewSlice(record.Column(i), from, end)
		} else {
			values = r.folders[i-own].repeated(schema.Column(position).Type, int(end-from))
		}
		fields = append(fields, arrow.Field{Name: schema.Column(position).Name, Type: values.DataType()})
		columns = append(columns, values)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, end-from)
}

// add converts a record batch, of any size, in slices of about a quarter of a chunk.
func (c *columnar) add(r *records, record arrow.RecordBatch, before int64, to *sink) error {
	const firstStep, longestStep = 16, 4096
	for from, step := int64(0), int64(firstStep); from < record.NumRows(); {
		end := min(from+step, record.NumRows())
		rows, size := to.Len(), to.Size()
		if err := messages.Arrow(r.slice(record, from, end, to.Schema())).AppendTo(to.Builder); err != nil {
			row := messages.ErrInvalid.Wrap(err).Row
			if row == 0 {
				return place{file: c.name}.refuse(err)
			}
			end = from + int64(row-rows)
			at := place{file: c.name, row: before + end}
			var text bytes.Buffer
			if c.options.Reject == nil || array.RecordToJSON(record.NewSlice(end-1, end), &text) != nil {
				return at.refuse(err)
			}
			if err := c.options.reject(at, at.refuse(err), text.Bytes()); err != nil {
				return err
			}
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
