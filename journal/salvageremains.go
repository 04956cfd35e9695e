package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// piece is adjacent rows that are whole.
type piece struct {
	timeline.Span
	read    func(from, through uint64) (*extent.Run, error) // returns the first one or more
	parted  bool                                            // these are as in an [extent.SegmentRecord]
	cleared int
}

func (p piece) commitOf(seq uint64) (timeline.Stamp, error) {
	run, err := p.read(seq, seq)
	if err != nil {
		return timeline.Stamp{}, err
	}
	return run.Commits[0], nil
}

func (p piece) each(ctx context.Context, after uint64, visit func(*extent.Run) error) error {
	for next := max(p.From, after+1); next <= p.Through; {
		run, err := p.read(next, p.Through)
		if err != nil {
			return err
		}
		if err := cmp.Or(ctx.Err(), visit(run)); err != nil {
			return err
		}
		next = run.Last() + 1
	}
	return nil
}

// remains is what is left of a relation.
type remains struct {
	*Relation
	pieces []piece         // once it is arranged, in order and with no overlap
	gaps   []timeline.Span // what those lack, from the first row that was stored
	head   uint64          // the highest number that it is known to have reached
	blanks []uint64        // the holes that no record of an erasure names

	checkpoints []*extent.Checkpoint // those that are whole
	residues    []*extent.Segment    // likewise
	lastRun     uint64               // the number of its last run that is whole
	hasProgress bool
	// unsure is set if the record of an erasure may be missing, or its catalog entry does not know of one.
	unsure bool
	// withheld is the last of the rows that are left out since some were erased, and nothing says which. It may be 0.
	withheld uint64
	guessed  bool // its catalog entry is not the one that was stored
	open     bool // it may have had commits after its head
}

// each visits the rows after a sequence number, without those in holes.
func (m *remains) each(ctx context.Context, after uint64, visit func(*extent.Run) error) error {
	holes := m.extents
	if len(m.blanks) > 0 {
		unnamed := &extent.Erasure{Stamp: timeline.Stamp{Last: m.head + 1}, Rows: timeline.NumbersOf(m.blanks...)}
		extent.Edit{Set: &holes}.AddErasures(unnamed)
	}
	for _, p := range m.pieces {
		err := p.each(ctx, after, func(run *extent.Run) error {
			if run = holes.WithoutHoles(run); run == nil {
				return nil
			}
			return visit(run)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// findRemains finds those of every relation. leat_catalog comes first, since it may say what the others are.
func (s *salvage) findRemains() error {
	if err := s.examineUnlisted(); err != nil {
		return err
	}
	state := s.old.state
	if state.Relation(catalog.StreamGeneration) == nil {
		entry, err := catalog.NewEntry(catalog.StreamGeneration, catalog.NewRecord(catalog.StreamDefinition(), 0))
		if err != nil {
			return err
		}
		state.insert(newRelation(entry, state.files))
	}
	if err := s.survey(state.Relation(catalog.StreamGeneration), false); err != nil {
		return err
	}
	var recovered []uint64
	if s.incomplete {
		s.lose("", 0, 0, "some records are lost or out of date. A relation may be missing with no other trace. "+
			"Producers' marks, subscriptions and the last numbers of trimmed keys may be behind, "+
			"so a write or a delivery may be repeated")
		var err error
		if recovered, err = s.recoverEntries(s.remains[catalog.StreamGeneration]); err != nil {
			return err
		}
	}
	for generation := range s.records {
		s.sawGeneration(generation)
	}
	for _, r := range state.relations.Values()[1:] {
		guessed := slices.Contains(recovered, r.Generation()) || s.incomplete && r.Entry == catalog.TimersEntry()
		if err := s.survey(r, guessed); err != nil {
			return err
		}
	}
	for _, r := range state.relations.Values() {
		s.noteReach(r)
	}
	s.findOpenEnds()
	return nil
}

// noteReach takes a derived relation's progress as proof of how far its sources had got.
func (s *salvage) noteReach(r *Relation) {
	if r.Derived == nil {
		return
	}
	reach := func(generation, seq uint64) {
		if m := s.remains[generation]; m != nil {
			m.reach(seq)
		}
	}
	for i := range min(len(r.progress.Covered), len(r.Derived.Sources)) {
		reach(r.Derived.Sources[i], r.progress.Covered[i].Last)
	}
	reach(r.Derived.Parked, r.progress.Shared.RetryThrough)
}

// reach notes that an arranged relation had a sequence number.
func (m *remains) reach(seq uint64) {
	if seq <= m.head {
		return
	}
	if n := len(m.gaps); n > 0 && m.gaps[n-1].Through == m.head {
		m.gaps[n-1].Through = seq
	} else {
		m.gaps = append(m.gaps, timeline.Span{From: m.head + 1, Through: seq})
	}
	m.head = seq
}

// survey finds a relation's remains. guessed is set if its entry may not say what was trimmed and erased.
func (s *salvage) survey(r *Relation, guessed bool) error {
	m, generation := &remains{Relation: r, guessed: guessed}, r.Generation()
	s.remains[generation] = m
	s.sawGeneration(generation)
	if trimmed := s.trims[generation]; trimmed.Last > r.Trimmed.Last {
		r.Entry = r.Changed(func(record *catalog.Record) { record.Trimmed = trimmed })
	}
	s.sawMoment(max(r.Version().Since.Time, r.Trimmed.Time))
	for _, record := range s.records[generation] {
		if record.Bucket == disk.State {
			s.old.loadStateRecord(record.Key, record.Value, true)
			m.hasProgress = m.hasProgress || record.Key[0] == progressRecord
		}
	}
	s.old.finishMarks(r)
	erasures := s.old.erasures[generation]
	slices.SortFunc(erasures, func(a, b *extent.Erasure) int { return cmp.Compare(a.Last, b.Last) })
	extent.Edit{Set: &r.extents}.AddErasures(erasures...)
	var named uint64
	for _, erasure := range erasures {
		if !slices.Contains(r.Losses, erasure.Last) {
			named += uint64(erasure.Rows.Len())
		}
	}
	m.unsure = s.incomplete && (guessed || named != r.ErasedRows)
	if m.unsure && m.Wiped < m.Erased {
		m.withheld = m.Erased
	}
	m.unsure = m.unsure || len(r.extents.ErasuresAfter(r.Erased)) > 0

	for _, record := range s.old.segments[generation] {
		if err := s.addSegment(m, record); err != nil {
			return err
		}
	}
	s.addRuns(m)
	if err := cmp.Or(s.adoptUnlisted(m), s.checkSideFiles(m)); err != nil {
		return err
	}
	return s.arrange(m)
}

// addSegment adds the stripes of a segment that are whole.
func (s *salvage) addSegment(m *remains, record extent.SegmentRecord) error {
	extent.Edit{Set: &m.extents}.AddSegment(record, m.Versions()[record.VersionNumber])
	in := m.extents.Stored[len(m.extents.Stored)-1]
	read := func(from, through uint64) (*extent.Run, error) { return in.Read(from, through, extent.StepBytes) }
	m.head = max(m.head, record.Last(), record.End.Last)
	added := len(m.pieces)
	return in.Reader.Survey(s.ctx, func(first, end int, seqs []uint64) {
		span := timeline.Span{From: in.First + uint64(first), Through: in.First + uint64(end) - 1}
		if last := len(m.pieces) - 1; last >= added && m.pieces[last].Through+1 == span.From {
			m.pieces[last].Through = span.Through
		} else {
			m.pieces = append(m.pieces, piece{span, read, in.Parted, in.Cleared})
		}
		for i, seq := range seqs {
			if seq == 0 {
				m.addBlank(span.From + uint64(i))
			}
		}
	})
}

func (m *remains) addBlank(seq uint64) {
	if !m.extents.Holes().Has(seq) {
		m.blanks = append(m.blanks, seq)
	}
}

// addRuns adds the dead runs too, which may have the rows of a damaged segment.
func (s *salvage) addRuns(m *remains) {
	for _, record := range s.records[m.Generation()] {
		if record.Bucket != disk.Log {
			continue
		}
		number, _, first, _ := decodeRunKey(record.Key)
		run, err := extent.DecodeRun(m.Entry, first, record.Value)
		if err != nil { // its columns are later than the entry
			m.head, m.lastRun, s.behind = max(m.head, first), 0, true
			continue
		}
		read := func(from, through uint64) (*extent.Run, error) { return run.Slice(from, through), nil }
		m.pieces = append(m.pieces, piece{Span: timeline.Span{From: first, Through: run.Last()}, read: read})
		m.lastRun = max(m.lastRun, number)
		if m.unsure {
			s.findErasures(m, run)
		}
	}
}

// findErasures makes a hole of each commit of a run that looks like an erasure's own, which is one blank row.
func (s *salvage) findErasures(m *remains, run *extent.Run) {
	blank, previous := run.Version.Blank(), run.First-1
	for _, c := range run.Commits {
		mayBe := c.Last == previous+1 && (m.guessed || c.Last <= m.Erased) && !m.extents.Holes().Has(c.Last)
		if mayBe && bytes.Equal(rows.Encoded(run.Rows, int(c.Last-run.First)), blank) {
			m.addBlank(c.Last)
			s.lose(m.Name, c.Last, c.Last, "the row is blank, and is taken for an erasure whose record is lost")
			if m.guessed { // nothing shows that it had finished
				m.withheld = max(m.withheld, c.Last)
			}
		}
		previous = c.Last
	}
}

// checkSideFiles finds the checkpoints and residues that are whole.
func (s *salvage) checkSideFiles(m *remains) (failure error) {
	damaged := func(in *extent.Segment) bool {
		err := cmp.Or(in.Reader.Check(s.ctx), in.Reader.CheckIndex(s.ctx))
		if !errors.Is(err, messages.ErrCorrupt) {
			failure = cmp.Or(failure, err)
		}
		return err != nil || m.withheld > 0
	}
	m.checkpoints = slices.DeleteFunc(slices.Clone(m.extents.Checkpoints), func(c *extent.Checkpoint) bool {
		return slices.ContainsFunc(c.Segments, damaged)
	})
	m.residues = slices.DeleteFunc(slices.Clone(m.extents.Residues), damaged)
	if len(m.residues) < len(m.extents.Residues) {
		s.lose(m.Name, 0, 0, lostResidues)
	}
	return failure
}

const lostResidues = "the last sequence numbers of trimmed keys may be lost, so those keys may look new"

// arrange puts the pieces in order, and finds the gaps.
func (s *salvage) arrange(m *remains) error {
	reached := max(m.head, m.Trimmed.Last, m.Erased, m.withheld, m.Version().Since.Last)
	found := m.pieces
	if m.withheld >= m.First() {
		s.lose(m.Name, m.First(), m.withheld, "left out, since rows may have been erased and no record says which")
	}
	slices.SortStableFunc(found, func(a, b piece) int { return cmp.Compare(a.From, b.From) })
	m.pieces, m.head = nil, m.Reclaimed
	for _, p := range found {
		if p.From = max(p.From, m.head+1, m.withheld+1); p.From > p.Through {
			continue
		}
		end, err := p.commitOf(p.Through)
		if err != nil {
			return err
		}
		s.sawMoment(end.Time)
		m.reach(p.From - 1)
		m.pieces, m.head, reached = append(m.pieces, p), p.Through, max(reached, end.Last)
	}
	isNext := func(run damagedRun) bool { return run.generation == m.Generation() && run.first == m.head+1 }
	if slices.ContainsFunc(s.damagedRuns, isNext) {
		reached = max(reached, m.head+1)
	}
	for _, producer := range m.marks.Keys() {
		for _, marked := range m.Mark(producer) {
			reached = max(reached, marked.Last)
		}
	}
	for _, c := range m.extents.Checkpoints {
		reached = max(reached, c.Seq)
	}
	for _, erasure := range m.extents.ErasuresAfter(0) {
		reached = max(reached, erasure.Last)
	}
	m.reach(reached)
	return nil
}
