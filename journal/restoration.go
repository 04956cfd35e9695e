package journal

import (
	"context"
	"errors"
	"time"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Restoration makes a store as an archive's was at a moment. It only reads the archive.
type Restoration struct {
	Chain   archive.Chain
	At, Now timeline.Moment
	// If the files take more than CopyUpTo bytes, it copies only those that the store needs to open, and names the
	// archive as the origin of the rest. OnUncopied, if set, is then told their size, and how long they are safe there.
	CopyUpTo   int64
	OnUncopied func(bytes int64, until time.Time)
}

// Fill is a [disk.Filler].
func (r Restoration) Fill(ctx context.Context, to disk.Files) (func(disk.Tx) error, error) {
	state, link, err := Replay(ctx, r.Chain, to, r.At)
	if err != nil {
		return nil, err
	}
	all, copied := state.ArchiveFiles(), state.builtInFiles()
	isOptional := len(all) > len(copied) && archive.SizeOf(all) <= r.CopyUpTo
	if isOptional {
		copied = all
	}
	if err = r.Chain.CheckFiles(ctx, all); err == nil {
		err = r.Chain.DownloadAll(ctx, copied, to)
	}
	if isOptional && errors.Is(err, messages.ErrCorrupt) {
		return nil, messages.ErrCorrupt.Errorf("%s; to restore all the rest, add --copy none",
			messages.ErrCorrupt.Wrap(err).Message)
	} else if err != nil {
		return nil, explainLack(ctx, r.Chain, link, err)
	}
	setting := catalog.Archive{Restored: true}
	if len(all) > len(copied) {
		setting = setting.WithOrigin(r.Chain.URL())
		if setting.OriginUntil, err = r.keptUntil(ctx, state); err != nil {
			return nil, err
		}
		if r.OnUncopied != nil {
			r.OnUncopied(archive.SizeOf(all)-archive.SizeOf(copied), setting.OriginUntil.Time())
		}
	}
	return state.imageWith(settingRecord(setting)), nil
}

// keptUntil returns how long the archive is sure to keep a state's files, unless it has an erasure or a shorter window.
func (r Restoration) keptUntil(ctx context.Context, state *State) (timeline.Moment, error) {
	head, err := r.Chain.Latest(ctx)
	if errors.Is(err, messages.ErrCorrupt) { // it is not known what the window is
		return r.Now, nil
	}
	current := r.Now // the last moment at which the state was the archive's
	if head.Position != state.Position() {
		current = min(r.At, r.Now)
	}
	return current + timeline.Moment(head.Window.Microseconds()), err
}
