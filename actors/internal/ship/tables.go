package ship

import (
	"context"

	"github.com/leatdb/leat/actors/internal/iceberg"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/timeline"
)

// This file has the upkeep's steps for the archive's Iceberg tables.

func (w *writer) sourceOf(s Shipped) *iceberg.Source {
	return &iceberg.Source{
		State: s.State, Link: s.Link, Chain: s.Chain, Now: w.now(), Logger: w.env.Logger, Confirm: w.confirm,
	}
}

// publish has the tables that are due show a shipped state, or all of them.
func (w *writer) publish(ctx context.Context, s Shipped, all bool) (err error) {
	w.publishing.Store(true)
	defer w.publishing.Store(false)
	w.tablesDue, err = w.tables.Publish(ctx, w.sourceOf(s), all)
	if err == nil && w.tablesDue == 0 {
		w.note(func(p *archive.Place) { p.Published = s.Link.Number })
	}
	return err
}

// expireSnapshots removes old ones, and spares the files of the others. It returns when it is next due, or 0.
func (w *writer) expireSnapshots(ctx context.Context, s Shipped, garbage *archive.Garbage) (timeline.Moment, error) {
	source := w.sourceOf(s)
	kept, err := w.tables.Collect(ctx, source, source.Now-s.kept())
	garbage.Spare(kept.Files)
	if kept.Since == 0 {
		return 0, err
	}
	return max(kept.Since+s.kept(), source.Now+micros(s.Setting.Window/collectionsPerWindow)), err
}

func (w *writer) expiresDue() timeline.Moment {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.place.Expires
}

// tablesPart is the part of a close's wait that the tables may take, since their copies can take any time.
const tablesPart = 5

// awaitLastRounds is [writer.awaitBoth] for a close. Tables that are not finished soon are left to the next opening.
func (w *writer) awaitLastRounds(ctx context.Context, p patience) error {
	if err := w.await(ctx, &w.log, false, p); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := task.After(ctx, p.time/tablesPart, func() {
		if w.publishing.Load() {
			cancel()
		}
	})
	defer stop()
	err := w.await(ctx, &w.upkeep, false, p)
	if ctx.Err() != nil && w.publishing.Load() {
		return nil
	}
	return err
}
