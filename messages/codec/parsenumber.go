package codec

import "github.com/apache/arrow-go/v18/arrow/decimal128"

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
	sign := int64(1)
	if negative {
		sign = -1
	}
	// Zeros are held back until another digit follows, so that those at the end never overflow.
	var i, digits, zeros int
	pastPoint := false
	fits := true
	for ; i < len(text); i++ {
		c := text[i]
		if c == '.' && !pastPoint {
			pastPoint = true
			continue
		}
		if !isDigit(c) {
			break
		}
		digits++
		if pastPoint {
			written++
		}
		switch {
		case c == '0':
			zeros++
		case digits <= int64Digits:
			short := int64(n.unscaled.LowBits())
			for ; zeros > 0; zeros-- {
				short *= 10
			}
			n.unscaled = decimal128.FromI64(short*10 + sign*int64(c-'0'))
		default:
			for ; zeros > 0 && fits; zeros-- {
				n.unscaled, fits = pushDigit(n.unscaled, 0)
			}
			if fits {
				n.unscaled, fits = pushDigit(n.unscaled, sign*int64(c-'0'))
			}
		}
	}
	// Past this exponent, the digits cannot bring the value back into any type's range.
	exponent, ok := parseExponent(text[i:], len(text)+1000)
	switch {
	case digits == 0 || !ok:
		return n, 0, notANumber
	case !fits:
		return n, 0, tooManyDigits
	}
	written -= exponent
	n.scale = written - zeros
	return n, written, parsedExactly
}

// int64Digits is how many digits always fit in an int64, which needs no check for overflow.
const int64Digits = 18

// parseExponent reads what follows a number's digits: nothing, or an exponent such as e-3,
// whose size it cuts down to largest.
func parseExponent(text string, largest int) (exponent int, ok bool) {
	if text == "" {
		return 0, true
	}
	digits, negative := cutSign(text[1:])
	if text[0] != 'e' && text[0] != 'E' || digits == "" {
		return 0, false
	}
	for _, c := range []byte(digits) {
		if !isDigit(c) {
			return 0, false
		}
		exponent = min(exponent*10+int(c-'0'), largest)
	}
	if negative {
		return -exponent, true
	}
	return exponent, true
}
