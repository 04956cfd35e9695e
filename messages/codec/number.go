package codec

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

var le = binary.LittleEndian

// number is the exact value unscaled / 10^scale, through which integers and decimals of every width convert.
type number struct {
	unscaled decimal128.Num
	scale    int
}

func intNumber(v int64) number { return number{unscaled: decimal128.FromI64(v)} }

func uintNumber(v uint64) number { return number{unscaled: decimal128.FromU64(v)} }

// int128 reads a HUGEINT or DECIMAL cell.
func int128(cell []byte) decimal128.Num { return decimal128.New(signed(cell[8:]), le.Uint64(cell)) }

func appendInt128(dst []byte, v decimal128.Num) []byte {
	return le.AppendUint64(le.AppendUint64(dst, v.LowBits()), uint64(v.HighBits()))
}

func bigNumber(v *big.Int, scale int) (number, bool) {
	if v.BitLen() > 127 {
		return number{}, false
	}
	return number{decimal128.FromBigInt(v), scale}, true
}

// floatNumber returns a whole float as it is, and any other as the shortest decimal that reads back as it.
func floatNumber(f float64, size int) (number, bool) {
	format := byte('e')
	digits := -1
	if f == math.Trunc(f) {
		if math.Abs(f) < 1<<63 {
			return intNumber(int64(f)), true
		}
		format = 'f'
		digits = 0
	}
	n, _, result := parseNumber(strconv.FormatFloat(f, format, digits, size))
	return n, result == parsedExactly
}

// number reads a cell of an integer or decimal type.
func (t *Type) number(cell []byte) number {
	switch t.Kind {
	case KindInteger, KindBigInt:
		return intNumber(signed(cell))
	case KindUBigInt:
		return uintNumber(le.Uint64(cell))
	}
	return number{int128(cell), t.Scale}
}

// signed reads a cell that is an int32 or an int64.
func signed(cell []byte) int64 {
	if len(cell) == 4 {
		return int64(int32(le.Uint32(cell)))
	}
	return int64(le.Uint64(cell))
}

// float reads a FLOAT or DOUBLE cell.
func float(cell []byte) float64 {
	if len(cell) == 4 {
		return float64(math.Float32frombits(le.Uint32(cell)))
	}
	return math.Float64frombits(le.Uint64(cell))
}

// largestTenth is the largest int128 that can be multiplied by ten.
var largestTenth = decimal128.New(0x0ccccccccccccccc, 0xcccccccccccccccc)

// pushDigit returns 10v + digit, and whether that fits. The digit must not have the opposite sign to v.
// The library's arithmetic wraps round without a word, so the range is checked here.
func pushDigit(v decimal128.Num, digit int64) (decimal128.Num, bool) {
	pushed := v.Mul(decimal128.FromU64(10)).Add(decimal128.FromI64(digit))
	if v.HighBits() < 0 {
		return pushed, pushed.HighBits() < 0 && !v.Less(largestTenth.Negate())
	}
	return pushed, (digit < 0 || pushed.HighBits() >= 0) && !largestTenth.Less(v)
}

// divideAbs divides the absolute value of v. It stands in for the library's Div, Rescale and ToString,
// which go through big.Int and so would allocate for every value that is converted or printed.
func divideAbs(v decimal128.Num, by uint64) (quotient decimal128.Num, remainder uint64) {
	v = v.Abs()
	high := uint64(v.HighBits()) // unsigned, as the least int128 has no positive twin
	low, remainder := bits.Div64(high%by, v.LowBits(), by)
	return decimal128.New(int64(high/by), low), remainder
}

func (n number) isZero() bool { return n.unscaled == decimal128.Num{} }

func (n number) isNegative() bool { return n.unscaled.HighBits() < 0 }

// rescaled returns the same value at another scale, if it has one.
func (n number) rescaled(scale int) (number, bool) {
	if n.isZero() {
		return number{scale: scale}, true
	}
	// However far apart the scales are, either loop fails within 39 steps.
	for ; n.scale < scale; n.scale++ {
		var fits bool
		if n.unscaled, fits = pushDigit(n.unscaled, 0); !fits {
			return n, false
		}
	}
	for ; n.scale > scale; n.scale-- {
		tenth, lost := divideAbs(n.unscaled, 10)
		if lost != 0 {
			return n, false
		}
		if n.isNegative() {
			tenth = tenth.Negate()
		}
		n.unscaled = tenth
	}
	return n, true
}

func (n number) equal(other number) bool {
	n, ok := n.rescaled(other.scale)
	return ok && n == other
}

func (n number) int64() (int64, bool) {
	n, ok := n.rescaled(0)
	v := int64(n.unscaled.LowBits())
	return v, ok && n.unscaled == decimal128.FromI64(v)
}

func (n number) uint64() (uint64, bool) {
	n, ok := n.rescaled(0)
	return n.unscaled.LowBits(), ok && n.unscaled.HighBits() == 0
}

// float returns the nearest float of 32 or 64 bits.
func (n number) float(size int) float64 {
	var text [48]byte
	f, _ := strconv.ParseFloat(string(n.appendText(text[:0])), size) // out of range gives an infinity
	return f
}

// within reports whether the number has no more than so many digits. The library's
// FitsInPrecision would pass the least int128, whose absolute value wraps round.
func (n number) within(precision int) bool {
	bound := decimal128.GetScaleMultiplier(precision)
	return n.unscaled.Less(bound) && bound.Negate().Less(n.unscaled)
}

// appendDigits writes the absolute value of v.
func appendDigits(dst []byte, v decimal128.Num) []byte {
	if abs := v.Abs(); abs.HighBits() == 0 {
		return strconv.AppendUint(dst, abs.LowBits(), 10)
	}
	high, low := divideAbs(v, 1e18)
	var padded [19]byte
	return append(appendDigits(dst, high), strconv.AppendUint(padded[:0], 1e18+low, 10)[1:]...)
}

func (n number) appendText(dst []byte) []byte {
	if n.isNegative() {
		dst = append(dst, '-')
	}
	var buffer [40]byte
	digits := appendDigits(buffer[:0], n.unscaled)
	switch whole := len(digits) - n.scale; {
	case n.scale == 0:
		return append(dst, digits...)
	case n.scale < 0 || n.scale > maxPrecision:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(-n.scale), 10)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(append(append(dst, "0."...), strings.Repeat("0", -whole)...), digits...)
	}
}

func (n number) String() string { return string(n.appendText(nil)) }
