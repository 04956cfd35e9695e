package journal

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/internal/grow"
	"github.com/leatdb/leat/journal/table"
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

func (s *salvage) reportGaps(m *remains) error {
	for _, gap := range m.gaps {
		if gap.From < m.First() && len(m.Key) > 0 && !m.HasRows() {
			s.lose(m.Name, 0, 0, lostResidues)
		}
		if gap.Through < m.First() {
			continue
		}
		when, err := m.timesAround(gap)
		if err != nil {
			return err
		}
		s.lose(m.Name, max(gap.From, m.First()), gap.Through, "the rows are lost%s; %s", when, otherParts)
		for _, in := range m.extents.Stored {
			if in.First <= gap.From && gap.From <= in.Last() {
				s.lost[len(s.lost)-1].File = path.Join(disk.FolderName, in.File.Files()[0])
			}
		}
	}
	switch {
	case !s.endsOpen(m):
	case m.HasRows():
		s.lose(m.Name, m.head+1, 0, "any changes from here on are lost, so its rows may be out of date; %s", otherParts)
	default:
		s.lose(m.Name, m.head+1, 0, "any rows from here on are lost; %s", otherParts)
	}
	return nil
}

// A transaction has no record of its own, so nothing shows which commits were made with lost ones.
const otherParts = "what their transactions wrote elsewhere is kept"

func (m *remains) timesAround(gap timeline.Span) (text string, err error) {
	for _, p := range m.pieces {
		word, seq := "from", p.Through
		if p.From == gap.Through+1 {
			word, seq = "until", p.From
		} else if p.Through+1 != gap.From {
			continue
		}
		commit, err := p.commitOf(seq)
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf(", %s %s", word, commit.Time.Time().Format(time.RFC3339Nano))
	}
	return text, nil
}

// cutTable returns the sequence number after which a table's changes are kept. A lost change may have been to any
// row, so unless a later checkpoint says what the rows were, the table keeps only those written since.
func (s *salvage) cutTable(m *remains) (cut uint64, err error) {
	cut = m.brokenThrough()
	mayHaveFired := m.Generation() == catalog.TimersGeneration && s.endsOpen(m)
	if mayHaveFired {
		cut = m.head
	}
	if cut == 0 {
		return m.Reclaimed, nil
	}
	later := slices.IndexFunc(m.checkpoints, func(c *extent.Checkpoint) bool { return c.Seq >= cut })
	if later >= 0 && !mayHaveFired {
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
	s.lose(m.Name, 1, cut, "the table lacks the rows that were last written among these changes: those that "+
		"were found may be out of date or deleted, and are in the stream %q", name)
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

// newStream adds one with no key or constraint to the new store, under a name like the one given that is free.
func (s *salvage) newStream(name string, like *messages.Schema, created timeline.Moment) (*Relation, error) {
	d := messages.Definition{Kind: messages.Stream, Columns: like.Columns()}
	for i := range d.Columns {
		c := &d.Columns[i]
		if strings.HasPrefix(c.Name, "_leat_") {
			c.Name = "_salvaged" + c.Name
		}
		c.NotNull, c.Default = false, ""
	}
	name = strings.TrimPrefix(name, "leat_")
	isTaken := func(state *State) bool {
		_, taken := state.names.Get(messages.FoldName(d.Name))
		return taken
	}
	d.Name = name
	for n := 2; isTaken(s.old.state) || isTaken(s.next); n++ {
		d.Name = fmt.Sprintf("%s_%d", name, n)
	}
	s.next.lastGeneration++
	entry, err := catalog.NewEntry(s.next.lastGeneration, catalog.NewRecord(d, created))
	if err != nil {
		return nil, err
	}
	r := newRelation(entry, s.next.files)
	s.next.insert(r)
	return r, nil
}

// adder takes the next rows of a stream.
type adder func(*messages.Batch) error

// keepApart makes a new stream of the rows that fill adds, and returns its name.
func (s *salvage) keepApart(
	name string, like *messages.Schema, fill func(*catalog.Version, adder) error,
) (string, error) {
	r, err := s.newStream(name, like, s.takeMoment())
	if err != nil {
		return "", err
	}
	w := &rowWriter{set: &r.extents, next: 1}
	var waiting []byte
	flush := func() error {
		if len(waiting) == 0 {
			return nil
		}
		run := &extent.Run{Version: r.Version(), Rows: catalog.TrustedBatch(r.Schema(), waiting), First: w.next}
		run.Commits, waiting = []timeline.Stamp{{Last: run.Last(), Time: s.takeMoment()}}, nil
		return cmp.Or(s.ctx.Err(), w.add(run, false, 0))
	}
	err = fill(r.Version(), func(rows *messages.Batch) error {
		if waiting = append(waiting, rows.Bytes()...); len(waiting) < extent.StepBytes {
			return nil
		}
		return flush()
	})
	return r.Name, cmp.Or(err, flush(), w.cut())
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
