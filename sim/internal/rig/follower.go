package rig

import (
	"iter"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// Follower takes a subscription's steps one at a time.
type Follower[T any] struct {
	t    testing.TB
	Pull func() (leat.Commit[T], error, bool)
}

// NewFollower follows a subscription, which the end of the test stops.
func NewFollower[T any](t testing.TB, steps iter.Seq2[leat.Commit[T], error]) Follower[T] {
	pull, stop := iter.Pull2(steps)
	t.Cleanup(stop)
	return Follower[T]{t: t, Pull: pull}
}

// Follow subscribes to "events". The subscription starts when its first step is taken.
func (r *Rig) Follow(options ...leat.ReadOption) Follower[Event] {
	return NewFollower(r, r.Events.Subscribe(r.Ctx, options...))
}

// FollowLive returns a subscription that is caught up, and has joined the live tail.
func (r *Rig) FollowLive(options ...leat.ReadOption) Follower[Event] {
	r.Helper()
	f := r.Follow(options...)
	f.Replay()
	synctest.Wait()
	return f
}

// Next returns the next step, and ends the test if there is none.
func (f Follower[T]) Next() leat.Commit[T] {
	f.t.Helper()
	step, err, more := f.Pull()
	if err != nil || !more {
		f.t.Fatalf("the subscription ended: %v", err)
	}
	return step
}

// Until returns the commits up to and including the first step for which done is true.
func (f Follower[T]) Until(done func(leat.Commit[T]) bool) (commits []leat.Commit[T]) {
	f.t.Helper()
	for {
		step := f.Next()
		if step.Marker == "" {
			commits = append(commits, step)
		}
		if done(step) {
			return commits
		}
	}
}

// Replay returns the commits before caught_up.
func (f Follower[T]) Replay() []leat.Commit[T] {
	f.t.Helper()
	return f.Until(func(step leat.Commit[T]) bool { return step.Marker == leat.CaughtUp })
}

// Through returns the commits until the cursor has reached a sequence number.
func (f Follower[T]) Through(seq uint64) []leat.Commit[T] {
	f.t.Helper()
	return f.Until(func(step leat.Commit[T]) bool { return step.Last >= seq })
}

// End returns the error that comes next, after which nothing may.
func (f Follower[T]) End() error {
	f.t.Helper()
	step, err, _ := f.Pull()
	if err == nil {
		f.t.Fatalf("got %+v, want an error", step)
	}
	if _, _, more := f.Pull(); more {
		f.t.Errorf("the subscription went on after %v", err)
	}
	return err
}

// RowsIn returns the rows of some commits, in order.
func RowsIn[T any](commits []leat.Commit[T]) (rows []T) {
	for _, commit := range commits {
		for _, change := range commit.Changes {
			rows = append(rows, change.Row)
		}
	}
	return rows
}

// Failure returns the rows that are left of a subscription, and the error that ends it.
func (f Follower[T]) Failure() (rows []T, err error) {
	for err == nil {
		var step leat.Commit[T]
		var more bool
		if step, err, more = f.Pull(); !more {
			f.t.Fatal("the subscription ended without an error")
		}
		rows = append(rows, RowsIn([]leat.Commit[T]{step})...)
	}
	return rows, err
}

// Told fails unless the next step, but for progress, is a marker with a cursor and these words in its reason.
func (f Follower[T]) Told(marker messages.Marker, words string) {
	f.t.Helper()
	step := f.Next()
	for step.Marker == leat.Progress {
		step = f.Next()
	}
	if step.Marker != marker || step.Cursor == "" || !strings.Contains(step.Reason, words) {
		f.t.Fatalf("got the step %+v, want the marker %s with %q", step, marker, words)
	}
}

// UntilResumed returns the commits before the marker resumed. A second marker stalled fails the test.
func (f Follower[T]) UntilResumed() []leat.Commit[T] {
	f.t.Helper()
	return f.Until(func(step leat.Commit[T]) bool {
		if step.Marker == leat.Stalled {
			f.t.Errorf("told of the stall again: %s", step.Reason)
		}
		return step.Marker == leat.Resumed
	})
}

// WholeCommits joins the parts of each bulk commit.
func WholeCommits[T any](steps iter.Seq2[leat.Commit[T], error]) iter.Seq2[leat.Commit[T], error] {
	return func(yield func(leat.Commit[T], error) bool) {
		var held []leat.Change[T]
		for step, err := range steps {
			if err == nil && step.Marker == "" {
				held = append(held, step.Changes...)
				if step.More {
					continue
				}
				step.Changes, held = held, nil
			}
			if !yield(step, err) {
				return
			}
		}
	}
}
