package timeline

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNumbersAgreeWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		span := Span{From: 1 + random.Uint64N(300), Through: random.Uint64N(300)}
		list := make([]uint64, 1+random.IntN(100))
		for i := range list {
			list[i] = 1 + random.Uint64N(600)
		}
		set, ok := DecodeNumbers(NumbersOf(list...).Union(NumbersIn(span)).Append(nil))
		for seq := span.From; seq <= span.Through; seq++ {
			list = append(list, seq)
		}
		list = slices.Compact(slices.Sorted(slices.Values(list)))
		var spanned []uint64
		for s := range set.Spans() {
			spanned = slices.AppendSeq(spanned, NumbersIn(s).All())
			if set.Has(s.From-1) || set.Has(s.Through+1) || set.In(s) != int(s.Through-s.From+1) {
				t.Fatalf("%v is not a whole stretch of %v", s, list)
			}
		}
		bounds := Span{From: list[0], Through: list[len(list)-1]}
		if !ok || !slices.Equal(spanned, list) || set.Len() != len(list) || set.Bounds() != bounds {
			t.Fatalf("the set of %v has %v", list, spanned)
		}
	}
}

func TestScatteredNumbersAreStoredInFewBytes(t *testing.T) {
	const rows = 1 << 20
	for _, step := range []uint64{1, 2, 10, 1000} {
		var list []uint64
		for seq := uint64(1); seq <= rows; seq += step {
			list = append(list, seq)
		}
		if size := len(NumbersOf(list...).Append(nil)); size > min(3*len(list), rows/6) {
			t.Errorf("one number in %d takes %d bytes", step, size)
		}
	}
}

func FuzzNumbers(f *testing.F) {
	f.Add(NumbersOf(1, 70).Union(NumbersIn(Span{From: 100, Through: 300})).Append(nil))
	f.Fuzz(func(t *testing.T, record []byte) {
		if set, _ := DecodeNumbers(record); !slices.IsSorted(slices.Collect(set.All())) {
			t.Errorf("the numbers of %x do not rise", record)
		}
	})
}
