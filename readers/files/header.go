package files

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/leatdb/leat/messages"
)

// indexName is given to a first column that has values and no name.
const indexName = "column1"

// header is the record that names a CSV file's columns.
type header struct {
	at        place
	names     []string // "" for a column without one, which must have no values
	named     int      // the names up to the last that is not ""
	quoted    bool     // every name is in quotes
	bareFirst bool     // the first is not
}

func headerName(f field) string {
	if !f.quoted {
		f.text = bytes.TrimSpace(f.text)
	}
	f.unguard()
	return string(f.text)
}

// skipToHeader reads the first record with values, at or after the layout's line.
func (s *csvScanner) skipToHeader(l *layout) error {
	if err := s.skipTo(l.line); err != nil {
		return err
	}
	s.padded, s.spaces = l.delimiter != ' ', 0
	for {
		if err := s.next(); err != nil {
			return err
		}
		if !s.blank() && !s.bare() {
			return nil
		}
	}
}

func readHeader(s *csvScanner, l *layout) (*header, error) {
	switch err := s.skipToHeader(l); {
	case errors.Is(err, io.EOF) && l.line > 1:
		return nil, place{file: s.name}.invalid("the file ends before any column names on line %d", l.line)
	case errors.Is(err, io.EOF):
		return nil, place{file: s.name}.invalid("the file is empty: it needs at least a line of column names")
	case err != nil:
		return nil, err
	}
	// A space after each delimiter of the header is part of the delimiter, in the rows too.
	s.padded = s.spaces > 0 && s.spaces >= len(s.fields)-1 && len(s.fields) > 1
	h := &header{at: s.here(), quoted: true, bareFirst: !s.fields[0].quoted}
	seen := map[string]bool{}
	for i, f := range s.fields {
		name := headerName(f)
		if i == 0 && name == "" && l.indexed {
			name = indexName
		}
		h.names = append(h.names, name)
		if name == "" {
			continue
		}
		if err := checkColumnName(name); err != nil {
			return nil, h.at.refuse(err)
		}
		if seen[messages.FoldName(name)] {
			return nil, h.at.invalid("there are two columns named %q (names match in any case)", name)
		}
		seen[messages.FoldName(name)] = true
		h.named = i + 1
		h.quoted = h.quoted && f.quoted
	}
	if h.named == 0 {
		return nil, h.at.invalid("the line names no columns: %s", headerHint)
	}
	return h, nil
}

const headerHint = "if the column names are on another line, give --header-line"

// check refuses a record that cannot be a row under this header.
func (h *header) check(s *csvScanner) error {
	// An extra delimiter may end every row. If it ends only some, it is a sign of a value that should be in quotes.
	if s.width == 0 && len(s.fields) >= h.named && len(s.fields) <= len(h.names)+1 {
		if len(s.fields) == h.named || s.fields[len(s.fields)-1].null() {
			s.width = len(s.fields)
		}
	}
	if len(s.fields) != s.width && len(s.fields) != len(h.names) {
		hint := "put a value that holds the delimiter in quotes; " + headerHint
		if len(s.fields) < len(h.names) {
			hint = "give each row every field, even an empty one, and remove any notes below the rows"
		} else if len(h.names) == 1 {
			hint = "give --header-line if that is a title, or another --delimiter if there is one column"
		}
		return s.here().invalid("the row starting %s has %d fields, but the header on line %d has %d: %s",
			shown(s.fields[0].text), len(s.fields), h.at.line, len(h.names), hint)
	}
	// A repeated header is spelled as the first was, so quotes that it lacks make this a row.
	isName := func(f field, name string) bool {
		return string(bytes.TrimPrefix(f.text, []byte(byteOrderMark))) == name
	}
	if len(h.names) > 1 && !h.marksData(s.fields[0]) && slices.EqualFunc(s.fields, h.names, isName) {
		return s.here().invalid("the row repeats the header, as when files are joined: name each file on its own")
	}
	return nil
}

// marksData reports whether a row's first field has quotes that the header's lacks.
func (h *header) marksData(first field) bool { return h.bareFirst && first.quoted }

// checkNotData refuses a header whose names are values like those below them, which
// would lose the first row of a file that has no header. Years are common as names.
func (h *header) checkNotData(columns []*finding) error {
	example, scratch := "", scratchEvidence()
	for i, c := range columns {
		if c == nil || c.forms == 0 || c.forms&formText != 0 {
			continue
		}
		var name profile
		name.addField(field{text: []byte(h.names[i])}, scratch)
		if name.forms != c.forms {
			return nil
		}
		isYear := len(h.names[i]) == 4 && "1800" <= h.names[i] && h.names[i] <= "2200" && !name.fractional
		if !isYear {
			example = h.names[i]
		}
	}
	if example == "" || h.quoted {
		return nil
	}
	return h.at.invalid("the line looks like a row and not like column names, as it has %q: "+
		"add a header, or give --header-line %d if this is one", example, h.at.line)
}
