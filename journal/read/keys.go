package read

import (
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
)

// LastSeq returns the last sequence number of an encoded routing key, or 0 if it was never written. In a
// relation that keeps no trimmed keys it is also 0 once the key's rows are trimmed, whether or not files have them.
func LastSeq(set *extent.Set, key string) (uint64, error) {
	s := KeySelector(set.Entry, key)
	var last uint64
	run, err := lastMatch(set, nil, s)
	if err != nil {
		return 0, err
	}
	if run != nil {
		last = run.First
	}
	for _, in := range slices.Backward(set.Stored) {
		if in.First <= last {
			break
		}
		if run, err = lastMatch(set, in, s); err != nil {
			return 0, err
		}
		if run != nil {
			last = run.First
		}
	}
	switch {
	case !set.KeepsTrimmedKeys() && last <= set.Trimmed.Last:
		return 0, nil
	case last > 0:
		return last, nil
	}
	return lastTrimmedSeq(set, key)
}

func lastTrimmedSeq(set *extent.Set, key string) (last uint64, err error) {
	if len(set.Residues) == 0 {
		return 0, nil
	}
	residue := extent.ResidueEntry()
	selectorOf := func(key []byte) *Selector {
		return KeySelector(residue, string(residue.Version().Key.AppendCells(nil, key)))
	}
	plain := selectorOf([]byte(key))
	for _, in := range set.Residues {
		s := plain
		if in.Hashed {
			s = selectorOf(hashedKey(set, key))
		}
		run, err := lastMatch(set, in, s)
		if err != nil {
			return 0, err
		}
		if run == nil {
			continue
		}
		if _, seq := extent.ResidueRow(run, 0); !set.Holes().Has(seq) {
			last = max(last, seq)
		}
	}
	return last, nil
}

// hashedKey returns what stands for a routing key in the residue of a damaged segment.
func hashedKey(set *extent.Set, key string) []byte {
	return extent.HashedKey(KeySelector(set.Entry, key).lookup.Hashes[0])
}

// Keys returns the encoded routing keys that it is limited to, or nil. The slice is shared.
func (s *Selector) Keys() []string { return s.keys }

// KeySelector returns the selector of some sorted, encoded routing keys, or with none that of every row.
func KeySelector(e *catalog.Entry, keys ...string) *Selector {
	return &Selector{keys: keys, access: access{lookup: lookupOf(e.KeyIndex(), keys)}}
}

// lastMatch returns the last row that a selector with a lookup matches, in a segment or, if that is nil, in the tail.
func lastMatch(set *extent.Set, in *extent.Segment, s *Selector) (*extent.Run, error) {
	span := timeline.Span{From: 1, Through: set.Head.Last}
	if in != nil {
		span = timeline.Span{From: in.First, Through: in.Last()}
	}
	var holes timeline.Numbers
	if in == nil || in.Version != extent.ResidueEntry().Version() { // a residue's rows have no sequence numbers
		holes = set.Holes()
	}
	for span.From <= span.Through {
		last, err := set.Candidates(in, s.lookup, span, -1)
		if err != nil || len(last) == 0 {
			return nil, err
		}
		span.Through = last[0] - 1 // for if it is erased, or another key has the same hash
		if holes.Has(last[0]) {
			continue
		}
		run, err := set.Pick(in, last, extent.StepBytes)
		if err != nil || s.Apply(run) != nil {
			return run, err
		}
	}
	return nil, nil
}

// Holds returns which of some identity keys a relation has a row for. It may add others that it has.
func Holds(set *extent.Set, ids []identity.ID) (map[identity.ID]bool, error) {
	held := map[identity.ID]bool{}
	if len(ids) == 0 || set.First() > set.Head.Last {
		return held, nil
	}
	hashes := make([]uint64, len(ids))
	for i, id := range ids {
		hashes[i] = catalog.HashID(id)
	}
	s := &Selector{access: access{lookup: extent.NewLookup(catalog.ByIdentity, hashes)}}
	for r := newReader(set, s, set.First(), set.Head.Last); !r.done(); {
		run, err := r.step()
		if err != nil {
			return nil, err
		}
		if run == nil {
			continue
		}
		for _, id := range run.Identified().IDs {
			held[id] = true
		}
	}
	return held, nil
}
