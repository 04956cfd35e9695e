//go:build cgo

package duck

import (
	"cmp"
	"context"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// Conn runs one statement at a time. Its open [Rows] count as a running statement.
type Conn struct {
	db     *DB
	handle capi.Connection
	// mustClose is set once the connection may hold something of its last statement, and so must not be
	// used again after its release: an interrupt, or the memory of a query that was not read to its end.
	mustClose bool
	// abandoned is nil unless DuckDB may still be running a statement whose context has ended.
	abandoned *abandoned

	serialize, deserialize capi.PreparedStatement
	plans                  map[*Repeated]keptPlan
}

// Release gives the connection back.
func (c *Conn) Release() {
	if c.abandoned != nil {
		c.closeWhenIdle()
		return
	}
	if !c.mustClose {
		select {
		case c.db.idle <- c:
			return
		default:
		}
	}
	c.close()
}

func (c *Conn) close() {
	c.forgetPlans(0)
	capi.DestroyPrepare(&c.serialize)
	capi.DestroyPrepare(&c.deserialize)
	capi.Disconnect(&c.handle)
}

// interruptEvery is how often an interrupt is repeated: DuckDB forgets one that
// arrives between two steps of a statement.
const interruptEvery = 5 * time.Millisecond

// guard runs calls into DuckDB, and interrupts them if ctx ends. Their error is then ctx's.
func (c *Conn) guard(ctx context.Context, calls func() error) error {
	if c.abandoned != nil {
		return cmp.Or(ctx.Err(), error(errAbandoned))
	}
	return c.interruptible(ctx, calls)
}

func (c *Conn) interruptible(ctx context.Context, calls func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	returned, interruptsEnded := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interruptsEnded)
		tick := time.Tick(interruptEvery)
		for {
			capi.Interrupt(c.handle)
			select {
			case <-returned:
				return
			case <-tick:
			}
		}
	})
	err := calls()
	if stop() {
		return err
	}
	close(returned)
	<-interruptsEnded
	c.mustClose = true
	return ctx.Err()
}

// Exec runs statements of our own, never a user's.
func (c *Conn) Exec(ctx context.Context, script string) error {
	_, err := c.Change(ctx, script)
	return err
}

// Change is [Conn.Exec], and returns how many rows were changed.
func (c *Conn) Change(ctx context.Context, script string) (rows uint64, err error) {
	err = c.guard(ctx, func() error {
		var result capi.Result
		defer capi.DestroyResult(&result)
		if capi.Query(c.handle, script, &result) == capi.StateError {
			return c.db.failure(capi.ResultError(&result))
		}
		rows = uint64(capi.RowsChanged(&result))
		return nil
	})
	return rows, err
}

// prepare binds one statement without running it. DuckDB refuses text with several.
func (c *Conn) prepare(text string) (capi.PreparedStatement, error) {
	var prepared capi.PreparedStatement
	if capi.Prepare(c.handle, text, &prepared) == capi.StateError {
		err := c.db.failure(capi.PrepareError(prepared))
		capi.DestroyPrepare(&prepared)
		return prepared, err
	}
	return prepared, nil
}

// Serialize returns the parse tree of SQL text, or its syntax error, as JSON. It runs nothing.
func (c *Conn) Serialize(ctx context.Context, text string) (string, error) {
	return c.call(ctx, &c.serialize, "SELECT json_serialize_sql($1::VARCHAR)", text)
}

// Deserialize returns the SQL text of a parse tree.
func (c *Conn) Deserialize(ctx context.Context, tree string) (string, error) {
	return c.call(ctx, &c.deserialize, "SELECT json_deserialize_sql($1::VARCHAR)", tree)
}

// call runs a query from one string to another, which it prepares the first time.
func (c *Conn) call(ctx context.Context, prepared *capi.PreparedStatement, query, argument string) (string, error) {
	var answer string
	err := c.guardOrAbandon(ctx, func() (err error) {
		if prepared.Ptr == nil {
			if *prepared, err = c.prepare(query); err != nil {
				return err
			}
		}
		if capi.BindVarchar(*prepared, 1, argument) == capi.StateError {
			return c.db.failure(capi.PrepareError(*prepared))
		}
		defer capi.ClearBindings(*prepared)
		var result capi.Result
		defer capi.DestroyResult(&result)
		if capi.ExecutePrepared(*prepared, &result) == capi.StateError {
			return c.db.failure(capi.ResultError(&result))
		}
		chunk := capi.FetchChunk(result)
		if chunk.Ptr == nil {
			return messages.ErrUnavailable.Errorf("DuckDB's parser gave no answer")
		}
		defer capi.DestroyDataChunk(&chunk)
		answer = string(stringAt(capi.VectorGetData(capi.DataChunkGetVector(chunk, 0)), 0))
		return nil
	})
	if err != nil {
		return "", err
	}
	return answer, nil
}
