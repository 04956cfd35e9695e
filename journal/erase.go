package journal

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/internal/grow"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
)

// ErasedDigest stands in a producer's mark for the digest of a write with erased rows, against which a guess at their
// values could be tested. Any repeat of that write matches it.
const ErasedDigest uint64 = math.MaxUint64

// Files returns the store's files.
func (s *State) Files() *extent.FileStore { return s.files }

// Listing returns the number of the state's listing of files.
func (s *State) Listing() uint64 { return s.listing.Number }

// ErasedAt returns the number of the listing that the last erasure of this opening began, or 0. A state with an
// earlier one may show erased rows.
func (s *State) ErasedAt() uint64 { return s.erasedAt }

// erase applies all the parts of an erasure, with one moment, or refuses them all.
func (t *transition) erase(o *op.Erase) (Result, error) {
	for i, part := range o.Parts {
		r := t.Next.Relation(part.Generation)
		sameRelation := func(other op.Erasure) bool { return other.Generation == part.Generation }
		switch {
		case r == nil:
			return Result{}, errGone
		case t.nextSeq(r) != part.After+1:
			return Result{}, errOutdated
		case r.NameOnly() || part.Generation == catalog.StreamGeneration:
			return Result{}, errMisfit("%q has no rows that can be erased", r.Name)
		case slices.ContainsFunc(o.Parts[:i], sameRelation):
			return Result{}, errMisfit("an erasure has two parts for %q", r.Name)
		case part.Rows.In(timeline.Span{From: 1, Through: part.After}) != part.Rows.Len():
			return Result{}, errMisfit("an erasure names rows that %q never had", r.Name)
		}
	}

	before := t.Next.moment
	for _, part := range o.Parts {
		if !part.Rows.Empty() {
			t.Next.moment = before // so that each takes the same one
			t.eraseRows(t.draft(part.Generation), part.Rows)
		}
	}
	for _, then := range o.Then {
		if _, refusal := t.apply(then); refusal != nil {
			t.discardFilesOf(then)
		}
	}
	return Result{}, nil
}

func (t *transition) eraseRows(d *draft, rows timeline.Numbers) {
	blank := catalog.TrustedBatch(d.Version().Stored, d.Version().Blank())
	erasure := &extent.Erasure{Stamp: t.commit(d, new(op.Append), blank).Stamp, Rows: rows}
	t.editFiles(d).AddErasures(erasure)
	t.Next.erasedAt = t.Next.listing.Number
	t.put(disk.State, erasureKey(d.Generation(), erasure.Last), erasure.Encode())
	t.setEntry(d, d.Changed(func(record *catalog.Record) {
		record.Erased = erasure.Last
		record.ErasedRows += uint64(rows.Len())
	}))
	d.cache, d.shared = new(table.Cache), erasure.Time
	t.eraseDigests(d, rows)
}

// eraseDigests takes the digests from the marks of the writes that may have had some rows.
func (t *transition) eraseDigests(d *draft, rows timeline.Numbers) {
	mayHaveHad := func(m Marked) bool {
		return m.Digest != ErasedDigest && (m.Skipped > 0 || rows.In(timeline.Span{From: m.First, Through: m.Last}) > 0)
	}
	for _, producer := range d.marks.Keys() {
		first := slices.IndexFunc(d.Mark(producer), mayHaveHad)
		if first < 0 {
			continue
		}
		mark := slices.Clone(d.Mark(producer))
		for i := first; i < len(mark); i++ {
			m := &mark[i]
			if mayHaveHad(*m) {
				m.Digest, m.Cleared = ErasedDigest, 0
			}
			m.Preceded = 0 // it covers the earlier writes
			t.put(disk.State, markKey(d.Generation(), producer, m.Counter), m.encode())
		}
		if !d.ownsMarks {
			d.marks, d.ownsMarks = d.marks.Copy(), true
		}
		d.marks.Set(producer, grow.Of(mark))
	}
}

func (t *transition) purge(o *op.Purge) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil || !hasResidues(&r.extents, o.OldResidues) {
		return Result{}, errExtentsChanged
	}
	if o.Purged > r.Erased || o.Wiped > r.Purged {
		return Result{}, errMisfit("the erasures of %q have not got so far", r.Name)
	}
	d := t.draft(o.Generation)
	t.replaceResidues(d, o.OldResidues, o.Residues)
	t.setEntry(d, d.Changed(func(record *catalog.Record) {
		record.Purged, record.Wiped = max(record.Purged, o.Purged), max(record.Wiped, o.Wiped)
	}))
	t.pruneErasures(d)
	return Result{Relation: d.Relation}, nil
}

func (t *transition) pruneErasures(d *draft) {
	for _, erasure := range (extent.Edit{Set: &d.extents}).PruneErasures() {
		t.put(disk.State, erasureKey(d.Generation(), erasure.Last), nil)
	}
}

func (l *loader) loadErasure(generation uint64, key, value []byte, intact bool) {
	var erasure *extent.Erasure
	ok := intact && len(key) == len(erasureKey(0, 0))
	if ok {
		erasure, ok = extent.DecodeErasure(binary.BigEndian.Uint64(key[stateKeyBytes:]), value)
	}
	if !ok {
		l.damagedIn(l.state.Relation(generation), 0, 0, "the record of an erasure is damaged")
	} else if l.owner(generation, disk.State, key) != nil {
		l.erasures[generation] = append(l.erasures[generation], erasure)
	}
}
