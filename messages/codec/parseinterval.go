package codec

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// The parts of an interval.
const (
	monthsPart = iota
	daysPart
	microsPart
)

// intervalUnit is a number of one part.
type intervalUnit struct {
	part int
	size uint64
}

// intervalUnits has DuckDB's names for the units.
var intervalUnits = func() map[string]intervalUnit {
	units := map[string]intervalUnit{}
	for names, unit := range map[string]intervalUnit{
		"millennium millennia millenniums mil mils": {monthsPart, 12_000},
		"century centuries cent c":                  {monthsPart, 1200},
		"decade decades dec decs":                   {monthsPart, 120},
		"year years yr yrs y":                       {monthsPart, 12},
		"quarter quarters":                          {monthsPart, 3},
		"month months mon mons":                     {monthsPart, 1},
		"week weeks w":                              {daysPart, 7},
		"day days d":                                {daysPart, 1},
		"hour hours hr hrs h":                       {microsPart, microsPerHour},
		"minute minutes min mins m":                 {microsPart, microsPerMinute},
		"second seconds sec secs s":                 {microsPart, microsPerSecond},
		"millisecond milliseconds msecond mseconds msec msecs ms": {microsPart, 1000},
		"microsecond microseconds usecond useconds usec usecs us": {microsPart, 1},
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// maxIntervalBytes is far more than any interval needs, and keeps the sums of its terms within 128 bits.
const maxIntervalBytes = 1 << 10

// intervalSum is the parts of an interval, with room to overflow.
type intervalSum [3]decimal128.Num

// parseInterval reads DuckDB's spelling: numbers with units, and then either a clock or "ago". A number alone is
// seconds. It refuses the text that DuckDB would round, or would read only a part of.
func parseInterval(text string) (Interval, bool) {
	if len(text) > maxIntervalBytes {
		return Interval{}, false
	}
	text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "@"))
	var sum intervalSum
	for rest, first := text, true; rest != "" || first; first = false {
		numeral, after := cutWhile(rest, func(c byte) bool { return isDigit(c) || c == '-' || c == '.' })
		if strings.HasPrefix(after, ":") {
			micros, ok := parseClock(rest)
			sum[microsPart] = sum[microsPart].Add(decimal128.FromI64(micros))
			v, fits := sum.interval()
			return v, ok && fits
		}
		if !first && SameName(rest, "ago") {
			return intervalSum{sum[0].Negate(), sum[1].Negate(), sum[2].Negate()}.interval()
		}
		name, after := cutWhile(strings.TrimSpace(after), func(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' })
		if numeral == text {
			name = "seconds"
		}
		unit, known := intervalUnits[FoldName(name)]
		if !known || !sum.add(numeral, unit) {
			return Interval{}, false
		}
		rest = strings.TrimSpace(after)
	}
	return sum.interval()
}

func cutWhile(text string, matches func(byte) bool) (taken, rest string) {
	n := 0
	for n < len(text) && matches(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// add adds a number of units, and reports whether it is a number that the parts hold exactly.
func (s *intervalSum) add(numeral string, unit intervalUnit) bool {
	const maxFractionDigits = 18
	numeral, negative := strings.CutPrefix(numeral, "-")
	wholeDigits, fractionDigits, _ := strings.Cut(numeral, ".")
	fractionDigits = strings.TrimRight(fractionDigits, "0")
	whole, err := strconv.ParseUint(wholeDigits, 10, 64)
	if err != nil || len(fractionDigits) > maxFractionDigits {
		return false
	}
	addTo := func(part int, amount decimal128.Num) {
		if negative {
			amount = amount.Negate()
		}
		s[part] = s[part].Add(amount)
	}
	addTo(unit.part, decimal128.FromU64(whole).Mul(decimal128.FromU64(unit.size)))
	if fractionDigits == "" {
		return true
	}
	fraction, err := strconv.ParseUint(fractionDigits, 10, 64)
	if err != nil {
		return false
	}
	denominator := decimal128.GetScaleMultiplier(len(fractionDigits)).LowBits()
	carry := func(part int, size uint64) {
		high, low := bits.Mul64(fraction, size)
		var carried uint64
		carried, fraction = bits.Div64(high, low, denominator)
		addTo(part, decimal128.FromU64(carried))
	}
	carry(unit.part, unit.size)
	switch {
	case unit.part == daysPart:
		carry(microsPart, microsPerDay)
	case unit == intervalUnit{monthsPart, 1}:
		carry(daysPart, daysPerMonth)
	}
	return fraction == 0
}

func (s intervalSum) interval() (Interval, bool) {
	months, monthsFit := number{unscaled: s[monthsPart]}.int64()
	days, daysFit := number{unscaled: s[daysPart]}.int64()
	micros, microsFit := number{unscaled: s[microsPart]}.int64()
	v := Interval{int32(months), int32(days), micros}
	return v, monthsFit && daysFit && microsFit && int64(v.Months) == months && int64(v.Days) == days
}
