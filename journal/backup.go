package journal

import (
	"context"
	"path/filepath"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

// Copy is a [disk.Filler] that makes another store of a pinned state. The files are
// checked as they are copied, and the records were when they were read.
func (s *State) Copy(ctx context.Context, to disk.Files) (func(disk.Tx) error, error) {
	for _, segment := range s.segments() {
		if err := segment.Reader.Copy(ctx, to); err != nil {
			return nil, err
		}
	}
	return func(tx disk.Tx) error {
		_, err := store(tx, s.counters, 0, s.Records())
		return err
	}, ctx.Err()
}

// Restorer returns the [disk.Filler] that copies the store in dir, which it only reads.
func Restorer(dir string) disk.Filler {
	return func(ctx context.Context, to disk.Files) (func(disk.Tx) error, error) {
		files := disk.NewFolder(filepath.Join(dir, disk.FolderName))
		defer files.Close()
		l := newLoader(extent.NewFileStore(files, 0))
		flaws, err := disk.Inspect(ctx, dir, l.record)
		if err != nil {
			return nil, err
		}
		l.finish()
		if len(flaws) > 0 || len(l.damage) > 0 {
			return nil, messages.ErrCorrupt.Errorf(
				"the backup in %q is damaged: `leat verify --dir` on it says where", dir)
		}
		return l.state.Copy(ctx, to)
	}
}
