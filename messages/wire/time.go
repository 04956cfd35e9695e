package wire

import "time"

func encodeTime(t time.Time) *Time {
	if t.IsZero() {
		return nil
	}
	return &Time{Seconds: t.Unix(), Nanoseconds: uint32(t.Nanosecond())}
}

func decodeTime(t *Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	decoded := time.Unix(t.Seconds, int64(t.Nanoseconds)).UTC()
	if t.Zone != 0 {
		return decoded.In(time.FixedZone("", int(t.Zone)))
	}
	return decoded
}

// encodeMoment returns a commit's time, which is a whole microsecond, or 0 for none.
func encodeMoment(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func decodeMoment(moment int64) time.Time {
	if moment == 0 {
		return time.Time{}
	}
	return time.UnixMicro(moment).UTC()
}
