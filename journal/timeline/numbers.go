package timeline

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/leatdb/leat/journal/internal/fields"
)

// Numbers is an immutable set of sequence numbers. It is a bitmap that leaves out its empty words, so however they
// are scattered it takes at most 16 bytes for each of them, and at most 2 bits for each number of their range.
type Numbers struct{ words []word }

// word has the numbers from 64 times its place on, the lowest in the lowest bit. It is never empty.
type word struct{ place, bits uint64 }

const wordBits = 64

// NumbersOf returns the set of some numbers, which may be in any order.
func NumbersOf(seqs ...uint64) Numbers {
	var words []word
	for _, seq := range seqs {
		words = appendWord(words, word{seq / wordBits, 1 << (seq % wordBits)})
	}
	return ordered(words)
}

// NumbersIn returns the set of a span's numbers.
func NumbersIn(span Span) Numbers {
	var n Numbers
	for place := span.From / wordBits; span.From <= span.Through && place <= span.Through/wordBits; place++ {
		n.words = append(n.words, word{place, word{place, math.MaxUint64}.within(span)})
	}
	return n
}

// Union returns the numbers that are in this set or in any of some others.
func (n Numbers) Union(others ...Numbers) Numbers {
	words := slices.Clone(n.words)
	for _, other := range others {
		words = append(words, other.words...)
	}
	return ordered(words)
}

// ordered makes a set of words that may be in any order, and may share places.
func ordered(words []word) Numbers {
	slices.SortFunc(words, func(a, b word) int { return cmp.Compare(a.place, b.place) })
	merged := words[:0]
	for _, w := range words {
		merged = appendWord(merged, w)
	}
	return Numbers{merged}
}

func appendWord(words []word, w word) []word {
	if last := len(words) - 1; last >= 0 && words[last].place == w.place {
		words[last].bits |= w.bits
		return words
	}
	return append(words, w)
}

// within returns the bits of the word that are in a span which overlaps it.
func (w word) within(span Span) uint64 {
	if w.place == span.From/wordBits {
		w.bits &= math.MaxUint64 << (span.From % wordBits)
	}
	if w.place == span.Through/wordBits {
		w.bits &= math.MaxUint64 >> (wordBits - 1 - span.Through%wordBits)
	}
	return w.bits
}

// from returns the words that do not end before a number.
func (n Numbers) from(seq uint64) []word {
	return n.words[sort.Search(len(n.words), func(i int) bool { return n.words[i].place >= seq/wordBits }):]
}

// Empty reports whether it has no number.
func (n Numbers) Empty() bool { return len(n.words) == 0 }

// Has reports whether it has a number.
func (n Numbers) Has(seq uint64) bool { return n.In(Span{From: seq, Through: seq}) > 0 }

// Len returns how many numbers it has.
func (n Numbers) Len() int { return n.In(Span{Through: math.MaxUint64}) }

// In returns how many of its numbers are in a span.
func (n Numbers) In(span Span) (count int) {
	for _, w := range n.from(span.From) {
		if w.place > span.Through/wordBits {
			break
		}
		count += bits.OnesCount64(w.within(span))
	}
	return count
}

// Bounds returns the span from its lowest number through its highest. It must not be empty.
func (n Numbers) Bounds() Span {
	first, last := n.words[0], n.words[len(n.words)-1]
	return Span{
		From:    first.place*wordBits + uint64(bits.TrailingZeros64(first.bits)),
		Through: last.place*wordBits + uint64(bits.Len64(last.bits)-1),
	}
}

// All yields the numbers, rising.
func (n Numbers) All() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, w := range n.words {
			for left := w.bits; left != 0; left &= left - 1 {
				if !yield(w.place*wordBits + uint64(bits.TrailingZeros64(left))) {
					return
				}
			}
		}
	}
}

// Spans yields the longest stretches of adjacent numbers, rising.
func (n Numbers) Spans() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		if n.Empty() {
			return
		}
		first := n.Bounds().From
		open := Span{From: first, Through: first}
		for seq := range n.All() {
			if seq > open.Through+1 {
				if !yield(open) {
					return
				}
				open.From = seq
			}
			open.Through = seq
		}
		yield(open)
	}
}

// A stored word is how far it is past the one before, its count of numbers, and then those: a byte for each if they
// are at most mostListed, nothing if it is full, and otherwise its bits.
const mostListed = 7

// Append appends the set's stored form.
func (n Numbers) Append(record []byte) []byte {
	next := uint64(0)
	for _, w := range n.words {
		count := bits.OnesCount64(w.bits)
		record, next = fields.Append(record, w.place-next, uint64(count)), w.place+1
		if count <= mostListed {
			for left := w.bits; left != 0; left &= left - 1 {
				record = fields.Append(record, uint64(bits.TrailingZeros64(left)))
			}
		} else if count < wordBits {
			record = binary.BigEndian.AppendUint64(record, w.bits)
		}
	}
	return record
}

// DecodeNumbers reads a set's stored form, and reports whether it is well formed.
func DecodeNumbers(record []byte) (n Numbers, ok bool) {
	const places = math.MaxUint64/wordBits + 1
	r := fields.Reader{Rest: record}
	for next := uint64(0); len(r.Rest) > 0; {
		gap, count := r.Uint(), r.Uint()
		w := word{place: next + gap, bits: math.MaxUint64}
		if count <= mostListed {
			w.bits = 0
			for range count {
				w.bits |= 1 << r.Uint()
			}
		} else if count < wordBits {
			w.bits = r.Fixed()
		}
		if r.Failed || gap >= places-next || count == 0 || count != uint64(bits.OnesCount64(w.bits)) {
			return Numbers{}, false
		}
		n.words, next = append(n.words, w), w.place+1
	}
	return n, true
}
