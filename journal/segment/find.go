package segment

import (
	"slices"
	"sort"
	"sync"

	"github.com/leatdb/leat/messages"
)

// Find returns rising rows in [from, to) that may have one of the hashes, which are sorted: the
// first limit of them, or the last -limit if that is negative. 41 bits of a hash are compared.
func (r *Reader) Find(index int, hashes []uint64, from, to, limit int) ([]int, error) {
	if err := r.checkIndexNumber(index); err != nil {
		return nil, err
	}
	limit = min(max(limit, -MaxRows), MaxRows)
	found := finding{from: max(from, 0), to: min(to, r.info.Rows), most: max(limit, -limit), last: limit < 0}
	if len(hashes) == 0 || limit == 0 || found.from >= found.to {
		return nil, nil
	}
	buffer := blockBuffers.Get().(*[8 * blockEntries]byte)
	defer blockBuffers.Put(buffer)
	c, err := r.openIndex(index, buffer[:])
	if err != nil {
		return nil, err
	}
	c.scanning = len(hashes) >= scanRows
	for i, hash := range hashes {
		if i > 0 && hash>>rowBits == hashes[i-1]>>rowBits {
			continue
		}
		if err := found.add(&c, hash); err != nil {
			return nil, err
		}
	}
	found.trim()
	return found.rows, nil
}

// IndexedPart returns as much of a hash as an index keeps.
func IndexedPart(hash uint64) uint64 { return hash &^ rowMask }

// EachEntry calls visit with each row, and the [IndexedPart] of its hash in an index. It reads only the side file.
func (r *Reader) EachEntry(index int, visit func(hash uint64, row int) error) error {
	if err := r.checkIndexNumber(index); err != nil {
		return err
	}
	c, err := r.openIndex(index, make([]byte, 8*blockEntries))
	if err != nil {
		return err
	}
	c.scanning = true
	for i := range r.info.Rows {
		if err := c.load(i / blockEntries); err != nil {
			return err
		}
		entry := c.entry(i % blockEntries)
		if err := visit(IndexedPart(entry), int(entry&rowMask)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) checkIndexNumber(index int) error {
	if r.err == nil && (index < 0 || index >= len(r.info.Fences)) {
		return messages.ErrInvalid.Errorf("the segment has no index %d", index)
	}
	return r.err
}

func (r *Reader) openIndex(index int, buffer []byte) (indexCursor, error) {
	at := r.info.Fences[index]
	fences, err := r.table(r.side, at, false)
	start := at.Offset - 8*int64(r.info.Rows)
	return indexCursor{reader: r, fences: fences, start: start, block: -1, buffer: buffer}, err
}

var blockBuffers = sync.Pool{New: func() any { return new([8 * blockEntries]byte) }}

// finding is a result so far. Once it is full, its range narrows to the rows that could still displace one.
type finding struct {
	rows           []int
	from, to, most int
	last           bool
}

func (f *finding) add(c *indexCursor, hash uint64) error {
	least, greatest := indexEntry(hash, f.from), indexEntry(hash, f.to-1)
	start, err := c.count(func(entry uint64) bool { return entry < least })
	if err != nil {
		return err
	}
	end, err := c.count(func(entry uint64) bool { return entry <= greatest })
	if err != nil {
		return err
	}
	if f.last {
		start = max(start, end-f.most)
	}
	for i := start; i < min(end, start+f.most); i++ {
		if err := c.load(i / blockEntries); err != nil {
			return err
		}
		f.rows = append(f.rows, int(c.entry(i%blockEntries)&rowMask))
	}
	if len(f.rows) >= 2*f.most {
		f.trim()
		if f.last {
			f.from = f.rows[0]
		} else {
			f.to = f.rows[f.most-1] + 1
		}
	}
	return nil
}

func (f *finding) trim() {
	slices.Sort(f.rows)
	if extra := max(0, len(f.rows)-f.most); f.last {
		f.rows = slices.Delete(f.rows, 0, extra)
	} else {
		f.rows = f.rows[:len(f.rows)-extra]
	}
}

// indexCursor reads an index, and keeps the last block that it read.
type indexCursor struct {
	reader *Reader
	fences []byte
	start  int64 // of the entries, in the file
	block  int
	buffer []byte
	// scanning is set if much of the index will be read.
	scanning bool
}

func (c *indexCursor) entry(i int) uint64 { return le.Uint64(c.buffer[8*i:]) }

// count returns how many entries satisfy before, which must hold for the first entries and for no later one.
func (c *indexCursor) count(before func(entry uint64) bool) (int, error) {
	if c.block < 0 || !before(c.entry(0)) || before(c.entry(len(c.buffer)/8-1)) {
		startsAfter := func(i int) bool { return !before(le.Uint64(c.fences[i*fenceBytes:])) }
		blocks := sort.Search(len(c.fences)/fenceBytes, startsAfter)
		if blocks == 0 {
			return 0, nil
		}
		if err := c.load(blocks - 1); err != nil {
			return 0, err
		}
	}
	return c.block*blockEntries + sort.Search(len(c.buffer)/8, func(i int) bool { return !before(c.entry(i)) }), nil
}

func (c *indexCursor) load(block int) error {
	if block == c.block {
		return nil
	}
	first := block * blockEntries
	c.block, c.buffer = block, c.buffer[:8*min(blockEntries, c.reader.info.Rows-first)]
	at := Extent{Offset: c.start + 8*int64(first), Sum: le.Uint64(c.fences[block*fenceBytes+8:])}
	_, err := c.reader.read(c.reader.side, c.buffer, at, c.scanning)
	return err
}
