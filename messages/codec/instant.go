package codec

import (
	"math"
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

// IsTime reports whether a kind is a date or a timestamp.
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

// TimeOf returns a cell of a date or timestamp kind as a time in UTC.
func TimeOf(k Kind, cell []byte) time.Time { return k.instant(signed(cell)).time() }
