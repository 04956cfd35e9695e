package segment

import (
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

const (
	pileEntries = 1 << 16
	heldPiles   = 16 // of each index, in memory
	bucketBits  = 8
	buckets     = 1 << bucketBits
)

// piles sorts an index's entries. Each pile is dealt into buckets by its entries' top bits as it
// fills, and at the end one bucket at a time is gathered from all the piles and sorted.
type piles struct {
	dealt       []*pile
	open, spare []uint64 // open has the latest entries, as they came
}

// pile has the entries of bucket i from starts[i] up to starts[i+1].
type pile struct {
	starts [buckets + 1]uint32
	held   []byte // its entries, or nil if they are in the overflow

	offset int64
	sums   []uint64 // of each bucket in the overflow
}

func (p *piles) add(hashes []uint64, first int, to *overflow) error {
	for i, hash := range hashes {
		p.open = append(p.open, indexEntry(hash, first+i))
		if len(p.open) == pileEntries {
			if err := p.deal(to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *piles) deal(to *overflow) error {
	next := new(pile)
	p.spare = resized(p.spare, len(p.open))
	distribute(p.spare, p.open, next.starts[1:], 64-bucketBits)
	p.dealt, p.open = append(p.dealt, next), p.open[:0]
	to.buffer = resized(to.buffer, 8*len(p.spare))
	for i, entry := range p.spare {
		le.PutUint64(to.buffer[8*i:], entry)
	}
	if len(p.dealt) > heldPiles {
		return to.put(next)
	}
	next.held, to.buffer = to.buffer, nil
	return nil
}

// sort calls emit with all the entries in order, a block at a time.
func (p *piles) sort(from *overflow, emit func(block []uint64) error) error {
	if err := p.deal(from); err != nil {
		return err
	}
	entries := p.open
	for bucket := range buckets {
		left := len(entries) // too few for a block, from earlier buckets
		for _, d := range p.dealt {
			part, err := from.get(d, bucket)
			if err != nil {
				return err
			}
			for ; len(part) > 0; part = part[8:] {
				entries = append(entries, le.Uint64(part))
			}
		}
		if !slices.IsSorted(entries[left:]) { // one common hash's are, and so need no spare
			p.spare = resized(p.spare, len(entries)-left)
			sortEntries(entries[left:], p.spare, 64-bucketBits)
		}
		rest := entries
		for len(rest) >= blockEntries || len(rest) > 0 && bucket == buckets-1 {
			block := rest[:min(len(rest), blockEntries)]
			if err := emit(block); err != nil {
				return err
			}
			rest = rest[len(block):]
		}
		entries = append(entries[:0], rest...)
	}
	return nil
}

// overflow is a draft with the piles that are not kept in memory.
type overflow struct {
	files  disk.Files
	name   string
	draft  disk.Draft // nil until it is needed
	size   int64
	buffer []byte
}

// put writes a pile, whose entries are in the buffer.
func (o *overflow) put(p *pile) (err error) {
	if o.draft == nil {
		if o.draft, err = o.files.Draft(o.name); err != nil {
			return o.failed(err)
		}
	}
	p.offset, p.sums = o.size, make([]uint64, buckets)
	for i := range p.sums {
		p.sums[i] = xxh3.Hash(o.buffer[8*p.starts[i] : 8*p.starts[i+1]])
	}
	if _, err := o.draft.Write(o.buffer); err != nil {
		return o.failed(err)
	}
	o.size += int64(len(o.buffer))
	return nil
}

// get returns the entries that a pile has in a bucket. They are valid until the next call.
func (o *overflow) get(p *pile, bucket int) ([]byte, error) {
	start, end := 8*int(p.starts[bucket]), 8*int(p.starts[bucket+1])
	if p.sums == nil {
		return p.held[start:end], nil
	}
	o.buffer = resized(o.buffer, end-start)
	if _, err := o.draft.ReadAt(o.buffer, p.offset+int64(start)); err != nil {
		return nil, o.failed(err)
	}
	if xxh3.Hash(o.buffer) != p.sums[bucket] {
		return nil, o.failed(errors.New(badChecksum))
	}
	return o.buffer, nil
}

func (o *overflow) discard() {
	if o.draft != nil {
		o.draft.Abandon()
	}
}

func (o *overflow) failed(err error) error {
	return messages.ErrUnavailable.Errorf("cannot sort an index in %s: %w", o.files.Path(o.name), err)
}
