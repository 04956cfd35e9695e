package files

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// The spellings here are the plain ones, which are read without allocating. respell.go turns others into them.

// number is a decimal numeral as JSON spells it: no plus, no leading zero, and digits on both sides of a point.
type number struct {
	negative        bool
	whole, fraction []byte
	exponent        int
	scientific      bool // has an exponent
	signedExponent  bool
}

// maxExponent is beyond any double. Larger exponents are held as this one.
const maxExponent = 1 << 30

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func (n *number) parse(text []byte) bool {
	*n = number{}
	n.negative = len(text) > 0 && text[0] == '-'
	if n.negative {
		text = text[1:]
	}
	n.whole, text = cutDigits(text)
	if len(n.whole) == 0 || (len(n.whole) > 1 && n.whole[0] == '0') {
		return false
	}
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
		if len(n.fraction) == 0 {
			return false
		}
	}
	if len(text) == 0 {
		return true
	}
	if text[0]|0x20 != 'e' || len(text) == 1 {
		return false
	}
	sign := text[1]
	n.scientific, n.signedExponent = true, sign == '+' || sign == '-'
	text = text[1:]
	if n.signedExponent {
		text = text[1:]
	}
	digits, rest := cutDigits(text)
	for _, c := range digits {
		n.exponent = int(min(int64(n.exponent)*10+int64(c-'0'), maxExponent))
	}
	if sign == '-' {
		n.exponent = -n.exponent
	}
	return len(digits) > 0 && len(rest) == 0
}

// isCode reports whether the numeral is as likely a code as a number, as 0E0 and 12e3
// are. Programs that write an exponent give it a sign, or the mantissa a point.
func (n *number) isCode() bool { return n.scientific && !n.signedExponent && len(n.fraction) == 0 }

// isInteger is false for -0, which an integer column would change.
func (n *number) isInteger() bool {
	return !n.scientific && len(n.fraction) == 0 && (!n.negative || n.whole[0] != '0')
}

// unscaled returns the number times 10^scale, if that is whole and has at most digits (18 or fewer) digits.
func (n *number) unscaled(digits, scale int) (int64, bool) {
	if n.scientific || len(n.fraction) > scale || len(n.whole)+scale > digits {
		return 0, false
	}
	v := accumulate(accumulate(0, n.whole), n.fraction)
	for range scale - len(n.fraction) {
		v *= 10
	}
	if n.negative {
		v = -v
	}
	return v, true
}

// double returns the nearest double, if one division of two exact ones gives it.
func (n *number) double() (float64, bool) {
	if n.scientific || len(n.whole)+len(n.fraction) > 15 {
		return 0, false
	}
	v := float64(accumulate(accumulate(0, n.whole), n.fraction)) / math.Pow10(len(n.fraction))
	if n.negative {
		v = -v
	}
	return v, true
}

func accumulate(v int64, digits []byte) int64 {
	for _, c := range digits {
		v = v*10 + int64(c-'0')
	}
	return v
}

// survivesDouble reports whether the number is a double as programs print one: with the fewest digits that
// give it back, with 17, or with an exponent. text is its spelling.
func (n *number) survivesDouble(text []byte) bool {
	if len(n.whole)+len(n.fraction) <= 15 && -290 < n.exponent && n.exponent < 290 {
		return true
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return false
	}
	var printed number
	var spelled, ours, theirs [40]byte
	want, wantPoint := n.significant(ours[:0])
	if n.signedExponent && len(want) <= 17 && math.Abs(f) > 1e-300 {
		return true
	}
	for _, precision := range []int{-1, len(want) - 1} {
		printed.parse(strconv.AppendFloat(spelled[:0], f, 'e', precision, 64))
		got, gotPoint := printed.significant(theirs[:0])
		if bytes.Equal(want, got) && (len(want) == 0 || wantPoint == gotPoint) {
			return true
		}
		if len(n.fraction) == 0 || len(want) < 16 || len(want) > 17 && !n.scientific {
			break
		}
	}
	return false
}

// significant returns the digits without zeros at either end, and how many places after their start the point is.
func (n *number) significant(buffer []byte) (digits []byte, point int) {
	all := append(append(buffer, n.whole...), n.fraction...)
	digits = bytes.TrimLeft(all, "0")
	point = len(n.whole) - (len(all) - len(digits)) + n.exponent
	return bytes.TrimRight(digits, "0"), point
}

// trimSpaces removes what pads a value that is not text.
func trimSpaces(text []byte) []byte {
	if text[0] == ' ' || text[len(text)-1] == ' ' {
		return bytes.Trim(text, " ")
	}
	return text
}

// isNonFinite reports whether text is a double that has no digits, as programs print one.
func isNonFinite(text []byte) bool {
	switch string(text) {
	case "NaN", "nan", "inf", "-inf", "Inf", "+Inf", "-Inf", "Infinity", "-Infinity":
		return true
	}
	return false
}

func isBool(text []byte) bool {
	_, ok := parseBool(text)
	return ok
}

func parseBool(text []byte) (value, ok bool) {
	switch string(text) {
	case "true", "True", "TRUE":
		return true, true
	case "false", "False", "FALSE":
		return false, true
	}
	return false, false
}

// instant is a date or a time as ISO 8601 spells it: 2024-12-31, then perhaps
// T or a space and 23:59, :59, .123456789 and Z, +01, +0100 or +01:00.
type instant struct {
	seconds int64 // since 1970, in UTC if there is a zone
	nanos   int64
	clock   bool // has a time of day
	zoned   bool
}

// twoDigits returns the number at text[at:], or -1 if there is none or it is above most.
func twoDigits(text []byte, at, most int) int {
	if at+2 > len(text) || !isDigit(text[at]) || !isDigit(text[at+1]) {
		return -1
	}
	if v := int(text[at]-'0')*10 + int(text[at+1]-'0'); v <= most {
		return v
	}
	return -1
}

func (t *instant) parse(text []byte) bool {
	*t = instant{}
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return false
	}
	century, year := twoDigits(text, 0, 99), twoDigits(text, 2, 99)
	month, day := twoDigits(text, 5, 12), twoDigits(text, 8, 31)
	if century < 0 || year < 0 || century+year == 0 || month < 1 || day < 1 {
		return false
	}
	date := time.Date(century*100+year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if day > 28 && date.Day() != day {
		return false
	}
	t.seconds = date.Unix()
	return len(text) == 10 || ((text[10] == 'T' || text[10] == ' ') && t.parseClock(text[11:]))
}

func (t *instant) parseClock(text []byte) bool {
	hour, minute := twoDigits(text, 0, 23), twoDigits(text, 3, 59)
	if hour < 0 || minute < 0 || text[2] != ':' {
		return false
	}
	t.clock = true
	t.seconds += int64(hour*3600 + minute*60)
	text = text[5:]
	if len(text) == 0 || text[0] != ':' {
		return t.parseZone(text)
	}
	second := twoDigits(text, 1, 59)
	if second < 0 {
		return false
	}
	t.seconds += int64(second)
	text = text[3:]
	if len(text) > 0 && text[0] == '.' {
		var digits []byte
		digits, text = cutDigits(text[1:])
		if len(digits) == 0 || len(digits) > 9 {
			return false
		}
		t.nanos = accumulate(0, digits)
		for range 9 - len(digits) {
			t.nanos *= 10
		}
	}
	return t.parseZone(text)
}

func (t *instant) parseZone(text []byte) bool {
	if len(text) == 0 {
		return true
	}
	t.zoned = true
	if string(text) == "Z" {
		return true
	}
	hours, minutes := twoDigits(text, 1, 23), -1
	if len(text) == 3 {
		minutes = 0
	} else if len(text) == 5 || len(text) == 6 && text[3] == ':' {
		minutes = twoDigits(text, len(text)-2, 59)
	}
	if hours < 0 || minutes < 0 || (text[0] != '+' && text[0] != '-') {
		return false
	}
	offset := int64(hours*3600 + minutes*60)
	if text[0] == '-' {
		offset = -offset
	}
	t.seconds -= offset
	return true
}

// fitsNanos reports whether the time is within the years, 1678 to 2261, that 64 bits of nanoseconds hold.
func (t *instant) fitsNanos() bool {
	const most = 9_200_000_000
	return -most < t.seconds && t.seconds < most
}
