package ship

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/messages"
)

// loop is the state of one of a writer's two goroutines. The writer's lock guards it.
type loop struct {
	trouble run.Trouble
	work    chan struct{} // full if a round is due
	hurry   chan struct{} // full if the rest before that is to be cut short
	cancel  func()        // ends the round in progress, if there is one
	ended   chan struct{} // closed at the end of the next round

	// A request takes the next number, and is answered by a round that begins after it.
	asked, answered uint64
	thoroughFor     uint64 // the last request that wants a thorough round
	failedFor       uint64 // the last request before the last round that failed

	failure  error // of the last round
	failures int   // in a row, with no progress between
	failed   int   // rounds, in all
	backoff  time.Duration
}

// round does all that there is to do. If it is thorough, it also asks the bucket when it has nothing to send.
type round func(ctx context.Context, thorough bool) error

const (
	firstRetry = 100 * time.Millisecond
	// A failure is reported once there have been quietFailures in a row.
	quietFailures = 3
	cureFailing   = "mend the cause; the store keeps its backlog on the disk, and goes on trying"
)

var fencedTrouble = run.Trouble{Kind: messages.ProblemArchiveFenced}

func newLoop(name string) loop {
	return loop{
		trouble: run.Trouble{Kind: messages.ProblemArchiveFailing, Part: name},
		work:    make(chan struct{}, 1), hurry: make(chan struct{}, 1), ended: make(chan struct{}),
	}
}

func fill(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func drain(signal chan struct{}) {
	select {
	case <-signal:
	default:
	}
}

// nudge makes a round due. It needs no lock.
func (l *loop) nudge() { fill(l.work) }

// interrupt ends the round in progress, which does not count as a failure.
func (l *loop) interrupt() {
	if l.cancel != nil {
		l.cancel()
	}
}

// repeat runs a loop until the writer ends. After a round that succeeds, it rests for some time.
func (w *writer) repeat(ctx context.Context, l *loop, do round, rest time.Duration) {
	for {
		if _, due := task.ReceiveUnless(ctx, l.work, w.stopped); !due {
			break
		}
		if wait := w.runRound(ctx, l, do, rest); wait > 0 {
			stop := task.After(ctx, wait, func() { fill(l.hurry) })
			task.ReceiveUnless(ctx, l.hurry, w.stopped)
			stop()
		}
	}
	if l == &w.upkeep && w.stopTimer != nil {
		w.stopTimer()
	}
	w.release()
}

// runRound returns how long to wait before the next.
func (w *writer) runRound(ctx context.Context, l *loop, do round, rest time.Duration) time.Duration {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.mu.Lock()
	asked, thorough, ended := l.asked, l.thoroughFor > l.answered, w.ended
	l.cancel = cancel
	drain(l.hurry)
	w.mu.Unlock()
	if ended != nil {
		return 0
	}
	began := w.env.Clock.Now()
	err := w.guarded(func() error { return do(ctx, thorough) })
	if err != nil {
		w.noteDoubt()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	close(l.ended)
	l.cancel, l.ended = nil, make(chan struct{})
	switch {
	case w.ended != nil:
		return 0
	case ctx.Err() != nil:
		l.nudge()
		return 0
	case err == nil:
		l.answered, l.failure, l.failures, l.backoff = asked, nil, 0, 0
		w.env.Resolve(l.trouble)
		return min(rest, rest-w.env.Clock.Now().Sub(began))
	}
	w.env.Reach("archive failed")
	l.failure, l.failedFor = err, asked
	l.failures++
	l.failed++
	if l.failures >= quietFailures || isLasting(err) {
		w.env.Report(l.trouble, err.Error(), cureFailing)
	}
	l.nudge()
	l.backoff = max(min(2*l.backoff, w.env.Tuning.RetryAfter), firstRetry)
	return l.backoff
}

// guarded makes an error of a panic, as an actor's supervisor would.
func (s *Shipper) guarded(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.env.Logger.Error("leat: the shipper panicked", "cause", cause, "stack", string(debug.Stack()))
			err = messages.ErrUnavailable.Errorf("the shipper panicked")
		}
	}()
	return do()
}

// isLasting reports whether trying again at once is no use.
func isLasting(err error) bool {
	return !errors.Is(messages.ErrUnavailable.Wrap(err), messages.ErrUnavailable)
}

// patience says when a request gives up: after so many failures in a row, or at a failure after so long.
type patience struct {
	failures int
	time     time.Duration
}

// await has a loop make a round, and returns once one that began after that has succeeded.
func (w *writer) await(ctx context.Context, l *loop, thorough bool, p patience) error {
	w.mu.Lock()
	l.asked++
	asked, failedBefore := l.asked, l.failed
	if thorough {
		l.thoroughFor = asked
	}
	l.backoff = 0
	l.nudge()
	fill(l.hurry)
	w.mu.Unlock()

	for since := w.env.Clock.Now(); ; {
		w.mu.Lock()
		answered, ended, next := l.answered, w.ended, l.ended
		failure, failures := l.failure, min(l.failures, l.failed-failedBefore)
		isNews := l.failedFor >= asked // the cause of an earlier round's failure may have been mended
		w.mu.Unlock()
		waited := w.env.Clock.Now().Sub(since)
		switch {
		case answered >= asked:
			return nil
		case ended != nil || ctx.Err() != nil:
			return cmp.Or(ended, ctx.Err())
		case failures == 0:
			since = since.Add(waited)
		case failures >= p.failures, waited >= p.time, isNews && isLasting(failure):
			return failure
		}
		task.ReceiveUnless(ctx, next, w.stopped)
	}
}

// awaitBoth waits for the log, and then for the upkeep that follows from it.
func (w *writer) awaitBoth(ctx context.Context) error {
	if err := w.confirm(ctx); err != nil {
		return err
	}
	return w.await(ctx, &w.upkeep, true, w.usualPatience())
}
