package journal

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// A residue is a segment that has, for keys whose rows were trimmed, each one's last
// sequence number. So a trimmed key never looks new. A key is in each file at most once.
var residueShape = sync.OnceValue(func() *shape {
	return constantShape([]string{"key"},
		messages.Column{Name: "key", Type: messages.Type{Kind: messages.KindBlob}, NotNull: true},
		messages.Column{Name: "last", Type: messages.Type{Kind: messages.KindBigInt}, NotNull: true})
})

func residueKey(generation uint64, name string) []byte {
	return append(stateKey(residueRecord, generation), name...)
}

func (r *Relation) lastTrimmedSeq(key string) (last uint64, err error) {
	if len(r.residue) == 0 {
		return 0, nil
	}
	s := residueShape().keySelector(string(residueShape().Version().Key.AppendCells(nil, []byte(key))))
	for _, in := range r.residue {
		if run, err := r.lastMatch(in, s); err != nil {
			return 0, err
		} else if run != nil {
			last = max(last, binary.LittleEndian.Uint64(run.Rows.Cell(0, 1)))
		}
	}
	return last, nil
}

type residueWriter struct {
	stage    *stage
	small    []*Segment // residues to take into the first file, so that they do not pile up
	absorbed []string
	last     map[string]uint64
}

func (r *Relation) newResidueWriter(sizes Sizes) *residueWriter {
	sizes.SegmentRows = max(sizes.SegmentRows, sizes.ResidueKeys)
	w := &residueWriter{stage: r.newStage(sizes, residueShape().Version(), true), last: map[string]uint64{}}
	for _, s := range r.residue {
		if s.File.Rows <= sizes.ResidueKeys/2 {
			w.small = append(w.small, s)
		}
	}
	return w
}

func (w *residueWriter) add(run *Run) error {
	for ; len(w.small) > 0; w.small = w.small[1:] {
		// A damaged one stays as it is, for those who need it to be told. It must not stop sealing.
		if err := w.absorb(w.small[0]); err == nil {
			w.absorbed = append(w.absorbed, w.small[0].File.Name)
		} else if !errors.Is(err, messages.ErrCorrupt) {
			return err
		}
	}
	run.Values(byRoutingKey, func(row int, key []byte) { w.last[string(key)] = run.Seq(row) })
	if len(w.last) < w.stage.sizes.ResidueKeys {
		return nil
	}
	return w.flush()
}

func (w *residueWriter) absorb(s *Segment) error {
	return s.each(func(run *Run) error {
		for row := range run.Rows.Len() {
			key := string(run.Rows.Cell(row, 0))
			w.last[key] = max(w.last[key], binary.LittleEndian.Uint64(run.Rows.Cell(row, 1)))
		}
		return nil
	})
}

func (w *residueWriter) flush() error {
	if len(w.last) == 0 {
		return nil
	}
	v := w.stage.version
	b := messages.NewBuilder(v.Schema, unlimited)
	for _, key := range slices.Sorted(maps.Keys(w.last)) {
		if err := b.AppendCells([]byte(key), binary.LittleEndian.AppendUint64(nil, w.last[key])); err != nil {
			return err
		}
	}
	clear(w.last)
	if err := w.stage.add(&Run{Version: v, Rows: b.Batch(), First: 1, Commits: unstamped}); err != nil {
		return err
	}
	return w.stage.cut()
}

func (t *transaction) replaceResidue(d *draft, absorbed []string, added []segmentEntry) {
	d.residue = slices.DeleteFunc(slices.Clone(d.residue), func(s *Segment) bool {
		gone := slices.Contains(absorbed, s.File.Name)
		if gone {
			t.unlist(d, s)
			t.put(disk.State, residueKey(d.generation, s.File.Name), nil)
		}
		return gone
	})
	for _, e := range added {
		d.residue = append(d.residue, t.open(d, e, residueShape().Version()))
		t.put(disk.State, residueKey(d.generation, e.File.Name), e.encode())
	}
}
