package codec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// arrowBytes returns zeroed memory with the alignment that Arrow prefers.
func arrowBytes(size int) []byte { return memory.NewGoAllocator().Allocate(size) }

// ArrowData lays cells out as an array of dt, which is the type's own Arrow type.
// Each must pass [FitsArrow].
func ArrowData(t *Type, dt arrow.DataType, cells [][]byte) arrow.ArrayData {
	nulls, size := 0, 0
	for _, cell := range cells {
		size += len(cell)
		if cell == nil {
			nulls++
		}
	}
	buffers := make([]*memory.Buffer, 1, 3)
	if nulls > 0 {
		buffers[0] = arrowBits(cells, func(cell []byte) bool { return cell != nil })
	}
	var children []arrow.ArrayData
	switch width := t.Width(); {
	case t.Kind == KindBoolean:
		buffers = append(buffers, arrowBits(cells, func(cell []byte) bool { return cell != nil && cell[0] == 1 }))
	case t.Kind == KindHugeInt:
		buffers = append(buffers, arrowWidened(cells))
	case t.Kind == KindInterval:
		buffers = append(buffers, arrowIntervals(cells))
	case width > 0:
		buffers = append(buffers, arrowFixed(cells, width))
	case t.Kind == KindStruct:
		children = t.arrowFields(dt.(*arrow.StructType), cells)
	case t.Kind == KindList, t.Kind == KindMap:
		offsets, child := t.arrowElements(dt.(arrow.ListLikeType).Elem(), cells)
		buffers = append(buffers, offsets)
		children = []arrow.ArrayData{child}
	default:
		offsets := arrowBytes(4*len(cells) + 4)
		values := arrowBytes(size)
		end := 0
		for i, cell := range cells {
			end += copy(values[end:], cell)
			le.PutUint32(offsets[4*i+4:], uint32(end))
		}
		buffers = append(buffers, memory.NewBufferBytes(offsets), memory.NewBufferBytes(values))
	}
	return array.NewData(dt, len(cells), buffers, children, nulls, 0)
}

func arrowBits(cells [][]byte, set func(cell []byte) bool) *memory.Buffer {
	bits := arrowBytes((len(cells) + 7) / 8)
	for i, cell := range cells {
		if set(cell) {
			bitutil.SetBit(bits, i)
		}
	}
	return memory.NewBufferBytes(bits)
}

func arrowFixed(cells [][]byte, width int) *memory.Buffer {
	values := arrowBytes(width * len(cells))
	for i, cell := range cells {
		if len(cell) == 8 {
			le.PutUint64(values[8*i:], le.Uint64(cell))
		} else {
			copy(values[width*i:], cell)
		}
	}
	return memory.NewBufferBytes(values)
}

// FitsArrow reports whether the type's Arrow type holds a cell. Arrow counts an interval's time in
// nanoseconds, which reach only to 292 years.
func FitsArrow(t *Type, cell []byte) bool {
	if t.Kind == KindInterval && cell != nil {
		return fitsNanos(intervalOf(cell).Microseconds)
	}
	for i := 0; len(t.Fields) > 0 && len(cell) > 0; i++ {
		var part []byte
		part, cell = NextCell(cell)
		if !FitsArrow(t.part(i), part) {
			return false
		}
	}
	return true
}

func arrowIntervals(cells [][]byte) *memory.Buffer {
	values := arrowFixed(cells, 16)
	for rest := values.Bytes(); len(rest) > 0; rest = rest[16:] {
		le.PutUint64(rest[8:], le.Uint64(rest[8:])*1000)
	}
	return values
}

// arrowWidened extends each int128 to 256 bits.
func arrowWidened(cells [][]byte) *memory.Buffer {
	values := arrowBytes(32 * len(cells))
	for i, cell := range cells {
		if copy(values[32*i:], cell) > 0 {
			sign := uint64(signed(cell[8:]) >> 63)
			le.PutUint64(values[32*i+16:], sign)
			le.PutUint64(values[32*i+24:], sign)
		}
	}
	return memory.NewBufferBytes(values)
}

func (t *Type) arrowFields(dt *arrow.StructType, cells [][]byte) []arrow.ArrayData {
	rest := append([][]byte(nil), cells...)
	parts := make([][]byte, len(cells))
	children := make([]arrow.ArrayData, len(t.Fields))
	for field := range children {
		for i := range cells {
			if cells[i] != nil {
				parts[i], rest[i] = NextCell(rest[i])
			}
		}
		children[field] = ArrowData(t.part(field), dt.Field(field).Type, parts)
	}
	return children
}

// arrowElements returns the offsets and the child of a list or a map.
func (t *Type) arrowElements(element arrow.DataType, cells [][]byte) (*memory.Buffer, arrow.ArrayData) {
	offsets := arrowBytes(4*len(cells) + 4)
	total := 0
	for i, cell := range cells {
		total += countCells(cell) / len(t.Fields)
		le.PutUint32(offsets[4*i+4:], uint32(total))
	}
	parts := make([][][]byte, len(t.Fields))
	for i := range parts {
		parts[i] = make([][]byte, total)
	}
	n := 0
	for _, cell := range cells {
		for ; len(cell) > 0; n++ {
			for i := range parts {
				parts[i][n], cell = NextCell(cell)
			}
		}
	}
	if t.Kind == KindList {
		return memory.NewBufferBytes(offsets), ArrowData(t.part(0), element, parts[0])
	}
	entry := element.(*arrow.StructType)
	children := []arrow.ArrayData{
		ArrowData(t.part(0), entry.Field(0).Type, parts[0]),
		ArrowData(t.part(1), entry.Field(1).Type, parts[1]),
	}
	return memory.NewBufferBytes(offsets), array.NewData(entry, total, []*memory.Buffer{nil}, children, 0, 0)
}
