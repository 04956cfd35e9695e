package quickcheck

import (
	"regexp"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// ordersAlike reports whether Go orders two values of a type as SQL does.
func ordersAlike(t messages.Type) bool { return len(t.Fields) == 0 && t.Kind != messages.KindJSON }

var plainDate = regexp.MustCompile(`^[1-9]\d{3}-\d\d-\d\d$`)

// exactValue returns a literal as a value of a column's type, if comparing the column with that gives what SQL's
// comparison with the literal does. The column may yet be unable to hold it.
func exactValue(t messages.Type, literal statement.Value) (_ any, ok bool) {
	value := messages.Literal(literal.Text)
	isDay := t.Kind == messages.KindDate || t.Kind == messages.KindTimestamp || t.Kind == messages.KindTimestampTZ
	switch literal.Kind {
	case statement.NullValue:
		return nil, ordersAlike(t)
	case statement.BooleanValue:
		return value, t.Kind == messages.KindBoolean
	case statement.NumberValue:
		return value, comparesExactly(t, literal.Text)
	case statement.StringValue:
		return value, t.Kind == messages.KindText || isDay && plainDate.MatchString(literal.Text)
	case statement.TypedValue:
		return value, literal.Type == messages.KindDate && isDay && plainDate.MatchString(literal.Text)
	}
	return nil, false
}

// comparesExactly reports whether DuckDB compares a column with a number without changing the column's values.
func comparesExactly(t messages.Type, number string) bool {
	// DuckDB rounds a number of up to so many digits to the nearest float, as Go does.
	const doubleDigits, floatDigits = 15, 7
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	digits := len(whole) + len(fraction)
	if strings.ContainsAny(number, "eE") || digits > doubleDigits {
		return false
	}
	switch t.Kind {
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt:
		return fraction == ""
	case messages.KindDecimal:
		return len(fraction) <= t.Scale
	case messages.KindDouble:
		return true
	case messages.KindFloat:
		return fraction == "" && digits <= floatDigits
	}
	return false
}
