package segment

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// An index is sorted entries, each the top 41 bits of a hash above a row's number. They are
// read in blocks, and a block's fence is its first entry and its checksum.
const (
	rowBits      = 23
	rowMask      = MaxRows - 1
	blockEntries = 256
	fenceBytes   = 16
	sideMagic    = "LEATINDX"
)

func indexEntry(hash uint64, row int) uint64 { return IndexedPart(hash) | uint64(row) }

// indexEntries collects the entries of each index. Its owner must call discard.
type indexEntries struct {
	indexes []indexSorter
	overflow
}

func newIndexEntries(files disk.Files, name string, indexes int) indexEntries {
	return indexEntries{make([]indexSorter, indexes), overflow{files: files, name: name + sortSuffix}}
}

func (e *indexEntries) admit(hashes [][]uint64, rows int) error {
	if len(hashes) != len(e.indexes) || slices.ContainsFunc(hashes, func(h []uint64) bool { return len(h) != rows }) {
		return messages.ErrInvalid.Errorf("each of %d indexes needs a hash for each of %d rows", len(e.indexes), rows)
	}
	return nil
}

func (e *indexEntries) add(hashes [][]uint64, first int) error {
	for i := range e.indexes {
		if err := e.indexes[i].add(hashes[i], first, &e.overflow); err != nil {
			return err
		}
	}
	return nil
}

// write sorts the entries and writes the side file, without committing it.
func (e *indexEntries) write(out *sink, info Info) (file Extent, fences []Extent, err error) {
	out.buffer = append(out.buffer, sideMagic...)
	out.buffer = le.AppendUint32(out.buffer, format)
	out.buffer = le.AppendUint32(out.buffer, uint32(len(e.indexes)))
	out.buffer = le.AppendUint64(out.buffer, uint64(info.Rows))
	out.buffer = le.AppendUint64(out.buffer, info.Data.Sum)
	for i := range e.indexes {
		table := make([]byte, 0, (info.Rows/blockEntries+1)*fenceBytes)
		err := e.indexes[i].sort(&e.overflow, func(block []uint64) error {
			buffer := out.buffer
			for _, entry := range block {
				buffer = le.AppendUint64(buffer, entry)
			}
			table = le.AppendUint64(le.AppendUint64(table, block[0]), xxh3.Hash(buffer[len(out.buffer):]))
			out.buffer = buffer
			return out.spill()
		})
		if err != nil {
			return file, nil, err
		}
		fences = append(fences, out.put(table))
	}
	file, err = out.end()
	return file, fences, err
}
