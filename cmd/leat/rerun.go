package main

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/messages"
)

// rerun lets append --producer go on from an earlier run of any length. A store compares only the rows of
// a producer's recent writes. So each write carries a digest of all the rows before it, and the older
// commits count as stored only once the store has found that digest the same in a recent one.
type rerun struct {
	stored      uint64 // the producer's counter when this run began
	unconfirmed uint64 // commits that were passed over as too old, and have no receipt yet
	sum         uint64
}

// tooOld reports whether the store could not compare the rows of the commit with a counter.
func (r *rerun) tooOld(counter uint64) bool { return counter+messages.RecentWrites <= r.stored }

// digest covers all the rows that were added. It is never 0, which stands for none.
func (r *rerun) digest() uint64 { return r.sum | 1 }

// add takes a commit's rows. Stores keep the digests, so how they are made must never change. Only cells
// that are not NULL count, each under its column's name, so a column that is added between runs changes nothing.
func (r *rerun) add(rows *messages.Batch) {
	schema := rows.Schema()
	names := make([]uint64, schema.Len())
	for i := range names {
		names[i] = xxh3.HashString(messages.FoldName(schema.Column(i).Name))
	}
	cells := make([][]byte, schema.Len())
	var encoded []byte
	for row := range rows.Len() {
		rows.Cells(row, cells)
		encoded = binary.LittleEndian.AppendUint64(encoded[:0], r.sum)
		for i, cell := range cells {
			if cell != nil {
				encoded = binary.LittleEndian.AppendUint64(encoded, names[i])
				encoded = binary.AppendUvarint(encoded, uint64(len(cell)))
				encoded = append(encoded, cell...)
			}
		}
		r.sum = xxh3.Hash(encoded)
	}
}
