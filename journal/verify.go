package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"path"
	"path/filepath"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Verify checks the store in dir, and writes nothing. If there is damage the error is corrupt, and the report lists it.
func Verify(ctx context.Context, dir string) (messages.Report, error) {
	files := disk.NewFolder(filepath.Join(dir, disk.FolderName))
	defer files.Close()
	l := newLoader(extent.NewFileStore(files, 0))
	flaws, err := disk.Inspect(ctx, dir, l.record)
	if err != nil {
		return messages.Report{}, err
	}
	unreadable := len(flaws) > 0 && l.head == nil && l.state.relations.Len() == 0
	if !unreadable { // else the flaws say all that there is to say
		l.finish()
	}
	l.nameDamagedEntries()
	defer l.state.reachArchives()()

	var report messages.Report
	if report.Relations, err = l.checkRelations(ctx); err != nil {
		return messages.Report{}, err
	}
	if report.SetAside, err = listSetAside(dir); err != nil {
		return messages.Report{}, err
	}
	for _, flaw := range flaws {
		report.Damage = append(report.Damage, messages.Damage{File: disk.RecordsFile, Problem: flaw})
	}
	report.Damage = append(report.Damage, l.damage...)

	switch n := len(report.Damage); n {
	case 0:
		return report, nil
	case 1:
		return report, messages.ErrCorrupt.Errorf("%s; restore a backup", report.Damage[0])
	default:
		return report, messages.ErrCorrupt.Errorf("%s (and %d more); restore a backup", report.Damage[0], n-1)
	}
}

func listSetAside(dir string) ([]string, error) {
	names, err := disk.NewFolder(filepath.Join(dir, disk.SetAsideName)).List()
	if err != nil {
		return nil, messages.ErrUnavailable.Wrap(err)
	}
	for i, name := range names {
		names[i] = path.Join(disk.SetAsideName, name)
	}
	return names, nil
}

// nameDamagedEntries finds, in leat_catalog, whose the damaged catalog entries were.
func (l *loader) nameDamagedEntries() {
	stream := l.state.Relation(catalog.StreamGeneration)
	if stream == nil {
		return
	}
	for _, run := range stream.extents.Tail() {
		name, generation := run.Version.Schema.Index("name"), run.Version.Schema.Index("generation")
		for row := range run.Rows.Len() {
			if i, ok := l.damagedEntries[binary.LittleEndian.Uint64(run.Rows.Cell(row, generation))]; ok {
				l.damage[i].Relation = string(run.Rows.Cell(row, name))
			}
		}
	}
}

// checkRelations makes the checks that cost too much for every opening, and counts what passes.
func (l *loader) checkRelations(ctx context.Context) ([]messages.Checked, error) {
	var all []messages.Checked
	for _, r := range l.state.relations.Values() {
		if catalog.IsBuiltIn(r.Generation()) && r.Head() == 0 {
			continue
		}
		checked := messages.Checked{Relation: r.Name}
		for _, run := range r.extents.Tail() {
			checked.Rows += uint64(run.Rows.Len())
			checked.Commits += uint64(len(run.Commits))
		}
		for _, writes := range r.marks.Values() {
			checked.Marks += uint64(len(writes.Items()))
		}
		if err := l.checkFiles(ctx, r, &checked); err != nil {
			return nil, err
		}
		countErased(&r.extents, &checked)
		if err := l.checkUnique(ctx, r); err != nil {
			return nil, err
		}
		all = append(all, checked)
	}
	return all, nil
}

// countErased takes a relation's holes out of its count of rows. The erasures' own numbers count as neither.
func countErased(set *extent.Set, checked *messages.Checked) {
	stored := timeline.Span{From: set.Reclaimed + 1, Through: set.Head.Last}
	holes := uint64(set.Holes().In(stored))
	checked.Rows -= min(holes, checked.Rows)
	checked.Erased = holes - uint64(len(set.ErasuresAfter(set.Reclaimed)))
	for _, erasure := range set.ErasuresAfter(set.Reclaimed) {
		if slices.Contains(set.Losses, erasure.Last) {
			checked.Erased -= uint64(erasure.Rows.In(stored))
		}
	}
}

// checkUnique checks that a relation's rows keep to its unique indexes, unless damage may keep them from being read.
func (l *loader) checkUnique(ctx context.Context, r *Relation) error {
	for _, x := range r.UniqueIndexes() {
		if len(l.damage) > 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		if err := read.CheckUnique(r, r.Entry, x); errors.Is(err, messages.ErrConflict) {
			problem := messages.ErrConflict.Wrap(err).Message
			l.damage = append(l.damage, messages.Damage{File: disk.RecordsFile, Relation: r.Name, Problem: problem})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkFiles checks each of a relation's files whole, and counts the rows of those that are sound.
func (l *loader) checkFiles(ctx context.Context, r *Relation, checked *messages.Checked) error {
	for i, s := range r.extents.AllSegments() {
		damage := messages.Damage{Relation: r.Name}
		rowsErr, indexErr := s.Reader.Check(ctx), s.Reader.CheckIndex(ctx)
		if hasRows := i < len(r.extents.Stored); hasRows {
			damage.First, damage.Last = s.First, s.Last()
			if rowsErr == nil && indexErr == nil {
				rowsErr = countRows(ctx, s, checked)
			}
		}
		for file, err := range []error{rowsErr, indexErr} {
			if errors.Is(err, messages.ErrCorrupt) {
				damage.File = path.Join(disk.FolderName, s.File.Files()[file])
				damage.Problem = messages.ErrCorrupt.Wrap(err).Message
				l.damage = append(l.damage, damage)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// countRows reads every row of a segment, and checks that its commits are those of its record.
func countRows(ctx context.Context, s *extent.Segment, checked *messages.Checked) error {
	commits, last := uint64(0), s.Start
	err := s.Each(func(run *extent.Run) error {
		for _, c := range run.Commits {
			if c != last && (c.Last <= last.Last || c.Time <= last.Time) {
				return messages.ErrCorrupt.Errorf("its commits are out of order at sequence number %d", c.Last)
			}
			last = c
			if c.Last <= run.Last() { // else it goes on in the next run, and is counted there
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
	checked.Rows += uint64(s.File.Rows)
	checked.Commits += commits
	checked.Segments++
	return nil
}
