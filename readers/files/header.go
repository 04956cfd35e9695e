package files

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// indexName is given to a first column that has values and no name, as a data frame's index has.
const indexName = "column1"

const headerHint = "if the column names are on another line, give --header-line, and if there are none, --no-header"

// header is what names a CSV file's columns, and how the rows below it are written.
type header struct {
	at        place
	names     []string // "" for a column without one, which must have no values
	bareFirst bool     // the first name is not in quotes
	titled    bool     // there is text above
	delimiter byte
	padded    bool // a space after each delimiter is part of the delimiter
	rows      position
	// table is the line where most lines' width starts, if that is not the header's, which may then be a title.
	table int64
}

func headerName(f field) string {
	if !f.quoted {
		f.text = bytes.TrimSpace(f.text)
	}
	return string(bytes.TrimPrefix(f.text, []byte(Guard)))
}

// header makes one of a record. If the file has none, the record gives only the number of columns.
func (s sample) header(at place, index int, options *Options, schema *messages.Schema) (*header, error) {
	r := s.records[index]
	if r.err != nil {
		return nil, r.err
	}
	at.line = r.start.line
	h := &header{at: at, bareFirst: !r.fields[0].quoted, titled: index > 0,
		delimiter: s.delimiter, padded: r.padded && len(r.fields) > 1, rows: r.end}
	if options.NoHeader && options.TrailingDelimiter && endsInDelimiter(r.fields) {
		r.fields = r.fields[:len(r.fields)-1]
	}
	width, _ := s.shape()
	if i := slices.IndexFunc(s.records[index:], func(r record) bool { return len(r.fields) == width }); i > 0 {
		h.table = s.records[index+i].start.line
	}
	for i, f := range r.fields {
		name := headerName(f)
		switch {
		case options.NoHeader && schema != nil && i < schema.Len():
			name, h.rows = schema.Column(i).Name, r.start
		case options.NoHeader:
			name, h.rows = fmt.Sprint("column", i+1), r.start
		case !utf8.Valid(f.text):
			return nil, notUTF8(at, f.text)
		}
		h.names = append(h.names, name)
	}
	startsFilled := func(r record) bool { return len(r.fields) > 0 && len(r.fields[0].text) > 0 }
	indexed := schema == nil && slices.ContainsFunc(s.records[index:], startsFilled)
	if h.names[0] == "" && (indexed || schema != nil && schema.Index(indexName) >= 0) {
		h.names[0] = indexName
	}
	return h, nil
}

func endsInDelimiter(fields []field) bool { return len(fields) > 1 && fields[len(fields)-1].null() }

// misfit refuses a record that has another number of fields than the rows must have.
func (h *header) misfit(s *csvScanner, width int) error {
	hint := "put a value that holds the delimiter in quotes, or give --quote or --escape; " + headerHint
	trailing := len(s.fields) == width+1 && endsInDelimiter(s.fields)
	switch {
	case trailing:
		hint = "put a value that holds the delimiter in quotes, " +
			"or give --trailing-delimiter if rows just end in one that the header lacks"
	case len(s.fields) < width:
		hint = "give each row every field, even an empty one, and remove any notes below the rows; " + quoteHint
	case width == 1:
		hint = "give another --delimiter if there is one column"
	}
	if s.line <= h.table && !trailing {
		hint = fmt.Sprintf("give --header-line %d if line %d is a title; otherwise %s", h.table, h.at.line, hint)
	}
	return s.here().invalid("the row starting %s has %d fields, but line %d has %d: %s",
		shown(s.fields[0].text), len(s.fields), h.at.line, width, hint)
}

// checkRepeat refuses a record that is the header again.
func (h *header) checkRepeat(s *csvScanner) error {
	// A repeated header is spelled as the first was, so quotes that it lacks make this a row.
	isName := func(f field, name string) bool {
		return string(bytes.TrimPrefix(f.text, []byte(byteOrderMark))) == name
	}
	if len(s.fields) > 1 && !h.marksData(s.fields[0]) && slices.EqualFunc(s.fields, h.names[:len(s.fields)], isName) {
		return s.here().invalid("the row repeats the header, as when files are joined: name each file on its own")
	}
	return nil
}

// marksData reports whether a row's first field has quotes that the header's lacks.
func (h *header) marksData(first field) bool { return h.bareFirst && first.quoted }
