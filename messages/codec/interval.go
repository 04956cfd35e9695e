package codec

import (
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/leatdb/leat/messages/fault"
)

const daysPerMonth = 30 // where intervals are compared

// Interval is the value of an INTERVAL. Each part has its own sign. They are kept apart because the length
// of a month depends on the date that it is added to. A column compares intervals as DuckDB does, with 30
// days to the month and 24 hours to the day, so two that are not == may be equal there.
type Interval struct {
	Months, Days int32
	Microseconds int64
}

func intervalOf(cell []byte) Interval {
	return Interval{int32(le.Uint32(cell)), int32(le.Uint32(cell[4:])), signed(cell[8:])}
}

func (v Interval) appendCell(dst []byte) []byte {
	dst = le.AppendUint32(dst, uint32(v.Months))
	dst = le.AppendUint32(dst, uint32(v.Days))
	return le.AppendUint64(dst, uint64(v.Microseconds))
}

// length returns the microseconds by which the interval is compared.
func (v Interval) length() decimal128.Num {
	days := decimal128.FromI64(int64(v.Months)*daysPerMonth + int64(v.Days))
	return days.Mul(decimal128.FromI64(microsPerDay)).Add(decimal128.FromI64(v.Microseconds))
}

// UnifyIntervals overwrites each INTERVAL in a cell, at any depth, with bytes that are the same for
// equal intervals and for no others. The result is for use as a key, and is no longer a cell.
func UnifyIntervals(t *Type, cell []byte) {
	if t.Kind == KindInterval && cell != nil {
		appendInt128(cell[:0], intervalOf(cell).length())
	}
	for i := 0; len(t.Fields) > 0 && len(cell) > 0; i++ {
		var part []byte
		part, cell = NextCell(cell)
		UnifyIntervals(t.part(i), part)
	}
}

// Duration returns the interval with 24 hours to the day. It reports false if the interval has months,
// which have no one length, or is longer than a time.Duration can be.
func (v Interval) Duration() (time.Duration, bool) {
	micros, fits := number{unscaled: v.length()}.int64()
	if v.Months != 0 || !fits || !fitsNanos(micros) {
		return 0, false
	}
	return time.Duration(micros) * time.Microsecond, true
}

func fitsNanos(micros int64) bool {
	return math.MinInt64/1000 <= micros && micros <= math.MaxInt64/1000
}

// String returns the interval as DuckDB writes it, such as 1 year 2 months -3 days 04:05:06.5.
func (v Interval) String() string { return string(v.appendText(nil)) }

// MarshalText writes the interval as [Interval.String] does.
func (v Interval) MarshalText() ([]byte, error) { return v.appendText(nil), nil }

// UnmarshalText reads an interval such as 90 minutes or 1 day 02:00:00.
func (v *Interval) UnmarshalText(text []byte) error {
	parsed, ok := parseInterval(asString(text))
	if !ok {
		return fault.ErrInvalid.Errorf("%.60q is not an INTERVAL that can be held exactly: "+
			"write it as 90 minutes or 1 year 2 months 3 days 04:05:06.000007", string(text))
	}
	*v = parsed
	return nil
}

func (v Interval) appendText(dst []byte) []byte {
	start := len(dst)
	dst = appendCount(dst, v.Months/12, " year")
	dst = appendCount(dst, v.Months%12, " month")
	dst = appendCount(dst, v.Days, " day")
	if v.Microseconds == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	return appendClock(dst, v.Microseconds)
}

// appendCount writes a count that is not 0, its unit and a space.
func appendCount(dst []byte, count int32, unit string) []byte {
	if count == 0 {
		return dst
	}
	dst = append(strconv.AppendInt(dst, int64(count), 10), unit...)
	if count != 1 && count != -1 {
		dst = append(dst, 's')
	}
	return append(dst, ' ')
}

func (w *Writer) putInterval(t *Type, v Interval) error {
	switch t.Kind {
	case KindInterval:
		w.Data = v.appendCell(append(w.Data, 16+1))
		return nil
	case KindText:
		return w.putRaw(v.appendText(nil))
	}
	return t.cannotHold("an interval")
}

// putIntervalNanos appends an interval whose time is in nanoseconds, as Go and Arrow have it.
func (w *Writer) putIntervalNanos(t *Type, months, days int32, nanos time.Duration) error {
	if nanos%time.Microsecond != 0 {
		return t.cannotHold("the interval " + nanos.String() + ", which is finer than a microsecond: round it first")
	}
	return w.putInterval(t, Interval{months, days, nanos.Microseconds()})
}

// putDuration appends a time.Duration. To any column but a TIME or an INTERVAL it is a number of nanoseconds.
func (w *Writer) putDuration(t *Type, v time.Duration) error {
	switch t.Kind {
	case KindTime:
		return w.putTimeOfDay(t, TimeOfDay(v))
	case KindInterval:
		return w.putIntervalNanos(t, 0, 0, v)
	}
	return w.putInt(t, int64(v))
}
