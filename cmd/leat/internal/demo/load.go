package demo

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat"
)

// commitsAround is how many commits come before the kill, and again after it.
const commitsAround = 500

// load is writers that each append numbered lines, and a subscriber that follows them all.
type load struct {
	writers, subscriber sync.WaitGroup
	stopping            atomic.Bool
	cancel              context.CancelFunc

	mu           sync.Mutex
	acknowledged map[uint64]line // by sequence number
	delivered    []line
	lastCommit   time.Time
	longestPause time.Duration
}

func startLoad(ctx context.Context, logs *leat.Stream[line], fail func(error)) *load {
	l := &load{acknowledged: map[uint64]line{}, lastCommit: time.Now()}
	ctx, l.cancel = context.WithCancel(ctx)
	check := func(err error) {
		if err != nil && ctx.Err() == nil {
			fail(err)
		}
	}
	l.subscriber.Go(func() { check(l.follow(ctx, logs)) })
	for i := range sessions {
		l.writers.Go(func() { check(l.write(ctx, logs, fmt.Sprint("s", i))) })
	}
	return l
}

// write never tries a line again: that is the client's work.
func (l *load) write(ctx context.Context, logs *leat.Stream[line], session string) error {
	for number := int32(1); !l.stopping.Load(); number++ {
		row := lineOf(session, number)
		receipt, err := logs.Append(ctx, []line{row})
		if err != nil {
			return err
		}
		if err := l.acknowledge(receipt.First, row); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) acknowledge(seq uint64, row line) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if other, taken := l.acknowledged[seq]; taken {
		return wrong("both %v and %v were given the number %d", other, row, seq)
	}
	l.acknowledged[seq] = row
	l.longestPause, l.lastCommit = max(l.longestPause, time.Since(l.lastCommit)), time.Now()
	return nil
}

func (l *load) follow(ctx context.Context, logs *leat.Stream[line]) error {
	for commit, err := range logs.Subscribe(ctx, leat.FromStart()) {
		if err != nil {
			return err
		}
		l.mu.Lock()
		for _, change := range commit.Changes {
			l.delivered = append(l.delivered, change.Row)
		}
		l.mu.Unlock()
	}
	return nil
}

func (l *load) counts() (acknowledged, delivered int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged), len(l.delivered)
}

// await waits until so many more commits have been acknowledged, and all of them delivered.
func (l *load) await(ctx context.Context, more int) error {
	before, _ := l.counts()
	return retry(ctx, func() error {
		if acknowledged, delivered := l.counts(); min(acknowledged, delivered) < before+more {
			return wrong("it is stuck, with %d lines acknowledged and %d delivered", acknowledged, delivered)
		}
		return nil
	})
}

// finish ends the load, and returns its lines, once it has checked that those delivered are those acknowledged.
func (l *load) finish(ctx context.Context) ([]line, error) {
	l.stopping.Store(true)
	l.writers.Wait()
	if err := l.await(ctx, 0); err != nil {
		return nil, err
	}
	l.stop()
	for i, got := range l.delivered {
		if want := l.acknowledged[uint64(i+1)]; got != want {
			return nil, wrong("the subscriber got %v in place of %v", got, want)
		}
	}
	return l.delivered, ctx.Err()
}

func (l *load) stop() {
	l.cancel()
	l.writers.Wait()
	l.subscriber.Wait()
}
