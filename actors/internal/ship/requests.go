package ship

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file has those who wait for the archive: a sync, an erasure and a close.

var errNoArchive = messages.ErrInvalid.Errorf("the store has no archive: give it one with `leat archive URL`")

// serve has a goroutine do some work for a call, and answer it.
func (s *Shipper) serve(c *run.Call, work func(context.Context) error) error {
	if err := c.Track(); err != nil {
		return err
	}
	s.Go(func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		c.OnWake(cancel)
		err := c.Ended()
		if err == nil {
			err = s.guarded(func() error { return work(ctx) })
		}
		if err != nil {
			c.Fail(cmp.Or(c.Ended(), err))
		} else {
			c.Finish(&messages.Done{ID: c.ID})
		}
	})
	return nil
}

// commit stores an operation, whether or not ctx ends.
func (l *Lead) commit(ctx context.Context, o op.Op) error {
	outcome := make(chan error, 1)
	if l == nil || !l.Committer.Submit(o, func(_ journal.Result, err error) { outcome <- err }) {
		return run.ErrClosed()
	}
	return task.Wait(ctx, outcome)
}

func (s *Shipper) usualPatience() patience {
	return patience{failures: 7, time: 2 * s.env.Tuning.ArchiveWait}
}

// Sync serves a [messages.SyncArchive].
func (s *Shipper) Sync(c *run.Call) error {
	w := s.current.Load()
	switch {
	case w != nil:
		return s.serve(c, w.sync)
	case s.Open != nil && s.env.Journal.State().Archive().Restored:
		return s.serve(c, s.placePatiently)
	}
	return errNoArchive
}

// sync waits until all is shipped, and each file is where it should be.
func (w *writer) sync(ctx context.Context) error {
	hadOrigins := w.env.Journal.State().Archive().Origins != ""
	err := w.awaitBoth(ctx)
	if err == nil || w.fenced.Load() {
		err = cmp.Or(err, w.placePatiently(ctx))
	}
	if err == nil && hadOrigins { // forgetting them is an entry too
		return w.awaitBoth(ctx)
	}
	return err
}

// Erase answers a call once the archive has nothing from before the erasures that have left the store's files.
// It restarts the window even if those took no row, since the archive may have rows that the store has trimmed.
func (s *Shipper) Erase(c *run.Call) error {
	w := s.current.Load()
	if s.lead.Load() == nil {
		return run.ErrClosed()
	}
	if w == nil {
		c.Finish(&messages.Done{ID: c.ID})
		return nil
	}
	return s.serve(c, func(ctx context.Context) error {
		if err := w.tenure.commit(ctx, new(op.RestartWindow)); err != nil {
			return errUnfinished(w, err)
		}
		wanted := s.env.Journal.State().Erased()
		for cleared := false; !cleared; {
			if err := w.awaitBoth(ctx); err != nil {
				return errUnfinished(w, err)
			}
			w.mu.Lock()
			cleared = w.place.Erased >= wanted
			w.mu.Unlock()
		}
		return nil
	})
}

func errUnfinished(w *writer, cause error) error {
	advice := "the store goes on removing them, and the same request waits for that again"
	if w.fenced.Load() {
		advice = "erase them in the store that owns it too"
	}
	return messages.ErrOutcomeUnknown.Errorf(
		"the rows are erased from the store, but its archive may still have them (%v): %s", cause, advice)
}

const (
	// For giveUpFor after a close has run out of time, others wait only for a part of ArchiveWait.
	giveUpFor   = 5 * time.Minute
	hurriedPart = 20
)

// finish ships what is left, unless that takes long. It then logs what follows.
func (w *writer) finish(ctx context.Context, outlook string) {
	limit := w.env.Tuning.ArchiveWait
	w.mu.Lock()
	gaveUp := w.place.GaveUp <= w.now() && w.now() < w.place.GaveUp+micros(giveUpFor)
	w.mu.Unlock()
	if gaveUp {
		limit /= hurriedPart
	}
	bounded, cancel := task.WithTimeout(ctx, limit)
	defer cancel()
	err := w.awaitLastRounds(bounded, patience{failures: 2, time: limit})
	if err == nil {
		err = w.cache.Shrink(bounded)
	}
	if w.fenced.Load() {
		return
	}
	w.note(func(p *archive.Place) {
		if err == nil {
			p.GaveUp = 0
		} else if errors.Is(err, context.DeadlineExceeded) && !gaveUp {
			p.GaveUp = w.now()
		}
	})
	status := w.status()
	if status.LagEntries == 0 && !status.Erasing {
		return
	}
	_ = w.spool.Sync() // at worst a power cut leaves a gap
	w.env.Logger.Warn("leat: the archive is behind; "+outlook,
		"archive", w.url, "cause", cmp.Or(status.Error, "there was not enough time"))
}
