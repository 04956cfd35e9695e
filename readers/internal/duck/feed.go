//go:build cgo

package duck

/*
#include <stdlib.h>

void leatBindFeed(void *info);
void leatBeginFeed(void *info);
void leatReadFeed(void *info, void *chunk);
void leatEndFeed(void *data);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Pages gives rows a page at a time, which may be empty, and then nil.
type Pages interface {
	Next() (*messages.Batch, error)
}

// Feed gives a query rows as it asks for them, so that they are never all in memory or on the disk.
type Feed struct {
	id      uint64
	schema  *messages.Schema
	rows    int64
	begin   func() (Pages, error)
	closed  atomic.Bool
	failure atomic.Pointer[error]
}

var (
	feeds    sync.Map // by id, which is all that SQL can carry
	lastFeed atomic.Uint64
)

// NewFeed returns a feed of at most some rows. A query calls begin each time that it reads them, on any goroutine.
func NewFeed(schema *messages.Schema, rows int64, begin func() (Pages, error)) *Feed {
	f := &Feed{id: lastFeed.Add(1), schema: schema, rows: rows, begin: begin}
	feeds.Store(f.id, f)
	return f
}

// SQL returns the call that reads it. Its columns are c0, c1 and so on.
func (f *Feed) SQL() string { return fmt.Sprintf("_leat_feed(%d::UBIGINT)", f.id) }

// Failure returns why it has failed a query, or nil. DuckDB keeps only the text of an error.
func (f *Feed) Failure() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Close fails any query that is still reading it.
func (f *Feed) Close() {
	f.closed.Store(true)
	feeds.Delete(f.id)
}

func (c *Conn) defineFeeds() error {
	function := capi.CreateTableFunction()
	defer capi.DestroyTableFunction(&function)
	id := capi.CreateLogicalType(capi.TypeUBigInt)
	defer capi.DestroyLogicalType(&id)
	capi.TableFunctionSetName(function, "_leat_feed")
	capi.TableFunctionAddParameter(function, id)
	capi.TableFunctionSetBind(function, C.leatBindFeed)
	capi.TableFunctionSetInit(function, C.leatBeginFeed)
	capi.TableFunctionSetFunction(function, C.leatReadFeed)
	capi.TableFunctionSupportsProjectionPushdown(function, true)
	if capi.RegisterTableFunction(c.handle, function) == capi.StateError {
		return messages.ErrUnavailable.Errorf("cannot give DuckDB our function for rows")
	}
	return nil
}

// keep returns what DuckDB holds a value by, until it calls leatEndFeed.
func keep(value any) unsafe.Pointer {
	data := C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0))))
	*(*cgo.Handle)(data) = cgo.NewHandle(value)
	return data
}

func kept[T any](data unsafe.Pointer) T { return (*cgo.Handle)(data).Value().(T) }

//export leatEndFeed
func leatEndFeed(data unsafe.Pointer) {
	(*cgo.Handle)(data).Delete()
	C.free(data)
}

const feedClosed = "the statement has ended"

//export leatBindFeed
func leatBindFeed(pointer unsafe.Pointer) {
	info := capi.BindInfo{Ptr: pointer}
	id := capi.BindGetParameter(info, 0)
	defer capi.DestroyValue(&id)
	found, open := feeds.Load(capi.GetUInt64(id))
	if !open {
		capi.BindSetError(info, feedClosed)
		return
	}
	f := found.(*Feed)
	for i, column := range f.schema.Columns() {
		t := logicalType(column.Type)
		capi.BindAddResultColumn(info, fmt.Sprint("c", i), t)
		capi.DestroyLogicalType(&t)
	}
	capi.BindSetCardinality(info, capi.IdxT(f.rows), false)
	capi.BindSetBindData(info, keep(f), C.leatEndFeed)
}

// feeding is one reading of a feed. DuckDB gives it to one thread at a time.
type feeding struct {
	*Feed
	wanted []capi.IdxT // the column for each vector of a chunk
	pages  Pages       // nil until the first chunk
	rest   []byte      // of the last page
	cells  [][][]byte  // of the next chunk, for each column
}

//export leatBeginFeed
func leatBeginFeed(pointer unsafe.Pointer) {
	info := capi.InitInfo{Ptr: pointer}
	f := &feeding{Feed: kept[*Feed](capi.InitGetBindData(info))}
	for i := range capi.InitGetColumnCount(info) {
		f.wanted = append(f.wanted, capi.InitGetColumnIndex(info, i))
	}
	capi.InitSetMaxThreads(info, 1)
	capi.InitSetInitData(info, keep(f), C.leatEndFeed)
}

//export leatReadFeed
func leatReadFeed(pointer, chunk unsafe.Pointer) {
	info := capi.FunctionInfo{Ptr: pointer}
	f := kept[*feeding](capi.FunctionGetInitData(info))
	if err := f.read(capi.DataChunk{Ptr: chunk}); err != nil {
		f.failure.CompareAndSwap(nil, &err)
		capi.FunctionSetError(info, "the rows could not be read")
	}
}

// read fills a chunk from one page, and leaves it empty only after the last.
func (f *feeding) read(chunk capi.DataChunk) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // it cannot pass through DuckDB to a supervisor
			err = messages.ErrUnavailable.Errorf("reading rows for SQL panicked: %v", cause)
		}
	}()
	if more, err := f.advance(); !more {
		f.rest, f.cells = nil, nil
		return err
	}
	rows := f.split()
	for i, column := range f.wanted {
		if column >= capi.IdxT(len(f.cells)) { // it is one of DuckDB's own, which is only counted
			continue
		}
		vector := capi.DataChunkGetVector(chunk, capi.IdxT(i))
		if err := fill(vector, f.schema.Column(int(column)).Type, f.cells[column], copyStrings); err != nil {
			return err
		}
	}
	capi.DataChunkSetSize(chunk, capi.IdxT(rows))
	return nil
}

// advance reports whether there is a row left.
func (f *feeding) advance() (more bool, err error) {
	for len(f.rest) == 0 {
		if f.closed.Load() {
			return false, messages.ErrClosed.Errorf(feedClosed)
		}
		if f.pages == nil {
			if f.pages, err = f.begin(); err != nil {
				return false, err
			}
		}
		page, err := f.pages.Next()
		if page == nil || err != nil {
			return false, err
		}
		f.rest = page.Bytes()
	}
	return true, nil
}

// split takes the next rows apart, and returns how many.
func (f *feeding) split() (rows int) {
	if f.cells == nil {
		f.cells = make([][][]byte, f.schema.Len())
	}
	for i := range f.cells {
		f.cells[i] = f.cells[i][:0]
	}
	for ; len(f.rest) > 0 && rows < chunkRows; rows++ {
		for i := range f.cells {
			var cell []byte
			cell, f.rest = codec.NextCell(f.rest)
			f.cells[i] = append(f.cells[i], cell)
		}
	}
	return rows
}
