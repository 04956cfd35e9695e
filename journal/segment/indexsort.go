package segment

import (
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

const (
	batchEntries = 1 << 16
	heldBatches  = 16 // how many batches of each index stay in memory
	bucketBits   = 8
	buckets      = 1 << bucketBits
)

// indexSorter sorts an index's entries in bounded memory. Each batch is split into buckets by its entries'
// top bits when it is full. At the end, one bucket at a time is gathered from all the batches and sorted.
type indexSorter struct {
	full  []*entryBatch
	open  []uint64 // the latest entries, as they came
	spare []uint64
}

// entryBatch has the entries of bucket i from starts[i] up to starts[i+1].
type entryBatch struct {
	starts [buckets + 1]uint32
	held   []byte // its entries, or nil if they are in the overflow

	offset int64
	sums   []uint64 // of each bucket in the overflow
}

func (s *indexSorter) add(hashes []uint64, first int, to *overflow) error {
	for i, hash := range hashes {
		s.open = append(s.open, indexEntry(hash, first+i))
		if len(s.open) == batchEntries {
			if err := s.endBatch(to); err != nil {
				return err
			}
		}
	}
	return nil
}

// endBatch splits the open entries into buckets, and keeps them in memory or in the overflow.
func (s *indexSorter) endBatch(to *overflow) error {
	next := new(entryBatch)
	s.spare = resized(s.spare, len(s.open))
	distribute(s.spare, s.open, next.starts[1:], 64-bucketBits)
	s.full = append(s.full, next)
	s.open = s.open[:0]
	to.buffer = resized(to.buffer, 8*len(s.spare))
	for i, entry := range s.spare {
		le.PutUint64(to.buffer[8*i:], entry)
	}
	if len(s.full) > heldBatches {
		return to.put(next)
	}
	next.held, to.buffer = to.buffer, nil
	return nil
}

// sort calls emit with all the entries in order, a block at a time.
func (s *indexSorter) sort(from *overflow, emit func(block []uint64) error) error {
	if err := s.endBatch(from); err != nil {
		return err
	}
	entries := s.open
	for bucket := range buckets {
		left := len(entries) // too few for a block, from earlier buckets
		for _, batch := range s.full {
			part, err := from.get(batch, bucket)
			if err != nil {
				return err
			}
			for ; len(part) > 0; part = part[8:] {
				entries = append(entries, le.Uint64(part))
			}
		}
		// The entries of one common hash are sorted already, and so need no spare memory.
		if !slices.IsSorted(entries[left:]) {
			s.spare = resized(s.spare, len(entries)-left)
			sortEntries(entries[left:], s.spare, 64-bucketBits)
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

// overflow is a temporary file with the batches that are not kept in memory.
type overflow struct {
	files  disk.Files
	name   string
	draft  disk.Draft // nil until it is needed
	size   int64
	buffer []byte
}

// put writes a batch, whose entries are in the buffer.
func (o *overflow) put(b *entryBatch) (err error) {
	if o.draft == nil {
		if o.draft, err = o.files.Draft(o.name); err != nil {
			return o.failed(err)
		}
	}
	b.offset, b.sums = o.size, make([]uint64, buckets)
	for i := range b.sums {
		b.sums[i] = xxh3.Hash(o.buffer[8*b.starts[i] : 8*b.starts[i+1]])
	}
	if _, err := o.draft.Write(o.buffer); err != nil {
		return o.failed(err)
	}
	o.size += int64(len(o.buffer))
	return nil
}

// get returns the entries that a batch has in a bucket. They are valid until the next call.
func (o *overflow) get(b *entryBatch, bucket int) ([]byte, error) {
	start, end := 8*int(b.starts[bucket]), 8*int(b.starts[bucket+1])
	if b.sums == nil {
		return b.held[start:end], nil
	}
	o.buffer = resized(o.buffer, end-start)
	if _, err := o.draft.ReadAt(o.buffer, b.offset+int64(start)); err != nil {
		return nil, o.failed(err)
	}
	if xxh3.Hash(o.buffer) != b.sums[bucket] {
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
