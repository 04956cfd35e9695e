package journal

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
)

// FormatVersion is the format that this code writes. It only rises, and a store
// with a higher one is refused.
const FormatVersion = 2

// Every stored value ends in a checksum of its key and itself. The head record
// holds the sum of all the other checksums, so that a record which has vanished, or
// an old one which has come back, is caught as surely as a changed one.
const checksumSize = 8

var headKey = []byte("head")

// The first byte of a key in the state bucket says what the record is.
const (
	entryRecord      = 'c' // then the generation
	epochRecord      = 'e' // then the epoch's place in the list
	garbageRecord    = 'g' // then 0
	markRecord       = 'm' // then the generation, a slot, and the producer
	checkpointRecord = 'k' // then the generation, and the sequence number
	ticketRecord     = 't' // then the client, and a page
	expiryRecord     = 'x' // then 0
	progressRecord   = 'p' // then the generation
	residueRecord    = 'r' // then the generation, and the file's name
	segmentRecord    = 's' // then the generation, and the first sequence number
)

func stateKey(kind byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{kind}, number)
}

// head is the record that every transaction rewrites. Its first field stays first in every format.
type head struct {
	format     uint64
	moment     Moment // of the last commit
	generation uint64 // the last one given out
	run        uint64 // the number of the last run written to the log
	digest     uint64 // the sum of every other record's checksum
}

func (h head) encode() []byte {
	value := make([]byte, 0, 64)
	for _, n := range []uint64{h.format, uint64(h.moment), h.generation, h.run, h.digest} {
		value = binary.AppendUvarint(value, n)
	}
	return value
}

func decodeHead(value []byte) (head, bool) {
	d := decoder{rest: value}
	h := head{format: d.uint(), moment: Moment(d.uint()), generation: d.uint(), run: d.uint(), digest: d.uint()}
	return h, d.done()
}

func checksum(key, value []byte) uint64 { return xxh3.HashSeed(value, xxh3.Hash(key)) }

// unseal splits a stored value from its checksum, and reports whether they agree.
func unseal(key, stored []byte) (value []byte, sum uint64, ok bool) {
	if len(stored) < checksumSize {
		return nil, 0, false
	}
	value = stored[:len(stored)-checksumSize]
	sum = binary.LittleEndian.Uint64(stored[len(value):])
	return value, sum, sum == checksum(key, value)
}

// edit is one change to a record. A nil value deletes it.
type edit struct {
	bucket     disk.Bucket
	key, value []byte
}

// commit makes edits in tx, then writes the head with its digest and its format brought up to date.
// It appends to each value.
func commit(tx disk.Tx, h *head, edits []edit) error {
	for _, e := range edits {
		fresh := e.bucket == disk.Log && e.value != nil // a run's number is never reused
		if !fresh {
			if old := tx.Get(e.bucket, e.key); len(old) >= checksumSize {
				h.digest -= binary.LittleEndian.Uint64(old[len(old)-checksumSize:])
			}
		}
		var err error
		if e.value == nil {
			err = tx.Delete(e.bucket, e.key)
		} else {
			sum := checksum(e.key, e.value)
			h.digest += sum
			err = tx.Put(e.bucket, e.key, binary.LittleEndian.AppendUint64(e.value, sum))
		}
		if err != nil {
			return err
		}
	}
	h.format = FormatVersion
	value := h.encode()
	return tx.Put(disk.Head, headKey, binary.LittleEndian.AppendUint64(value, checksum(headKey, value)))
}

// decoder reads fields off a record. After one that is not there, all are zero.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.bad = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// fixed reads eight bytes, big-endian.
func (d *decoder) fixed() uint64 {
	if len(d.rest) < 8 {
		d.rest, d.bad = nil, true
		return 0
	}
	n := binary.BigEndian.Uint64(d.rest)
	d.rest = d.rest[8:]
	return n
}

// done reports whether every field was there, with nothing left over.
func (d *decoder) done() bool { return !d.bad && len(d.rest) == 0 }

func appendUints(value []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		value = binary.AppendUvarint(value, n)
	}
	return value
}
