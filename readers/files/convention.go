package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Convention is a set of ways to write numbers or dates.
type Convention uint8

// The conventions come in pairs, and a value such as 1.234 or 03/04/2024 can be read by either of a pair.
const (
	DecimalPoint Convention = 1 << iota
	DecimalComma
	MonthFirst
	DayFirst

	ofNumbers = DecimalPoint | DecimalComma
	ofDates   = MonthFirst | DayFirst
)

func (c Convention) mixed() bool { return c&ofNumbers == ofNumbers || c&ofDates == ofDates }

// evidence is what the values of one column of one file show of its conventions.
type evidence struct {
	*conventions
	name  string
	shown Convention // by values that have one reading
	taken Convention // for values that have two
	// text is set if the column is no number or date after all, so that it shows nothing.
	text bool
	// twoWays has the marks of the numbers that have two readings. A survey counts them once it knows which is right.
	twoWays Convention
	// codeLike is set by a number that may be an address or a telephone's: 10.100.200.100, 555 123 456.
	codeLike bool
	epoch    time.Duration // the unit of its numbers, if they are times
	buffers  [2][48]byte
}

// conventions decides how one file's numbers and dates are read: by the options, else by
// the column's other values, else by the other columns. It never guesses between two
// readings that are both likely.
type conventions struct {
	options   *Options
	delimiter byte // 0 for JSON
	columns   map[string]*evidence

	// lookAhead reads the file from its start, until it has seen enough. It is nil for a pipe.
	lookAhead          func(enough func() bool) error
	looking, wholeSeen bool
}

func newConventions(options *Options, delimiter byte) *conventions {
	return &conventions{options: options, delimiter: delimiter, columns: map[string]*evidence{}}
}

func (c *conventions) of(name string) *evidence {
	folded := messages.FoldName(name)
	if c.columns[folded] == nil {
		c.columns[folded] = &evidence{conventions: c, name: name}
		for column, unit := range c.options.Epoch {
			if looseName(column) == looseName(name) {
				c.columns[folded].epoch = unit
			}
		}
	}
	return c.columns[folded]
}

// checkEpochs refuses a unit for a column that is missing or holds no times. The schema may be nil.
func (o *Options) checkEpochs(schema *messages.Schema) error {
	for name := range o.Epoch {
		isNamed := func(c messages.Column) bool {
			return looseName(c.Name) == looseName(name) && codec.IsTime(c.Type.Kind)
		}
		if schema != nil && !slices.ContainsFunc(schema.Columns(), isNamed) {
			return messages.ErrInvalid.Errorf("--epoch names %q, which is not a column of dates or times", name)
		}
	}
	return nil
}

// isPlain reports whether a number has no other reading, and notes what it shows.
func (e *evidence) isPlain(n *number) bool {
	if e == nil {
		return true
	}
	if len(n.fraction) == 3 && len(n.whole) <= 3 && n.whole[0] != '0' && !n.scientific {
		return e.taken == DecimalPoint
	}
	if len(n.fraction) > 0 {
		e.shown |= DecimalPoint
	}
	return true
}

// read returns a value's plain spelling, and another if the second convention of the pair gives one.
// They are valid until the next call. Both are nil if it has none.
func (e *evidence) read(text []byte, pair Convention) (plain, other []byte) {
	a, b := e.buffers[0][:0], e.buffers[1][:0]
	switch short := e.options.Dates != 0; {
	case len(text) > cap(a):
		return nil, nil
	case pair == ofNumbers:
		plain, other = respellNumber(a, text, DecimalPoint), respellNumber(b, text, DecimalComma)
	case e.epoch != 0:
		return respellEpoch(a, text, e.epoch), nil
	default:
		plain, other = respellTime(a, text, MonthFirst, short), respellTime(b, text, DayFirst, short)
	}
	switch {
	case bytes.Equal(plain, other):
		return plain, nil
	case other == nil:
		e.shown |= pair & (DecimalPoint | MonthFirst)
	case plain == nil:
		e.shown |= pair & (DecimalComma | DayFirst)
		return other, nil
	}
	return plain, other
}

// resolve returns a value's plain spelling, or nil if it has none.
func (e *evidence) resolve(text []byte, pair Convention) ([]byte, error) {
	first, second := e.read(text, pair)
	if second == nil || e.looking {
		return first, nil
	}
	if e.taken&pair == 0 {
		if (e.options.Decimal|e.options.Dates|e.shown)&pair == 0 && e.lookAhead != nil && !e.wholeSeen {
			e.looking = true
			err := e.lookAhead(func() bool { return e.shown&pair != 0 })
			e.looking, e.wholeSeen = false, err == nil
			if err != nil && !errors.Is(err, errStopped) {
				return nil, located{err}
			}
			first, second = e.read(text, pair)
		}
		_, marks := cutDigits(bytes.TrimLeft(text, "-−"))
		e.taken = e.choose(pair, bytes.HasPrefix(marks, []byte(".")))
	}
	flag := "--decimal point or --decimal comma"
	switch {
	case e.taken&(DecimalPoint|MonthFirst) != 0:
		return first, nil
	case e.taken != 0:
		return second, nil
	case pair == ofDates:
		flag = "--dates mdy or --dates dmy"
	}
	return nil, messages.ErrInvalid.Errorf("%s may be %s or %s, and the other values do not tell which: give %s",
		shown(text), first, second, flag)
}

// choose returns one of the pair, or 0. A value with dots has a default: no country writes a date so with the
// month first, and none that has decimal commas puts commas between fields.
func (e *evidence) choose(pair Convention, dotted bool) Convention {
	others := e.shownByAll()
	if dotted {
		others |= DayFirst
	}
	if dotted && (e.delimiter == ',' || e.delimiter == 0) {
		others |= DecimalPoint
	}
	chosen := cmp.Or((e.options.Decimal|e.options.Dates)&pair, e.shown&pair, others&pair)
	if chosen.mixed() {
		return 0
	}
	return chosen
}

func (c *conventions) shownByAll() (all Convention) {
	for _, e := range c.columns {
		if !e.text && !e.codeLike {
			all |= e.shown
		}
	}
	return all
}

// check refuses the value last read if the column now has both conventions of a pair.
func (e *evidence) check(text []byte) error {
	switch all := e.shown | e.taken; {
	case e.looking || !all.mixed():
		return nil
	case all&ofDates == ofDates:
		return messages.ErrInvalid.Errorf(
			"at %s, the column has both dates with the day first and dates with the month first: "+
				"check --dates, or write them one way", shown(text))
	}
	return messages.ErrInvalid.Errorf("at %s, the column has both decimal points and decimal commas: "+
		"check --decimal, or write the numbers one way", shown(text))
}

// conclude ends a survey of the file. It makes the decisions that need all of the file's values.
func (c *conventions) conclude(found *survey) {
	c.wholeSeen = true
	for _, e := range c.columns {
		e.text = e.text || e.shown.mixed()
	}
	// Beside decimal points, "1,10" is more likely a list.
	lists := c.shownByAll()&DecimalPoint != 0 && c.delimiter != ';' && c.options.Decimal != DecimalComma
	for _, e := range c.columns {
		e.text = e.text || lists && e.shown&DecimalComma != 0
	}
	grouping := c.options.Decimal != 0 || c.shownByAll()&DecimalComma != 0
	for folded, e := range c.columns {
		column := found.byName[folded]
		if e.twoWays&e.choose(ofNumbers, e.twoWays == DecimalPoint) != 0 {
			column.fractional, column.scale = true, max(column.scale, 3)
		}
		// Only a column's own values can show that it has amounts, and not codes.
		if e.text || e.codeLike && !column.fractional && e.twoWays == 0 && (!grouping || !column.small) {
			column.forms |= formText
			e.text = true
		}
	}
}

// remarks names the columns that were read by a convention which the options did not give.
func (c *conventions) remarks() (remarks []string) {
	for _, folded := range slices.Sorted(maps.Keys(c.columns)) {
		e := c.columns[folded]
		switch found := (e.shown | e.taken) &^ (c.options.Decimal | c.options.Dates); {
		case e.text:
		case found&DecimalComma != 0:
			remarks = append(remarks, fmt.Sprintf("column %q is read as numbers with a decimal comma", e.name))
		case found&DayFirst != 0:
			remarks = append(remarks, fmt.Sprintf("column %q is read as dates with the day first", e.name))
		case found&MonthFirst != 0:
			remarks = append(remarks, fmt.Sprintf("column %q is read as dates with the month first", e.name))
		}
	}
	return remarks
}
