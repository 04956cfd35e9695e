package files

import (
	"bytes"
	"errors"
	"slices"

	"github.com/leatdb/leat/messages"
)

// field is one value of a record. Its text is valid until the next record is read.
type field struct {
	text   []byte
	quoted bool
}

// null reports whether nothing at all was written.
func (f field) null() bool { return len(f.text) == 0 && !f.quoted }

// csvScanner splits text into records as RFC 4180 does. Unlike encoding/csv, it
// tells "" from nothing, keeps a CRLF inside quotes, and bounds a record's size.
type csvScanner struct {
	*window
	delimiter byte
	stops     [256]bool // the bytes that end an unquoted field
	// padded skips the spaces that start a field, and spaces counts the fields that had any.
	padded  bool
	spaces  int
	western western
	width   int // the fields of a row, where that is not the header's number

	fields   []field
	line     int64 // where the record starts
	nextLine int64
}

var errCutShort = errors.New("the record goes on past the window")

func newCSVScanner(w *window, delimiter byte) *csvScanner {
	s := &csvScanner{window: w, delimiter: delimiter, nextLine: 1}
	s.stops[delimiter], s.stops['\n'], s.stops['\r'] = true, true, true
	return s
}

func (s *csvScanner) here() place { return place{file: s.name, line: s.line} }

// next reads a record into fields, or returns [io.EOF]. A blank line has one null field.
func (s *csvScanner) next() error {
	s.line = s.nextLine
	for {
		err := errCutShort
		if text := s.unread(); len(text) > 0 {
			err = s.split(text)
		}
		if err == nil && !s.western.off {
			return s.western.decode(s.here(), s.fields)
		}
		if err != errCutShort { //nolint:errorlint // never wrapped, and this runs for every row
			return err
		}
		switch err := s.more(); {
		case errors.Is(err, errWindowFull):
			return s.tooLong(s.line, ": is a closing quote missing?")
		case err != nil:
			return err
		}
	}
}

// split takes the first record of text. It changes nothing unless the record is whole.
func (s *csvScanner) split(text []byte) error {
	s.fields, s.spaces = s.fields[:0], 0
	lines, escaped := int64(1), false
	at := 0
	for {
		if len(s.fields) > messages.MaxColumns {
			return s.here().errorf(messages.ErrTooLarge,
				"the line has more than the limit of %d fields", messages.MaxColumns)
		}
		if s.padded && at < len(text) && text[at] == ' ' {
			at = len(text) - len(bytes.TrimLeft(text[at:], " "))
			s.spaces++
		}
		if at < len(text) && text[at] == '"' {
			end, doubled := closingQuote(text, at+1)
			switch {
			case end < 0 && s.ended:
				return s.here().invalid("the quote that opens field %d, %s, is never closed",
					len(s.fields)+1, shown(text[at+1:]))
			case end < 0:
				return errCutShort
			}
			s.fields = append(s.fields, field{text[at+1 : end], true})
			lines += countLines(text[at:end])
			escaped = escaped || doubled
			at = end + 1
			if at < len(text) && !s.stops[text[at]] {
				return s.here().invalid(`field %d has %s after its closing quote: write a quote inside quotes as ""`,
					len(s.fields), shown(text[at:at+s.unquoted(text[at:])]))
			}
		} else {
			end := at + s.unquoted(text[at:])
			s.fields = append(s.fields, field{text[at:end], false})
			at = end
		}
		if at < len(text) && text[at] == s.delimiter {
			at++
			continue
		}
		// The last byte may be half of a doubled quote, or of a CRLF.
		if !s.ended && (at == len(text) || (at+1 == len(text) && text[at] == '\r')) {
			return errCutShort
		}
		if at+1 < len(text) && text[at] == '\r' && text[at+1] == '\n' {
			at++
		}
		s.skip(min(at+1, len(text)))
		s.nextLine += lines
		if escaped {
			s.unescape()
		}
		return nil
	}
}

// unquoted returns the length of the unquoted field that text starts with.
func (s *csvScanner) unquoted(text []byte) int {
	for i, c := range text {
		if s.stops[c] {
			return i
		}
	}
	return len(text)
}

// closingQuote returns the index of the quote that ends a field, or -1, and whether doubled quotes precede it.
func closingQuote(text []byte, from int) (end int, doubled bool) {
	for {
		i := bytes.IndexByte(text[from:], '"')
		if i < 0 {
			return -1, doubled
		}
		from += i + 1
		if from == len(text) || text[from] != '"' {
			return from - 1, doubled
		}
		from++
		doubled = true
	}
}

// unescape halves the doubled quotes of the record, in place.
func (s *csvScanner) unescape() {
	for i, f := range s.fields {
		if !f.quoted {
			continue
		}
		kept := f.text[:0]
		for at := 0; at < len(f.text); at++ {
			kept = append(kept, f.text[at])
			if f.text[at] == '"' {
				at++
			}
		}
		s.fields[i].text = kept
	}
}

// skipLine passes a line, whatever quotes it has, and reports whether a whole one was there.
func (s *csvScanner) skipLine() bool {
	text := s.unread()
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 || text[end] == '\r' && end+1 == len(text) && !s.ended {
		return false
	}
	if bytes.HasPrefix(text[end:], []byte("\r\n")) {
		end++
	}
	s.skip(end + 1)
	s.nextLine++
	return true
}

func (s *csvScanner) skipTo(line int64) error {
	for s.nextLine < line {
		if s.skipLine() {
			continue
		}
		if err := s.more(); errors.Is(err, errWindowFull) {
			return s.tooLong(s.nextLine, "")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// blank reports whether the record is a line with nothing on it but spaces.
func (s *csvScanner) blank() bool {
	return len(s.fields) == 1 && !s.fields[0].quoted && len(bytes.TrimLeft(s.fields[0].text, " \t")) == 0
}

// bare reports whether the record is delimiters alone, as a spreadsheet saves an empty row.
func (s *csvScanner) bare() bool {
	return !slices.ContainsFunc(s.fields, func(f field) bool { return !f.null() })
}
