package messages

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
)

var le = binary.LittleEndian

// number is the exact value ±magnitude / 10^scale, through which integers and
// decimals of every width convert. Zero is never negative.
type number struct {
	magnitude uint128
	scale     int
	negative  bool
}

func intNumber(v int64) number {
	if v < 0 {
		return number{magnitude: uint128{lo: -uint64(v)}, negative: true}
	}
	return uintNumber(uint64(v))
}

func uintNumber(v uint64) number { return number{magnitude: uint128{lo: v}} }

func int128Number(hi int64, lo uint64, scale int) number {
	u := uint128{uint64(hi), lo}
	if hi < 0 {
		return number{u.negated(), scale, true}
	}
	return number{u, scale, false}
}

func bigNumber(v *big.Int, scale int) (number, bool) {
	if v.BitLen() > 128 {
		return number{}, false
	}
	var raw [16]byte
	v.FillBytes(raw[:])
	return number{uint128{binary.BigEndian.Uint64(raw[:]), binary.BigEndian.Uint64(raw[8:])}, scale, v.Sign() < 0}, true
}

// floatNumber returns a whole float as it is, and any other as the shortest decimal that reads back as it.
func floatNumber(f float64, size int) (number, bool) {
	format, digits := byte('e'), -1
	if f == math.Trunc(f) {
		if math.Abs(f) < 1<<63 {
			return intNumber(int64(f)), true
		}
		format, digits = 'f', 0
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
	return int128Number(signed(cell[8:]), le.Uint64(cell), t.Scale)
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

// rescaled returns the same value at another scale, if it has one.
func (n number) rescaled(scale int) (number, bool) {
	if n.magnitude.isZero() {
		return number{scale: scale}, true
	}
	// However far apart the scales are, either loop fails within 39 steps.
	for ; n.scale < scale; n.scale++ {
		var fits bool
		if n.magnitude, fits = n.magnitude.pushDigit(0); !fits {
			return n, false
		}
	}
	for ; n.scale > scale; n.scale-- {
		var lost uint64
		if n.magnitude, lost = n.magnitude.divide(10); lost != 0 {
			return n, false
		}
	}
	return n, true
}

func (n number) equal(other number) bool {
	n, ok := n.rescaled(other.scale)
	return ok && n == other
}

func (n number) int64() (int64, bool) {
	n, ok := n.rescaled(0)
	v := int64(n.magnitude.lo)
	if n.negative {
		v = -v
	}
	return v, ok && n.magnitude.hi == 0 && v < 0 == n.negative
}

func (n number) uint64() (uint64, bool) {
	n, ok := n.rescaled(0)
	return n.magnitude.lo, ok && n.magnitude.hi == 0 && !n.negative
}

// float returns the nearest float of 32 or 64 bits.
func (n number) float(size int) float64 {
	var text [48]byte
	f, _ := strconv.ParseFloat(string(n.appendText(text[:0])), size) // out of range gives an infinity
	return f
}

func (n number) unscaled() *big.Int {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], n.magnitude.hi)
	binary.BigEndian.PutUint64(raw[8:], n.magnitude.lo)
	v := new(big.Int).SetBytes(raw[:])
	if n.negative {
		v.Neg(v)
	}
	return v
}

func (n number) within(precision int) bool { return n.magnitude.compare(powersOfTen[precision]) < 0 }

func (n number) appendText(dst []byte) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	var buffer [40]byte
	digits := n.magnitude.appendDigits(buffer[:0])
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

type parseResult uint8

const (
	notANumber parseResult = iota
	tooManyDigits
	parsedExactly
)

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// parseNumber reads decimal digits with an optional sign, point and exponent. The
// number has no trailing zeros; written is the scale that the text shows.
func parseNumber(text string) (n number, written int, result parseResult) {
	text, negative := cutSign(text)
	digits, zeros, point, fits, i := 0, 0, false, true, 0
	for ; i < len(text); i++ {
		c := text[i]
		if c == '.' && !point {
			point = true
			continue
		}
		if !isDigit(c) {
			break
		}
		digits++
		if point {
			written++
		}
		if c == '0' {
			zeros++
			continue
		}
		for ; zeros > 0 && fits; zeros-- {
			n.magnitude, fits = n.magnitude.pushDigit(0)
		}
		if fits {
			n.magnitude, fits = n.magnitude.pushDigit(uint64(c - '0'))
		}
	}
	if digits == 0 {
		return n, 0, notANumber
	}
	if i < len(text) {
		power, down := cutSign(text[i+1:])
		if text[i]|0x20 != 'e' || power == "" {
			return n, 0, notANumber
		}
		exponent := 0
		for _, c := range []byte(power) {
			if !isDigit(c) {
				return n, 0, notANumber
			}
			// Past this the digits cannot bring the value back into any type's range.
			exponent = min(exponent*10+int(c-'0'), len(text)+1000)
		}
		if down {
			exponent = -exponent
		}
		written -= exponent
	}
	if !fits {
		return n, 0, tooManyDigits
	}
	n.scale, n.negative = written-zeros, negative && !n.magnitude.isZero()
	return n, written, parsedExactly
}

// appendFloat writes the shortest text that reads back as f.
func appendFloat(dst []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}
