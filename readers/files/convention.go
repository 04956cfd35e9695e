package files

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/messages"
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

// readings is a value's plain spelling by each convention of a pair, or nil where it has none.
type readings struct {
	pair          Convention
	first, second []byte
	usual         Convention // the one to take if nothing in the file tells, or 0 if neither is safe
	buffers       [2][48]byte
}

func (r *readings) by(c Convention) []byte {
	if c&(DecimalPoint|MonthFirst) != 0 {
		return r.first
	}
	return r.second
}

// evidence is what the values of one column of one file show of its conventions.
type evidence struct {
	*conventions
	name  string
	shown Convention // by values that have one reading
	taken Convention // for values that have two
	// text is set if the column is no number or date after all, so that it shows nothing.
	text bool
	// twoWays holds, for each mark, the longest number that has two readings. A survey counts
	// it once it knows which reading is right.
	twoWays [2]string
	// codeLike is set by a number that may be an address or a telephone's: 10.100.200.100, 555 123 456.
	codeLike bool
	readings
}

// conventions decides how one file's numbers and dates are read: by the options, else by
// the column's other values, else by the other columns. It never guesses between two
// readings that are both likely.
type conventions struct {
	options *Options
	// european is set by a sure sign of decimal commas: semicolons between fields, or a number such as 1.234,5.
	european bool
	columns  map[string]*evidence

	// lookAhead reads the file from its start, until it has seen enough. It is nil for a pipe.
	lookAhead          func(enough func() bool) error
	looking, wholeSeen bool
}

func (c *conventions) of(name string) *evidence {
	folded := messages.FoldName(name)
	if c.columns[folded] == nil {
		c.columns[folded] = &evidence{conventions: c, name: name}
	}
	return c.columns[folded]
}

// scratchEvidence returns evidence that belongs to no file, for looking at values without affecting how one is read.
func scratchEvidence() *evidence { return newText(Options{}, nil).conventions.of("") }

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

// read returns a value's plain spelling, which is valid until the next call. If it
// has two, it returns the first and true. If it has none, it returns nil.
func (e *evidence) read(text []byte, pair Convention) (plain []byte, twoWays bool) {
	a, b := e.buffers[0][:0], e.buffers[1][:0]
	e.pair, e.usual = pair, 0
	if len(text) > len(e.buffers[0]) {
		return nil, false
	}
	if pair == ofNumbers {
		e.first, e.second = respellNumber(a, text, DecimalPoint), respellNumber(b, text, DecimalComma)
		if !e.european && bytes.IndexByte(text, ',') < 0 {
			e.usual = DecimalPoint
		}
	} else {
		short := e.options.Dates != 0
		e.first, e.second = respellTime(a, text, MonthFirst, short), respellTime(b, text, DayFirst, short)
		if _, rest := cutDigits(text); len(rest) > 0 && rest[0] == '.' {
			e.usual = DayFirst
		}
	}
	switch {
	case e.first != nil && e.second != nil:
		return e.first, !bytes.Equal(e.first, e.second)
	case e.first != nil:
		e.shown |= pair & (DecimalPoint | MonthFirst)
		return e.first, false
	case e.second != nil:
		e.shown |= pair & (DecimalComma | DayFirst)
		if pair == ofNumbers && bytes.IndexByte(text, '.') >= 0 && bytes.IndexByte(text, ',') >= 0 {
			e.european = true
		}
	}
	return e.second, false
}

// resolve returns a value's plain spelling, or nil if it has none.
func (e *evidence) resolve(text []byte, pair Convention) ([]byte, error) {
	plain, twoWays := e.read(text, pair)
	if !twoWays || e.looking {
		return plain, nil
	}
	if e.taken&pair == 0 {
		if (e.options.Decimal|e.options.Dates|e.shown)&pair == 0 && e.lookAhead != nil && !e.wholeSeen {
			e.looking = true
			err := e.lookAhead(func() bool { return e.shown&pair != 0 })
			e.looking = false
			e.wholeSeen = err == nil
			if err != nil && !errors.Is(err, errStopped) {
				return nil, located{err}
			}
			e.read(text, pair)
		}
		e.taken = e.choose()
	}
	if e.taken != 0 {
		return e.by(e.taken), nil
	}
	flag := "--decimal point or --decimal comma"
	if pair == ofDates {
		flag = "--dates mdy or --dates dmy"
	}
	return nil, messages.ErrInvalid.Errorf("%s may be %s or %s, and the other values do not tell which: give %s",
		shown(text), e.first, e.second, flag)
}

// choose returns the convention for the value last read, or 0.
func (e *evidence) choose() Convention {
	chosen := (e.options.Decimal | e.options.Dates) & e.pair
	if chosen == 0 {
		chosen = e.shown & e.pair
	}
	if chosen == 0 {
		chosen = e.usual | e.shownByAll()&e.pair
	}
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
	if c.shownByAll()&DecimalPoint != 0 && !c.european && c.options.Decimal != DecimalComma {
		for _, e := range c.columns {
			e.text = e.text || e.shown&DecimalComma != 0
		}
	}
	for folded, e := range c.columns {
		column := found.byName[folded]
		for _, text := range e.twoWays {
			if text != "" {
				e.read([]byte(text), ofNumbers)
				var n number
				plain := e.by(e.choose())
				n.parse(plain)
				column.addNumber(&n, plain)
			}
		}
		if e.text || e.codeLike && !column.fractional && c.options.Decimal == 0 && c.shownByAll()&DecimalComma == 0 {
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
