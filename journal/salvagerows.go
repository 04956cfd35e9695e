package journal

import (
	"bytes"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/internal/grow"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// keepRelations writes the streams and the tables.
func (s *salvage) keepRelations() error {
	s.leaveOutUnsupported()
	for _, r := range s.old.state.relations.Values() {
		if r.Derived == nil && !r.Hidden {
			if err := s.keep(s.remains[r.Generation()]); err != nil {
				return err
			}
		}
	}
	return nil
}

// keep writes what remains of a relation, and reports the rest.
func (s *salvage) keep(m *remains) (err error) {
	if err := s.reportGaps(m); err != nil {
		return err
	}
	s.guardEntities(m)
	cut := m.Reclaimed
	if m.HasRows() {
		cut, err = s.cutTable(m)
	} else if len(m.gaps) > 0 && m.gaps[0].From == cut+1 {
		cut = m.gaps[0].Through
	}
	if err != nil {
		return err
	}
	return s.write(m, cut)
}

// guardEntities keeps entities and persistent actors from taking what is left of their relations for the whole.
func (s *salvage) guardEntities(m *remains) {
	// Without its residue, a key whose events are all trimmed looks new.
	mayLackKeys := len(m.residues) < len(m.extents.Residues) || s.incomplete && m.Reclaimed > 0
	if m.EventsOf() != "" && (len(m.gaps) > 0 || m.open || mayLackKeys) {
		m.Entry = m.Changed(func(record *catalog.Record) { record.Recovery.Incomplete = true })
		s.lose(m.Name, 0, 0, "%s", m.incompleteEvents())
	}
	isStates := m.HasRows() && m.Owner == messages.Entities && strings.HasSuffix(messages.FoldName(m.Name), "_state")
	if isStates && (m.open || m.brokenThrough() > 0) { // entities fill one that has no owner
		m.Entry = m.Changed(func(record *catalog.Record) { record.Owner = "" })
	}
}

// write adds a relation to the new store, with its rows after a sequence number. A gap among them becomes holes, which
// one more commit names, as an erasure does.
func (s *salvage) write(m *remains, cut uint64) error {
	holes := timeline.NumbersOf(slices.DeleteFunc(m.blanks, func(seq uint64) bool { return seq <= cut })...)
	var lost []timeline.Numbers
	for _, gap := range m.gaps {
		lost = append(lost, timeline.NumbersIn(timeline.Span{From: max(gap.From, cut+1), Through: gap.Through}))
	}
	holes = without(holes.Union(lost...), m.extents.Holes())
	erasures := m.extents.ErasuresAfter(0)
	var last timeline.Stamp // of the commit that it adds, if any
	if !holes.Empty() {
		last = timeline.Stamp{Last: m.head + 1, Time: s.takeMoment()}
		erasures = append(slices.Clip(erasures), &extent.Erasure{Stamp: last, Rows: holes})
	} else if n := len(m.gaps); n > 0 && m.gaps[n-1].Through == m.head && cut < m.head { // its end was all holes
		last = timeline.Stamp{Last: m.head, Time: s.takeMoment()}
	}
	trimmed, err := s.trimFor(m, cut)
	if err != nil {
		return err
	}
	r := newRelation(m.Changed(func(record *catalog.Record) {
		record.Trimmed, record.Reclaimed = trimmed, cut
		if n := len(erasures); n > 0 && erasures[n-1].Last > record.Erased {
			if record.Erased = erasures[n-1].Last; m.Wiped == m.Erased && !m.unsure {
				record.Purged, record.Wiped = record.Erased, record.Erased
			}
		}
		if m.open || !holes.Empty() || cut > m.Trimmed.Last {
			record.FirstEpoch = s.epoch
		}
		if !holes.Empty() {
			record.Losses = append(slices.Clip(record.Losses), last.Last)
		}
	}), s.next.files)
	r.progress = m.progress
	s.keepMarks(m, r)
	s.next.insert(r)
	extent.Edit{Set: &r.extents}.AddErasures(erasures...)
	if err := s.writeRows(m, r, last); err != nil {
		return err
	}
	return s.copySideFiles(m, r)
}

func without(all, some timeline.Numbers) timeline.Numbers {
	if some.Empty() {
		return all
	}
	return timeline.NumbersOf(slices.DeleteFunc(slices.Collect(all.All()), some.Has)...)
}

// trimFor returns the last commit that is not held. If its time is lost, it gets the latest that it could have had.
func (s *salvage) trimFor(m *remains, cut uint64) (timeline.Stamp, error) {
	if cut <= m.Trimmed.Last {
		return m.Trimmed, nil
	}
	for _, p := range m.pieces {
		if p.Through > cut {
			next, err := p.commitOf(max(p.From, cut+1))
			return timeline.Stamp{Last: cut, Time: next.Time - 1}, err
		}
	}
	return timeline.Stamp{Last: cut, Time: s.takeMoment()}, nil
}

// keepMarks keeps each producer's last adjacent writes. It takes no counter back: the producer would then repeat
// writes that are there.
func (s *salvage) keepMarks(m *remains, r *Relation) {
	isLost := func(marked Marked) bool {
		return slices.ContainsFunc(m.gaps, func(gap timeline.Span) bool {
			return marked.First <= gap.Through && max(gap.From, m.First()) <= marked.Last && gap.Through >= m.First()
		})
	}
	for _, producer := range m.marks.Keys() {
		mark := m.Mark(producer)
		for mark.Counter()-mark[0].Counter != uint64(len(mark)-1) {
			mark = mark[1:]
		}
		r.marks.Set(producer, grow.Of(mark))
		if i := slices.IndexFunc(mark, isLost); i >= 0 {
			s.lose(m.Name, 0, 0, "the writes of producer %q up to %d count as done, though rows of write %d are lost: "+
				"send lost rows again as new writes", producer, mark.Counter(), mark[i].Counter)
		}
	}
}

func (s *salvage) writeRows(m *remains, r *Relation, last timeline.Stamp) error {
	w := &rowWriter{set: &r.extents, next: r.Reclaimed + 1}
	for _, p := range m.pieces {
		err := p.each(s.ctx, r.Reclaimed, func(run *extent.Run) error {
			if err := w.addBlanks(run.First-1, run.Commits[0]); err != nil {
				return err
			}
			return w.add(run, p.parted, p.cleared)
		})
		if err != nil {
			return err
		}
	}
	if err := w.addBlanks(last.Last, last); err != nil {
		return err
	}
	return w.cut()
}

func (s *salvage) copySideFiles(m *remains, r *Relation) error {
	edit, files := extent.Edit{Set: &r.extents}, slices.Clone(m.residues)
	for _, residue := range m.residues {
		edit.ReplaceResidues(nil, []extent.SegmentRecord{residue.SegmentRecord})
	}
	for _, c := range m.checkpoints {
		edit.AddCheckpoint(c.CheckpointRecord)
		files = append(files, c.Segments...)
	}
	for _, in := range files {
		if err := in.Reader.Copy(s.ctx, s.to); err != nil {
			return err
		}
	}
	return nil
}

// rowWriter gives a set that is being built its rows, in segments.
type rowWriter struct {
	set  *extent.Set
	next uint64         // the sequence number of the next row
	last timeline.Stamp // the commit of the one before

	open    *extent.Writer
	parted  bool
	cleared int
}

func (w *rowWriter) add(run *extent.Run, parted bool, cleared int) error {
	if w.open == nil || w.open.Version != run.Version || w.parted != parted || w.cleared != cleared {
		if err := w.cut(); err != nil {
			return err
		}
		w.open, w.parted, w.cleared = w.set.NewWriter(run.Version, extent.DefaultSizes()), parted, cleared
	}
	w.next, w.last = run.Last()+1, run.Commits[len(run.Commits)-1]
	return w.open.Add(run)
}

// addBlanks adds them through a sequence number. Those past the last commit join the one that follows.
func (w *rowWriter) addBlanks(through uint64, following timeline.Stamp) error {
	const atOnce = 4096
	for w.next <= through {
		v, commit := w.set.VersionOf(w.next), following
		if w.last.Last >= w.next {
			commit = w.last
		}
		end := min(through, commit.Last, w.next+atOnce-1)
		if later := w.set.VersionAfter(v); later != nil {
			end = min(end, later.Since.Last)
		}
		blanks := catalog.TrustedBatch(v.Stored, bytes.Repeat(v.Blank(), int(end-w.next+1)))
		run := &extent.Run{Version: v, Rows: blanks, First: w.next, Commits: []timeline.Stamp{commit}}
		if err := w.add(run, w.parted, w.cleared); err != nil {
			return err
		}
	}
	return nil
}

func (w *rowWriter) cut() error {
	if w.open == nil {
		return nil
	}
	if err := w.open.Cut(); err != nil {
		return err
	}
	for _, record := range w.open.Finished {
		record.Parted, record.Cleared = w.parted, w.cleared
		extent.Edit{Set: w.set}.AddSegment(record, w.open.Version)
	}
	w.open = nil
	return nil
}
