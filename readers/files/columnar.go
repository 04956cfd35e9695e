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
	open   func(context.Context, *file) (*records, error)
}

// records is one pass over a columnar file. Its memory is the garbage collector's.
type records struct {
	schema *arrow.Schema
	next   func() (arrow.RecordBatch, error) // [io.EOF] at the end
	// isJSON, if set, says which leaves of the schema, counted in order, are JSON that arrow-go calls bytes.
	isJSON func(leaf int) bool
}

// guard runs a call into arrow-go, which may panic on a damaged file.
func (c *columnar) guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = c.damaged(fmt.Errorf("%v", cause))
		}
	}()
	return call()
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

func (c *columnar) start(ctx context.Context) (r *records, err error) {
	err = c.guard(func() (err error) {
		if r, err = c.open(ctx, c.file); err != nil {
			return c.damaged(err)
		}
		return nil
	})
	return r, err
}

func (c *columnar) survey(ctx context.Context, found *survey) error {
	r, err := c.start(ctx)
	if err != nil {
		return err
	}
	at := place{file: c.name}
	columns, err := messages.ArrowColumns(r.schema)
	if err != nil {
		return at.refuse(err)
	}
	leaf := 0
	for _, column := range columns {
		if r.isJSON != nil {
			leaf = r.restoreJSON(&column.Type, leaf)
		}
		f, err := found.column(column.Name, at)
		if err != nil {
			return err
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

func (c *columnar) load(ctx context.Context, to *sink) error {
	r, err := c.start(ctx)
	if err != nil {
		return err
	}
	for done := int64(0); ctx.Err() == nil; {
		var record arrow.RecordBatch
		err := c.guard(func() (err error) {
			record, err = c.read(r)
			return err
		})
		if err != nil || record == nil {
			return err
		}
		if err := c.add(record, done, to); err != nil {
			return err
		}
		done += record.NumRows()
	}
	return ctx.Err()
}

// read returns the next record batch, with its offsets and lengths checked, or nil at the end.
func (c *columnar) read(r *records) (arrow.RecordBatch, error) {
	record, err := r.next()
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
		return nil, nil
	}
	if err != nil {
		return nil, c.damaged(err)
	}
	if err := array.ValidateRecord(record); err != nil {
		return nil, c.damaged(err)
	}
	return record, nil
}

// add converts a record batch, of any size, in slices of about a quarter of a chunk.
// before counts the rows of the file that precede it.
func (c *columnar) add(record arrow.RecordBatch, before int64, to *sink) error {
	const firstStep, longestStep = 16, 4096
	for from, step := int64(0), int64(firstStep); from < record.NumRows(); {
		end := min(from+step, record.NumRows())
		rows, size := to.Len(), to.Size()
		err := c.guard(func() error {
			err := messages.Arrow(record.NewSlice(from, end)).AppendTo(to.Builder)
			if err == nil {
				return nil
			}
			at := place{file: c.name}
			if row := messages.ErrInvalid.Wrap(err).Row; row > 0 {
				at.row = before + from + int64(row-rows)
			}
			return at.refuse(err)
		})
		if err != nil {
			return err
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
