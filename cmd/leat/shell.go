package main

import (
	"context"
	"errors"
	"io"
	"os/signal"
	"syscall"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/shell"
)

// interact runs statements as a person finishes typing them. One that fails does not end the shell.
func (c *interpreter) interact(ctx context.Context) error {
	// If these signals ended the process, they would leave the terminal without its echo.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	c.tell(shell.Greeting)
	person := shell.NewPlain(c.stderr, c.stdin)
	if isTerminal(c.stdout) {
		person = shell.NewEditor(c.stderr, func() []leat.Relation {
			ctx, cancel := context.WithTimeout(ctx, completionPatience)
			defer cancel()
			relations, _ := c.db.Relations(ctx) // without them, keywords still complete
			return relations
		})
	}
	defer func() {
		person.Close()
		if c.session.InTransaction() {
			c.tell("-- the open transaction is rolled back")
		}
	}()
	for {
		text, err := person.Read(ctx, c.session.InTransaction())
		switch {
		case err == nil:
			err = c.interruptible(ctx, func(ctx context.Context) error { return c.script(ctx, text) })
		case errors.Is(err, io.EOF):
			return nil
		case ctx.Err() == nil:
			return err
		}
		switch {
		case ctx.Err() != nil && !errors.Is(err, leat.ErrOutcomeUnknown):
			return errInterrupted
		case closedPipe(err):
			return err
		case errors.Is(err, errInterrupted):
			c.tell("interrupted")
		case err != nil:
			c.report(err)
		}
		if err != nil && c.session.InTransaction() {
			c.failedWithin = true
			c.tell("-- the transaction can no longer be committed: end it with ROLLBACK")
		}
	}
}
