package extent

import (
	"slices"
	"sync"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages/rows"
)

// Lookup asks an index which rows may have one of some hashes.
type Lookup struct {
	Kind   catalog.IndexKind
	Index  *catalog.Index // if set, in place of Kind
	Hashes []uint64       // sorted and distinct; nil if no index is to be used
	// Fallback, if set, is for the segments that do not have Index yet.
	Fallback *Lookup
}

// NewLookup returns a lookup in a built-in index. It keeps hashes.
func NewLookup(kind catalog.IndexKind, hashes []uint64) Lookup {
	slices.Sort(hashes)
	return Lookup{Kind: kind, Hashes: slices.Compact(hashes)}
}

// Serves reports whether an index answers the lookup in a segment or, if that is nil, in the tail.
func (l Lookup) Serves(in *Segment) bool {
	everywhere := l.Index == nil || l.Index.Unique || l.Fallback != nil
	return l.Hashes != nil && (in == nil || everywhere || in.Index(l.Index.Generation) != nil)
}

// Candidates returns the rising sequence numbers that an index proposes, in a span of a segment or, if that
// is nil, of the tail. It gives the first limit of them or, if limit is negative, the last.
func (s *Set) Candidates(in *Segment, l Lookup, span timeline.Span, limit int) ([]uint64, error) {
	switch {
	case in == nil:
		return s.tailIndex.find(s.Entry, s.Tail(), l, span, limit), nil
	case l.Index != nil && l.Index.Unique && in.Index(l.Index.Generation) == nil:
		interim, err := s.interimIndex(in, l.Index)
		return interim.find(l.Hashes, span, limit), err
	case l.Index != nil && in.Index(l.Index.Generation) == nil:
		return in.find(*l.Fallback, span, limit)
	case l.Index != nil:
		return in.Index(l.Index.Generation).find(Lookup{Kind: catalog.ByKey, Hashes: l.Hashes}, span, limit)
	}
	return in.find(l, span, limit)
}

func (s *Segment) find(l Lookup, span timeline.Span, limit int) ([]uint64, error) {
	start, end := s.row(span.From), s.row(span.Through)+1
	rows, err := s.Reader.Find(slices.Index(s.Version.Indexes, l.Kind), l.Hashes, start, end, limit)
	if err != nil {
		return nil, err
	}
	if byOldKey := slices.Index(s.Version.Indexes, catalog.ByOldKey); byOldKey >= 0 {
		more, err := s.Reader.Find(byOldKey, l.Hashes, start, end, limit)
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
		slices.Sort(rows)
		rows = limited(slices.Compact(rows), limit)
	}
	seqs := make([]uint64, len(rows))
	for i, row := range rows {
		seqs[i] = s.First + uint64(row)
	}
	return seqs, nil
}

// tailIndex finds a tail's rows by hash. Successive sets of a relation share one, for as long as
// their tails only grow. The reader who needs it extends it, so writers pay nothing for it.
type tailIndex struct {
	mu       sync.Mutex
	postings map[postingsKey]*postings
}

type postingsKey struct {
	kind  catalog.IndexKind
	index uint64 // the generation of a [catalog.Index], or 0
}

// postings holds the sequence numbers of each hash, rising. Most identities have one, which costs no allocation.
type postings struct {
	through uint64
	first   map[uint64]uint64
	later   map[uint64][]uint64
}

func (x *tailIndex) find(e *catalog.Entry, tail []*Run, l Lookup, span timeline.Span, limit int) []uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.postingsFor(l)
	for _, run := range tail[runIndex(tail, p.through+1):] {
		p.add(e, l, run)
	}
	var seqs []uint64
	for _, hash := range l.Hashes {
		if first, ok := p.first[hash]; ok && span.From <= first && first <= span.Through {
			seqs = append(seqs, first)
		}
		seqs = append(seqs, limited(Within(p.later[hash], span.From, span.Through), limit)...)
	}
	slices.Sort(seqs)
	return limited(slices.Compact(seqs), limit)
}

func (x *tailIndex) postingsFor(l Lookup) *postings {
	key := postingsKey{kind: l.Kind}
	if l.Index != nil {
		key.index = l.Index.Generation
	}
	if x.postings == nil {
		x.postings = map[postingsKey]*postings{}
	}
	if x.postings[key] == nil {
		x.postings[key] = &postings{first: map[uint64]uint64{}, later: map[uint64][]uint64{}}
	}
	return x.postings[key]
}

func (p *postings) add(e *catalog.Entry, l Lookup, run *Run) {
	add := func(row int, hash uint64) {
		if _, seen := p.first[hash]; seen {
			p.later[hash] = append(p.later[hash], run.Seq(row))
		} else {
			p.first[hash] = run.Seq(row)
		}
	}
	switch {
	case l.Index != nil:
		for row := range run.Rows.Len() {
			add(row, catalog.HashKey(e.Fingerprint(l.Index, run.Version, rows.Encoded(run.Rows, row))))
		}
	case l.Kind == catalog.ByIdentity:
		for row, id := range run.Identified().IDs {
			add(row, catalog.HashID(id))
		}
	default:
		run.Version.EachKey(run.Rows, func(row int, key []byte) { add(row, catalog.HashKey(key)) })
	}
	p.through = run.Last()
}

// Within returns the part of some rising numbers that is from one through another.
func Within(seqs []uint64, from, through uint64) []uint64 {
	i, _ := slices.BinarySearch(seqs, from)
	j, _ := slices.BinarySearch(seqs, through+1)
	return seqs[i:max(i, j)]
}

// limited returns the first limit values or, if limit is negative, the last.
func limited[T any](values []T, limit int) []T {
	if limit < 0 {
		return values[max(len(values)+limit, 0):]
	}
	return values[:min(len(values), limit)]
}
