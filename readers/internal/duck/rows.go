//go:build cgo

package duck

import (
	"context"
	"errors"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// pageBytes is the size at which a page ends, with the row that reaches it.
const pageBytes = 256 << 10

// minRowLimit lets a store with little memory for SQL still give the rows that it holds.
const minRowLimit = 64 << 20

// Rows is a running query. DuckDB works only a few megabytes ahead of its reader.
type Rows struct {
	ctx       context.Context
	conn      *Conn
	prepared  capi.PreparedStatement
	placed    placing
	result    capi.Result
	running   bool // the result has not reached its end
	schema    *messages.Schema
	recast    bool
	asText    []string
	arguments []argument

	chunk     capi.DataChunk
	vectors   []vector
	row, size int // the next row of the chunk, and how many it has
	given     int // rows in earlier pages
	err       error
}

// Schema returns the result's columns.
func (r *Rows) Schema() *messages.Schema { return r.schema }

// Recast reports whether some column has a type that we lack, and comes cast to another.
func (r *Rows) Recast() bool { return r.recast }

// TextTypes returns, for each column, the name of a type in it that we lack and that comes as text, or "".
func (r *Rows) TextTypes() []string { return r.asText }

// Arguments returns the parameters' values as they were bound.
func (r *Rows) Arguments() []Typed {
	bound := make([]Typed, len(r.arguments))
	for i, a := range r.arguments {
		bound[i] = Typed{Type: a.t, Cell: a.cell}
	}
	return bound
}

// ReadAs gives the pages another schema, whose types DuckDB holds as it does the
// result's. A row that the schema does not allow is then an error.
func (r *Rows) ReadAs(schema *messages.Schema) error {
	same := schema.Len() == r.schema.Len()
	for i := 0; same && i < schema.Len(); i++ {
		wanted, held := TypeSQL(schema.Column(i).Type), TypeSQL(r.schema.Column(i).Type)
		same = messages.FoldName(wanted) == messages.FoldName(held)
	}
	if !same {
		return messages.ErrInvalid.Errorf("the query's columns do not have the types that are needed")
	}
	r.schema = schema
	return nil
}

// Next returns the next page, or nil after the last.
func (r *Rows) Next() (*messages.Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	var data []byte
	r.err = r.conn.guardOrAbandon(r.ctx, func() (err error) {
		data, err = r.readPage()
		return err
	})
	if r.err != nil || len(data) == 0 {
		return nil, r.err
	}
	page, err := messages.NewBatch(r.schema, data)
	if refusal, located := errors.AsType[*messages.Error](err); located {
		refusal.Row += r.given
	}
	r.given += page.Len()
	r.err = err
	return page, err
}

func (r *Rows) readPage() ([]byte, error) {
	var data []byte
	if r.given > 0 && r.running {
		data = make([]byte, 0, pageBytes+pageBytes/16)
	}
	for r.running && len(data) < pageBytes {
		if r.row == r.size {
			if err := r.fetch(); err != nil {
				return nil, err
			}
			continue
		}
		if err := r.checkRow(); err != nil {
			return nil, err
		}
		for i := range r.vectors {
			data = r.vectors[i].appendFramed(data, r.row)
		}
		r.row++
	}
	return data, nil
}

// checkRow refuses the next row if it is too large to copy. Values share their bytes in DuckDB,
// so a row may be far larger than the memory that it has there.
func (r *Rows) checkRow() error {
	limit := max(r.conn.db.maxValueBytes(), minRowLimit)
	room := limit
	for i := range r.vectors {
		room = r.vectors[i].subtractSize(room, r.row)
	}
	if room < 0 {
		return messages.ErrTooLarge.Errorf("a row of the result takes more than %d bytes: select less, or raise the "+
			"SQL memory limit", limit)
	}
	return nil
}

func (r *Rows) fetch() error {
	capi.DestroyDataChunk(&r.chunk)
	r.chunk = capi.FetchChunk(r.result)
	if r.chunk.Ptr == nil {
		// A query that fails part of the way ends just as one that is finished does.
		if failure := capi.ResultError(&r.result); failure != "" {
			return r.conn.db.failure(failure)
		}
		r.running = false
		return nil
	}
	r.row, r.size = 0, int(capi.DataChunkGetSize(r.chunk))
	r.vectors = r.vectors[:0]
	for i := range r.schema.Len() {
		handle := capi.DataChunkGetVector(r.chunk, capi.IdxT(i))
		r.vectors = append(r.vectors, newVector(handle, r.schema.Column(i).Type))
	}
	return nil
}

// Close stops the query.
func (r *Rows) Close() {
	r.conn.whenIdle(r.destroy)
	r.err = messages.ErrClosed.Errorf("the rows are closed")
}

func (r *Rows) destroy() {
	r.conn.mustClose = r.conn.mustClose || r.running
	r.running = false
	capi.DestroyDataChunk(&r.chunk)
	capi.DestroyResult(&r.result)
	capi.DestroyPrepare(&r.prepared)
}
