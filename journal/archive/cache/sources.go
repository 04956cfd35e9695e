package cache

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

// This file asks the archives for a file, and tells one that is lost from one that cannot be reached.

const (
	attempts   = 3
	firstRetry = 50 * time.Millisecond
	// A request is given up after a period of patience in which no byte has come. For hurriedFor after that, others
	// have far less, so that a silent bucket does not hold up the sealer, and with it the writers.
	patience      = 10 * time.Second
	hurriedPeriod = time.Second
	hurriedFor    = time.Minute
)

// source is an archive that may have files.
type source struct {
	url    string
	bucket bucket.Bucket // nil until it has been opened
}

// request is one attempt at one archive. It sets moved whenever bytes come.
type request func(ctx context.Context, chain archive.Chain, moved *atomic.Bool) error

var errSilent = errors.New("it does not answer")

// ask makes a request of each archive until one serves it. The error is [fs.ErrNotExist] if they all lack the
// file, and corrupt if they have only damaged copies. Any other is unavailable.
func (c *Files) ask(ctx context.Context, do request) error {
	for attempt := 1; ; attempt++ {
		err := c.askEach(ctx, do)
		if err == nil || attempt == attempts || errors.Is(err, fs.ErrNotExist) || errors.Is(err, errSilent) {
			return err
		}
		c.sleep(ctx, firstRetry*time.Duration(attempt*attempt))
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (c *Files) askEach(ctx context.Context, do request) error {
	c.mu.Lock()
	sources := slices.Clone(c.sources)
	c.mu.Unlock()
	worst := fs.ErrNotExist
	for _, s := range sources {
		switch err := c.askOne(ctx, s, do); {
		case err == nil:
			c.prefer(s)
			return nil
		case errors.Is(err, messages.ErrNotFound):
		case errors.Is(err, errSilent):
			worst = messages.ErrUnavailable.Errorf("cannot fetch from %s: %w", s.url, errSilent)
		case !errors.Is(err, messages.ErrCorrupt): // its cause is left out, or a cut reply would pass for a cut file
			worst = messages.ErrUnavailable.Errorf("cannot fetch from %s: %v", s.url, err)
		case errors.Is(worst, fs.ErrNotExist):
			worst = err
		}
	}
	if c.follows && errors.Is(worst, fs.ErrNotExist) {
		return messages.ErrUnavailable.Errorf("the archive no longer has the file: try again")
	}
	return worst
}

func (c *Files) prefer(s *source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.sources, s)
	c.sources[0], c.sources[i] = s, c.sources[0]
}

func (c *Files) askOne(ctx context.Context, s *source, do request) error {
	b, err := c.open(s)
	if err != nil {
		return messages.ErrUnavailable.Errorf("%v", err)
	}
	chain := archive.Chain{Bucket: b}
	return c.watch(ctx, func(ctx context.Context, moved *atomic.Bool) error {
		lack := do(ctx, chain, moved)
		if !errors.Is(lack, messages.ErrNotFound) {
			return lack
		}
		switch _, err := chain.Latest(ctx); { // a folder that is not mounted lacks every file too
		case errors.Is(err, messages.ErrNotFound):
			return messages.ErrUnavailable.Errorf("there is no archive there")
		case err != nil && !errors.Is(err, messages.ErrCorrupt):
			return err
		}
		return lack
	})
}

func (c *Files) open(s *source) (bucket.Bucket, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.bucket == nil {
		opened, err := c.config.Open(s.url)
		if err != nil {
			return nil, err
		}
		s.bucket = opened
	}
	return s.bucket, nil
}

// watch ends some work once no bytes are coming. Its error is then errSilent.
func (c *Files) watch(ctx context.Context, work func(ctx context.Context, moved *atomic.Bool) error) error {
	c.mu.Lock()
	period := patience
	if c.silent {
		period = hurriedPeriod
	}
	c.mu.Unlock()
	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	var moved atomic.Bool
	var stop atomic.Pointer[func() bool]
	var arm func()
	arm = func() {
		stop.Store(new(c.config.Runtime.After(ctx, period, func() {
			if moved.Swap(false) && watched.Err() == nil {
				arm()
			} else {
				cancel()
			}
		})))
	}
	arm()
	err := work(watched, &moved)
	(*stop.Load())()

	switch {
	case err == nil:
		c.setSilent(false)
	case watched.Err() != nil && ctx.Err() == nil:
		if period == patience {
			c.setSilent(true)
			c.config.Runtime.After(ctx, hurriedFor, func() { c.setSilent(false) })
		}
		return errSilent
	}
	return err
}

func (c *Files) setSilent(silent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silent = silent
}
