package commit

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/messages"
)

// digest is the checksum by which a producer's repeat of a transaction is told from another one.
type digest uint64

// addWrite adds a write as it was asked for.
func (d *digest) addWrite(generation uint64, w *write, r *messages.Append) {
	given := w.given()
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
