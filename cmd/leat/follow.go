package main

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"

	"golang.org/x/term"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/progress"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

type steps = iter.Seq2[messages.Commit, error]

var errEmptyCursor = messages.ErrInvalid.Errorf(
	"the cursor is empty: take one from a receipt, or from a line of changes")

// follow prints a subscription or a live query.
func (a *app) follow(
	ctx context.Context, db *leat.DB, changes output.Changes, noFollow bool, begin func(context.Context) steps,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	onBreak := func(notice string) { a.tell("-- " + notice) }
	if noFollow {
		// A subscription waits for its server for ever. So when the connection breaks, make another kind
		// of call, which fails after --patience and says why.
		onBreak = func(string) {
			if _, err := db.Relations(ctx); err != nil {
				cancel(err)
			}
		}
	} else {
		// On a quiet relation no write would find the pipe closed, and the store would stay locked.
		onHangUp(a.stdout, func() { cancel(nil) })
	}
	a.onBreak.Store(&onBreak)
	defer a.onBreak.Store(nil)
	for commit, err := range begin(ctx) {
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		// CSV has no place for a notice, so it goes to standard error.
		if notice := output.StallNotice(&commit); notice != "" && a.format.IsCSV() {
			a.tell(notice)
		}
		err = changes.Encode(&commit)
		if errors.Is(err, errInterrupted) {
			break
		}
		if err != nil || (noFollow && commit.Marker == messages.CaughtUp) {
			return err
		}
	}
	if noFollow {
		return context.Cause(ctx)
	}
	return nil // Ctrl-C is how following ends
}

// liveFlags are those of sql that concern STREAM statements.
type liveFlags struct {
	noFollow bool
	cursor   string
}

func (f liveFlags) checkCursor(script string, statements []statement.Range) error {
	live := 0
	for _, at := range statements {
		if statement.IsLive(script[at.Start:at.End]) {
			live++
		}
	}
	if f.cursor != "" && live != 1 {
		return usagef("--cursor needs exactly one STREAM statement, and there are %d", live)
	}
	return nil
}

func (c *interpreter) live(ctx context.Context, sql string) error {
	var params []any
	if c.cursor != "" {
		params = append(params, leat.After(leat.Cursor(c.cursor)))
	}
	begin := func(ctx context.Context) steps { return c.db.Live(ctx, sql, params...) }
	meter := c.resultMeter()
	defer meter.Close()
	meter.Step("running", progress.Time, 0)
	if window := c.windowFor(sql); window != nil {
		screen := output.NewScreen(c.stdout, window)
		err := c.follow(ctx, c.db, &replay{Changes: screen, meter: meter}, c.noFollow, begin)
		meter.Close()
		return cmp.Or(err, screen.Close())
	}
	changes := output.NewChanges(meter.Beside(c.stdout), c.format, true)
	return c.follow(ctx, c.db, &replay{Changes: changes, meter: meter}, c.noFollow, begin)
}

// windowFor returns the terminal in which to keep a query's result up to date, or nil to list its
// changes. A resumed query does not give its whole result, and a history is read as a list.
func (c *interpreter) windowFor(sql string) output.Window {
	parsed, _ := statement.Parse(sql) // the store reports what is wrong with it
	live, _ := parsed.(statement.Live)
	terminal, ok := c.stdout.(*os.File)
	canRedraw := ok && isTerminal(terminal) && os.Getenv("TERM") != "dumb"
	if !canRedraw || c.format != output.Table || c.noFollow || c.cursor != "" || live.Historical {
		return nil
	}
	fd := int(terminal.Fd())
	return func() (columns, lines int) {
		columns, lines, _ = term.GetSize(fd)
		return cmp.Or(columns, 80), cmp.Or(lines, 24)
	}
}
