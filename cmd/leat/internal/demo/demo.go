// Package demo has what `leat demo` runs. [Run] is a short tour of a store, which checks each result
// that it shows. [Cluster] is one of three nodes, and [Shop] makes traffic for the console to show.
// Start with demo.go.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leatdb/leat"
)

const (
	sessions     = 8
	linesEach    = 250
	watched      = "s3"
	errorEvery   = 25 // every so many lines of a session is an error
	noSQL        = "   Skipped: this build has no SQL, which needs cgo."
	summaryQuery = `SELECT level, count(*) AS lines, count(DISTINCT session_id) AS sessions ` +
		`FROM logs GROUP BY level ORDER BY level`
)

type line struct {
	SessionID string `leat:"session_id,key,identity"`
	Number    int32  `leat:"line_number,identity"`
	Level     string `leat:"level"`
	Body      string `leat:"body"`
}

func lineOf(session string, number int32) line {
	if number%errorEvery == 0 {
		return line{session, number, "error", fmt.Sprintf("request %d timed out", number)}
	}
	return line{session, number, "info", fmt.Sprintf("request %d served", number)}
}

// tour is the state that passes from one step to the next.
type tour struct {
	out      io.Writer
	failed   error // the first failure to print
	dir      string
	db       *leat.DB
	logs     *leat.Stream[line]
	accounts *leat.Table[account]
	cursor   leat.Cursor // where the subscriber stopped
}

// Run takes the tour in a temporary store, and fails if any result is not the one expected.
func Run(ctx context.Context, out io.Writer) (err error) {
	t := &tour{out: out}
	if t.dir, err = os.MkdirTemp("", "leat-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	defer func() { err = cmp.Or(err, t.close()) }()

	t.say("1. Open a temporary store, and declare the stream logs, routed by session_id.")
	steps := []func(context.Context) error{
		t.open, t.writeAndWatch, t.reopen, t.resume, t.lookUp, t.query, t.keepTable, t.watchQuery,
	}
	for _, step := range steps {
		if err := cmp.Or(step(ctx), t.failed); err != nil {
			return err
		}
	}
	t.say("\nEvery result was checked. The temporary store is removed.")
	return t.failed
}

func (t *tour) say(format string, args ...any) {
	_, err := fmt.Fprintf(t.out, format+"\n", args...)
	t.failed = cmp.Or(t.failed, err)
}

func wrong(format string, args ...any) error {
	return leat.ErrCorrupt.Errorf("the demo got a wrong result: "+format, args...)
}

func (t *tour) open(ctx context.Context) (err error) {
	if t.db, err = leat.Open(ctx, t.dir); err != nil {
		return err
	}
	t.logs, err = leat.Declare[line](ctx, t.db, "logs")
	return err
}

func (t *tour) close() error {
	if t.db == nil {
		return nil
	}
	db := t.db
	t.db = nil
	return db.Close()
}

func (t *tour) writeAndWatch(ctx context.Context) error {
	t.say("\n2. Run %d writers at once, %d commits each, while a subscriber follows the key %q.",
		sessions, linesEach, watched)
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.watch(ctx, leat.FromStart(), 1, linesEach) })
	for i := range sessions {
		group.Go(func() error {
			for number := range int32(linesEach) {
				if _, err := t.logs.Append(ctx, []line{lineOf(fmt.Sprint("s", i), number+1)}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	t.say("   %d commits were synced to disk in %s.", sessions*linesEach, time.Since(began).Round(time.Millisecond))
	t.say("   The subscriber got the %d lines of %q, once each and in order, and no others.", linesEach, watched)
	return nil
}

// watch follows the watched session, whose next lines must be those numbered from first to last.
func (t *tour) watch(ctx context.Context, start leat.ReadOption, first, last int32) error {
	next := first
	for commit, err := range t.logs.Subscribe(ctx, start, leat.Key(watched)) {
		if err != nil {
			return err
		}
		for _, change := range commit.Changes {
			if want := lineOf(watched, next); change.Row != want {
				return wrong("the subscriber got %v in place of %v", change.Row, want)
			}
			next++
		}
		if next > last {
			t.cursor = commit.Cursor
			return nil
		}
	}
	return cmp.Or(ctx.Err(), wrong("the subscription ended before line %d", next))
}

func (t *tour) reopen(ctx context.Context) error {
	t.say("\n3. Close the store, and open it again.")
	if err := t.close(); err != nil {
		return err
	}
	if err := t.open(ctx); err != nil {
		return err
	}
	receipt, err := t.logs.Append(ctx, []line{lineOf(watched, linesEach+1)})
	if err != nil {
		return err
	}
	if want := uint64(sessions*linesEach + 1); receipt.First != want {
		return wrong("the first line after the reopen is number %d, and not %d", receipt.First, want)
	}
	t.say("   One more line is appended, and takes the next sequence number: %d.", receipt.First)
	return nil
}

func (t *tour) resume(ctx context.Context) error {
	if err := t.watch(ctx, leat.After(t.cursor), linesEach+1, linesEach+1); err != nil {
		return err
	}
	t.say("   The subscriber resumes from its cursor, and that line is the first it gets.")
	return nil
}

func (t *tour) lookUp(ctx context.Context) error {
	want := lineOf(watched, errorEvery)
	t.say("\n4. Get one line by its identity, (%q, %d).", want.SessionID, want.Number)
	found, err := t.logs.Get(ctx, want.SessionID, want.Number)
	if err != nil {
		return err
	}
	if len(found) != 1 || found[0] != want {
		return wrong("Get found %v in place of %v", found, want)
	}
	t.say("   %s: %s", found[0].Level, found[0].Body)
	return nil
}

type summary struct {
	Level    string `leat:"level"`
	Lines    int64  `leat:"lines"`
	Sessions int64  `leat:"sessions"`
}

func (t *tour) query(ctx context.Context) error {
	t.say("\n5. Ask in SQL.\n   %s\n", summaryQuery)
	got, err := leat.Select[summary](ctx, t.db, summaryQuery)
	if errors.Is(err, leat.ErrUnsupported) {
		t.say(noSQL)
		return nil
	}
	if err != nil {
		return err
	}
	const failures = sessions * (linesEach / errorEvery)
	want := []summary{{"error", failures, sessions}, {"info", sessions*linesEach + 1 - failures, sessions}}
	if !slices.Equal(got, want) {
		return wrong("the query gave %v in place of %v", got, want)
	}
	for _, s := range got {
		t.say("   %-5s  %4d lines in %d sessions", s.Level, s.Lines, s.Sessions)
	}
	return nil
}
