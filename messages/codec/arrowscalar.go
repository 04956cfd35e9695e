package codec

import (
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// arrowScalars returns nil unless the array is of booleans, numbers or times.
func (w *Writer) arrowScalars(t *Type, values arrow.Array) ArrowPut {
	scale := 0
	if dt, ok := values.DataType().(arrow.DecimalType); ok {
		scale = int(dt.GetScale())
	}
	putScaled := func(n number) error {
		n.scale = scale
		return w.putNumber(t, n)
	}
	switch a := values.(type) {
	case *array.Boolean:
		return func(i int) error { return w.putBool(t, a.Value(i)) }
	case *array.Int8:
		return arrowInts(w, t, a.Values())
	case *array.Int16:
		return arrowInts(w, t, a.Values())
	case *array.Int32:
		return arrowInts(w, t, a.Values())
	case *array.Int64:
		return arrowInts(w, t, a.Values())
	case *array.Uint8:
		return arrowInts(w, t, a.Values())
	case *array.Uint16:
		return arrowInts(w, t, a.Values())
	case *array.Uint32:
		return arrowInts(w, t, a.Values())
	case *array.Uint64:
		return func(i int) error { return w.putNumber(t, uintNumber(a.Value(i))) }
	case *array.Float16:
		return func(i int) error { return w.putFloat(t, halfFloat(a.Value(i).Uint16()), 32) }
	case *array.Float32:
		return func(i int) error { return w.putFloat(t, float64(a.Value(i)), 32) }
	case *array.Float64:
		return func(i int) error { return w.putFloat(t, a.Value(i), 64) }
	case *array.Decimal32:
		return func(i int) error { return putScaled(intNumber(int64(a.Value(i)))) }
	case *array.Decimal64:
		return func(i int) error { return putScaled(intNumber(int64(a.Value(i)))) }
	case *array.Decimal128:
		return func(i int) error { return w.putNumber(t, number{a.Value(i), scale}) }
	case *array.Decimal256:
		return func(i int) error { return w.putBig(t, a.Value(i).BigInt(), scale) }
	case *array.Date32:
		return func(i int) error { return w.putRoundedTime(t, KindDate.instant(int64(a.Value(i)))) }
	case *array.Date64:
		return func(i int) error { return w.putTime(t, zonedTime{instant: ticksInstant(int64(a.Value(i)), 1e3)}) }
	case *array.Timestamp:
		dt := a.DataType().(*arrow.TimestampType)
		perSecond := 1e9 / int64(dt.Unit.Multiplier())
		at := func(i int) instant { return ticksInstant(int64(a.Value(i)), perSecond) }
		if t.Kind == KindDate {
			return w.arrowDates(t, dt, at)
		}
		same := IsTime(t.Kind) && t.Kind.ticksPerSecond() == perSecond
		return func(i int) error {
			if ticks := int64(a.Value(i)); same && t.Kind.holdsCount(ticks) {
				w.Put64(uint64(ticks))
				return nil
			}
			return w.putRoundedTime(t, at(i))
		}
	}
	return w.arrowSpans(t, values)
}

// arrowSpans returns nil unless the array is of times of day, durations or intervals.
func (w *Writer) arrowSpans(t *Type, values arrow.Array) ArrowPut {
	// putTicks gives put a count of the array's unit as microseconds.
	putTicks := func(ticks int64, put func(micros int64) error) error {
		unit := values.DataType().(arrow.TemporalWithUnit).TimeUnit()
		micros, exact := number{decimal128.FromI64(ticks), 3*int(unit) - 6}.int64() // from Second, which is 0
		if !exact {
			return t.cannotHold(fmt.Sprintf("the %s %d as a count of microseconds", values.DataType(), ticks))
		}
		return put(micros)
	}
	putTimeOfDay := func(micros int64) error {
		if !isTimeOfDay(micros) {
			return t.cannotHold("the time of day " + string(appendClock(nil, micros)))
		}
		return w.putTimeOfDay(t, TimeOfDay(micros*1000))
	}
	putDuration := func(micros int64) error { return w.putInterval(t, Interval{Microseconds: micros}) }
	switch a := values.(type) {
	case *array.Time32:
		return func(i int) error { return putTicks(int64(a.Value(i)), putTimeOfDay) }
	case *array.Time64:
		return func(i int) error { return putTicks(int64(a.Value(i)), putTimeOfDay) }
	case *array.Duration:
		return func(i int) error { return putTicks(int64(a.Value(i)), putDuration) }
	case *array.MonthInterval:
		return func(i int) error { return w.putInterval(t, Interval{Months: int32(a.Value(i))}) }
	case *array.DayTimeInterval:
		return func(i int) error {
			v := a.Value(i)
			return w.putInterval(t, Interval{Days: v.Days, Microseconds: int64(v.Milliseconds) * 1000})
		}
	case *array.MonthDayNanoInterval:
		return func(i int) error {
			v := a.Value(i)
			return w.putIntervalNanos(t, v.Months, v.Days, time.Duration(v.Nanoseconds))
		}
	}
	return nil
}

func arrowInts[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](w *Writer, t *Type, values []T) ArrowPut {
	return func(i int) error { return w.putInt(t, int64(values[i])) }
}

// halfFloat reads an IEEE 754 half, subnormal ones included.
func halfFloat(bits uint16) float64 {
	exponent := int(bits >> 10 & 0x1f)
	fraction := float64(bits & 0x3ff)
	f := math.Ldexp(fraction+1024, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -f
	}
	return f
}
