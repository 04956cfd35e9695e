package codec

import (
	"math/big"
	"strconv"

	"github.com/leatdb/leat/messages/fault"
)

// Decimal is an exact number of up to 38 digits. The zero value is 0. Two are ==
// when both their digits and their scale are the same: 1.5 and 1.50 differ.
type Decimal struct{ n number }

// ParseDecimal reads a number such as -12.50 or 1e3, and keeps the scale that it shows.
func ParseDecimal(text string) (Decimal, error) {
	n, written, result := parseNumber(text)
	if result == notANumber {
		return Decimal{}, fault.ErrInvalid.Errorf("%.60q is not a number", text)
	}
	// Zeros at the end are given up only where there is no room for them.
	for scale := min(max(written, 0), maxPrecision); result == parsedExactly && scale >= 0; scale-- {
		if scaled, ok := n.rescaled(scale); ok && scaled.within(maxPrecision) {
			return Decimal{scaled}, nil
		}
	}
	return Decimal{}, fault.ErrInvalid.Errorf("%.60q needs more than the %d digits of a decimal", text, maxPrecision)
}

// NewDecimal returns unscaled / 10^scale.
func NewDecimal(unscaled *big.Int, scale int) (Decimal, error) {
	if unscaled == nil || scale < 0 || scale > maxPrecision {
		return Decimal{}, fault.ErrInvalid.Errorf("a decimal needs digits and a scale from 0 to %d", maxPrecision)
	}
	n, ok := bigNumber(unscaled, scale)
	if !ok || !n.within(maxPrecision) {
		return Decimal{}, fault.ErrInvalid.Errorf("a decimal cannot have more than %d digits", maxPrecision)
	}
	return Decimal{n}, nil
}

// String returns the number with Scale digits after the point.
func (d Decimal) String() string { return d.n.String() }

// Unscaled returns the number times 10^Scale.
func (d Decimal) Unscaled() *big.Int { return d.n.unscaled.BigInt() }

// Scale returns how many digits follow the point.
func (d Decimal) Scale() int { return d.n.scale }

// Float64 returns the nearest float.
func (d Decimal) Float64() float64 { return d.n.float(64) }

// MarshalText writes the number as [Decimal.String] does. In JSON it is a string.
func (d Decimal) MarshalText() ([]byte, error) { return d.n.appendText(nil), nil }

// UnmarshalText reads the number as [ParseDecimal] does.
func (d *Decimal) UnmarshalText(text []byte) error {
	parsed, err := ParseDecimal(string(text))
	if err != nil {
		return err
	}
	*d = parsed
	return nil
}

// UnmarshalJSON reads a JSON number or string. As in encoding/json, null changes nothing.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	if unquoted, err := strconv.Unquote(string(text)); err == nil {
		text = []byte(unquoted)
	}
	return d.UnmarshalText(text)
}
