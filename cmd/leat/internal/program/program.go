// Package program runs a user's command, with no shell, once for each input. Start with [Find].
package program

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os/exec"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

const (
	// keptBytes is how much of the end of a run's standard error its failure has.
	keptBytes = 1024
	// grace is how long a run has to end once it is asked to, and how long what it leaves running may hold its pipes.
	grace = 3 * time.Second
)

// Program is a command with its arguments. Any number of goroutines may run it.
type Program struct {
	args           []string
	stdout, stderr io.Writer
}

// Find returns the program that the first argument names, whose output will go to stdout and stderr.
func Find(args []string, stdout, stderr io.Writer) (*Program, error) {
	p := &Program{args: args, stdout: stdout, stderr: stderr}
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, p.cannotStart(err)
	}
	return p, nil
}

func (p *Program) cannotStart(err error) error {
	if named, ok := errors.AsType[*exec.Error](err); ok {
		err = named.Err
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	code, hint := messages.ErrUnavailable, ""
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = messages.ErrNotFound
	}
	if strings.Contains(p.args[0], " ") {
		hint = " (no shell is used: give each argument by itself, or start with sh -c)"
	}
	return code.Errorf("cannot start the command %q: %s%s", p.args[0], err.Error(), hint)
}

// Failure is the error of a run that did not exit with status 0, or that was stopped.
type Failure struct {
	Status string // such as "exit status 3" or "signal: killed"
	stderr string // its end
}

// Error has the status, and the end of the run's standard error.
func (f *Failure) Error() string {
	if f.stderr == "" {
		return f.Status
	}
	return f.Status + ": " + f.stderr
}

var errStopped = &Failure{Status: "stopped"}

// Run gives the command an input, and waits for its end. If ctx ends first, the command is asked to stop, and
// later killed. Any error but a [*Failure] means that it cannot be started.
func (p *Program) Run(ctx context.Context, input []byte) error {
	command := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	stderr := &ending{also: p.stderr}
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), p.stdout, stderr
	command.WaitDelay = grace
	killRest := isolate(command)
	err := command.Start()
	switch {
	case errors.Is(err, context.Canceled):
		return errStopped
	case err != nil:
		return p.cannotStart(err)
	}
	err = command.Wait()
	if ctx.Err() != nil {
		killRest()
	}
	state := command.ProcessState
	switch {
	case state == nil:
		return &Failure{Status: err.Error()}
	case !state.Success():
		return &Failure{Status: state.String(), stderr: strings.TrimSpace(strings.ToValidUTF8(string(stderr.kept), ""))}
	case errors.Is(err, context.Canceled): // a program that is asked to stop may exit with 0, unfinished
		return errStopped
	}
	return nil
}

// ending passes on what is written to it, and keeps the end of that.
type ending struct {
	also io.Writer
	kept []byte
}

func (e *ending) Write(p []byte) (int, error) {
	_, _ = e.also.Write(p) // A run must not fail because nobody reads its notes.
	e.kept = append(e.kept, p...)
	e.kept = append(e.kept[:0], e.kept[max(len(e.kept)-keptBytes, 0):]...)
	return len(p), nil
}
