package messages

import (
	"math/big"

	"github.com/leatdb/leat/messages/codec"
)

// Row is a map[string]any that holds a row, or a struct's value, by name. nil is NULL.
type Row = codec.Row

// Literal is a string, from a flag or a URL, that is parsed as whatever type its column
// has: see [codec.Type.Format]. It is accepted wherever a Go value is.
type Literal = codec.Literal

// MapEntry is the Key and Value of one entry of a map. A slice of them keeps a map's order, and allows any key.
type MapEntry = codec.MapEntry

// Decimal is an exact number of up to 38 digits. The zero value is 0. Two are ==
// when both their digits and their scale are the same: 1.5 and 1.50 differ.
// [codec.Decimal] describes its methods: String, Unscaled, Scale and Float64.
type Decimal = codec.Decimal

// ParseDecimal reads a number such as -12.50 or 1e3, and keeps the scale that it shows.
func ParseDecimal(text string) (Decimal, error) { return codec.ParseDecimal(text) }

// NewDecimal returns unscaled / 10^scale.
func NewDecimal(unscaled *big.Int, scale int) (Decimal, error) {
	return codec.NewDecimal(unscaled, scale)
}

// TimeOfDay is the value of a TIME: the time since midnight, as in TimeOfDay(9*time.Hour + 30*time.Minute).
type TimeOfDay = codec.TimeOfDay

// Interval is the value of an INTERVAL. Its fields, each with its own sign, are:
//
//	Months, Days int32
//	Microseconds int64
//
// [codec.Interval] describes its methods: String and Duration.
type Interval = codec.Interval
