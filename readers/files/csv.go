package files

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
	batches "github.com/leatdb/leat/messages/rows"
)

// csvRows reads CSV and TSV.
type csvRows struct {
	*text
	scanner *csvScanner
	// emptyRows and emptyLines count the rows that were skipped, and the lines that were read as NULL.
	emptyRows, emptyLines int64

	at     place
	fields []field // of the row
	width  int     // how many each row has, or 0 before the first
	// held is set while the scanner's record has yet to be returned. nulls is how many empty lines
	// came before it, each of which is returned first as a NULL.
	held  bool
	nulls int64

	converters []*converter // nil for a column that is left out
	cells      [][]byte
	bound      binding
}

func openCSV(t *text, w *window, schema *messages.Schema) (_ *csvRows, err error) {
	if t.header == nil {
		if t.header, err = findHeader(w, &t.options, schema); err != nil {
			return nil, err
		}
		t.conventions.delimiter = t.header.delimiter
	}
	h := t.header
	for len(w.unread()) < h.rows.offset {
		if err := w.more(); err != nil {
			return nil, err
		}
	}
	w.skip(h.rows.offset)
	c := &csvRows{text: t, scanner: newCSVScanner(w, h.delimiter, &t.options)}
	c.scanner.padded, c.scanner.nextLine = h.padded, h.rows.line
	c.scanner.keeps = t.options.Reject != nil
	c.converters = make([]*converter, len(h.names))
	if schema == nil {
		return c, nil
	}
	return c, c.bind(schema)
}

// bind matches the header's names to the schema's columns.
func (c *csvRows) bind(schema *messages.Schema) (err error) {
	h, names := c.header, newMatcher(schema)
	named := slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { return name == "" })
	if c.bound, err = names.bind(named, h.at, c.options.SkipUnknown); err != nil {
		if names.position(h.names[0]) < 0 {
			return amended(err, "; %s", headerHint)
		}
		return err
	}
	c.cells = make([][]byte, schema.Len())
	for i, position := range c.bound.positions {
		if position >= 0 {
			c.converters[slices.Index(h.names, named[i])] =
				&converter{position: position, to: schema.Column(position).Type, evidence: c.conventions.of(named[i])}
		}
	}
	return nil
}

func (c *csvRows) here() place { return c.at }

// next skips lines without values, except that between the rows of a single column
// an empty line is how a NULL is written.
func (c *csvRows) next() error {
	s := c.scanner
	c.at.line = 0
	for !c.held {
		if err := s.next(); err != nil {
			return err
		}
		switch single := len(c.header.names) == 1; {
		case single && len(s.fields) == 1 && s.fields[0].null():
			c.nulls++
		case !single && s.blank():
		case len(s.fields[0].text) == 0 && s.bare():
			c.emptyRows++
		default:
			c.held = true
		}
	}
	if c.nulls > 0 {
		c.at = place{file: s.name, line: s.line - c.nulls}
		c.fields = []field{{}}
		c.nulls--
		c.emptyLines++
		return nil
	}
	mayBeTotal := c.options.Total != KeepTotal && len(c.header.names) > 1
	if mayBeTotal && isTotal(s.fields[0].text) && !c.header.marksData(s.fields[0]) {
		if err := c.checkTotal(); err != nil {
			return err
		}
	}
	c.held = false
	c.at = s.here()
	if err := c.fit(); err != nil {
		return err
	}
	for i := range c.fields {
		f := &c.fields[i]
		if c.header.names[i] == "" && len(f.text) > 0 && !c.options.SkipUnknown {
			return c.at.invalid(
				"field %d has %s, but line %d gives its column no name: name it, or give --skip-unknown; %s",
				i+1, shown(f.text), c.header.at.line, headerHint)
		}
		if len(c.options.Null) > 0 && c.options.isNull(f.text) {
			f.marker = true
			if !f.quoted {
				*f = field{}
			}
		} else if len(f.text) > 1 && f.text[0] == Guard[0] {
			f.text = bytes.TrimPrefix(f.text, []byte(Guard))
		}
	}
	return nil
}

// fit takes the scanner's record as a row, or refuses it.
func (c *csvRows) fit() error {
	s, h := c.scanner, c.header
	if c.width == 0 {
		// If the header ends in a delimiter, the first row shows whether the rows do.
		c.width = len(h.names)
		if len(s.fields) == c.width-1 && h.names[c.width-1] == "" {
			c.width--
		}
	}
	if c.options.TrailingDelimiter && len(s.fields) == c.width+1 && endsInDelimiter(s.fields) {
		s.fields = s.fields[:c.width]
	}
	c.fields = s.fields
	if len(s.fields) != c.width {
		return h.misfit(s, c.width)
	}
	return h.checkRepeat(s)
}

// refused takes a line with broken quotes for a whole row only if it has them in pairs.
func (c *csvRows) refused() ([]byte, error) {
	s := c.scanner
	switch {
	case c.at.line > 0 && c.held:
		return newline, nil // an empty line, which is a NULL
	case c.at.line > 0:
		return s.record, nil
	case len(s.record) > 0 || s.failed:
		return nil, nil
	}
	c.at = s.here()
	text := s.unread()
	for ; !s.skipLine(); text = s.unread() {
		if err := s.more(); errors.Is(err, errWindowFull) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	text = text[:len(text)-len(s.unread())]
	if bytes.Count(text, []byte{byte(s.quote)})%2 != 0 {
		return nil, nil
	}
	return text, nil
}

func (c *csvRows) survey(found *survey, learned *conventions, first func() error) (err error) {
	h := c.header
	columns, evidence := make([]*finding, len(h.names)), make([]*evidence, len(h.names))
	values := make([]*parsed, len(h.names))
	for i, name := range h.names {
		if name == "" {
			continue
		}
		if columns[i], err = found.column(name, h.at); err != nil {
			return err
		}
		if slices.Contains(columns[:i], columns[i]) {
			return h.at.invalid("there are two columns named %q (names match in any case): "+
				"rename one, or create the stream first and give --skip-unknown", name)
		}
		evidence[i], values[i] = learned.of(name), new(parsed)
		if c.converters[i] != nil {
			values[i] = &c.converters[i].last
		}
	}
	return c.each(c, func() error {
		if err := first(); err != nil {
			return err
		}
		for i, f := range c.fields {
			column := columns[i]
			if column == nil {
				continue
			}
			column.addField(f, evidence[i], values[i])
			if !f.null() {
				column.sample(&c.at, f.text)
				column.filledIn = found.row
			}
		}
		found.endRow(c.at)
		return nil
	})
}

func (c *csvRows) add(b *messages.Builder) (err error) {
	for i, f := range c.fields {
		if to := c.converters[i]; to != nil {
			if c.cells[to.position], err = to.cell(f); err != nil {
				return c.refuse(c.at.in(c.header.names[i]), err)
			}
		}
	}
	for _, position := range c.bound.absent {
		batches.MarkAbsent(b, position)
	}
	if err := b.AppendCells(c.cells...); err != nil {
		return c.refuse(c.at, err)
	}
	return nil
}

func (c *csvRows) refuse(at place, err error) error {
	for i, f := range c.fields {
		if !utf8.Valid(f.text) {
			return notUTF8(at.in(c.header.names[i]), f.text)
		}
	}
	return at.refuse(err)
}

func (c *csvRows) remarks() (remarks []string) {
	add := func(holds bool, format string, value any) {
		if holds {
			remarks = append(remarks, fmt.Sprintf(format, value))
		}
	}
	add(c.header.titled, "the column names are on line %d, and the text above them is skipped", c.header.at.line)
	add(c.emptyLines > 0, "empty lines read as NULL, because there is one column: %d", c.emptyLines)
	add(c.emptyRows > 0, "rows skipped because they have no values at all: %d", c.emptyRows)
	return append(remarks, c.bound.remarks...)
}
