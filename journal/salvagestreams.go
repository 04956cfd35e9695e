package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// This file makes the plain streams that a salvage adds, for rows that can join no relation.

// fileStream is one that is made of files alone.
type fileStream struct {
	*remains
	latest *unlistedFile // the first file of its last version
}

// keepUnlisted makes plain streams of the files that no relation took. If no record is lost, those are what a crash
// left, and were never committed.
func (s *salvage) keepUnlisted() (err error) {
	var streams []*fileStream
	for _, f := range s.unlisted {
		erasures := s.erasuresOf(f)
		switch {
		case f.isDerived():
		case !s.incomplete || s.wasDropped(f) || s.isOfNoUse(f):
			s.unread = append(s.unread, f.path())
		case f.Layout.Stamped:
			f.addBlanks(erasures)
			streams, err = s.addToStreams(streams, f)
		case len(erasures) > 0:
			s.lost = append(s.lost, messages.Damage{
				File: f.path(), Relation: f.Relation,
				Problem: "its rows are left out, since they have no numbers, and some may have been erased",
			})
		default:
			err = s.keepUnnumbered(f)
		}
		if err != nil {
			return err
		}
	}
	for _, m := range streams {
		if err := s.arrange(m.remains); err != nil {
			return err
		}
	}
	for _, m := range streams {
		if err := s.keep(m.remains); err != nil {
			return err
		}
	}
	return nil
}

// isOfNoUse reports whether a file is a view's, or may have erased rows of a relation that is known.
func (s *salvage) isOfNoUse(f *unlistedFile) bool {
	owner, _ := s.old.state.Lookup(messages.Target{Name: f.Relation})
	if owner == nil {
		return false
	}
	m := s.remains[owner.Generation()]
	unfinished := m.withheld > 0 || len(m.extents.ErasuresAfter(owner.Wiped)) > 0
	return owner.Kind == messages.View || owner.Wiped < owner.Erased || unfinished
}

func (f *unlistedFile) addBlanks(erasures []*extent.Erasure) {
	for _, erasure := range erasures {
		for seq := range erasure.Rows.Union(timeline.NumbersOf(erasure.Last)).All() {
			if f.span.From <= seq && seq <= f.span.Through {
				f.blanks = append(f.blanks, seq)
			}
		}
	}
}

const onlyFiles = "with no key or constraint; it cannot be known what else there was, and " + mayBeBack

// addToStreams gives a file to the stream whose history it continues, or to a new one. Files come in order.
func (s *salvage) addToStreams(streams []*fileStream, f *unlistedFile) ([]*fileStream, error) {
	for _, m := range streams {
		if m.latest.Relation != f.Relation {
			continue
		}
		if adopted, err := s.continueWith(m, f); adopted || err != nil {
			return streams, err
		}
	}
	name := f.Relation
	if f.Layout.Schema.Index("_leat_op") >= 0 {
		name += "_changes"
	}
	r, err := s.newStream(name, f.Layout.Schema, f.start.Time-1)
	if err != nil {
		return nil, err
	}
	s.lose(f.Relation, 0, 0, "segments with no record are in the stream %q, %s", r.Name, onlyFiles)
	m := &fileStream{&remains{Relation: r, guessed: true, open: true}, f}
	_, err = m.adopt(f, r.Version())
	return append(streams, m), err
}

// continueWith adds a file to a stream, with a new version if a migration can have given it the file's columns.
func (s *salvage) continueWith(m *fileStream, f *unlistedFile) (adopted bool, err error) {
	if f.Fits(m.latest.Layout) {
		return m.adopt(f, m.Version())
	}
	columns, added := m.columnsFor(f)
	overlaps := func(p piece) bool { return p.Through >= f.span.From }
	if columns == nil || slices.ContainsFunc(m.pieces, overlaps) {
		return false, nil
	}
	since := timeline.Stamp{Last: f.span.From - 1, Time: f.start.Time - 1}
	entry, err := m.Migrated(catalog.VersionRecord{Since: since, Columns: columns})
	if err != nil {
		return false, err
	}
	if adopted, err = m.adopt(f, entry.Version()); !adopted {
		return false, err
	}
	m.Entry, m.latest = entry, f
	for _, name := range added {
		s.lose(m.Name, 0, 0, "the column %q was added after row %d, and is NULL up to there: "+
			"any default that it had is lost", name, since.Last)
	}
	return true, nil
}

// columnsFor matches a file's columns with the stream's by their field ids, and names those that are new.
// It returns none if a type has changed in a way that no migration allows.
func (m *fileStream) columnsFor(f *unlistedFile) (columns []catalog.Column, added []string) {
	var lastID catalog.ColumnID
	for _, v := range m.Versions() {
		lastID = max(lastID, slices.Max(v.IDs))
	}
	for i, c := range plainColumns(f.Layout.Schema) {
		position := slices.Index(m.latest.Layout.FieldIDs, f.Layout.FieldIDs[i])
		if position < 0 {
			lastID++
			columns, added = append(columns, catalog.Column{ID: lastID, Column: c}), append(added, c.Name)
			continue
		}
		old := m.Version().Column(position)
		if codec.CheckWidening(c.Type, old.Type) != nil {
			return nil, nil
		}
		columns = append(columns, catalog.Column{ID: old.ID, Column: c})
	}
	return columns, added
}

// keepUnnumbered keeps a bulk commit's file, or a checkpoint's. It may repeat other rows, so it joins no relation.
func (s *salvage) keepUnnumbered(f *unlistedFile) error {
	name, err := s.keepApart(f.Relation+"_unnumbered", f.Layout.Schema, func(v *catalog.Version, add adder) error {
		return f.piece(v).each(s.ctx, 0, func(run *extent.Run) error { return add(run.Rows) })
	})
	problem := "its rows have no numbers, and may be repeats or never committed: they are in the stream %q, %s"
	s.lost = append(s.lost, messages.Damage{
		File: f.path(), Relation: f.Relation, Problem: fmt.Sprintf(problem, name, onlyFiles),
	})
	return err
}

// plainColumns returns those of a schema with no constraint, and with names that a user's may have.
func plainColumns(like *messages.Schema) []messages.Column {
	columns := like.Columns()
	for i := range columns {
		c := &columns[i]
		if strings.HasPrefix(c.Name, "_leat_") {
			c.Name = "_salvaged" + c.Name
		}
		c.NotNull, c.Default = false, ""
	}
	return columns
}

// newStream adds one with no key or constraint to the new store, under a name like the one given that is free.
func (s *salvage) newStream(name string, like *messages.Schema, created timeline.Moment) (*Relation, error) {
	d := messages.Definition{Kind: messages.Stream, Columns: plainColumns(like)}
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
	record := catalog.NewRecord(d, created)
	record.FirstEpoch = s.epoch
	entry, err := catalog.NewEntry(s.next.lastGeneration, record)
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
