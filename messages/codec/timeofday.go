package codec

import (
	"bytes"
	"strconv"
	"time"

	"github.com/leatdb/leat/messages/fault"
)

const (
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute
	microsPerDay    = 24 * microsPerHour
)

// TimeOfDay is the value of a TIME: the time since midnight, as in TimeOfDay(9*time.Hour + 30*time.Minute).
// A column holds whole microseconds from 00:00:00 to 24:00:00, both included.
type TimeOfDay time.Duration

func timeOfDayOf(cell []byte) TimeOfDay { return TimeOfDay(signed(cell) * 1000) }

func isTimeOfDay(micros int64) bool { return 0 <= micros && micros <= microsPerDay }

// micros returns the count that a cell has, and whether a cell can hold the time.
func (t TimeOfDay) micros() (int64, bool) {
	micros := int64(t) / 1000
	return micros, t%1000 == 0 && isTimeOfDay(micros)
}

// String returns the time as SQL writes it, such as 09:30:00. One that no TIME holds is written as a duration.
func (t TimeOfDay) String() string {
	micros, held := t.micros()
	if !held {
		return time.Duration(t).String()
	}
	return string(appendClock(nil, micros))
}

// MarshalText writes the time as [TimeOfDay.String] does. It refuses one that no TIME holds.
func (t TimeOfDay) MarshalText() ([]byte, error) {
	micros, held := t.micros()
	if !held {
		return nil, t.errNotHeld()
	}
	return appendClock(nil, micros), nil
}

// UnmarshalText reads a time such as 9:30 or 09:30:00.25.
func (t *TimeOfDay) UnmarshalText(text []byte) error {
	micros, ok := parseClock(string(text))
	if !ok || !isTimeOfDay(micros) || bytes.HasPrefix(text, []byte("-")) {
		return fault.ErrInvalid.Errorf(
			"%.60q is not a TIME: write it as 03:04:05 or 03:04:05.000006, up to 24:00:00 and with no zone",
			string(text))
	}
	*t = TimeOfDay(micros * 1000)
	return nil
}

func (t TimeOfDay) errNotHeld() error {
	return fault.ErrInvalid.Errorf("TIME cannot hold %s: it has whole microseconds from 00:00:00 to 24:00:00", t)
}

func (w *Writer) putTimeOfDay(t *Type, v TimeOfDay) error {
	micros, held := v.micros()
	switch {
	case t.Kind != KindTime && t.Kind != KindText:
		return t.cannotHold("a time of day")
	case !held:
		return v.errNotHeld()
	case t.Kind == KindText:
		return w.putRaw(appendClock(nil, micros))
	}
	w.Put64(uint64(micros))
	return nil
}

// appendClock writes microseconds as hours, minutes and seconds, with as much of a fraction as they need.
func appendClock(dst []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		dst = append(dst, '-')
		size = -size
	}
	dst = appendTwoDigits(dst, size/microsPerHour)
	dst = appendTwoDigits(append(dst, ':'), size/microsPerMinute%60)
	dst = appendTwoDigits(append(dst, ':'), size/microsPerSecond%60)
	for fraction, unit := size%microsPerSecond, uint64(microsPerSecond); fraction > 0; fraction %= unit {
		if unit == microsPerSecond {
			dst = append(dst, '.')
		}
		unit /= 10
		dst = append(dst, '0'+byte(fraction/unit))
	}
	return dst
}

func appendTwoDigits(dst []byte, n uint64) []byte {
	if n < 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, n, 10)
}

// parseClock reads what [appendClock] writes. The seconds may be left out, and so may leading zeros.
func parseClock(text string) (micros int64, ok bool) {
	const mostHours = 1 << 63 / microsPerHour
	p := timeParser{rest: text}
	negative := p.take("-")
	size := uint64(p.digits(1, 10, mostHours)) * microsPerHour
	p.need(":")
	size += uint64(p.digits(1, 2, 59)) * microsPerMinute
	if p.take(":") {
		size += uint64(p.digits(1, 2, 59)) * microsPerSecond
		nanos := p.fraction()
		size += uint64(nanos / 1000)
		p.finer = p.finer || nanos%1000 != 0
	}
	ok = !p.failed && !p.finer && p.rest == ""
	if negative {
		return int64(-size), ok && size <= 1<<63
	}
	return int64(size), ok && size < 1<<63
}
