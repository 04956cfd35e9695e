//go:build cgo

package duck

import (
	"encoding/binary"
	"slices"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// The layouts in a flat vector, which DuckDB's C API fixes.
type (
	// stringSlot holds up to inlineBytes in place. A longer string has its first four
	// bytes in place, and then a pointer to the whole.
	stringSlot struct {
		length  uint32
		prefix  [4]byte
		pointer uintptr
	}
	listSlot struct{ offset, length uint64 }
)

const inlineBytes = 12

func slotAt[T any](data unsafe.Pointer, row int) *T {
	var slot T
	return (*T)(unsafe.Add(data, row*int(unsafe.Sizeof(slot))))
}

func bytesAt(data unsafe.Pointer, row, width int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(data, row*width)), width)
}

// stringAt returns DuckDB's own memory, which lasts as long as the vector's chunk.
func stringAt(data unsafe.Pointer, row int) []byte {
	slot := slotAt[stringSlot](data, row)
	if slot.length <= inlineBytes {
		return unsafe.Slice(&slot.prefix[0], slot.length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&slot.pointer)), slot.length)
}

// slotWidth returns the size of a value of a fixed-width type in a vector. Only a
// decimal's differs from its cell's.
func slotWidth(t messages.Type) int {
	switch {
	case t.Kind != messages.KindDecimal || t.Precision > 18:
		return t.Width()
	case t.Precision > 9:
		return 8
	case t.Precision > 4:
		return 4
	}
	return 2
}

// vector is one column of a chunk, for reading.
type vector struct {
	kind     messages.Kind
	width    int
	data     unsafe.Pointer
	validity unsafe.Pointer // a bit per row; nil if no row is NULL
	parts    []vector       // a struct's fields, a list's elements, or a map's keys and values
}

func newVector(handle capi.Vector, t messages.Type) vector {
	v := vector{kind: t.Kind, width: slotWidth(t), validity: capi.VectorGetValidity(handle)}
	if t.Kind != messages.KindStruct {
		v.data = capi.VectorGetData(handle)
	}
	for i, f := range t.Fields {
		v.parts = append(v.parts, newVector(partOf(handle, t.Kind, i), f.Type))
	}
	return v
}

// partOf returns the vector of a nested type's i-th field. A map is a list of structs.
func partOf(handle capi.Vector, kind messages.Kind, i int) capi.Vector {
	if kind != messages.KindStruct {
		handle = capi.ListVectorGetChild(handle)
	}
	if kind != messages.KindList {
		handle = capi.StructVectorGetChild(handle, capi.IdxT(i))
	}
	return handle
}

func (v *vector) isNull(row int) bool {
	return v.validity != nil && *slotAt[uint64](v.validity, row/64)&(1<<(row%64)) == 0
}

// subtractSize returns room less the bytes of a row's value. It stops counting once that is negative.
func (v *vector) subtractSize(room int64, row int) int64 {
	if v.isNull(row) {
		return room - 1
	}
	first, count := row, 1
	switch v.kind {
	case messages.KindText, messages.KindJSON, messages.KindBlob, messages.KindBytes:
		return room - 1 - int64(slotAt[stringSlot](v.data, row).length)
	case messages.KindList, messages.KindMap:
		slot := slotAt[listSlot](v.data, row)
		first, count = int(slot.offset), int(slot.length)
	case messages.KindStruct:
	default:
		return room - 1 - int64(v.width)
	}
	for part := first; part < first+count && room >= 0; part++ {
		for i := range v.parts {
			room = v.parts[i].subtractSize(room, part)
		}
	}
	return room - 1
}

// appendFramed appends a row's value to dst as a framed cell (see [messages.Batch]).
func (v *vector) appendFramed(dst []byte, row int) []byte {
	if v.isNull(row) {
		return append(dst, 0)
	}
	switch v.kind {
	case messages.KindText, messages.KindJSON, messages.KindBlob, messages.KindBytes:
		text := stringAt(v.data, row)
		return append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
	case messages.KindStruct:
		return v.appendParts(dst, row, 1)
	case messages.KindList, messages.KindMap:
		slot := slotAt[listSlot](v.data, row)
		return v.appendParts(dst, int(slot.offset), int(slot.length))
	case messages.KindUUID:
		// DuckDB keeps a UUID as a 128-bit integer, with its top bit flipped so that it sorts.
		dst = append(append(dst, 16+1), bytesAt(v.data, row, 16)...)
		id := dst[len(dst)-16:]
		slices.Reverse(id)
		id[0] ^= 0x80
		return dst
	case messages.KindDecimal:
		dst = append(append(dst, 16+1), bytesAt(v.data, row, v.width)...)
		sign := byte(int8(dst[len(dst)-1]) >> 7)
		for range 16 - v.width {
			dst = append(dst, sign)
		}
		return dst
	}
	return append(append(dst, byte(v.width)+1), bytesAt(v.data, row, v.width)...)
}

// appendParts appends the one framed cell that holds count rows of every part.
func (v *vector) appendParts(dst []byte, first, count int) []byte {
	start := len(dst)
	for row := first; row < first+count; row++ {
		for i := range v.parts {
			dst = v.parts[i].appendFramed(dst, row)
		}
	}
	var frame [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, binary.AppendUvarint(frame[:0], uint64(len(dst)-start)+1)...)
}

// spread appends each cell inside a nested cell to its field's slice. The cells go to the fields in turn.
func spread(nested []byte, fields [][][]byte) {
	for i := 0; len(nested) > 0; i = (i + 1) % len(fields) {
		var cell []byte
		cell, nested = codec.NextCell(nested)
		fields[i] = append(fields[i], cell)
	}
}
