package codec

import (
	"math"
	"strings"
	"time"
)

// timeParser reads what package time cannot: years of any length and sign, and
// every optional part of SQL's spelling in one pass.
type timeParser struct {
	rest   string
	failed bool
	finer  bool // a digit beyond the nanosecond is not 0
}

// take skips the next byte if it is one of these.
func (p *timeParser) take(oneOf string) bool {
	for _, c := range []byte(oneOf) {
		if p.rest != "" && p.rest[0] == c {
			p.rest = p.rest[1:]
			return true
		}
	}
	return false
}

func (p *timeParser) need(oneOf string) { p.failed = !p.take(oneOf) || p.failed }

func (p *timeParser) atDigit() bool { return p.rest != "" && isDigit(p.rest[0]) }

// digits reads a whole number that has from fewest to most digits, and is no more than largest.
func (p *timeParser) digits(fewest, most, largest int) int {
	text := p.rest
	n, value := 0, 0
	for ; n < most && n < len(text) && isDigit(text[n]); n++ {
		value = value*10 + int(text[n]-'0')
	}
	p.rest = text[n:]
	p.failed = p.failed || n < fewest || value > largest
	return value
}

func (p *timeParser) clock() (seconds, nanos int64) {
	seconds = int64(p.digits(1, 2, 23)) * 3600
	p.need(":")
	seconds += int64(p.digits(2, 2, 59)) * 60
	if !p.take(":") {
		return seconds, 0
	}
	seconds += int64(p.digits(2, 2, 59))
	return seconds, p.fraction()
}

// fraction reads the part of a second, if one follows.
func (p *timeParser) fraction() (nanos int64) {
	if p.take(".") {
		p.failed = p.failed || !p.atDigit()
		for unit := int64(1e8); p.atDigit(); unit /= 10 {
			digit := int64(p.digits(1, 1, 9))
			nanos += unit * digit
			p.finer = p.finer || (unit == 0 && digit != 0)
		}
	}
	return nanos
}

// offset returns the seconds by which the zone is ahead of UTC.
func (p *timeParser) offset() int64 {
	if p.rest == "" || p.rest == "Z" || p.rest == "z" || p.rest == " UTC" {
		p.rest = ""
		return 0
	}
	p.take(" ")
	behind := strings.HasPrefix(p.rest, "-")
	p.need("+-")
	seconds := p.digits(2, 2, 23) * 3600
	for unit := 60; unit > 0 && (p.take(":") || p.atDigit()); unit /= 60 {
		seconds += p.digits(2, 2, 59) * unit
	}
	if behind {
		return int64(-seconds)
	}
	return int64(seconds)
}

// parseTime reads RFC 3339, SQL's spelling or a date alone. With no zone, it is in UTC.
func parseTime(text string) (zonedTime, bool) {
	text, negative := cutSign(text)
	if SameName(text, "infinity") {
		if negative {
			return zonedTime{instant: negativeInfinity}, true
		}
		return zonedTime{instant: infinity}, true
	}
	p := timeParser{rest: text}
	year := p.digits(4, 7, math.MaxInt32)
	if negative {
		year = -year
	}
	p.need("-/")
	month := time.Month(p.digits(1, 2, 12))
	p.need("-/")
	day := p.digits(1, 2, 31)
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	at := zonedTime{instant: instantOf(date)}
	if p.take("Tt ") {
		seconds, nanos := p.clock()
		offset := p.offset()
		at = zonedTime{instant{at.seconds + seconds - offset, nanos}, offset, p.finer}
	}
	return at, !p.failed && p.rest == "" && date.Month() == month && !at.isInfinite()
}

// ParseTicks reads text as [Type.Cell] does for a kind of timestamp, and allocates nothing. It returns the
// count that the cell would hold.
func ParseTicks(k Kind, text string) (int64, bool) {
	at, ok := parseTime(text)
	if !ok {
		return 0, false
	}
	return k.count(at.instant)
}
