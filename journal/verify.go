package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"path"
	"path/filepath"
	"slices"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Verify checks the store in dir, and writes nothing. If there is damage the error is
// corrupt, and the report lists it.
func Verify(ctx context.Context, dir string) (messages.Report, error) {
	files := disk.NewFolder(filepath.Join(dir, disk.FolderName))
	defer files.Close()
	l := newLoader(files, 0)
	flaws, err := disk.Inspect(ctx, dir, l.record)
	if err != nil {
		return messages.Report{}, err
	}
	var report messages.Report
	for _, flaw := range flaws {
		report.Damage = append(report.Damage, messages.Damage{File: disk.RecordsFile, Problem: flaw})
	}
	if l.headed || len(flaws) == 0 || l.view.relations.Len() > 0 { // else nothing could be read, and the flaws say why
		l.finish()
	}
	l.nameUnread()
	aside, err := disk.NewFolder(filepath.Join(dir, disk.SetAsideName)).List()
	if err != nil {
		return messages.Report{}, messages.ErrUnavailable.Wrap(err)
	}
	for _, name := range aside {
		report.SetAside = append(report.SetAside, path.Join(disk.SetAsideName, name))
	}

	// Checks that cost too much for every opening go here.
	owners := map[Moment]*Relation{}
	l.view.relations.Scan(func(_ uint64, r *Relation) bool {
		l.checkMoments(r, owners)
		checked := r.checked()
		err = l.checkFiles(ctx, r, &checked)
		report.Relations = append(report.Relations, checked)
		return err == nil
	})
	if err != nil {
		return messages.Report{}, err
	}

	switch report.Damage = append(report.Damage, l.damage...); len(report.Damage) {
	case 0:
		return report, nil
	case 1:
		return report, messages.ErrCorrupt.Errorf("%s; restore a backup", report.Damage[0])
	}
	return report, messages.ErrCorrupt.Errorf("%s (and %d more); restore a backup", report.Damage[0], len(report.Damage)-1)
}

// nameUnread finds, in the catalog's stream, whose the damaged catalog entries were.
func (l *loader) nameUnread() {
	catalog := l.view.Relation(catalogGeneration)
	if catalog == nil {
		return
	}
	for _, run := range catalog.tail {
		name, generation := run.Version.Schema.Index("name"), run.Version.Schema.Index("generation")
		for row := range run.Rows.Len() {
			if i, ok := l.unread[binary.LittleEndian.Uint64(run.Rows.Cell(row, generation))]; ok {
				l.damage[i].Relation = string(run.Rows.Cell(row, name))
			}
		}
	}
}

// checkFiles checks each of a relation's files whole, and counts the rows of those that are sound.
func (l *loader) checkFiles(ctx context.Context, r *Relation, checked *messages.Checked) error {
	for i, s := range slices.Collect(r.allSegments()) {
		damage := messages.Damage{Relation: r.Name}
		if i < len(r.segments) {
			damage.First, damage.Last = s.First, s.Last()
		}
		rowsErr := s.reader.Check(ctx)
		indexErr := s.reader.CheckIndex(ctx)
		if rowsErr == nil && indexErr == nil && i < len(r.segments) {
			rowsErr = s.count(ctx, checked)
		}
		for file, err := range []error{rowsErr, indexErr} {
			if errors.Is(err, messages.ErrCorrupt) {
				damage.File, damage.Problem = path.Join(disk.FolderName, s.File.Files()[file]), messages.ErrCorrupt.Wrap(err).Message
				l.damage = append(l.damage, damage)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// count reads every row of a segment, and checks that its commits are those of its record.
func (s *Segment) count(ctx context.Context, checked *messages.Checked) error {
	commits, last := uint64(0), s.Start
	err := s.each(func(run *Run) error {
		for _, c := range run.Commits {
			if c != last && (c.Last <= last.Last || c.Time <= last.Time) {
				return messages.ErrCorrupt.Errorf("its commits are out of order at sequence number %d", c.Last)
			}
			if last = c; c.Last <= run.Last() {
				commits++
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if last != s.End {
		return messages.ErrCorrupt.Errorf("its last commit is not the one that the catalog records")
	}
	checked.Rows, checked.Commits, checked.Segments = checked.Rows+uint64(s.File.Rows), checked.Commits+commits, checked.Segments+1
	return nil
}

// checkMoments sees that none of a relation's commits has the time of another's.
func (l *loader) checkMoments(r *Relation, owners map[Moment]*Relation) {
	for _, run := range r.tail {
		first := run.First
		for _, c := range run.Commits {
			if other := owners[c.Time]; other != nil && other != r {
				l.damagedIn(r, first, c.Last, "the commit has the time of one in %q", other.Name)
			}
			owners[c.Time], first = r, c.Last+1
		}
	}
}

func (r *Relation) checked() messages.Checked {
	c := messages.Checked{Relation: r.Name}
	for _, run := range r.tail {
		c.Rows += uint64(run.Rows.Len())
		c.Commits += uint64(len(run.Commits))
	}
	r.marks.Scan(func(_ string, m Mark) bool {
		c.Marks += uint64(len(m))
		return true
	})
	return c
}
