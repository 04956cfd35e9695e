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
	"github.com/leatdb/leat/messages"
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

// Erasure returns the part of an erasure that takes some rows from a relation, and whether it is needed. It may be with
// no rows: nobody can test those that a trim has taken from the files, but a view's history may still have them.
func (s *State) Erasure(r *Relation, rows timeline.Numbers) (part op.Erasure, needed bool) {
	isItsView := func(reader *Relation) bool {
		return reader.Kind == messages.View && slices.Contains(reader.Derived.Sources, r.Generation())
	}
	needed = !rows.Empty() || r.extents.Reclaimed > 0 && slices.ContainsFunc(s.Dependents(r.Generation()), isItsView)
	return op.Erasure{Generation: r.Generation(), After: r.Head(), Rows: rows}, needed
}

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
		t.Next.moment = before // so that each takes the same one
		t.eraseRows(t.draft(part.Generation), part.Rows)
	}
	t.eraseDigests(o.Parts)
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
}

// eraseDigests takes the digests from the marks of all the writes that may have had erased rows.
func (t *transition) eraseDigests(parts []op.Erasure) {
	var erasedFrom RelationBits
	for _, part := range parts {
		erasedFrom |= bitOf(part.Generation)
		r := t.Next.Relation(part.Generation)
		t.eraseDigestsOf(r, func(m Marked) bool {
			// The rows that were skipped, left to a timer or trimmed have no numbers here to compare.
			untraceable := m.Skipped > 0 || m.First <= r.extents.Reclaimed
			return untraceable || part.Rows.In(timeline.Span{From: m.First, Through: m.Last}) > 0
		})
	}
	for _, generation := range t.Next.Generations() {
		t.eraseDigestsOf(t.Next.Relation(generation), func(m Marked) bool { return m.Together&erasedFrom != 0 })
	}
}

func (t *transition) eraseDigestsOf(r *Relation, chosen func(Marked) bool) {
	mayHaveHad := func(m Marked) bool { return m.Digest != ErasedDigest && chosen(m) }
	for _, producer := range r.marks.Keys() {
		first := slices.IndexFunc(r.Mark(producer), mayHaveHad)
		if first < 0 {
			continue
		}
		d := t.draft(r.Generation())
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
	if o.Purged > r.Purged {
		t.noteErased()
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
