package messages

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/google/uuid"
)

// Every source of rows ends in the put methods, so one set of rules says what a
// type holds. Each appends one framed cell to the row in progress, or fails and
// leaves the caller to discard that row.

func (k Kind) isFloat() bool { return k == KindFloat || k == KindDouble }

func (k Kind) isExact() bool {
	return k == KindInteger || k == KindBigInt || k == KindUBigInt || k == KindHugeInt || k == KindDecimal
}

func (t *Type) cannotHold(what string) error {
	return ErrInvalid.Errorf("%.200s cannot hold %s", t.String(), what)
}

func (t *Type) outOfRange(at instant) error {
	return ErrInvalid.Errorf("%s is outside the range of %s", at.appendText(nil, KindTimestamp), t)
}

func (b *Builder) putNull() { b.data = append(b.data, 0) }

func (b *Builder) put32(v uint32) { b.data = le.AppendUint32(append(b.data, 5), v) }

func (b *Builder) put64(v uint64) { b.data = le.AppendUint64(append(b.data, 9), v) }

// putRaw appends a cell that is known to be valid and is not NULL.
func (b *Builder) putRaw(cell []byte) error {
	if err := b.room(len(cell)); err != nil {
		return err
	}
	b.data = append(binary.AppendUvarint(b.data, uint64(len(cell))+1), cell...)
	return nil
}

// putChecked appends bytes, if they are a cell of the type.
func (b *Builder) putChecked(t *Type, cell []byte) error {
	if err := b.room(len(cell)); err != nil {
		return err
	}
	if err := t.check(cell); err != nil {
		return err
	}
	return b.putRaw(cell)
}

// openCell starts a cell whose length is not yet known, and returns where its bytes start.
func (b *Builder) openCell() int {
	b.data = append(b.data, 0)
	return len(b.data)
}

// closeCell frames the bytes that followed openCell.
func (b *Builder) closeCell(t *Type, start int) error {
	if t.Kind == KindMap {
		if err := t.checkKeys(b.data[start:]); err != nil {
			return err
		}
	}
	var frame [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(frame[:], uint64(len(b.data)-start)+1)
	b.data[start-1] = frame[0]
	b.data = slices.Insert(b.data, start, frame[1:n]...)
	return b.room(0)
}

// putParts appends a nested cell of n parts, each of which put appends.
func (b *Builder) putParts(t *Type, n int, put func(i int, part *Type) error) error {
	if err := b.room(n); err != nil {
		return err
	}
	start := b.openCell()
	for i := range n {
		if err := put(i, t.part(i)); err != nil {
			return t.inPart(err, i)
		}
		if err := b.room(0); err != nil {
			return err
		}
	}
	return b.closeCell(t, start)
}

func (b *Builder) putBool(t *Type, v bool) error {
	switch {
	case t.Kind != KindBoolean:
		return t.cannotHold("the boolean " + strconv.FormatBool(v))
	case v:
		b.data = append(b.data, 2, 1)
	default:
		b.data = append(b.data, 2, 0)
	}
	return nil
}

func (b *Builder) putInt(t *Type, v int64) error {
	switch {
	case t.Kind == KindBigInt:
		b.put64(uint64(v))
	case t.Kind == KindInteger && v == int64(int32(v)):
		b.put32(uint32(v))
	case t.Kind == KindDouble:
		b.put64(math.Float64bits(float64(v)))
	default:
		return b.putNumber(t, intNumber(v))
	}
	return nil
}

func (b *Builder) putNumber(t *Type, n number) error {
	if t.Kind.isFloat() {
		if f := n.float(8 * t.Width()); !math.IsInf(f, 0) && (f != 0 || n.magnitude.isZero()) {
			return b.putFloat(t, f, 64)
		}
	} else if b.putExact(t, n) {
		return nil
	}
	return t.cannotHold("the number " + n.String())
}

// putExact appends a number, if the type is an integer or a decimal that holds it.
func (b *Builder) putExact(t *Type, n number) bool {
	switch t.Kind {
	case KindInteger:
		v, ok := n.int64()
		b.put32(uint32(v))
		return ok && v == int64(int32(v))
	case KindBigInt:
		v, ok := n.int64()
		b.put64(uint64(v))
		return ok
	case KindUBigInt:
		v, ok := n.uint64()
		b.put64(v)
		return ok
	case KindHugeInt, KindDecimal:
		n, ok := n.rescaled(t.Scale)
		u := n.magnitude
		if n.negative {
			u = u.negated()
		}
		b.data = le.AppendUint64(le.AppendUint64(append(b.data, 17), u.lo), u.hi)
		return ok && int64(u.hi) < 0 == n.negative && (t.Kind == KindHugeInt || n.within(t.Precision))
	}
	return false
}

// fitsFloat32 reports whether f is within the range of a float32, so that the nearest is not a false 0 or infinity.
func fitsFloat32(f float64) bool {
	nearest := float64(float32(f))
	return math.IsInf(nearest, 0) == math.IsInf(f, 0) && (nearest == 0) == (f == 0)
}

// putFloat appends a float that had size bits.
func (b *Builder) putFloat(t *Type, f float64, size int) error {
	switch {
	case t.Kind == KindDouble:
		b.put64(math.Float64bits(f))
		return nil
	case t.Kind == KindFloat && fitsFloat32(f):
		b.put32(math.Float32bits(float32(f)))
		return nil
	}
	if n, ok := floatNumber(f, size); ok && b.putExact(t, n) {
		return nil
	}
	return t.cannotHold("the number " + string(appendFloat(nil, f, size)))
}

func (b *Builder) putBytes(t *Type, v []byte) error {
	switch t.Kind {
	case KindBlob, KindBytes, KindUUID, KindText, KindJSON:
		return b.putChecked(t, v)
	}
	return t.cannotHold("bytes")
}

func (b *Builder) putUUID(t *Type, id uuid.UUID) error {
	switch t.Kind {
	case KindUUID:
		b.data = append(append(b.data, 17), id[:]...)
		return nil
	case KindText:
		b.data = appendUUID(append(b.data, 37), id[:])
		return nil
	case KindBlob, KindBytes:
		return b.putChecked(t, slices.Clone(id[:]))
	}
	return t.cannotHold("a UUID")
}

// endCell refuses a NULL in a NOT NULL column, whose framed cell begins at start.
func (b *Builder) endCell(c *Column, start int, err error) error {
	if err == nil && c.NotNull && b.data[start] == 0 {
		return errNull()
	}
	return err
}
