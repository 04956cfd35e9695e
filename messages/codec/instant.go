package codec

import (
	"math"
	"strings"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// instant is a time in UTC, through which dates and timestamps convert.
type instant struct{ seconds, nanos int64 }

// DuckDB spells its infinite dates and timestamps as the type's largest count and
// that count's negative. Whatever their type, they convert through the instants
// just outside the range of DATE, which no finite value of any type has.
var (
	infinity         = instant{seconds: math.MaxInt32 * secondsPerDay}
	negativeInfinity = instant{seconds: -infinity.seconds}
)

func IsTime(k Kind) bool {
	return k == KindDate || k == KindTimestamp || k == KindTimestampTZ || k == KindTimestampNS
}

// timeRange returns the least finite count that DuckDB holds, and the count that is infinity.
func (k Kind) timeRange() (least, infinite int64) {
	switch k {
	case KindDate:
		return -math.MaxInt32 + 1, math.MaxInt32
	case KindTimestampNS:
		return -106_751 * secondsPerDay * 1e9, math.MaxInt64
	}
	return -106_751_991 * secondsPerDay * 1e6, math.MaxInt64
}

func (k Kind) holdsCount(count int64) bool {
	least, infinite := k.timeRange()
	return count >= least || count == -infinite
}

func (k Kind) ticksPerSecond() int64 {
	if k == KindTimestampNS {
		return 1e9
	}
	return 1e6
}

func floorDivide(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

func instantOf(t time.Time) instant { return instant{t.Unix(), int64(t.Nanosecond())} }

func ticksInstant(ticks, perSecond int64) instant {
	switch ticks {
	case math.MaxInt64:
		return infinity
	case -math.MaxInt64:
		return negativeInfinity
	}
	seconds, rest := floorDivide(ticks, perSecond)
	return instant{seconds, rest * (1e9 / perSecond)}
}

// instant reads the count in a cell of a date or timestamp kind.
func (k Kind) instant(count int64) instant {
	if k == KindDate {
		return instant{seconds: count * secondsPerDay}
	}
	return ticksInstant(count, k.ticksPerSecond())
}

// count returns an instant in the kind's unit, rounded down, if it is in the kind's range.
func (k Kind) count(at instant) (int64, bool) {
	least, infinite := k.timeRange()
	switch {
	case at == infinity:
		return infinite, true
	case at == negativeInfinity:
		return -infinite, true
	case k == KindDate:
		days, _ := floorDivide(at.seconds, secondsPerDay)
		return days, days >= least && days < infinite
	}
	perSecond := k.ticksPerSecond()
	ticks := at.nanos / (1e9 / perSecond)
	return at.seconds*perSecond + ticks, at.seconds >= least/perSecond && at.seconds <= (infinite-1-ticks)/perSecond
}

func (at instant) time() time.Time { return time.Unix(at.seconds, at.nanos).UTC() }

func (at instant) appendText(dst []byte, kind Kind) []byte {
	switch {
	case at == infinity:
		return append(dst, "infinity"...)
	case at == negativeInfinity:
		return append(dst, "-infinity"...)
	case kind == KindDate:
		return at.time().AppendFormat(dst, time.DateOnly)
	}
	return at.time().AppendFormat(dst, time.RFC3339Nano)
}

// timeParser reads what package time cannot: years of any length and sign, and
// every optional part of SQL's spelling in one pass.
type timeParser struct {
	rest   string
	failed bool
	finer  bool // a digit beyond the nanosecond is not 0
}

// take skips the next byte if it is one of these.
func (p *timeParser) take(oneOf string) bool {
	if p.rest == "" || strings.IndexByte(oneOf, p.rest[0]) < 0 {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *timeParser) need(oneOf string) { p.failed = !p.take(oneOf) || p.failed }

func (p *timeParser) atDigit() bool { return p.rest != "" && isDigit(p.rest[0]) }

func (p *timeParser) digits(fewest, most, largest int) int {
	n, value := 0, 0
	for ; n < most && p.atDigit(); n++ {
		value, p.rest = value*10+int(p.rest[0]-'0'), p.rest[1:]
	}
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
	if p.take(".") {
		p.failed = p.failed || !p.atDigit()
		for unit := int64(1e8); p.atDigit(); unit /= 10 {
			digit := int64(p.digits(1, 1, 9))
			nanos += unit * digit
			p.finer = p.finer || (unit == 0 && digit != 0)
		}
	}
	return seconds, nanos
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

// TimeOf returns a cell of a date or timestamp kind as a time in UTC.
func TimeOf(k Kind, cell []byte) time.Time { return k.instant(signed(cell)).time() }
