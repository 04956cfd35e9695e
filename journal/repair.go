package journal

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// Repair replaces each damaged or missing file of the store in dir with a backup's copy, if that has the checksum
// that the store records. backup may be an archive's URL. If it leaves any as they were, the error is corrupt.
func Repair(ctx context.Context, backup, dir string) (mended, lacking []messages.Damage, err error) {
	copies, err := openCopies(ctx, backup)
	if err != nil {
		return nil, nil, err
	}
	defer copies.Close()
	held, err := disk.Hold(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	defer held.Close()
	l, whole, err := loadHeld(ctx, held)
	if err != nil {
		return nil, nil, err
	}
	if !whole {
		return nil, nil, messages.ErrCorrupt.Errorf("%s is damaged, and repair puts back only the files in %s: %s",
			disk.RecordsFile, disk.FolderName, disk.Advice)
	}
	defer l.state.reachArchives()()
	flaws, err := l.state.findFlaws(func(own *segment.Reader) ([]segment.Flaw, error) {
		return own.Mend(ctx, own.In(copies))
	})
	for _, f := range flaws {
		if f.Left == nil {
			mended = append(mended, f.damage(f.Found))
		} else {
			lacking = append(lacking, f.damage(f.Found))
		}
	}
	if err == nil && len(lacking) > 0 {
		err = messages.ErrCorrupt.Errorf("the backup has no whole copy of %s; try another backup, or trim those rows",
			firstOf(lacking))
	}
	return mended, lacking, err
}

// openFiles is files that must be closed.
type openFiles interface {
	disk.Files
	Close()
}

// openCopies returns the files of a backup's directory, or of an archive's URL.
func openCopies(ctx context.Context, source string) (openFiles, error) {
	if !bucket.IsLocation(source) {
		return disk.FilesOf(source)
	}
	b, err := bucket.Open(source)
	if err != nil {
		return nil, err
	}
	if _, err := (archive.Chain{Bucket: b}).Latest(ctx); err != nil && !errors.Is(err, messages.ErrCorrupt) {
		return nil, err
	}
	return cache.Of(b), nil
}

// loadHeld reads a store's records, and reports whether they are whole.
func loadHeld(ctx context.Context, held *disk.Held) (_ *loader, whole bool, err error) {
	l := newLoader(extent.NewFileStore(held.Files, 0))
	flaws, err := held.Inspect(l.record)
	if err != nil {
		return nil, false, err
	}
	l.finish()
	return l, len(flaws) == 0 && len(l.damage) == 0, ctx.Err()
}

// flawedFile is a flaw, and where it is.
type flawedFile struct {
	segment.Flaw
	relation    *Relation
	reader      *segment.Reader
	first, last uint64 // 0 for a residue, a checkpoint or an index
}

func (f flawedFile) damage(problem error) messages.Damage {
	return messages.Damage{
		File: path.Join(disk.FolderName, f.File), Relation: f.relation.Name, First: f.first, Last: f.last,
		Problem: messages.ErrCorrupt.Wrap(problem).Message,
	}
}

// findFlaws gathers what a function finds in each of the state's segments, until it fails.
func (s *State) findFlaws(find func(*segment.Reader) ([]segment.Flaw, error)) (all []flawedFile, err error) {
	for _, r := range s.relations.Values() {
		for i, in := range r.extents.AllSegments() {
			flaws, err := find(in.Reader)
			if err != nil {
				return all, err
			}
			for _, flaw := range flaws {
				f := flawedFile{Flaw: flaw, relation: r, reader: in.Reader}
				if i < len(r.extents.Stored) {
					f.first, f.last = in.First, in.Last()
				}
				all = append(all, f)
			}
		}
	}
	return all, nil
}

// firstOf names the first of some damage, and counts the rest.
func firstOf(damage []messages.Damage) string {
	if len(damage) == 1 {
		return damage[0].String()
	}
	return fmt.Sprintf("%s (and %d more)", damage[0], len(damage)-1)
}
