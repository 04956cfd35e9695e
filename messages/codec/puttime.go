package codec

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/leatdb/leat/messages/fault"
)

// zonedTime is an instant, and the seconds by which the clock that it was read from is ahead of UTC.
type zonedTime struct {
	instant
	offset int64
	finer  bool // it was written with digits beyond the nanosecond
}

func (at instant) isInfinite() bool { return at == infinity || at == negativeInfinity }

func zonedTimeOf(t time.Time) zonedTime {
	_, offset := t.Zone()
	return zonedTime{instant: instantOf(t), offset: int64(offset)}
}

// onItsClock returns the instant at which a clock in UTC shows what the time's own clock does.
func (z zonedTime) onItsClock() instant {
	if z.isInfinite() {
		return z.instant
	}
	return instant{z.seconds + z.offset, z.nanos}
}

// PutGoTime appends a time.Time. Go has no type for a date, so for a DATE it stands for its own calendar day.
func (w *Writer) PutGoTime(t *Type, v time.Time) error {
	if t.Kind == KindDate {
		return w.putRoundedTime(t, zonedTimeOf(v).onItsClock())
	}
	return w.putRoundedTime(t, instantOf(v))
}

// putTime appends a time from text, Arrow or another cell. Those can give a date alone, so a DATE
// refuses a time of day from them, which it would lose.
func (w *Writer) putTime(t *Type, z zonedTime) error {
	w.rounded = w.rounded || z.finer
	if t.Kind != KindDate {
		return w.putRoundedTime(t, z.instant)
	}
	at := z.onItsClock()
	midnight := at.seconds%secondsPerDay == 0 && at.nanos == 0 && !z.finer
	if !midnight && !w.comparing {
		written := z.time().In(time.FixedZone("", int(z.offset))).Format(time.RFC3339Nano)
		return t.cannotHold(written + ", which has a time of day: give the date alone")
	}
	return w.putRoundedTime(t, at)
}

// putRoundedTime appends an instant, rounded down to the type's unit.
func (w *Writer) putRoundedTime(t *Type, at instant) error {
	if t.Kind == KindTime {
		return t.cannotHold("a date or a timestamp: give the time of day alone")
	}
	if !IsTime(t.Kind) {
		return t.cannotHold("a time")
	}
	count, ok := t.Kind.count(at)
	switch {
	case !ok:
		return t.outOfRange(at)
	case t.Kind == KindDate:
		w.Put32(uint32(count))
	default:
		w.Put64(uint64(count))
	}
	if w.comparing && t.Kind.instant(count) != at {
		w.rounded = true
	}
	return nil
}

// arrowDates puts timestamps into a DATE, each as the clock of the array's zone shows it.
func (w *Writer) arrowDates(t *Type, dt *arrow.TimestampType, at func(i int) instant) ArrowPut {
	zone, err := dt.GetZone()
	if err != nil {
		return func(int) error {
			return fault.ErrInvalid.Errorf("the time zone %.60q is not known, and a DATE depends on it", dt.TimeZone)
		}
	}
	return func(i int) error { return w.putTime(t, zonedTimeOf(at(i).time().In(zone))) }
}
