package commit

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// digest is the checksum by which a producer's repeat of a transaction is told from another one.
type digest uint64

// addWrite adds a write as it was asked for.
func (d *digest) addWrite(generation uint64, w *write, r *messages.Append) {
	given := w.asked
	numbers := []uint64{generation, uint64(r.Action), w.version.Digest(0, given), uint64(r.At.UnixMicro())}
	if w.replacesRows() {
		numbers = append(numbers, w.version.DigestNulls(0, given))
	}
	d.add([]byte(r.Timer), numbers...)
}

func (d *digest) add(text []byte, numbers ...uint64) {
	encoded := binary.LittleEndian.AppendUint64(nil, uint64(*d))
	for _, n := range append(numbers, xxh3.Hash(text)) {
		encoded = binary.LittleEndian.AppendUint64(encoded, n)
	}
	*d = digest(xxh3.Hash(encoded))
}

// addAsked adds a write of an open transaction, without the values that defaults may have generated for it.
func (d *digest) addAsked(w *write, version *catalog.Version) {
	if w.asked != nil {
		d.add(nil, version.Digest(0, w.asked))
		return
	}
	revision := w.edit.revision
	d.add(nil, uint64(len(revision.Seqs)))
	cells := make([][]byte, version.Schema.Len())
	for _, batch := range revision.Rows {
		for row := range batch.Len() {
			batch.Cells(row, cells)
			for i, cell := range cells {
				if !rows.IsAbsent(batch, row, i) {
					d.add(cell)
				}
			}
		}
	}
}
