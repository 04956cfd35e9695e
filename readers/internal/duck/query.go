//go:build cgo

package duck

import (
	"context"
	"errors"
	"fmt"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// Query starts one SELECT. ctx governs it until its rows are closed. Columns of types
// that we lack come cast to ones that we have.
func (c *Conn) Query(ctx context.Context, text string, params []any) (*Rows, error) {
	rows := &Rows{ctx: ctx, conn: c}
	if err := c.guardOrAbandon(ctx, func() error { return rows.start(text, params) }); err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

// Columns binds a query, and returns the names of its columns without reading a row.
// As in any subquery, a repeated name gains a suffix.
func (c *Conn) Columns(ctx context.Context, text string, params []any) ([]string, error) {
	rows, err := c.Query(ctx, "SELECT * FROM ("+text+") LIMIT 0", params)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names := make([]string, rows.schema.Len())
	for i := range names {
		names[i] = rows.schema.Column(i).Name
	}
	_, err = rows.Next()
	return names, err
}

// layout is the columns of a statement, and the casts that make them readable.
type layout struct {
	columns []messages.Column
	casts   []string
	asText  []string // for each column, the type in it that comes as text, if any
	needed  bool     // some column is not readable as it is
}

func (l *layout) add(name string, logical capi.LogicalType) {
	l.asText = append(l.asText, textType(logical))
	t, same := ourType(logical)
	l.columns = append(l.columns, messages.Column{Name: name, Type: t})
	cast := fmt.Sprintf("#%d", len(l.columns))
	if !same {
		cast = fmt.Sprintf("CAST(%s AS %s)", cast, TypeSQL(t))
		l.needed = true
	}
	l.casts = append(l.casts, cast)
}

func (r *Rows) start(text string, params []any) error {
	first, err := r.attempt(text, params, true)
	if err != nil {
		return err
	}
	final := first
	if first.needed {
		r.destroy()
		final, err = r.attempt("SELECT "+strings.Join(first.casts, ", ")+" FROM ("+text+")", params, false)
		if err != nil {
			return err
		}
	}
	if final.needed || len(final.columns) != len(first.columns) {
		return messages.ErrUnsupported.Errorf("the result has a type that cannot be read: cast it to TEXT")
	}
	for i, c := range first.columns {
		final.columns[i].Name = c.Name
	}
	r.recast, r.asText = first.needed, first.asText
	r.schema, err = messages.NewSchema(final.columns...)
	return err
}

// attempt starts a query and returns its layout. With peek, it does not start one
// that is already known to need casts. A query with parameters has to be started,
// since their values may change its types.
func (r *Rows) attempt(text string, params []any, peek bool) (l layout, err error) {
	if r.prepared, err = r.conn.prepare(text); err != nil {
		return l, err
	}
	// Once the context has ended, the caller may have returned and be changing its values.
	if err := r.ctx.Err(); err != nil {
		return l, err
	}
	if capi.PreparedStatementType(r.prepared) != capi.StatementTypeSelect {
		return l, messages.ErrInvalid.Errorf("the statement is not a query")
	}
	r.placed = r.conn.place(text, r.prepared, params)
	if r.placed.added > 0 {
		capi.DestroyPrepare(&r.prepared)
		if r.prepared, err = r.conn.prepare(r.placed.text); err != nil {
			return l, err
		}
	}
	if peek && len(params) == 0 && capi.NParams(r.prepared) == 0 {
		for i := range capi.PreparedStatementColumnCount(r.prepared) {
			name := capi.PreparedStatementColumnName(r.prepared, i)
			l.add(name, capi.PreparedStatementColumnLogicalType(r.prepared, i))
		}
		if l.needed {
			return l, nil
		}
		l = layout{}
	}
	if err := r.execute(params); err != nil {
		return l, err
	}
	return r.resultLayout(), nil
}

// resultLayout returns the layout of a query that has started.
func (r *Rows) resultLayout() (l layout) {
	for i := range capi.ColumnCount(&r.result) {
		l.add(capi.ColumnName(&r.result, i), capi.ColumnLogicalType(&r.result, i))
	}
	return l
}

func (r *Rows) execute(params []any) error {
	arguments, err := argumentsFor(r.prepared, params, r.placed)
	if err != nil {
		return err
	}
	err = r.conn.execute(r.prepared, arguments, &r.result)
	if errors.Is(err, errBinding) {
		if cut := r.conn.cutNanoseconds(r.placed.text, arguments); cut != nil {
			err = r.conn.execute(r.prepared, cut, &r.result)
		}
	}
	r.running = err == nil
	r.arguments = arguments
	return err
}

// execute starts a prepared query. Unless it fails, the caller destroys result.
func (c *Conn) execute(prepared capi.PreparedStatement, arguments []argument, result *capi.Result) error {
	if err := c.bind(prepared, arguments); err != nil {
		return err
	}
	if capi.ExecutePreparedStreaming(prepared, result) == capi.StateError {
		defer capi.DestroyResult(result)
		return c.db.failure(capi.ResultError(result))
	}
	return nil
}
