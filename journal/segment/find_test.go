package segment

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages/rows"
)

// indexing returns an unfinished segment with one index of these hashes.
func indexing(files disk.Files, hashes []uint64) *Writer {
	layout := plainLayout(schemaOf("a BOOLEAN"))
	layout.Indexes = 1
	row := batchOf(layout.Schema, 1, func(int) []any { return []any{nil} })
	w := NewWriter(files, "s", layout, Sizes{}, "events")
	must(0, w.Write(Rows{Batch: rows.Pick(row, make([]int, len(hashes))), Hashes: [][]uint64{hashes}}))
	return w
}

func indexed(files *memory, hashes []uint64) *Reader {
	w := indexing(files, hashes)
	return Open(files, NewCache(1<<20), w.layout, must(w.Finish()))
}

func TestFindAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		values := []uint64{0, math.MaxUint64, 1 << rowBits, 1<<rowBits + 1}
		for range rapid.SampledFrom([]int{0, 30, 3000}).Draw(t, "values") {
			values = append(values, random.Uint64()>>random.IntN(2)>>(20*random.IntN(2)))
		}
		sizes := []int{1, 20, blockEntries, blockEntries + 1, 6000, 2*batchEntries + 1}
		hashes := make([]uint64, rapid.SampledFrom(sizes).Draw(t, "rows"))
		for i := range hashes {
			hashes[i] = values[random.IntN(1+random.IntN(len(values)))]
		}
		r := indexed(newMemory(), hashes)
		for range 20 {
			asked, wanted := []uint64{random.Uint64()}, map[uint64]bool{}
			for range 1 << random.IntN(10) {
				asked = append(asked, values[random.IntN(len(values))])
			}
			slices.Sort(asked)
			for _, hash := range asked {
				wanted[hash>>rowBits] = true
			}
			from, to := random.IntN(len(hashes))*random.IntN(2), random.IntN(2*len(hashes)+1)
			unwanted := func(row int) bool { return !wanted[hashes[row]>>rowBits] }
			want := slices.DeleteFunc(count(from, min(to, len(hashes))), unwanted)
			limit := []int{0, 1, -1, 5, -5, 300, -300, math.MaxInt, math.MinInt}[random.IntN(9)]
			if limit < 0 {
				want = want[max(0, len(want)+limit):]
			} else {
				want = want[:min(limit, len(want))]
			}
			if got := must(r.Find(0, slices.Compact(asked), from, to, limit)); !slices.Equal(got, want) {
				t.Fatalf("in [%d, %d) with the limit %d, found %v, want %v", from, to, limit, got, want)
			}
		}
	})
}

func TestFindReadsLittleOfAFullSegmentWithOneCommonHash(t *testing.T) {
	const common = 0xabcd << 48
	hashes, random := make([]uint64, MaxRows), rand.New(rand.NewPCG(1, 2))
	for i := 0; i < MaxRows; i += 2 {
		hashes[i], hashes[i+1] = random.Uint64(), common
	}
	files, reads := newMemory(), 0
	r := indexed(files, hashes)
	files.before = func(string) error { reads++; return nil }
	if got := must(r.Find(0, []uint64{common}, 0, MaxRows, -2)); !slices.Equal(got, []int{MaxRows - 3, MaxRows - 1}) {
		t.Fatalf("the last two rows are %v", got)
	}
	got := must(r.Find(0, []uint64{common}, 1_000_000, MaxRows, 2))
	if !slices.Equal(got, []int{1_000_001, 1_000_003}) {
		t.Fatalf("two rows from the middle are %v", got)
	}
	if reads > 9 {
		t.Fatalf("finding four rows took %d reads", reads)
	}
}
