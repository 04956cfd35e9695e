package extent

import (
	"cmp"
	"slices"
	"sort"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages/rows"
)

// Every write to a stream consults its unique indexes, so it cannot scan a segment each time that lacks its part of
// one. Until the sealer has written that part, the first lookup leaves one in memory.

// interimIndex is a segment's rows in order of their hashes.
type interimIndex []interimEntry

type interimEntry struct{ hash, seq uint64 }

func (s *Set) interimIndex(in *Segment, x *catalog.Index) (interimIndex, error) {
	cached, _ := in.interim.Load(x.Generation)
	if index, built := cached.(interimIndex); built {
		return index, nil
	}
	index := make(interimIndex, 0, in.File.Rows)
	err := in.Each(func(run *Run) error {
		for row := range run.Rows.Len() {
			fingerprint := s.Fingerprint(x, run.Version, rows.Encoded(run.Rows, row))
			index = append(index, interimEntry{catalog.HashKey(fingerprint), run.Seq(row)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(index, func(a, b interimEntry) int { return cmp.Compare(a.hash, b.hash) })
	in.interim.Store(x.Generation, index)
	return index, nil
}

func (index interimIndex) find(hashes []uint64, span timeline.Span, limit int) []uint64 {
	var seqs []uint64
	for _, hash := range hashes {
		index = index[sort.Search(len(index), func(i int) bool { return index[i].hash >= hash }):]
		for ; len(index) > 0 && index[0].hash == hash; index = index[1:] {
			seqs = append(seqs, index[0].seq)
		}
	}
	slices.Sort(seqs)
	return limited(Within(seqs, span.From, span.Through), limit)
}
