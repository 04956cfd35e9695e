package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitProblems    = 3
	exitInterrupted = 130 // as a shell reports SIGINT
)

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

var errInterrupted = errors.New("interrupted")

// interruptible runs work until it ends or a signal cancels it. A second signal ends the process.
func (a *app) interruptible(ctx context.Context, work func(context.Context) error) error {
	signalled, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(signalled, stop)
	a.stdout = stoppable(signalled, a.stdout)
	err := work(signalled)
	// Someone who asked to stop must still be told that a write may have happened.
	if err != nil && signalled.Err() != nil && !errors.Is(err, messages.ErrOutcomeUnknown) {
		return errInterrupted
	}
	return err
}

// exit reports how a command ended, and returns its status.
func (a *app) exit(err error) int {
	switch {
	case err == nil, closedPipe(err):
		return 0
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case errors.Is(err, errProblems):
		return exitProblems
	}
	a.report(messages.ErrUnavailable.Wrap(err))
	return exitFailure
}

// closedPipe reports whether the reader of stdout has seen all that it wants, as head does.
func closedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }

// report prints an error on one line, which is safe on a terminal.
func (a *app) report(err error) {
	var lines []string
	for line := range strings.Lines(messages.ErrInvalid.Wrap(err).Error()) {
		// A caret that points into the line above means nothing once the lines are joined.
		line = strings.TrimSpace(line)
		if line != "" && line != "^" {
			lines = append(lines, line)
		}
	}
	a.tell("leat: " + strings.Join(lines, " "))
}

// tell prints a line on stderr.
func (a *app) tell(line string) { fmt.Fprintln(a.stderr, output.Escape(line)) }

// amend returns a failure with more said after its message.
func amend(err error, format string, args ...any) error {
	amended := *messages.ErrUnavailable.Wrap(err)
	amended.Message += fmt.Sprintf(format, args...)
	return &amended
}
