package segment

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

var le = binary.LittleEndian

// leaf is one Parquet column. A value is its PLAIN encoding, but a boolean takes a byte until its page is written.
type leaf struct {
	kind     messages.Kind
	width    int   // of a value, or 0 if each follows its length in four bytes
	def, rep uint8 // the greatest levels

	spelled bool // a value is the text of its cell, which has 16 bytes
	bounded bool // has statistics
	random  bool // neither repeats nor compresses
	rising  bool // is kept as differences
}

func newLeaf(f messages.Field, repetition parquet.Repetition, id int32) (*leaf, schema.Node, error) {
	t := f.Type
	lf := &leaf{kind: t.Kind, width: t.Width()}
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical := parquet.Types.Int64
	switch t.Kind {
	case messages.KindBoolean:
		physical = parquet.Types.Boolean
	case messages.KindInteger:
		physical = parquet.Types.Int32
	case messages.KindBigInt:
	case messages.KindUBigInt:
		logical = schema.NewIntLogicalType(64, false)
	case messages.KindFloat:
		physical = parquet.Types.Float
	case messages.KindDouble:
		physical = parquet.Types.Double
	case messages.KindDecimal:
		logical = schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
		switch {
		case t.Precision <= 9:
			physical, lf.width = parquet.Types.Int32, 4
		case t.Precision <= 18:
			lf.width = 8
		default:
			physical = parquet.Types.FixedLenByteArray
		}
	case messages.KindText, messages.KindJSON: // pyiceberg refuses a file that has Parquet's own JSON
		physical, logical = parquet.Types.ByteArray, schema.StringLogicalType{}
	case messages.KindHugeInt, messages.KindInterval:
		// Parquet's own interval is unsigned milliseconds, and DuckDB reads a decimal of 39 digits as a float.
		physical, logical = parquet.Types.ByteArray, schema.StringLogicalType{}
		lf.spelled, lf.width = true, 0
	case messages.KindTime:
		logical = schema.NewTimeLogicalType(false, schema.TimeUnitMicros)
	case messages.KindBlob:
		physical = parquet.Types.ByteArray
	case messages.KindBytes:
		physical = parquet.Types.FixedLenByteArray
	case messages.KindUUID:
		physical, logical = parquet.Types.FixedLenByteArray, schema.UUIDLogicalType{}
	case messages.KindDate:
		physical, logical = parquet.Types.Int32, schema.DateLogicalType{}
	case messages.KindTimestamp, messages.KindTimestampTZ:
		logical = schema.NewTimestampLogicalType(t.Kind == messages.KindTimestampTZ, schema.TimeUnitMicros)
	case messages.KindTimestampNS:
		logical = schema.NewTimestampLogicalType(false, schema.TimeUnitNanos)
	default:
		return lf, nil, messages.ErrInvalid.Errorf("%s cannot be stored", t)
	}
	length := -1
	if physical == parquet.Types.FixedLenByteArray {
		length = lf.width
	}
	field, err := schema.NewPrimitiveNodeLogical(f.Name, repetition, logical, physical, length, id)
	return lf, field, err
}

// appendValue appends a cell as a value.
func (lf *leaf) appendValue(dst, cell []byte) []byte {
	switch {
	case lf.spelled:
		start := len(dst)
		dst = codec.AppendSpelling(lf.kind, le.AppendUint32(dst, 0), cell)
		le.PutUint32(dst[start:], uint32(len(dst)-start-4))
		return dst
	case lf.width == 0:
		return append(le.AppendUint32(dst, uint32(len(cell))), cell...)
	case lf.width == 8:
		return le.AppendUint64(dst, le.Uint64(cell))
	case lf.width == 16 && lf.kind == messages.KindDecimal:
		return appendReversed(dst, cell)
	}
	return append(dst, cell[:lf.width]...)
}

// cut splits the first value, without its length, from the others.
func (lf *leaf) cut(values []byte) (value, rest []byte) {
	if lf.width > 0 {
		return values[:lf.width], values[lf.width:]
	}
	end := 4 + int(le.Uint32(values))
	return values[4:end], values[end:]
}

// converted reports whether the leaf's values differ from its cells, which then have 16 bytes.
func (lf *leaf) converted() bool { return lf.spelled || lf.kind == messages.KindDecimal }

// appendCell appends a value that has been cut as a cell.
func (lf *leaf) appendCell(dst, value []byte) []byte {
	switch {
	case lf.spelled:
		return codec.AppendSpelledCell(lf.kind, dst, value)
	case lf.kind != messages.KindDecimal:
		return append(dst, value...)
	case lf.width == 16:
		return appendReversed(dst, value)
	}
	n := signed(value)
	return le.AppendUint64(le.AppendUint64(dst, uint64(n)), uint64(n>>63))
}

// appendReversed changes the byte order of a 128-bit number.
func appendReversed(dst, n []byte) []byte {
	first := bits.ReverseBytes64(le.Uint64(n[8:]))
	second := bits.ReverseBytes64(le.Uint64(n))
	return le.AppendUint64(le.AppendUint64(dst, first), second)
}

func signed(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(le.Uint32(value)))
	}
	return int64(le.Uint64(value))
}
