package codec

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/fault"
)

// Every source of rows ends in the Put methods of a Writer, so one set of rules says what a
// type holds. Each appends one framed cell to the row in progress, or fails and
// leaves the caller to discard that row.

func (k Kind) isFloat() bool { return k == KindFloat || k == KindDouble }

func (k Kind) isExact() bool {
	return k == KindInteger || k == KindBigInt || k == KindUBigInt || k == KindHugeInt || k == KindDecimal
}

func (t *Type) cannotHold(what string) error {
	return fault.ErrInvalid.Errorf("%.200s cannot hold %s", t.String(), what)
}

func (t *Type) outOfRange(at instant) error {
	return fault.ErrInvalid.Errorf("%s is outside the range of %s", at.appendText(nil, KindTimestamp), t)
}

// PutNull appends NULL.
func (w *Writer) PutNull() { w.Data = append(w.Data, 0) }

// Put32 appends a cell of four bytes.
func (w *Writer) Put32(v uint32) { w.Data = le.AppendUint32(append(w.Data, 5), v) }

// Put64 appends a cell of eight bytes.
func (w *Writer) Put64(v uint64) { w.Data = le.AppendUint64(append(w.Data, 9), v) }

// putRaw appends a cell that is known to be valid and is not NULL.
func (w *Writer) putRaw(cell []byte) error {
	if err := w.Room(len(cell)); err != nil {
		return err
	}
	w.Data = append(binary.AppendUvarint(w.Data, uint64(len(cell))+1), cell...)
	return nil
}

// putChecked appends bytes, if they are a cell of the type.
func (w *Writer) putChecked(t *Type, cell []byte) error {
	if err := w.Room(len(cell)); err != nil {
		return err
	}
	if err := Check(t, cell); err != nil {
		return err
	}
	return w.putRaw(cell)
}

// openCell starts a cell whose length is not yet known, and returns where its bytes start.
func (w *Writer) openCell() int {
	w.Data = append(w.Data, 0)
	return len(w.Data)
}

// closeCell frames the bytes that followed openCell.
func (w *Writer) closeCell(t *Type, start int) error {
	if t.Kind == KindMap {
		if err := t.checkKeys(w.Data[start:]); err != nil {
			return err
		}
	}
	var frame [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(frame[:], uint64(len(w.Data)-start)+1)
	w.Data[start-1] = frame[0]
	w.Data = slices.Insert(w.Data, start, frame[1:n]...)
	return w.Room(0)
}

// putParts appends a nested cell of n parts, each of which put appends.
func (w *Writer) putParts(t *Type, n int, put func(i int, part *Type) error) error {
	if err := w.Room(n); err != nil {
		return err
	}
	start := w.openCell()
	for i := range n {
		if err := put(i, t.part(i)); err != nil {
			return t.inPart(err, i)
		}
		if err := w.Room(0); err != nil {
			return err
		}
	}
	return w.closeCell(t, start)
}

func (w *Writer) putBool(t *Type, v bool) error {
	switch {
	case t.Kind != KindBoolean:
		return t.cannotHold("the boolean " + strconv.FormatBool(v))
	case v:
		w.Data = append(w.Data, 2, 1)
	default:
		w.Data = append(w.Data, 2, 0)
	}
	return nil
}

func (w *Writer) putInt(t *Type, v int64) error {
	switch {
	case t.Kind == KindBigInt:
		w.Put64(uint64(v))
	case t.Kind == KindInteger && v == int64(int32(v)):
		w.Put32(uint32(v))
	case t.Kind == KindDouble:
		w.Put64(math.Float64bits(float64(v)))
	default:
		return w.putNumber(t, intNumber(v))
	}
	return nil
}

func (w *Writer) putNumber(t *Type, n number) error {
	if t.Kind.isFloat() {
		if f := n.float(8 * t.Width()); !math.IsInf(f, 0) && (f != 0 || n.isZero()) {
			return w.putFloat(t, f, 64)
		}
	} else if w.putExact(t, n) {
		return nil
	}
	return t.cannotHold("the number " + n.String())
}

// putExact appends a number, if the type is an integer or a decimal that holds it.
func (w *Writer) putExact(t *Type, n number) bool {
	switch t.Kind {
	case KindInteger:
		v, ok := n.int64()
		w.Put32(uint32(v))
		return ok && v == int64(int32(v))
	case KindBigInt:
		v, ok := n.int64()
		w.Put64(uint64(v))
		return ok
	case KindUBigInt:
		v, ok := n.uint64()
		w.Put64(v)
		return ok
	case KindHugeInt, KindDecimal:
		n, ok := n.rescaled(t.Scale)
		w.Data = appendInt128(append(w.Data, 17), n.unscaled)
		return ok && (t.Kind == KindHugeInt || n.within(t.Precision))
	}
	return false
}

// fitsFloat32 reports whether f is within the range of a float32, so that the nearest is not a false 0 or infinity.
func fitsFloat32(f float64) bool {
	nearest := float64(float32(f))
	return math.IsInf(nearest, 0) == math.IsInf(f, 0) && (nearest == 0) == (f == 0)
}

// putFloat appends a float that had size bits.
func (w *Writer) putFloat(t *Type, f float64, size int) error {
	switch {
	case t.Kind == KindDouble:
		w.Put64(math.Float64bits(f))
		return nil
	case t.Kind == KindFloat && fitsFloat32(f):
		w.Put32(math.Float32bits(float32(f)))
		return nil
	}
	if n, ok := floatNumber(f, size); ok && w.putExact(t, n) {
		return nil
	}
	return t.cannotHold("the number " + string(appendFloat(nil, f, size)))
}

func (w *Writer) putBytes(t *Type, v []byte) error {
	switch t.Kind {
	case KindBlob, KindBytes, KindUUID, KindText, KindJSON:
		return w.putChecked(t, v)
	}
	return t.cannotHold("bytes")
}

func (w *Writer) putUUID(t *Type, id uuid.UUID) error {
	switch t.Kind {
	case KindUUID:
		w.Data = append(append(w.Data, 17), id[:]...)
		return nil
	case KindText:
		w.Data = appendUUID(append(w.Data, 37), id[:])
		return nil
	case KindBlob, KindBytes:
		return w.putChecked(t, slices.Clone(id[:]))
	}
	return t.cannotHold("a UUID")
}
