package journal

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// unlistedFile is a segment that no record lists.
type unlistedFile struct {
	*segment.Found
	reader *segment.Reader
	span   timeline.Span // from 1, if the file has no numbers
	blanks []uint64
	// start and end are the commits of its first and last rows, if it has numbers.
	start, end timeline.Stamp
	foreign    bool // it is newer than the records, so its name may since have been another relation's
}

func (f *unlistedFile) path() string { return path.Join(disk.FolderName, f.Info.Files()[0]) }

// piece returns its rows as those of a version with the same cells.
func (f *unlistedFile) piece(v *catalog.Version) piece {
	return piece{Span: f.span, read: func(from, through uint64) (*extent.Run, error) {
		batch, stamps, err := f.reader.Read(int(from-f.span.From), int(through-f.span.From)+1, extent.StepBytes)
		if err != nil {
			return nil, err
		}
		run := &extent.Run{Version: v, First: from}
		for _, c := range stamps {
			run.Commits = append(run.Commits, timeline.Stamp{Last: c.Last, Time: timeline.Moment(c.Time)})
		}
		run.Rows, err = messages.NewBatch(v.Stored, batch.Bytes())
		return run, err
	}}
}

// examineUnlisted finds the segments that no whole record names.
func (s *salvage) examineUnlisted() error {
	names, err := s.files.List()
	if err != nil {
		return messages.ErrUnavailable.Wrap(err)
	}
	listed, cache := s.listedFiles(), segment.NewCache(8<<20)
	for _, file := range names {
		name, isData := segment.NameOf(file)
		if !isData || listed[file] {
			continue
		}
		switch err := s.examine(name, cache); {
		case err == nil:
		case !errors.Is(err, messages.ErrCorrupt):
			return err
		case s.incomplete:
			s.behind = true // it may have had any relation's last rows
			s.lost = append(s.lost, messages.Damage{
				File: path.Join(disk.FolderName, file), Problem: "it has no record, and it or its index is damaged",
			})
		default:
			s.unread = append(s.unread, path.Join(disk.FolderName, file))
		}
	}
	slices.SortStableFunc(s.unlisted, func(a, b *unlistedFile) int { return cmp.Compare(a.span.From, b.span.From) })
	return nil
}

// listedFiles returns the names of the files that are accounted for. It leaves out those of a relation with no entry.
func (s *salvage) listedFiles() map[string]bool {
	l := newLoader(s.old.state.files)
	for _, r := range s.old.state.relations.Values() {
		l.state.insert(newRelation(r.Entry, l.state.files))
		for _, record := range s.records[r.Generation()] {
			if record.Bucket == disk.State {
				l.loadStateRecord(record.Key, record.Value, true)
			}
		}
	}
	l.finish()
	listed := map[string]bool{}
	for _, name := range slices.Concat(l.state.FileNames(), s.old.garbage) {
		listed[name] = true
	}
	return listed
}

func (s *salvage) examine(name string, cache *segment.Cache) error {
	found, err := segment.Examine(s.ctx, s.files, name)
	if err != nil {
		return err
	}
	f := &unlistedFile{Found: found, reader: segment.Open(s.files, cache, found.Layout, found.Info)}
	first, whole := uint64(0), 0
	err = f.reader.Survey(s.ctx, func(row, end int, seqs []uint64) {
		whole += end - row
		for i, seq := range seqs {
			if seq == 0 {
				f.blanks = append(f.blanks, uint64(row+i))
			} else {
				first = seq - uint64(row+i)
			}
		}
	})
	switch {
	case err != nil || len(f.blanks) == found.Info.Rows:
		return err
	case whole < found.Info.Rows:
		return messages.ErrCorrupt.Errorf("the rows of %s cannot be read", f.path())
	}
	first = max(first, 1)
	f.span = timeline.Span{From: first, Through: first + uint64(whole) - 1}
	for i := range f.blanks {
		f.blanks[i] += first
	}
	s.unlisted = append(s.unlisted, f)
	if !found.Layout.Stamped {
		return nil
	}
	start, startErr := f.reader.Stamp(0)
	end, endErr := f.reader.Stamp(whole - 1)
	f.start = timeline.Stamp{Last: start.Last, Time: timeline.Moment(start.Time)}
	f.end = timeline.Stamp{Last: end.Last, Time: timeline.Moment(end.Time)}
	if head := s.old.head; head != nil && f.end.Time > head.moment { // leat.db was put back from an earlier time
		f.foreign, s.incomplete, s.behind = true, true, true
	}
	return cmp.Or(startErr, endErr)
}

// adoptUnlisted gives a relation the unlisted files that can only be its own.
func (s *salvage) adoptUnlisted(m *remains) error {
	var left []*unlistedFile
	for _, f := range s.unlisted {
		couldOwn := func(r *Relation) bool { return r.Spelling(f.Relation) != "" && r.Created() <= f.start.Time }
		isRival := func(r *Relation) bool { return r != m.Relation && couldOwn(r) }
		v := m.VersionOf(f.span.From)
		adopted := false
		if !f.foreign && couldOwn(m.Relation) && f.Fits(v.Layout(true)) &&
			!slices.ContainsFunc(s.old.state.relations.Values(), isRival) {
			f.reader = segment.Open(s.files, segment.NewCache(1<<20), v.Layout(true), f.Info)
			var err error
			if adopted, err = m.adopt(f, v); err != nil {
				return err
			}
		}
		if !adopted {
			left = append(left, f)
		}
	}
	s.unlisted = left
	return nil
}

// adopt adds a file with numbers, unless its commits show that it is of another history.
func (m *remains) adopt(f *unlistedFile, v *catalog.Version) (bool, error) {
	added := f.piece(v)
	for _, p := range m.pieces {
		nearest := min(max(p.From, f.span.From), p.Through)
		theirs, err := p.commitOf(nearest)
		agrees := false
		switch {
		case err != nil:
		case nearest < f.span.From:
			agrees = theirs == f.start || theirs.Last < f.span.From && theirs.Time < f.start.Time
		case nearest > f.span.Through:
			agrees = theirs == f.end || f.end.Last < nearest && f.end.Time < theirs.Time
		default:
			var ours timeline.Stamp
			ours, err = added.commitOf(nearest)
			agrees = ours == theirs
		}
		if !agrees {
			return false, err
		}
	}
	m.pieces = append(m.pieces, added)
	for _, seq := range f.blanks {
		m.addBlank(seq)
	}
	return true, nil
}

// isDerived reports whether the file is a residue, an index or a view's groups, which are of no use alone.
func (f *unlistedFile) isDerived() bool {
	return f.Fits(extent.ResidueEntry().Version().Layout(false)) ||
		f.Fits(catalog.FingerprintVersion().Layout(false)) || strings.HasSuffix(f.Relation, " (state)")
}
