package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/progress"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// interpreter runs SQL on a store that may not exist yet. Until it does, statements run
// on an empty temporary one, and the first to create something there is run again on
// the real one. So neither a query nor a refused statement makes a store.
type interpreter struct {
	*app
	liveFlags
	db      *leat.DB
	session *leat.Session // on db
	scratch string        // the directory of db, while that is the temporary store

	// failedWithin is set once a statement of the shell's open transaction has failed. Pasted text runs on after a
	// failure, so its COMMIT would otherwise store half of what was meant.
	failedWithin bool
}

var errFailedWithin = messages.ErrInvalid.Errorf(
	"a statement of the transaction has failed, so it is rolled back and nothing is stored: start again with BEGIN")

func (a *app) withInterpreter(ctx context.Context, flags liveFlags, work func(*interpreter) error) (err error) {
	c := &interpreter{app: a, liveFlags: flags}
	defer c.close(&err)
	if c.db, err = a.openIfThere(ctx); err != nil {
		return err
	}
	if c.db == nil {
		if c.scratch, err = os.MkdirTemp("", "leat-sql-"); err != nil {
			return err
		}
		if c.db, err = leat.Open(ctx, c.scratch); err != nil {
			return err
		}
	}
	c.session = c.db.Session()
	return work(c)
}

func (c *interpreter) close(failure *error) {
	if c.session != nil {
		c.session.Close()
	}
	closeStore(c.db, failure)
	if c.scratch != "" {
		os.RemoveAll(c.scratch)
	}
	c.db, c.scratch = nil, ""
}

// wholeScript is script for one that nothing follows, and so must not end inside a transaction.
func (c *interpreter) wholeScript(ctx context.Context, text string) error {
	err := c.script(ctx, text)
	switch {
	case !c.session.InTransaction():
		return err
	case err == nil, closedPipe(err):
		return statement.ErrLeftOpen
	}
	return amend(err, " (its transaction is rolled back)")
}

// script runs statements in order, and stops at the first that fails.
func (c *interpreter) script(ctx context.Context, text string) error {
	statements, err := statement.Ranges(text)
	if err != nil {
		return err
	}
	if err := c.checkCursor(text, statements); err != nil {
		return err
	}
	for i, at := range statements {
		placed, err := statement.Relocate(c.statement(ctx, text[at.Start:at.End]), text, at.Start)
		switch {
		case err == nil:
		case closedPipe(err) && i < len(statements)-1:
			return messages.ErrUnavailable.Errorf(
				"standard output was closed, so the statements after number %d of %d were not run",
				i+1, len(statements))
		case len(statements) > 1 && !placed && strings.Contains(strings.TrimSpace(text), "\n"):
			line := strings.Count(text[:at.Start], "\n") + 1
			return amend(err, " (in statement %d of %d, which starts on line %d)", i+1, len(statements), line)
		case len(statements) > 1:
			return amend(err, " (in statement %d of %d)", i+1, len(statements))
		default:
			return err
		}
	}
	return nil
}

func (c *interpreter) statement(ctx context.Context, sql string) error {
	if c.scratch == "" {
		return c.query(ctx, sql)
	}
	if err := c.query(ctx, sql); errors.Is(err, messages.ErrNotFound) {
		return amend(err, " (there is no store in %q)", c.dir)
	} else if err != nil {
		return err
	}
	created, err := c.db.Relations(ctx)
	if err != nil || len(created) == 0 {
		return err
	}
	db, err := c.reach(ctx)
	if err != nil {
		// An interactive shell goes on with the temporary store, which must not keep what the real one lacks.
		return errors.Join(err, c.db.Drop(context.WithoutCancel(ctx), created[0].Name))
	}
	c.close(&err)
	c.db, c.session = db, db.Session()
	if err != nil {
		return err
	}
	return c.query(ctx, sql)
}

func (c *interpreter) query(ctx context.Context, sql string) error {
	c.failedWithin = c.failedWithin && c.session.InTransaction()
	if c.failedWithin && statement.ControlOf(sql) == statement.Commit {
		c.session.Close()
		return errFailedWithin
	}
	if statement.IsLive(sql) {
		if c.session.InTransaction() {
			return statement.ErrLiveWithin
		}
		return c.live(ctx, sql)
	}
	meter := c.resultMeter()
	defer meter.Close()
	meter.Step("running", progress.Rows, 0)
	rows, err := c.session.Query(ctx, sql)
	if err != nil {
		return err
	}
	defer rows.Close()
	if rows.Schema() == nil {
		if parsed, _ := statement.Parse(sql); rows.Err() == nil && isErase(parsed) {
			err = output.Erased(meter.Beside(c.stdout), rows.Receipt())
			c.tellWindowRestarted(ctx)
		}
		return cmp.Or(rows.Err(), err)
	}
	return output.Rows(meter.Beside(c.stdout), c.format, rows.Schema(), metered(meter, rows))
}

func isErase(parsed statement.Statement) bool {
	_, erases := parsed.(statement.Erase)
	return erases
}
