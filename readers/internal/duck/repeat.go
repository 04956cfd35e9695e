//go:build cgo

package duck

import (
	"context"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// Repeated is a short query that is run again and again, with parameters of the same
// types each time. Planning is most of its cost, so a connection keeps the plans of a few.
type Repeated struct{ Text string }

// keptPlan is a prepared statement. DuckDB keeps the last values of its parameters in memory with it.
type keptPlan struct {
	prepared capi.PreparedStatement
	placed   placing
	schema   *messages.Schema
}

const keptPlans = 32

// Repeat runs a query, and gives each page of its result to take. Unless keep is set,
// the connection forgets its plan, and with that its parameters.
func (c *Conn) Repeat(ctx context.Context, query *Repeated, params []any, keep bool, take func(*messages.Batch)) error {
	plan, known := c.plans[query]
	delete(c.plans, query)
	rows := &Rows{ctx: ctx, conn: c, prepared: plan.prepared, placed: plan.placed, schema: plan.schema}
	defer rows.Close()
	err := c.guardOrAbandon(ctx, func() error {
		if known {
			return rows.execute(params)
		}
		return rows.start(query.Text, params)
	})
	if err != nil {
		return err
	}
	for {
		page, err := rows.Next()
		if err != nil {
			return err
		}
		if page == nil {
			break
		}
		take(page)
	}
	if keep {
		c.forgetPlans(keptPlans - 1)
		c.plans[query] = keptPlan{rows.prepared, rows.placed, rows.schema}
		rows.prepared = capi.PreparedStatement{} // so that closing the rows does not destroy it
	}
	return nil
}

// forgetPlans destroys any of the kept plans until at most so many are left.
func (c *Conn) forgetPlans(most int) {
	for query, plan := range c.plans {
		if len(c.plans) <= most {
			return
		}
		capi.DestroyPrepare(&plan.prepared)
		delete(c.plans, query)
	}
}
