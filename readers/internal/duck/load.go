//go:build cgo

package duck

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

type batchSeq = iter.Seq2[*messages.Batch, error]

// Load appends batches to a table whose columns have the schema's types. They
// become visible together, or after an error not at all, and the connection is then
// good only for releasing.
func (c *Conn) Load(ctx context.Context, table string, schema *messages.Schema, batches batchSeq) (err error) {
	defer func() {
		c.mustClose = c.mustClose || err != nil // closing the connection rolls its transaction back
	}()
	if err := c.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := c.guard(ctx, func() error { return c.append(ctx, table, schema, batches) }); err != nil {
		return err
	}
	// Interrupting the commit would leave its outcome unknown.
	return c.Exec(context.WithoutCancel(ctx), "COMMIT")
}

// MaxAppendRows is well below the number at which DuckDB's appender commits by itself.
const MaxAppendRows = 100_000

// Append is [Conn.Load] for one batch of up to [MaxAppendRows], which needs no
// transaction around it. It is not interrupted, so its outcome is always known.
func (c *Conn) Append(table string, rows *messages.Batch) error {
	one := func(yield func(*messages.Batch, error) bool) { yield(rows, nil) }
	return c.append(context.Background(), table, rows.Schema(), one)
}

func (c *Conn) append(ctx context.Context, table string, schema *messages.Schema, batches batchSeq) error {
	l := loader{db: c.db, schema: schema, columns: make([][][]byte, schema.Len())}
	defer l.close()
	if capi.AppenderCreate(c.handle, "main", table, &l.appender) == capi.StateError {
		return l.failure()
	}
	types := make([]capi.LogicalType, schema.Len())
	for i := range types {
		types[i] = logicalType(schema.Column(i).Type)
	}
	l.chunk = capi.CreateDataChunk(types)
	destroyTypes(types)
	for batch, err := range batches {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.add(batch); err != nil {
			return err
		}
	}
	if err := l.flush(); err != nil {
		return err
	}
	if capi.AppenderClose(l.appender) == capi.StateError {
		return l.failure()
	}
	return nil
}

// loader turns rows into chunks, a column at a time.
type loader struct {
	db       *DB
	schema   *messages.Schema
	appender capi.Appender
	chunk    capi.DataChunk

	columns [][][]byte // the cells of the next chunk
	bytes   int        // of the batches that they are in
	// pins keeps the collector from moving those batches. The chunk's long strings point into
	// them until the appender has made its copy, which saves a call into C for each.
	pins runtime.Pinner
}

const chunkBytes = 4 << 20

var chunkRows = int(capi.VectorSize())

func (l *loader) add(batch *messages.Batch) error {
	for rest := batch.Bytes(); len(rest) > 0; {
		l.pins.Pin(&rest[0])
		for len(rest) > 0 && len(l.columns[0]) < chunkRows && l.bytes < chunkBytes {
			l.bytes += len(rest)
			for i := range l.columns {
				var cell []byte
				cell, rest = codec.NextCell(rest)
				l.columns[i] = append(l.columns[i], cell)
			}
			l.bytes -= len(rest)
		}
		if len(rest) > 0 {
			if err := l.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) flush() error {
	rows := len(l.columns[0])
	if rows == 0 {
		return nil
	}
	for i, cells := range l.columns {
		vector := capi.DataChunkGetVector(l.chunk, capi.IdxT(i))
		if err := fill(vector, l.schema.Column(i).Type, cells, lendStrings); err != nil {
			return err
		}
		l.columns[i] = cells[:0]
	}
	capi.DataChunkSetSize(l.chunk, capi.IdxT(rows))
	if capi.AppendDataChunk(l.appender, l.chunk) == capi.StateError {
		return l.failure()
	}
	capi.DataChunkReset(l.chunk)
	l.pins.Unpin()
	l.bytes = 0
	return nil
}

func (l *loader) failure() error {
	data := capi.AppenderErrorData(l.appender)
	defer capi.DestroyErrorData(&data)
	if capi.ErrorDataErrorType(data) == capi.ErrorTypeOutOfMemory {
		return l.db.errOutOfMemory()
	}
	return messages.ErrUnavailable.Errorf("cannot load rows for SQL: %s", oneLine(capi.ErrorDataMessage(data)))
}

func (l *loader) close() {
	capi.AppenderClear(l.appender)
	capi.AppenderDestroy(&l.appender)
	capi.DestroyDataChunk(&l.chunk)
	l.pins.Unpin()
}

// longStrings says how a vector gets the strings that are too long for its slots.
type longStrings bool

const (
	lendStrings longStrings = false // it points into cells that are pinned
	copyStrings longStrings = true
)

// fill writes cells into an empty vector that has room for them.
func fill(handle capi.Vector, t messages.Type, cells [][]byte, long longStrings) error {
	markNulls(handle, cells)
	if len(t.Fields) > 0 {
		return fillNested(handle, t, cells, long)
	}
	data, width := capi.VectorGetData(handle), slotWidth(t)
	switch t.Kind {
	case messages.KindText, messages.KindJSON, messages.KindBlob, messages.KindBytes:
		for row, cell := range cells {
			if long == copyStrings && len(cell) > inlineBytes {
				capi.UnsafeVectorAssignStringElementLen(handle, capi.IdxT(row), cell) // it is known to be valid
				continue
			}
			slot := slotAt[stringSlot](data, row)
			*slot = stringSlot{length: uint32(len(cell))}
			copy(unsafe.Slice(&slot.prefix[0], inlineBytes), cell)
			if len(cell) > inlineBytes {
				slot.pointer = uintptr(unsafe.Pointer(&cell[0]))
			}
		}
	case messages.KindUUID:
		for row, cell := range cells {
			id := bytesAt(data, row, width)
			copy(id, cell)
			id[0] ^= 0x80
			slices.Reverse(id)
		}
	default:
		for row, cell := range cells {
			copy(bytesAt(data, row, width), cell)
		}
	}
	return nil
}

func markNulls(handle capi.Vector, cells [][]byte) {
	var validity unsafe.Pointer
	for row, cell := range cells {
		if cell != nil {
			continue
		}
		if validity == nil {
			capi.VectorEnsureValidityWritable(handle)
			validity = capi.VectorGetValidity(handle)
		}
		*slotAt[uint64](validity, row/64) &^= 1 << (row % 64)
	}
}

func fillNested(handle capi.Vector, t messages.Type, cells [][]byte, long longStrings) error {
	fields := make([][][]byte, len(t.Fields))
	if t.Kind == messages.KindStruct {
		// DuckDB wants every field of a NULL struct to be NULL too.
		nulls := make([]byte, len(fields))
		for _, cell := range cells {
			if cell == nil {
				cell = nulls
			}
			spread(cell, fields)
		}
	} else {
		data := capi.VectorGetData(handle)
		for row, cell := range cells {
			offset := len(fields[0])
			spread(cell, fields)
			*slotAt[listSlot](data, row) = listSlot{offset: uint64(offset), length: uint64(len(fields[0]) - offset)}
		}
		size := capi.IdxT(len(fields[0]))
		reserved := capi.ListVectorReserve(handle, size) != capi.StateError
		if !reserved || capi.ListVectorSetSize(handle, size) == capi.StateError {
			return messages.ErrTooLarge.Errorf("there is no memory for %d list elements", size)
		}
	}
	for i, f := range t.Fields {
		if err := fill(partOf(handle, t.Kind, i), f.Type, fields[i], long); err != nil {
			return err
		}
	}
	return nil
}
