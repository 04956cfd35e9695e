package main

import (
	"io/fs"
	"iter"
	"path/filepath"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/progress"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// timed shows how long work that cannot be counted has taken.
func (a *app) timed(label string, work func() error) error {
	meter := progress.New(a.stderr)
	defer meter.Close()
	meter.Step(label, progress.Time, 0)
	return work()
}

// copying shows how much of the store in one directory has reached another.
func (a *app) copying(from, to string, work func() error) error {
	meter := progress.New(a.stderr)
	if meter == nil {
		return work()
	}
	defer meter.Close()
	total := sizeOf(filepath.Join(from, disk.RecordsFile)) + sizeOf(filepath.Join(from, disk.FolderName))
	meter.Step("copying", progress.Bytes, total)
	ended := make(chan error)
	go func() { ended <- work() }()
	for ticks := time.Tick(time.Second / 2); ; {
		select {
		case err := <-ended:
			return err
		case <-ticks:
			meter.Set(sizeOf(to))
		}
	}
}

// sizeOf adds up the files at or under a path, as far as they can be read.
func sizeOf(path string) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// resultMeter returns a meter for a command that prints a result, or nil if that goes
// into a pipe, whose reader may be a pager that has the terminal.
func (a *app) resultMeter() *progress.Meter {
	if _, piped := a.stdout.(*pipe); piped {
		return nil
	}
	return progress.New(a.stderr)
}

// metered returns a result's batches, and counts their rows as they are taken.
func metered(meter *progress.Meter, rows *leat.Rows) iter.Seq2[*messages.Batch, error] {
	return func(yield func(*messages.Batch, error) bool) {
		for batch, err := range rows.Batches() {
			meter.Add(int64(batch.Len()))
			if !yield(batch, err) {
				return
			}
		}
	}
}

// replay prints a subscription, and meters it until it has caught up.
type replay struct {
	output.Changes
	meter       *progress.Meter
	first, last uint64 // sequence numbers; last is 0 where they do not show progress, as in a live query
}

func (r *replay) Encode(c *messages.Commit) error {
	switch {
	case c.Marker == messages.CaughtUp:
		r.meter.Close()
	case r.last == 0 || c.Marker != "" || c.Rows.Len() == 0:
	case r.first == 0:
		r.first = c.Seq(0)
		r.meter.Step("replaying", progress.Rows, int64(max(r.last, r.first)-r.first+1))
		fallthrough
	default:
		r.meter.Set(int64(c.Seq(c.Rows.Len()-1) - r.first + 1))
	}
	return r.Changes.Encode(c)
}
