package compact

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// residueWriter writes the last sequence number of each key among trimmed rows. See [extent.ResidueEntry].
type residueWriter struct {
	writer   *extent.Writer
	mostKeys int               // in one file
	small    []*extent.Segment // residues to take into the first file, so that they do not pile up
	absorbed []string          // the names of those that it has taken
	last     map[string]uint64
	hashed   bool // the keys in last are hashes
	holes    timeline.Numbers
}

func newResidueWriter(set *extent.Set, sizes extent.Sizes) *residueWriter {
	sizes.SegmentRows = max(sizes.SegmentRows, sizes.ResidueKeys)
	w := &residueWriter{
		writer:   set.NewUnstampedWriter(extent.ResidueEntry().Version(), sizes),
		mostKeys: sizes.ResidueKeys,
		last:     map[string]uint64{},
		holes:    set.Holes(),
	}
	for _, s := range set.Residues {
		if s.File.Rows <= sizes.ResidueKeys/2 && !s.Hashed {
			w.small = append(w.small, s)
		}
	}
	return w
}

func (w *residueWriter) add(run *extent.Run) error {
	for _, s := range w.small {
		err := s.Each(w.absorb)
		if err == nil {
			w.absorbed = append(w.absorbed, s.File.Name)
		} else if !errors.Is(err, messages.ErrCorrupt) {
			// A damaged one stays as it is, so that those who need it are told. It must not stop sealing.
			return err
		}
	}
	w.small = nil
	run.Version.EachKey(run.Rows, func(row int, key []byte) { w.note(key, run.Seq(row)) })
	return w.flushIfFull()
}

// addHashed takes in the hashes of the keys in a span of a segment. They go to files of their own.
func (w *residueWriter) addHashed(in *extent.Segment, kind catalog.IndexKind, span timeline.Span) error {
	if err := w.flush(); err != nil {
		return err
	}
	w.hashed = true
	defer func() { w.hashed = false }()
	err := in.EachHashedKey(kind, func(key []byte, seq uint64) error {
		if span.From <= seq && seq <= span.Through {
			w.note(key, seq)
		}
		return w.flushIfFull()
	})
	return cmp.Or(w.flush(), err) // even after an error, or the hashes would go to a file of keys
}

func (w *residueWriter) flushIfFull() error {
	if len(w.last) < w.mostKeys {
		return nil
	}
	return w.flush()
}

func (w *residueWriter) absorb(residue *extent.Run) error {
	for row := range residue.Rows.Len() {
		w.note(extent.ResidueRow(residue, row))
	}
	return nil
}

func (w *residueWriter) note(key []byte, seq uint64) {
	if seq > w.last[string(key)] && !w.holes.Has(seq) {
		w.last[string(key)] = seq
	}
}

// flush writes the keys that it has gathered to a file of their own.
func (w *residueWriter) flush() error {
	if len(w.last) == 0 {
		return nil
	}
	var data []byte
	for _, key := range slices.Sorted(maps.Keys(w.last)) {
		data = codec.AppendCell(data, []byte(key))
		data = codec.AppendCell(data, binary.LittleEndian.AppendUint64(nil, w.last[key]))
	}
	clear(w.last)
	before := len(w.writer.Finished)
	if err := addEncoded(w.writer, 1, data); err != nil {
		return err
	}
	err := w.writer.Cut()
	for i := before; i < len(w.writer.Finished); i++ {
		w.writer.Finished[i].Hashed = w.hashed
	}
	return err
}

// addEncoded gives an unstamped writer some encoded rows, numbered from first.
func addEncoded(w *extent.Writer, first uint64, data []byte) error {
	rows := catalog.TrustedBatch(w.Version.Schema, data)
	return w.Add(&extent.Run{Version: w.Version, Rows: rows, First: first, Commits: extent.Unstamped})
}
