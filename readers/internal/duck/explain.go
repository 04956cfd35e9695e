//go:build cgo

package duck

import (
	"context"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// Explain returns the optimized plan of one SELECT as JSON, and does not run it.
func (c *Conn) Explain(ctx context.Context, text string, params []any) (string, error) {
	rows := &Rows{ctx: ctx, conn: c}
	defer rows.Close()
	if err := c.guard(ctx, func() error { return rows.explain(text, params) }); err != nil {
		return "", err
	}
	var plan strings.Builder
	for {
		page, err := rows.Next()
		if page == nil || err != nil {
			return plan.String(), err
		}
		for i := range page.Len() {
			plan.Write(page.Cell(i, page.Schema().Len()-1))
		}
	}
}

func (r *Rows) explain(text string, params []any) (err error) {
	if r.prepared, err = r.conn.prepare(text); err != nil {
		return err
	}
	r.placed = r.conn.place(text, r.prepared, params)
	capi.DestroyPrepare(&r.prepared)
	if r.prepared, err = r.conn.prepare("EXPLAIN (FORMAT JSON) " + r.placed.text); err != nil {
		return err
	}
	if err := r.execute(params); err != nil {
		return err
	}
	r.schema, err = messages.NewSchema(r.resultLayout().columns...)
	return err
}
