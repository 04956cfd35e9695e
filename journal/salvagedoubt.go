package journal

import (
	"cmp"
	"math"
	"path"
	"slices"
	"sort"
	"time"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// findOpenEnds finds the relations that may have had commits after their heads. Runs are numbered in one series, so
// one had none if every run since its last is there, or is known to be another's.
func (s *salvage) findOpenEnds() {
	if !s.incomplete {
		return
	}
	fillsNoGap := func(run damagedRun) bool {
		m := s.remains[run.generation]
		holdsIt := func(gap timeline.Span) bool {
			return gap.From <= run.first && (run.first <= gap.Through || gap.Through == m.head)
		}
		return m == nil || !slices.ContainsFunc(m.gaps, holdsIt)
	}
	ownersKnown := s.onlyDamaged && !slices.ContainsFunc(s.damagedRuns, fillsNoGap)
	for generation, m := range s.remains {
		mayBeLast := func(run damagedRun) bool { return run.generation == generation && run.number > m.lastRun }
		mayBeOwn := func(f *unlistedFile) bool { return m.Spelling(f.Relation) != "" && !f.isDerived() }
		m.open = s.behind || slices.ContainsFunc(s.unlisted, mayBeOwn) ||
			slices.ContainsFunc(s.damagedRuns, mayBeLast) || !ownersKnown && m.lastRun < s.lastMissing
	}
}

// period is the moments from one through another.
type period struct{ from, through timeline.Moment }

const endless timeline.Moment = math.MaxInt64

// note returns what a report adds about rows of the period, which is nothing if they may be of any time.
func (p period) note() string {
	switch {
	case p.from == 0 && p.through == endless:
		return ""
	case p.from == 0:
		return " (committed by " + formatMoment(p.through) + ")"
	case p.through == endless:
		return " (committed at " + formatMoment(p.from) + " or later)"
	case p.from == p.through:
		return " (committed at " + formatMoment(p.from) + ")"
	}
	return " (committed between " + formatMoment(p.from) + " and " + formatMoment(p.through) + ")"
}

func formatMoment(m timeline.Moment) string { return m.Time().Format(time.RFC3339Nano) }

// periodOf returns when the rows of a gap can have been committed.
func (m *remains) periodOf(gap timeline.Span) (period, error) {
	when := period{through: endless}
	if !m.guessed {
		when.from = max(m.Created(), m.Trimmed.Time)
	}
	next := sort.Search(len(m.pieces), func(i int) bool { return m.pieces[i].From > gap.From })
	if next > 0 {
		p := m.pieces[next-1]
		before, err := p.commitOf(p.Through)
		if err != nil {
			return when, err
		}
		when.from = before.Time
		if before.Last == p.Through { // none of that commit is lost
			when.from++
		}
	}
	if next == len(m.pieces) {
		return when, nil
	}
	after, err := m.pieces[next].commitOf(m.pieces[next].From) // it may have begun in the gap
	when.through = after.Time
	return when, err
}

// reportLost reports the rows of a gap, which has no end if its Through is 0.
func (s *salvage) reportLost(m *remains, gap timeline.Span, what string) error {
	when, err := m.periodOf(gap)
	if m.Generation() != catalog.StreamGeneration {
		s.periods = append(s.periods, when)
	}
	s.lose(m.Name, max(gap.From, m.First()), gap.Through, "%s%s", what, when.note())
	return err
}

func (s *salvage) reportGaps(m *remains) error {
	if len(m.gaps) > 0 && m.gaps[0].From < m.First() && len(m.Key) > 0 && !m.HasRows() {
		s.lose(m.Name, 0, 0, lostResidues)
	}
	for _, gap := range m.gaps {
		if gap.Through < m.First() {
			continue
		}
		what := "lost"
		if gap.From == 1 && m.Reclaimed == 0 && m.guessed {
			what = "lost, or trimmed, or sealed under another name or with other columns"
		}
		if err := s.reportLost(m, gap, what); err != nil {
			return err
		}
		for _, in := range m.extents.Stored {
			if in.First <= gap.From && gap.From <= in.Last() {
				s.lost[len(s.lost)-1].File = path.Join(disk.FolderName, in.File.Files()[0])
			}
		}
	}
	if !m.open {
		return nil
	}
	return s.reportLost(m, timeline.Span{From: m.head + 1}, mayHaveGoneOn)
}

const mayHaveGoneOn = "there may have been rows, which would be lost"

// reportEarlier reports that the store is whole, but as a backup would be.
func (s *salvage) reportEarlier(last timeline.Moment) {
	if !s.earlier || s.incomplete {
		return
	}
	s.lose("", 0, 0, "its last transaction may be lost, so the new store is as of %s: repeat any TRIM, DROP or "+
		"ERASE since then", formatMoment(last))
	for _, r := range s.next.relations.Values() {
		if m := s.remains[r.Generation()]; m != nil && r.Derived == nil && !r.Hidden {
			s.lose(r.Name, m.head+1, 0, "%s%s", mayHaveGoneOn, period{last + 1, endless}.note())
		}
	}
}

// reportHalves reports the rows that were committed while others were that are lost. A transaction
// has no record of its own, but its parts have one moment, so no other row can be part of a broken one.
func (s *salvage) reportHalves() error {
	periods := joinPeriods(s.periods)
	for _, r := range s.next.relations.Values() {
		m := s.remains[r.Generation()]
		if m == nil || r.Derived != nil || r.Hidden || r.Generation() == catalog.StreamGeneration {
			continue
		}
		for _, when := range periods {
			before, beforeErr := m.lastAt(when.from - 1)
			last, lastErr := m.lastAt(when.through)
			if err := cmp.Or(beforeErr, lastErr); err != nil {
				return err
			}
			if first := max(before+1, r.First()); first <= last {
				s.lose(r.Name, first, last, "what is kept is as written, but may be part of a transaction whose other "+
					"parts are lost%s", when.note())
			}
		}
	}
	return nil
}

func joinPeriods(all []period) (joined []period) {
	slices.SortFunc(all, func(a, b period) int { return cmp.Compare(a.from, b.from) })
	for _, p := range all {
		if n := len(joined); n > 0 && p.from <= joined[n-1].through {
			joined[n-1].through = max(joined[n-1].through, p.through)
		} else {
			joined = append(joined, p)
		}
	}
	return joined
}

// lastAt returns the last of its rows that was committed by a moment, or 0.
func (m *remains) lastAt(moment timeline.Moment) (seq uint64, failure error) {
	isLater := func(p piece, seq uint64) bool {
		commit, err := p.commitOf(seq)
		failure = cmp.Or(failure, err)
		return commit.Time > moment
	}
	begun := sort.Search(len(m.pieces), func(i int) bool { return isLater(m.pieces[i], m.pieces[i].From) })
	if begun > 0 {
		p := m.pieces[begun-1]
		count := sort.Search(int(p.Through-p.From+1), func(i int) bool { return isLater(p, p.From+uint64(i)) })
		seq = p.From + uint64(count) - 1
	}
	return seq, failure
}

// brokenThrough returns the last sequence number whose effect on a table's or a view's rows is not known, or 0.
func (m *remains) brokenThrough() uint64 {
	if n := len(m.gaps); n > 0 {
		return m.gaps[n-1].Through
	}
	isBase := func(c *extent.Checkpoint) bool { return m.Reclaimed <= c.Seq && c.Seq <= m.Trimmed.Last }
	if slices.ContainsFunc(m.checkpoints, isBase) {
		return 0
	}
	return m.Reclaimed
}

// cutTable returns the sequence number after which a table's changes are kept. A lost change may have been to any
// row, so unless a later checkpoint says what the rows were, the table keeps only those written since.
// If its last changes may be lost, that is none.
func (s *salvage) cutTable(m *remains) (cut uint64, err error) {
	cut = m.brokenThrough()
	if m.open {
		cut = m.head
	}
	if cut == 0 {
		return m.Reclaimed, nil
	}
	later := slices.IndexFunc(m.checkpoints, func(c *extent.Checkpoint) bool { return c.Seq >= cut })
	if later >= 0 && !m.open {
		cut, m.checkpoints = m.checkpoints[later].Seq, m.checkpoints[later:]
		if cut >= m.First() {
			s.lose(m.Name, m.First(), cut, "this history is left out, but no current row is lost with it")
		}
		return cut, nil
	}
	if m.Kind == messages.AttributeTable { // each row is made of all its observations
		cut = m.head
	}
	name, err := s.keepDoubtful(m, cut)
	s.lose(m.Name, 1, cut, "rows last written here are left out, since they may have been changed or deleted: "+
		"those that were found are in the stream %q", name)
	m.emptyAt(cut)
	return cut, err
}

// emptyAt has a table or a view begin with no rows after a sequence number.
func (m *remains) emptyAt(seq uint64) {
	record := extent.CheckpointRecord{Seq: seq, VersionNumber: m.VersionOf(seq).Number, Erased: m.Erased}
	m.checkpoints = []*extent.Checkpoint{{CheckpointRecord: record}}
}

// keepDoubtful makes a stream of the last known rows that were written up to a sequence number, and returns its name.
func (s *salvage) keepDoubtful(m *remains, through uint64) (string, error) {
	base := new(extent.Checkpoint)
	if n := len(m.checkpoints); n > 0 {
		base = m.checkpoints[n-1]
	}
	current, err := m.Table().Restore(base)
	if err != nil {
		return "", err
	}
	err = m.each(s.ctx, base.Seq, func(run *extent.Run) error {
		current = current.After([]*extent.Run{run})
		return nil
	})
	if err != nil {
		return "", err
	}
	return s.keepApart(m.Name+"_doubtful", m.Schema(), func(v *catalog.Version, add adder) (err error) {
		current.Ascend("", func(_ string, row table.Row) bool {
			if row.Seq <= through {
				err = add(catalog.TrustedBatch(v.Stored, row.As(m.Version())))
			}
			return err == nil
		})
		return err
	})
}
