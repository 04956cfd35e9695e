// Package fields reads and writes the numbers that the journal's binary records are made of.
package fields

import "encoding/binary"

// Append appends numbers as uvarints.
func Append(record []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		record = binary.AppendUvarint(record, n)
	}
	return record
}

// Reader takes fields off the front of a record. Once one is missing, every later one is zero,
// so a caller reads them all and then checks once.
type Reader struct {
	Rest   []byte
	Failed bool
}

// Uint reads a uvarint.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Rest, r.Failed = nil, true
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Optional reads a uvarint that may be left off the end of a record, and is then zero.
func (r *Reader) Optional() uint64 {
	if len(r.Rest) == 0 {
		return 0
	}
	return r.Uint()
}

// Fixed reads eight bytes, big-endian.
func (r *Reader) Fixed() uint64 {
	if len(r.Rest) < 8 {
		r.Rest, r.Failed = nil, true
		return 0
	}
	n := binary.BigEndian.Uint64(r.Rest)
	r.Rest = r.Rest[8:]
	return n
}

// Done reports whether every field was there, with nothing left over.
func (r *Reader) Done() bool { return !r.Failed && len(r.Rest) == 0 }
