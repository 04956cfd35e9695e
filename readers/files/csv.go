package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
	batches "github.com/leatdb/leat/messages/rows"
)

// csvRows reads CSV and TSV.
type csvRows struct {
	*text
	scanner *csvScanner
	header  *header
	doubts  doubts

	at     place
	fields []field // of the row: one for each name, at least up to the last
	// held is set while the scanner's record has yet to be returned. nulls is how many empty lines
	// came before it, each of which is returned first as a NULL.
	held  bool
	nulls int64

	converters []*converter // nil for a column that is left out
	cells      [][]byte
	absent     []int // the schema's columns that the file lacks
}

func openCSV(t *text, w *window, schema *messages.Schema) (_ *csvRows, err error) {
	if t.layout == nil {
		if t.layout, err = findLayout(w, &t.options, schema); err != nil {
			return nil, err
		}
		t.conventions.european = t.layout.delimiter == ';'
	}
	c := &csvRows{text: t, scanner: newCSVScanner(w, t.layout.delimiter)}
	c.scanner.western.off = w.encoding != nil
	if c.header, err = readHeader(c.scanner, t.layout); err != nil || schema == nil {
		return c, err
	}
	return c, c.bind(schema)
}

// bind matches the header's names to the schema's columns.
func (c *csvRows) bind(schema *messages.Schema) error {
	h, names := c.header, newMatcher(schema)
	c.converters = make([]*converter, h.named)
	c.cells = make([][]byte, schema.Len())
	namedAs := make([]string, schema.Len())
	for i, name := range h.names {
		switch position := names.position(name); {
		case name == "", position < 0 && c.options.SkipUnknown:
		case position < 0:
			return names.unknown(h.at.in(name))
		case namedAs[position] != "":
			return h.at.invalid("both %q and %q name the column %q",
				namedAs[position], name, schema.Column(position).Name)
		default:
			namedAs[position] = name
			c.converters[i] = &converter{
				position: position,
				to:       schema.Column(position).Type,
				evidence: c.conventions.of(name),
			}
		}
	}
	if slices.Max(namedAs) == "" {
		return h.at.invalid("the line names none of the columns: %s", headerHint)
	}
	for position, name := range namedAs {
		if column := schema.Column(position); name == "" && column.NotNull {
			return h.at.in(column.Name).invalid("the file lacks this column, which is NOT NULL")
		} else if name == "" {
			c.absent = append(c.absent, position)
			c.doubts.absent = append(c.doubts.absent, column.Name)
		}
	}
	return nil
}

func (c *csvRows) here() place { return c.at }

// next skips lines without values, except that between the rows of a single column
// an empty line is how a NULL is written.
func (c *csvRows) next() error {
	s := c.scanner
	for !c.held {
		if err := s.next(); err != nil {
			return err
		}
		switch single := len(c.header.names) == 1; {
		case single && len(s.fields) == 1 && s.fields[0].null():
			c.nulls++
		case !single && s.blank():
		case len(s.fields[0].text) == 0 && s.bare():
			c.doubts.skipped++
		default:
			c.held = true
		}
	}
	if c.nulls > 0 {
		c.at = place{file: s.name, line: s.line - c.nulls}
		c.fields = []field{{}}
		c.nulls--
		c.doubts.nulls++
		return nil
	}
	mayBeTotal := c.options.Total != KeepTotal && len(c.header.names) > 1
	if mayBeTotal && isTotal(s.fields[0].text) && !c.header.marksData(s.fields[0]) {
		if err := c.checkTotal(); err != nil {
			return err
		}
	}
	c.held = false
	c.at, c.fields = s.here(), s.fields
	if err := c.header.check(s); err != nil {
		return err
	}
	for i := range c.fields {
		f := &c.fields[i]
		if (i >= c.header.named || c.header.names[i] == "") && len(f.text) > 0 && !c.options.SkipUnknown {
			return c.at.invalid(
				"field %d has %s, but line %d gives its column no name: name it, or give --skip-unknown; %s",
				i+1, shown(f.text), c.header.at.line, headerHint)
		}
		if len(c.options.Null) > 0 && c.options.isNull(f.text) {
			*f = field{}
		} else if len(f.text) > 1 && f.text[0] == Guard[0] {
			c.doubts.addApostrophe(f.text)
			f.unguard()
		}
	}
	c.fields = c.fields[:c.header.named]
	return nil
}

// checkTotal lets a row that is labelled as a total pass only if it is not the last.
func (c *csvRows) checkTotal() error {
	s := c.scanner
	for i, f := range s.fields {
		s.fields[i].text = bytes.Clone(f.text) // reading on moves the text
	}
	for len(bytes.TrimLeft(s.unread(), jsonSpace+string(rune(s.delimiter)))) == 0 {
		switch err := s.more(); {
		case errors.Is(err, io.EOF) && c.options.Total == SkipTotal:
			c.held = false
			return io.EOF
		case errors.Is(err, io.EOF):
			return s.here().invalid(
				"the last row, %s, looks like a total of those above it: give --total skip or --total keep",
				shown(s.fields[0].text))
		case errors.Is(err, errWindowFull):
			return s.tooLong(s.nextLine, "")
		case err != nil:
			return err
		}
	}
	return nil
}

func (c *csvRows) survey(found *survey) (err error) {
	h := c.header
	columns, evidence := make([]*finding, h.named), make([]*evidence, h.named)
	for i, name := range h.names {
		if name == "" {
			continue
		}
		if columns[i], err = found.column(name, h.at); err != nil {
			return err
		}
		evidence[i] = c.conventions.of(name)
	}
	err = each(c.next, func() error {
		size := int64(0)
		for i, f := range c.fields {
			column := columns[i]
			if column == nil {
				continue
			}
			column.addField(f, evidence[i])
			if !f.null() {
				column.sample(&c.at, f.text)
				column.filledIn = found.row
			}
			size += int64(len(f.text))
			if size > c.options.Limits.Row {
				return c.at.in(column.name).rowTooLarge(c.options.Limits)
			}
		}
		found.endRow(c.at)
		return nil
	})
	if err != nil || c.options.HeaderLine > 0 {
		return err
	}
	return h.checkNotData(columns)
}

func (c *csvRows) add(b *messages.Builder) (err error) {
	for i, f := range c.fields {
		if to := c.converters[i]; to != nil {
			if c.cells[to.position], err = to.cell(f); err != nil {
				return c.refuse(c.at.in(c.header.names[i]), err)
			}
		}
	}
	for _, position := range c.absent {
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
	if c.layout.titled {
		const format = "the column names are on line %d, and the text above them is skipped"
		remarks = append(remarks, fmt.Sprintf(format, c.header.at.line))
	}
	if line := c.scanner.western.line; line > 0 {
		const format = "line %d is not UTF-8, so the file is read as Windows-1252; --encoding names another"
		remarks = append(remarks, fmt.Sprintf(format, line))
	}
	return append(remarks, c.doubts.remarks()...)
}
