package segment

import (
	"math/bits"
	"slices"
)

// fewEntries is the most for which an insertion sort is used.
const fewEntries = 24

// distribute is one pass of a counting sort. It copies entries to dst, stably ordered by the bits from
// shift up. ends must have a zero for each value of those bits, and is set to where that value's entries
// end. The result is the size of the largest such group.
func distribute(dst, entries []uint64, ends []uint32, shift int) (largest uint32) {
	mask := uint64(len(ends) - 1)
	shift &= 63
	for _, entry := range entries {
		ends[entry>>shift&mask]++
	}
	var total uint32
	for i, n := range ends {
		ends[i] = total
		total += n
		largest = max(largest, n)
	}
	for _, entry := range entries {
		end := &ends[entry>>shift&mask]
		dst[*end] = entry
		*end++
	}
	return largest
}

// sortEntries is a radix sort, from the top, of entries that differ only in their low bits. It is
// stable, so the entries of one hash are in order as soon as they are apart from the others.
func sortEntries(entries, spare []uint64, low int) {
	if len(entries) <= fewEntries || slices.IsSorted(entries) {
		insertionSort(entries)
		return
	}
	const widest = 15
	width := min(widest, bits.Len(uint(len(entries))), low)
	ends := make([]uint32, 1<<width)
	largest := distribute(spare, entries, ends, low-width)
	copy(entries, spare)
	if largest <= fewEntries {
		insertionSort(entries)
		return
	}
	var start uint32
	for _, end := range ends {
		if end-start > 1 {
			sortEntries(entries[start:end], spare, low-width)
		}
		start = end
	}
}

func insertionSort(entries []uint64) {
	for i, entry := range entries {
		for ; i > 0 && entries[i-1] > entry; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = entry
	}
}
