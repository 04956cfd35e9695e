package output

import (
	"bufio"
	"regexp"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/files"
)

// csv writes NULL as nothing and empty text as "", which encoding/csv cannot.
type csv struct {
	to       *bufio.Writer
	headings []heading
	sheet    *Spreadsheet
	line     []byte // starts as the header, which is written with the first row
}

func newCSV(to *bufio.Writer, headings []heading, sheet *Spreadsheet) *csv {
	c := &csv{to: to, headings: headings, sheet: sheet}
	if sheet.BOM && !sheet.begun {
		c.line = append(c.line, "\ufeff"...)
	}
	sheet.begun = true
	for i, h := range headings {
		c.field(i, value{text: sheet.guard(h.name)})
	}
	c.line = append(c.line, '\n')
	return c
}

// add writes a row so that ingest reads it back as data. That takes care with a row of NULLs
// alone, which looks like an empty line, and with one that looks like the header or a total.
func (c *csv) add(row []value) error {
	if !slices.ContainsFunc(row, func(v value) bool { return !v.null }) {
		return c.addNulls(row)
	}
	likeHeader := slices.EqualFunc(row, c.headings, func(v value, h heading) bool { return v.text == h.name })
	row[0].quoted = files.IsTotal(row[0].text) || likeHeader
	for i, v := range row {
		// Base64 may start with a plus.
		kind := c.headings[i].kind
		if kind == messages.KindText || kind == messages.KindBlob || kind == messages.KindBytes ||
			kind == messages.KindInterval {
			row[i].text = c.sheet.guard(v.text)
		}
	}
	return c.write(row)
}

// addNulls writes a row of NULLs so that it does not look empty. It puts "" in a column whose type has
// no empty value, where that is read as NULL. If there is no such column, it writes a guard alone.
func (c *csv) addNulls(row []value) error {
	hasNoEmptyValue := func(h heading) bool { return h.kind != messages.KindText && h.kind != messages.KindBlob }
	if i := slices.IndexFunc(c.headings, hasNoEmptyValue); i >= 0 {
		row[i] = value{}
	} else {
		row[0] = value{text: files.Guard}
	}
	return c.write(row)
}

func (c *csv) write(row []value) error {
	for i, v := range row {
		c.field(i, v)
	}
	_, err := c.to.Write(append(c.line, '\n'))
	c.line = c.line[:0]
	return err
}

func (c *csv) field(column int, v value) {
	if column > 0 {
		c.line = append(c.line, ',')
	}
	switch {
	case v.null:
	case v.quoted || needsQuotes(v.text):
		c.line = append(c.line, '"')
		c.line = append(c.line, strings.ReplaceAll(v.text, `"`, `""`)...)
		c.line = append(c.line, '"')
	default:
		c.line = append(c.line, v.text...)
	}
}

// needsQuotes includes semicolons, tabs and bars, for readers that take them as delimiters.
func needsQuotes(text string) bool {
	return text == "" || strings.ContainsAny(text, ",\"\r\n;\t|") || text[0] == ' ' || text[len(text)-1] == ' '
}

func (c *csv) flush() error {
	_, _ = c.to.Write(c.line) // Flush reports the failure
	c.line = c.line[:0]
	return c.to.Flush()
}

// guard puts [files.Guard] before text that a spreadsheet would run as a formula, unless that is turned off.
// Text that starts with a guard always gets another, so that a reader can always remove one.
func (s *Spreadsheet) guard(text string) string {
	if !s.NoGuard && isFormula(text) {
		s.Guarded++
		return files.Guard + text
	}
	if strings.HasPrefix(text, files.Guard) {
		return files.Guard + text
	}
	return text
}

// signedDigits matches a number, or digits in groups such as +44 20. With no operator, name or bracket after the
// sign, a spreadsheet has nothing to compute.
var signedDigits = regexp.MustCompile(`^[+-][0-9 .,]*([0-9][eE][+-]?[0-9]+)?$`)

func isFormula(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n") // some spreadsheets trim a field first
	return text != "" && strings.IndexByte("=+-@", text[0]) >= 0 && !signedDigits.MatchString(text)
}
