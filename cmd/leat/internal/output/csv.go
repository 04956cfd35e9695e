package output

import (
	"bufio"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/files"
)

// csv writes NULL as nothing and empty text as "", which encoding/csv cannot.
type csv struct {
	to       *bufio.Writer
	headings []heading
	guard    func(string) string
	line     []byte // starts as the header, which is written with the first row
}

func newCSV(to *bufio.Writer, headings []heading, guard func(string) string) *csv {
	c := &csv{to: to, headings: headings, guard: guard}
	for i, h := range headings {
		c.field(i, value{text: guard(h.name)})
	}
	c.line = append(c.line, '\n')
	return c
}

// add also marks the rows that ingest would not take for data: one of NULLs alone,
// which looks like an empty row, and those that look like the header or a total.
func (c *csv) add(row []value) error {
	if !slices.ContainsFunc(row, func(v value) bool { return !v.null }) {
		return c.addNulls(row)
	}
	row[0].quoted = files.IsTotal(row[0].text) || slices.EqualFunc(row, c.headings, func(v value, h heading) bool { return v.text == h.name })
	for i, v := range row {
		// Base64 may start with a plus.
		if kind := c.headings[i].kind; kind == messages.KindText || kind == messages.KindBlob || kind == messages.KindBytes {
			row[i].text = c.guard(v.text)
		}
	}
	return c.write(row)
}

// addNulls writes "", which is NULL where there is no empty value, or else a guard with nothing after it.
func (c *csv) addNulls(row []value) error {
	if i := slices.IndexFunc(c.headings, func(h heading) bool { return h.kind != messages.KindText && h.kind != messages.KindBlob }); i >= 0 {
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
	// Semicolons, tabs and bars are quoted for readers that take them as delimiters.
	case v.quoted || v.text == "" || strings.ContainsAny(v.text, ",\"\r\n;\t|") || v.text[0] == ' ' || v.text[len(v.text)-1] == ' ':
		c.line = append(append(append(c.line, '"'), strings.ReplaceAll(v.text, `"`, `""`)...), '"')
	default:
		c.line = append(c.line, v.text...)
	}
}

func (c *csv) flush() error {
	_, _ = c.to.Write(c.line) // Flush reports the failure
	c.line = c.line[:0]
	return c.to.Flush()
}

// guard goes before text that a spreadsheet would run as a formula, unless the format is unguarded.
// It always goes before text that starts with a guard, so that removing one is exact.
func (f Format) guard(text string) string {
	if f == CSV && isFormula(strings.TrimLeft(text, " ")) || strings.HasPrefix(text, files.Guard) {
		return files.Guard + text
	}
	return text
}

func isFormula(text string) bool { return text != "" && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0 }
