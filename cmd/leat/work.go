package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/program"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

const (
	// extensionsPerLease is how often in its time a lease is extended, so that one late extension does not lose it.
	extensionsPerLease = 4
	// drainCheck is how often --no-follow asks whether anything is pending.
	drainCheck = 100 * time.Millisecond
)

// worker is one run of work.
type worker struct {
	*app
	name        string
	concurrency int
	noFollow    bool
	program     *program.Program

	stop    context.CancelCauseFunc // has it take no more changes
	aborted context.Context         // ends when the commands that are running must too
	running atomic.Int64
}

func (a *app) workCommand() *cobra.Command {
	w := &worker{app: a}
	command := &cobra.Command{
		Use:   "work SUBSCRIPTION -- COMMAND…",
		Short: "Run a command for each change of a shared subscription, with the change on its standard input",
		Example: `  leat sql "CREATE SUBSCRIPTION mail ON orders WITH (shared = true, start = 'first')"
  leat work mail --concurrency 4 -- ./send-mail --from shop@example.com`,
		Args: func(command *cobra.Command, args []string) error {
			if command.ArgsLenAtDash() != 1 || len(args) < 2 {
				return usagef("the form is leat %s", command.Use)
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.IntVar(&w.concurrency, "concurrency", 1, "run up to `N` commands at once")
	flags.BoolVar(&w.noFollow, "no-follow", false, "stop once every change is acknowledged or parked")
	command.RunE = a.runE(func(ctx context.Context, args []string) (err error) {
		if w.concurrency < 1 || w.concurrency > messages.MaxConcurrency {
			return usagef("--concurrency must be from 1 to %d", messages.MaxConcurrency)
		}
		w.name = args[0]
		if w.program, err = program.Find(args[1:], unwrapped(a.stdout), a.stderr); err != nil {
			return err
		}
		return a.withStore(ctx, func(db *leat.DB) error { return w.run(ctx, db) })
	})
	return command
}

var errDrained = errors.New("nothing is pending")

func (w *worker) run(signalled context.Context, db *leat.DB) error {
	ctx, stop := context.WithCancelCause(signalled)
	defer stop(nil)
	aborted, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	w.stop, w.aborted = stop, aborted
	w.abortAtSecondSignal(abort)
	// Without a reader every command would fail, and the whole queue would be parked.
	onHangUp(w.stdout, func() { stop(syscall.EPIPE) })
	w.onBreak.Store(new(func(notice string) { w.tell("-- " + notice) }))
	defer w.onBreak.Store(nil)
	if w.noFollow {
		go func() { stop(w.awaitDrained(ctx, db)) }()
	}
	err := leat.Work(ctx, db, w.name, w.concurrency, w.handle)
	switch cause := context.Cause(ctx); {
	case aborted.Err() != nil:
		return errInterrupted
	case cause == nil:
		return err
	case errors.Is(cause, errDrained), signalled.Err() != nil && !w.noFollow:
		return nil
	default:
		return cause
	}
}

// abortAtSecondSignal keeps that signal from ending the process, which would leave its commands running.
func (w *worker) abortAtSecondSignal(abort func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		for _, act := range []func(){w.tellOfWaiting, abort} {
			select {
			case <-signals:
				act()
			case <-w.aborted.Done():
				return
			}
		}
	}()
}

func (w *worker) tellOfWaiting() {
	if n := w.running.Load(); n > 0 {
		w.tell(fmt.Sprintf("-- waiting for the commands that are running, which a second signal ends: %d", n))
	}
}

// workOf returns how a shared subscription is getting on, and nil for anything else.
func workOf(r leat.Relation) *messages.WorkStatus {
	if r.Derived == nil {
		return nil
	}
	return r.Derived.Work
}

// awaitDrained returns errDrained, or why it cannot tell.
func (w *worker) awaitDrained(ctx context.Context, db *leat.DB) error {
	for {
		described, err := db.Describe(ctx, w.name)
		if err != nil {
			return err
		}
		// If it is not shared, Work says so.
		if status := workOf(described); status != nil && status.Pending == 0 {
			return errDrained
		}
		select {
		case <-time.After(drainCheck):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// handle lets its command finish even if the worker is stopping, since half of a job would be done again.
func (w *worker) handle(working context.Context, job *leat.Job[leat.Row]) error {
	line, err := new(jsonlines.Speller).Append(nil, &job.Step)
	if err != nil {
		return err
	}
	w.running.Add(1)
	defer w.running.Add(-1)
	ctx, end := context.WithCancelCause(w.aborted)
	defer end(nil)
	go func() { end(keepLease(ctx, job)) }()

	err = w.program.Run(ctx, line)
	failure, ran := errors.AsType[*program.Failure](err)
	switch {
	case err == nil:
	case !ran:
		w.stop(err) // The change is then handed back, and uses up no attempt.
	case errors.Is(context.Cause(ctx), leat.ErrConflict):
		w.tell(fmt.Sprintf("-- change %d: its lease has ended, so its command was stopped", job.Seq))
	case working.Err() != nil:
		w.tell(fmt.Sprintf("-- change %d is handed back: %s", job.Seq, failure.Status))
	default:
		w.tell(fmt.Sprintf("-- change %d is refused, in attempt %d: %s", job.Seq, job.Attempt, failure.Status))
	}
	return err
}

// keepLease returns when ctx ends, or when the lease has. Another worker may then have the change, or its key's next.
func keepLease(ctx context.Context, job *leat.Job[leat.Row]) error {
	ticker := time.NewTicker(max(job.AckWait/extensionsPerLease, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		// After any other failure the lease may still be good.
		if err := job.Extend(ctx); errors.Is(err, leat.ErrConflict) {
			return err
		}
	}
}
