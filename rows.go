package leat

import (
	"context"
	"iter"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// Rows is the result of a query or a scan, for one goroutine to read once: a row at a
// time with [Rows.Next], as structs with [All] or [Collect], or with [Rows.Batches].
// Reading to the end closes it, and so does leaving a range over it.
type Rows struct {
	replies *blocking.Replies // nil once closed
	schema  *messages.Schema
	page    *messages.Batch
	taken   int // how many of the page's rows Next has moved to
	receipt Receipt
	err     error
}

// openRows waits for the first reply, so that a refusal is the call's own error.
func openRows(ctx context.Context, to call.Sender, request messages.Request) (*Rows, error) {
	r := &Rows{replies: blocking.Begin(ctx, to, request)}
	if r.turnPage() {
		r.schema = r.page.Schema()
	}
	if r.err != nil {
		return nil, r.err
	}
	return r, nil
}

// turnPage waits for the next page, and reports whether there is one. If not, it closes the rows.
func (r *Rows) turnPage() bool {
	if r.replies == nil {
		return false
	}
	reply, err := r.replies.Next()
	switch reply := reply.(type) {
	case *messages.Page:
		r.page, r.taken = reply.Rows, 0
		return true
	case *messages.Done:
		r.receipt = reply.Receipt
	}
	r.err = err
	r.Close()
	return false
}

// Schema returns the result's columns, or nil for a statement that gives no rows.
func (r *Rows) Schema() *messages.Schema { return r.schema }

// Columns returns the names of the result's columns.
func (r *Rows) Columns() []string {
	var names []string
	if r.schema != nil {
		for _, column := range r.schema.Columns() {
			names = append(names, column.Name)
		}
	}
	return names
}

// Next moves to the next row, and reports whether there is one. After the last, check [Rows.Err].
func (r *Rows) Next() bool {
	for r.taken >= r.page.Len() {
		if !r.turnPage() {
			return false
		}
	}
	r.taken++
	return true
}

// Scan copies the current row into a pointer for each column, as [messages.Batch.Scan] does.
func (r *Rows) Scan(dest ...any) error {
	if r.taken == 0 {
		return ErrInvalid.Errorf("there is no current row: call Scan only after Next has returned true")
	}
	return r.page.Scan(r.taken-1, dest...)
}

// Row returns the current row, or nil if there is none.
func (r *Rows) Row() Row {
	if r.taken == 0 {
		return nil
	}
	return r.page.Row(r.taken - 1)
}

// Batches yields the rows that are left, many at a time. [messages.Batch.Arrow] makes
// each a record batch. An error is the last thing yielded.
func (r *Rows) Batches() iter.Seq2[*messages.Batch, error] {
	return func(yield func(*messages.Batch, error) bool) {
		defer r.Close()
		for r.Next() {
			rest := r.page.Slice(r.taken-1, r.page.Len())
			r.taken = r.page.Len()
			if !yield(rest, nil) {
				return
			}
		}
		if r.err != nil {
			yield(nil, r.err)
		}
	}
}

// Err returns the error that ended the rows early, or nil.
func (r *Rows) Err() error { return r.err }

// Receipt returns the receipt of a statement that wrote rows.
func (r *Rows) Receipt() Receipt { return r.receipt }

// Close stops the read, if it has not ended. It may be called again.
func (r *Rows) Close() error {
	if r.replies != nil {
		r.replies.Close()
	}
	r.replies = nil
	r.page, r.taken = nil, 0
	return nil
}

// All yields the rows that are left as values of T, which [messages.Decode] describes:
// a struct, a [Row], or the type of a result's one column. An error is the last thing yielded.
func All[T any](rows *Rows) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for batch, err := range rows.Batches() {
			if err != nil {
				yield(*new(T), err)
				return
			}
			values, err := messages.Decode[T](batch)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for i := range values {
				if !yield(values[i], nil) {
					return
				}
			}
		}
	}
}

// Collect returns all that [All] would yield.
func Collect[T any](rows *Rows) ([]T, error) {
	var values []T
	for value, err := range All[T](rows) {
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Querier is a [DB], a [Snapshot], a [Tx] or a [Session].
type Querier interface {
	Query(ctx context.Context, sql string, params ...any) (*Rows, error)
}

// Select runs a query, and returns its whole result as [Collect] does.
func Select[T any](ctx context.Context, from Querier, sql string, params ...any) ([]T, error) {
	rows, err := from.Query(ctx, sql, params...)
	if err != nil {
		return nil, err
	}
	return Collect[T](rows)
}
