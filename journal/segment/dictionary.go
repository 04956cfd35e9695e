package segment

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/messages"
)

// maxDictionaryBytes is small because reading one row may read the whole dictionary.
const maxDictionaryBytes = 128 << 10

// dictionary is a column chunk's distinct values. A value's position in it is called its place.
type dictionary struct {
	values []byte
	starts []uint32 // value i is values[starts[i]:starts[i+1]], with its length
}

func (d *dictionary) len() int { return len(d.starts) - 1 }

func (d *dictionary) at(i uint32) []byte { return d.values[d.starts[i]:d.starts[i+1]] }

// placeWidth is the bits that a place in the dictionary takes.
func (d *dictionary) placeWidth() int { return max(1, bits.Len(uint(d.len()-1))) }

func parseDictionary(lf *leaf, values []byte) *dictionary {
	d := &dictionary{values: values, starts: make([]uint32, 1, len(values)/max(lf.width, 16)+2)}
	for rest := values; len(rest) > 0; {
		_, rest = lf.cut(rest)
		d.starts = append(d.starts, uint32(len(values)-len(rest)))
	}
	return d
}

// dictionaryBuilder is used for one column chunk after another.
type dictionaryBuilder struct {
	dictionary
	places []uint32 // of the chunk's values
	slots  []uint32 // an open hash table of places plus one, which unlike a map copies no key
}

// build makes the dictionary of a chunk's pages. It gives up, and reports false, if that would be
// large or have more than half as many values as the chunk.
func (b *dictionaryBuilder) build(lf *leaf, pages []*page, pace *pacer) bool {
	total := 0
	for _, p := range pages {
		total += p.present
	}
	if total < 2 || lf.random || lf.rising || lf.kind == messages.KindBoolean {
		return false
	}
	most := min(total/2, maxDictionaryBytes/4)
	b.values = b.values[:0]
	b.starts = append(b.starts[:0], 0)
	b.places = b.places[:0]
	b.slots = resized(b.slots, 2<<bits.Len(uint(most-1)))
	clear(b.slots)
	var last []byte
	var place uint32
	for _, p := range pages {
		pace.pause()
		for values := p.values; len(values) > 0; {
			_, rest := lf.cut(values)
			value := values[:len(values)-len(rest)]
			if !bytes.Equal(value, last) {
				slot := b.slot(value)
				if *slot == 0 {
					if b.len() == most || len(b.values)+len(value) > maxDictionaryBytes {
						return false
					}
					b.values = append(b.values, value...)
					b.starts = append(b.starts, uint32(len(b.values)))
					*slot = uint32(b.len())
				}
				last, place = value, *slot-1
			}
			b.places = append(b.places, place)
			values = rest
		}
	}
	return true
}

// part returns the extent of the dictionary that has some places, and the place at which it begins.
// That is a small part if values come in runs. Otherwise it is the whole, which stripes share in the cache.
func (b *dictionaryBuilder) part(whole Extent, places []uint32) (Extent, uint32) {
	const share, smallBytes = 8, 4 << 10
	if len(places) == 0 || whole.Size <= smallBytes {
		return whole, 0
	}
	first, last := slices.Min(places), slices.Max(places)
	values := b.values[b.starts[first]:b.starts[last+1]]
	if share*len(values) > len(b.values) {
		return whole, 0
	}
	offset := whole.Offset + int64(b.starts[first])
	return Extent{Offset: offset, Size: int64(len(values)), Sum: xxh3.Hash(values)}, first
}

// slot returns the slot that has a value, or else the empty one where it belongs.
func (b *dictionaryBuilder) slot(value []byte) *uint32 {
	for i := xxh3.Hash(value); ; i++ {
		if slot := &b.slots[i&uint64(len(b.slots)-1)]; *slot == 0 || bytes.Equal(b.at(*slot-1), value) {
			return slot
		}
	}
}

// resized returns a slice of n elements, with any contents.
func resized[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/16)
	}
	return s[:n]
}
