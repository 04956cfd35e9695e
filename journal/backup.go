package journal

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// Backup makes a store of a pinned state, in a directory that is absent or empty, or has an earlier backup of the
// same store. If the result has damaged files, it has all else too, and the error is corrupt.
func (s *State) Backup(ctx context.Context, dir string) error {
	var flaws []flawedFile
	held, err := disk.Hold(ctx, dir)
	if errors.Is(err, messages.ErrNotFound) {
		err = disk.Build(ctx, dir, func(ctx context.Context, to disk.Files) (_ func(disk.Tx) error, err error) {
			flaws, err = s.copyLacking(ctx, to)
			return s.recordsWith(nil), err
		})
	} else if err == nil {
		defer held.Close()
		flaws, err = s.updateBackup(ctx, dir, held)
	}
	switch {
	case err != nil && !errors.Is(err, ctx.Err()):
		return messages.ErrUnavailable.Wrap(err)
	case err != nil || len(flaws) == 0:
		return err
	}
	damage := make([]messages.Damage, len(flaws))
	for i, f := range flaws {
		damage[i] = f.damage(f.Left)
	}
	return messages.ErrCorrupt.Errorf("the backup in %q has all that is whole, but the store has damage: %s; "+
		"`leat verify --dir` on the backup lists it", dir, firstOf(damage))
}

// copyLacking copies the files that another folder lacks, or has damaged. It returns those that neither has whole.
func (s *State) copyLacking(ctx context.Context, to disk.Files) ([]flawedFile, error) {
	flaws, err := s.findFlaws(func(own *segment.Reader) ([]segment.Flaw, error) { return own.In(to).Mend(ctx, own) })
	if err != nil {
		return nil, err
	}
	flaws = slices.DeleteFunc(flaws, func(f flawedFile) bool { return f.Left == nil })
	for _, f := range flaws {
		if err := f.reader.CopyDamaged(ctx, f.File, to); err != nil {
			return nil, err
		}
	}
	return flaws, ctx.Err()
}

// updateBackup adds the new files, replaces the records, and only then removes the old files. So
// at every point the directory has either the earlier moment or this one.
func (s *State) updateBackup(ctx context.Context, dir string, held *disk.Held) ([]flawedFile, error) {
	l, whole, err := loadHeld(ctx, held)
	if err != nil {
		return nil, err
	}
	if !whole {
		return nil, errNoEarlierBackup(dir, "a store that is damaged or unfinished")
	}
	if l.node.Node != nil {
		return nil, errNoEarlierBackup(dir, "a node of a cluster")
	}
	earlier := l.state
	if err := s.checkFollows(earlier, dir); err != nil {
		return nil, err
	}
	flaws, err := s.copyLacking(ctx, held.Files)
	if err == nil {
		err = checkNothingLost(earlier, flaws, dir)
	}
	if err != nil {
		added, _ := earlier.files.Unlisted(earlier.FileNames())
		_ = held.Remove(added) // any that stay go with the next backup
		return nil, err
	}
	old, err := earlier.files.Unlisted(s.FileNames())
	if err != nil {
		return nil, err
	}
	if err := held.ReplaceRecords(s.recordsWith(old)); err != nil {
		return nil, err
	}
	return flaws, held.Remove(old)
}

// checkFollows refuses a state that is not in this one's past.
func (s *State) checkFollows(earlier *State, dir string) error {
	n := len(earlier.epochs)
	switch {
	case earlier.epochs[0] != s.epochs[0]:
		return errNoEarlierBackup(dir, "another store, or a backup of one")
	case n > len(s.epochs) || !slices.Equal(earlier.epochs, s.epochs[:n]),
		n < len(s.epochs) && earlier.moment > s.epochs[n].After,
		earlier.moment > s.moment || earlier.entries > s.entries:
		return errNoEarlierBackup(dir, "a copy of this store with writes that this one lacks")
	case earlier.Relation(catalog.StreamGeneration).FirstEpoch != s.Relation(catalog.StreamGeneration).FirstEpoch:
		return errNoEarlierBackup(dir, "a backup from before this store was salvaged, which may have what was lost")
	}
	return nil
}

func errNoEarlierBackup(dir, what string) error {
	return messages.ErrExists.Errorf("%q has %s: name a new directory", dir, what)
}

// checkNothingLost refuses to replace a backup that may have, in other files, what is now damaged.
func checkNothingLost(earlier *State, flaws []flawedFile, dir string) error {
	listed := earlier.FileNames()
	for _, f := range flaws {
		r := earlier.Relation(f.relation.Generation())
		if r != nil && r.Head() >= f.first && !slices.Contains(listed, f.File) {
			return messages.ErrCorrupt.Errorf("the backup in %q is left as it was, since it may have the only "+
				"whole copy of the rows of %s; keep it, and back up to a new directory", dir, f.damage(f.Left))
		}
	}
	return nil
}

// recordsWith returns the transaction that writes the state's records, and names some files that an opening may remove.
func (s *State) recordsWith(garbage []string) func(disk.Tx) error {
	return func(tx disk.Tx) error {
		records := s.Records()
		if len(garbage) > 0 {
			names := []byte(strings.Join(garbage, " "))
			records = append(records, Record{disk.State, stateKey(garbageNames, 0), names})
		}
		_, err := store(tx, s.counters, 0, records)
		return err
	}
}

// Copy is a [disk.Filler] that makes another store of a pinned state, unless that is damaged. The files are
// checked as they are copied, and the records were when they were read.
func (s *State) Copy(ctx context.Context, to disk.Files) (func(disk.Tx) error, error) {
	for _, in := range s.segments() {
		if err := in.Reader.Copy(ctx, to); err != nil {
			return nil, err
		}
	}
	return s.recordsWith(nil), ctx.Err()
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
			return nil, errDamagedBackup(dir, disk.RecordsFile+" fails its checks", "")
		}
		if l.node.Node != nil { // its latest commits may be only in its log
			return nil, messages.ErrInvalid.Errorf("%q is a node of a cluster, and not a backup: "+
				"make a lone store of it with `leat backup DEST --dir NODE`", dir)
		}
		defer l.state.reachArchives()()
		records, err := l.state.Copy(ctx, to)
		if errors.Is(err, messages.ErrCorrupt) {
			return nil, errDamagedBackup(dir, messages.ErrCorrupt.Wrap(err).Message,
				"mend it from the store or another backup with `leat repair --from OTHER --dir BACKUP`, or ")
		}
		return records, err
	}
}

func errDamagedBackup(dir, problem, otherWay string) error {
	return messages.ErrCorrupt.Errorf("the backup in %q is damaged (%s): %stake all that is whole of it with "+
		"`leat salvage DEST --dir BACKUP`", dir, problem, otherWay)
}
