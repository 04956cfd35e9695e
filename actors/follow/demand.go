package follow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

const (
	// pollEvery is how often the bucket is asked while anybody reads or follows.
	pollEvery = time.Second
	// oldest bounds how long before a read began the follower last had all that the archive had.
	oldest = 2 * time.Second
	// cursorWait is how long a request waits for the commit that its cursor names.
	cursorWait = 3 * time.Second
	// cutOffAfter is how long the reader tries to catch up before it tells those who follow.
	cutOffAfter = 5 * time.Second
)

// demand is who needs the reader to be up to date, and how far it is.
type demand struct {
	following int       // subscriptions and live queries
	waiters   []*waiter // requests that cannot be served yet
	asked     bool      // a read has been served from a state that will soon be too old

	polled    time.Time // when the last poll began
	confirmed time.Time // when the last that succeeded began
	failure   error     // of the last
	behind    uint64    // names the polls since the last that succeeded, or is 0 if there are none
	polls     uint64
}

type waiter struct {
	came   time.Time
	wanted timeline.Moment
	done   func(error)
}

// isRecent reports whether a poll that began at some time is good enough for a request, given what it has found.
func (w *waiter) isRecent(poll time.Time, has timeline.Moment) bool {
	if w.wanted > has {
		return poll.Sub(w.came) >= cursorWait
	}
	return w.came.Sub(poll) <= oldest
}

// Await implements [actors.Leader].
func (r *Reader) Await(wanted timeline.Moment, done func(error)) {
	w := &waiter{came: r.now(), wanted: wanted, done: done}
	r.mu.Lock()
	age := w.came.Sub(r.confirmed) // it is negative if the clock has gone back
	ready := age >= 0 && w.isRecent(r.confirmed, r.current.link.Position.Moment)
	if !ready {
		r.waiters = append(r.waiters, w)
	}
	r.asked = r.asked || age >= pollEvery
	r.mu.Unlock()
	r.nudge()
	if ready {
		done(nil)
		return
	}
	r.config.Clock.AfterFunc(r.config.Patience, func() {
		for range r.takeWaiters(func(other *waiter) bool { return other == w }) {
			done(r.errBehind())
		}
	})
}

func (r *Reader) takeWaiters(chosen func(*waiter) bool) (taken []*waiter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiters = slices.DeleteFunc(r.waiters, func(w *waiter) bool {
		if !chosen(w) {
			return false
		}
		taken = append(taken, w)
		return true
	})
	return taken
}

var errSlow = errors.New("the bucket is slow, or does not answer")

func (r *Reader) errBehind() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return messages.ErrUnavailable.Errorf("this reader has not been up to date with %s since %s: %v",
		r.config.Chain.URL(), r.confirmed.UTC().Format(time.RFC3339), cmp.Or(r.failure, errSlow))
}

// Follow implements [actors.Leader].
func (r *Reader) Follow() (stop func()) {
	count := func(n int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.following += n
	}
	count(1)
	r.nudge()
	return func() { count(-1) }
}

func (r *Reader) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// awaitDemand waits until a poll is needed and due. It reports false if the reader closes first.
func (r *Reader) awaitDemand(ctx context.Context) bool {
	for ctx.Err() == nil {
		r.mu.Lock()
		needed, since := r.following > 0 || len(r.waiters) > 0 || r.asked, r.now().Sub(r.polled)
		r.mu.Unlock()
		switch {
		case !needed:
			task.Receive(ctx, r.wake)
		case since >= 0 && since < pollEvery:
			_ = task.Sleep(ctx, pollEvery-since) // the loop looks at ctx
		default:
			return true
		}
	}
	return false
}

// poll brings the follower up to date, and answers the requests that were waiting for that.
func (r *Reader) poll(ctx context.Context) {
	began := r.now()
	r.mu.Lock()
	r.polled, r.asked = began, false
	r.polls++
	if r.behind == 0 {
		first := r.polls
		r.behind = first
		r.config.Clock.AfterFunc(cutOffAfter, func() { r.cutOffIfStill(first) })
	}
	r.mu.Unlock()

	err := r.persist(ctx, r.advance)
	r.mu.Lock()
	r.failure = err
	if err == nil {
		r.confirmed, r.behind = began, 0
		r.current.store.CutOff(nil)
	}
	r.mu.Unlock()

	has := r.current.link.Position.Moment
	for _, w := range r.takeWaiters(func(w *waiter) bool { return err != nil || w.isRecent(began, has) }) {
		w.done(err)
	}
}

func (r *Reader) cutOffIfStill(behind uint64) {
	cause := r.errBehind()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.behind == behind && !r.closing {
		r.failure = cmp.Or(r.failure, errSlow)
		r.current.store.CutOff(cause)
	}
}

// persist makes an attempt again after a failure that came quickly, as when a service throttles.
func (r *Reader) persist(ctx context.Context, attempt func(context.Context) error) error {
	const firstPause = 100 * time.Millisecond
	began := r.now()
	for pause := firstPause; ; pause *= 4 {
		err := attempt(ctx)
		again := errors.Is(err, messages.ErrUnavailable) && max(r.now().Sub(began), pause) < pollEvery
		if !again || task.Sleep(ctx, pause) != nil {
			return err
		}
	}
}
