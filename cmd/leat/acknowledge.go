package main

import (
	"errors"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
)

// acknowledger prints a named subscription, and acknowledges each commit that it has printed whole.
// Printing never waits for the disk: what is printed while one acknowledgement is being stored is covered by the next.
type acknowledger struct {
	changes output.Changes
	printed chan leat.Cursor // holds only the newest
	ended   chan struct{}
	failure error // set before ended is closed
}

func acknowledging(changes output.Changes, ackThrough func(leat.Cursor) error) *acknowledger {
	a := &acknowledger{changes: changes, printed: make(chan leat.Cursor, 1), ended: make(chan struct{})}
	go func() {
		defer close(a.ended)
		for cursor := range a.printed {
			// A conflict means that somebody has acknowledged a later commit, which covers this one.
			if err := ackThrough(cursor); err != nil && !errors.Is(err, leat.ErrConflict) {
				a.failure = err
				return
			}
		}
	}()
	return a
}

func (a *acknowledger) Encode(step *messages.Commit) error {
	if err := a.changes.Encode(step); err != nil || step.Cursor == "" {
		return err
	}
	select {
	case <-a.ended:
		return a.failure
	case <-a.printed:
	default:
	}
	a.printed <- step.Cursor
	return nil
}

// finish waits until all that was printed is acknowledged.
func (a *acknowledger) finish() error {
	close(a.printed)
	<-a.ended
	return a.failure
}
