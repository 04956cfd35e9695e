package files

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
)

// The functions here append a number or a time as spelling.go reads it, given one way
// to read the original. They return nil if it cannot be read that way.

// groupMarks separate thousands, whichever the decimal mark is.
var groupMarks = []string{" ", "\u00a0", "\u202f", "\u2009", "'", "’"}

// respellNumber reads thousands in groups of three, a typographic minus, and a fraction with no 0 before it.
func respellNumber(dst, text []byte, as Convention) []byte {
	decimal, group := byte('.'), ","
	if as == DecimalComma {
		decimal, group = ',', "."
	}
	for _, minus := range []string{"-", "−"} {
		if rest, ok := bytes.CutPrefix(text, []byte(minus)); ok {
			dst, text = append(dst, '-'), rest
			break
		}
	}
	digits, text := cutDigits(text)
	if len(digits) == 0 && len(text) > 1 && text[0] == decimal {
		digits = []byte("0")
	} else if len(digits) == 0 {
		return nil
	}
	dst = append(dst, digits...)
	for _, mark := range groupMarks {
		if bytes.HasPrefix(text, []byte(mark)) {
			group = mark
		}
	}
	for grouped := len(digits) <= 3 && digits[0] != '0'; grouped && bytes.HasPrefix(text, []byte(group)); {
		digits, text = cutDigits(text[len(group):])
		if len(digits) != 3 {
			return nil
		}
		dst = append(dst, digits...)
	}
	if len(text) > 0 {
		if text[0] != decimal {
			return nil
		}
		dst = append(append(dst, '.'), text[1:]...)
	}
	if n := (number{}); !n.parse(dst) {
		return nil
	}
	return dst
}

// respellEpoch reads a number of units since 1970, as a time in the years 1 to 9999.
func respellEpoch(dst, text []byte, unit time.Duration) []byte {
	var n number
	if !n.parse(text) || n.scientific || len(n.fraction) > 9 {
		return nil
	}
	whole, err := strconv.ParseInt(string(n.whole), 10, 64)
	perSecond := int64(time.Second / unit)
	seconds := whole / perSecond
	nanos := whole%perSecond*int64(unit) + accumulate(0, n.fraction)*int64(unit)/int64(math.Pow10(len(n.fraction)))
	if n.negative {
		seconds, nanos = -seconds, -nanos
	}
	at := time.Unix(seconds, nanos).UTC()
	if err != nil || at.Year() < 1 || at.Year() > 9999 {
		return nil
	}
	return at.AppendFormat(dst, time.RFC3339Nano)
}

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
)

// cutName takes one of the names, or three or more letters of it, and returns its number from 1, or 0.
func cutName(text []byte, names []string) (int, []byte) {
	n := 0
	for n < len(text) && (text[n]|0x20)-'a' < 26 {
		n++
	}
	for i, name := range names {
		if 3 <= n && n <= len(name) && text[0]|0x20 == name[0] && bytes.EqualFold(text[:n], []byte(name[:n])) {
			return i + 1, text[n:]
		}
	}
	return 0, text
}

// datePart is a year, a month or a day.
type datePart struct {
	value  int
	digits int    // 0 for a month's name
	before []byte // what separates it from the part before
}

func cutDate(text []byte) (parts [3]datePart, rest []byte, ok bool) {
	if day, rest := cutName(text, weekdays); day > 0 {
		text = bytes.TrimLeft(rest, ", ")
	}
	for i := range parts {
		if i > 0 {
			rest := bytes.TrimLeft(text, "/-., ")
			parts[i].before, text = text[:len(text)-len(rest)], rest
		}
		if digits, rest := cutDigits(text); len(digits) > 0 && len(digits) <= 4 {
			parts[i].value, parts[i].digits = int(accumulate(0, digits)), len(digits)
			text = rest
			continue
		}
		parts[i].value, text = cutName(text, months)
		if parts[i].value == 0 {
			return parts, nil, false
		}
	}
	return parts, text, true
}

// respellTime reads a date with its parts in any usual order, and perhaps a time of day.
// A year of two digits is read only if shortYears is set, as one from 1969 to 2068.
func respellTime(dst, text []byte, as Convention, shortYears bool) []byte {
	parts, clock, ok := cutDate(text)
	if !ok {
		return nil
	}
	month, day, year := parts[0], parts[1], parts[2]
	if year.digits == 2 && bytes.HasPrefix(clock, []byte(":")) {
		return respellYearLast(dst, text)
	}
	mark := string(parts[1].before)
	numeric := parts[0].digits > 0 && parts[1].digits > 0
	switch {
	case numeric && (mark != string(parts[2].before) || mark != "/" && mark != "-" && mark != "."):
		return nil
	case parts[0].digits == 4:
		year, month, day = parts[0], parts[1], parts[2]
		if mark == "." && month.digits+day.digits < 4 {
			return nil // as likely a version
		}
	case parts[1].digits == 0, parts[0].digits > 0 && as == DayFirst:
		day, month = month, day
	}
	if year.digits == 2 && shortYears {
		year.value = 1969 + (year.value+31)%100
	}
	// Other years are as likely parts of a code.
	unlikelyYear := (year.value < 1500 || year.value > 2299) && year.value != 9999
	if unlikelyYear || month.digits > 2 || day.digits == 0 || day.digits > 2 {
		return nil
	}
	dst = appendTwo(appendTwo(dst, year.value/100), year.value%100)
	dst = appendTwo(append(appendTwo(append(dst, '-'), month.value), '-'), day.value)
	if len(clock) > 0 {
		dst = respellClock(dst, clock)
	}
	if t := (instant{}); !t.parse(dst) {
		return nil
	}
	return dst
}

// respellYearLast reads a time as C's ctime, the date command and git print it.
func respellYearLast(dst, text []byte) []byte {
	if at, err := time.Parse(time.ANSIC, string(text)); err == nil {
		return at.AppendFormat(dst, "2006-01-02 15:04:05.999999999")
	}
	for _, layout := range []string{"UTC 2006", "-0700 2006", "2006 -0700"} {
		if at, err := time.Parse("Mon Jan _2 15:04:05 "+layout, string(text)); err == nil {
			return at.AppendFormat(dst, time.RFC3339Nano)
		}
	}
	return nil
}

func appendTwo(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func respellClock(dst, text []byte) []byte {
	const spaces = " \u00a0\u202f"
	digits, rest := cutDigits(bytes.TrimLeft(text, ",:T "))
	if len(digits) == 0 || len(digits) > 2 {
		return nil
	}
	zone := bytes.TrimLeft(rest, ":.,0123456789")
	hour, minutes := int(accumulate(0, digits)), rest[:len(rest)-len(zone)]
	zone = bytes.TrimLeft(zone, spaces)
	if len(zone) >= 2 && zone[1]|0x20 == 'm' && (zone[0]|0x20 == 'a' || zone[0]|0x20 == 'p') {
		if hour < 1 || hour > 12 {
			return nil
		}
		hour %= 12
		if zone[0]|0x20 == 'p' {
			hour += 12
		}
		zone = bytes.TrimLeft(zone[2:], spaces)
	}
	dst = append(appendTwo(append(dst, ' '), hour), minutes...)
	if comma := bytes.IndexByte(dst, ','); comma >= 0 {
		dst[comma] = '.'
	}
	switch {
	case string(zone) == "UTC", string(zone) == "GMT":
		return append(dst, 'Z')
	case bytes.IndexByte(zone, ' ') == len("+0100") && !bytes.ContainsAny(zone[5:], "0123456789"):
		zone = zone[:5] // the zone's name follows its offset
	}
	return append(dst, zone...)
}
