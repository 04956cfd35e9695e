package files

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/messages"
)

// field is one value of a record. Its text is valid until the next record is read.
type field struct {
	text   []byte
	quoted bool
	marker bool // it is one of [Options.Null] in quotes, which is text in a column that holds text
}

// null reports whether nothing at all was written.
func (f field) null() bool { return len(f.text) == 0 && !f.quoted }

// csvScanner splits text into records as RFC 4180 does. Unlike encoding/csv, it
// tells "" from nothing, keeps a CRLF inside quotes, and bounds a record's size.
type csvScanner struct {
	*window
	delimiter byte
	quote     int       // -1 for none
	escape    byte      // 0 for none
	stops     [256]bool // the bytes that end an unquoted field
	// padded skips the spaces that start a field, and spaces counts the fields that had any.
	padded bool
	spaces int
	// loose is set where quotes may be part of the text, as many programs that write tabs or bars quote nothing.
	// enclosed and stray say that a field was in quotes, and that one only started with a quoted word.
	loose, enclosed, stray bool

	// If keeps is set, record is a copy of the text as it was typed, since fields are unescaped in place.
	keeps  bool
	record []byte

	fields   []field
	line     int64 // where the record starts
	nextLine int64
}

var errCutShort = errors.New("the record goes on past the window")

const quoteHint = `if quotes are part of the text, give --quote none, and if one is written as \", --escape '\'`

func newCSVScanner(w *window, delimiter byte, options *Options) *csvScanner {
	s := &csvScanner{window: w, delimiter: delimiter, quote: int(cmp.Or(options.Quote, '"')), nextLine: 1}
	s.loose = (delimiter == '\t' || delimiter == '|') && options.Quote == 0
	if options.NoQuote || s.quote == int(delimiter) {
		s.quote = -1
	}
	if options.Escape != 0 && int(options.Escape) != s.quote && options.Escape != delimiter {
		s.escape = options.Escape
	}
	s.stops[delimiter], s.stops['\n'], s.stops['\r'] = true, true, true
	return s
}

func (s *csvScanner) here() place { return place{file: s.name, line: s.line} }

// next reads a record into fields, or returns [io.EOF]. A blank line has one null field.
func (s *csvScanner) next() error {
	s.record = s.record[:0]
	for {
		err := errCutShort
		if text := s.unread(); len(text) > 0 {
			err = s.split(text)
		}
		if err == nil && s.loose && s.enclosed {
			return s.checkQuotes()
		}
		if err != errCutShort { //nolint:errorlint // never wrapped, and this runs for every row
			return err
		}
		switch err := s.more(); {
		case errors.Is(err, errWindowFull):
			return s.tooLong(s.nextLine, ": is a closing quote missing?")
		case err != nil:
			return err
		}
	}
}

// checkQuotes refuses a record whose quotes may as well be part of the text.
func (s *csvScanner) checkQuotes() error {
	holdsRow := func(f field) bool {
		return f.quoted && bytes.Count(f.text, []byte{s.delimiter}) >= len(s.fields)-1 &&
			bytes.ContainsAny(f.text, "\r\n")
	}
	if s.stray || slices.ContainsFunc(s.fields, holdsRow) {
		return s.here().invalid(`quotes may enclose fields or be part of the text: give --quote '"' or --quote none`)
	}
	return nil
}

// split takes the first record of text. It changes nothing unless the record is whole.
func (s *csvScanner) split(text []byte) error {
	s.fields, s.spaces, s.line = s.fields[:0], 0, s.nextLine
	lines, escaped := int64(1), s.escape != 0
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
		end := -1
		if at < len(text) && int(text[at]) == s.quote {
			closing, doubled, err := s.closingQuote(text[at:])
			if err != nil {
				return err
			}
			if closing > 0 {
				end = at + closing + 1
				s.fields = append(s.fields, field{text: text[at+1 : end-1], quoted: true})
				lines += countLines(text[at:end])
				escaped = escaped || doubled
			}
		}
		if end < 0 {
			end = at + s.unquoted(text[at:])
			if s.escape != 0 {
				for end < len(text) && s.isEscaped(text[at:], end-at) {
					end += 1 + s.unquoted(text[end+1:])
				}
				lines += countLines(text[at:end])
			}
			s.fields = append(s.fields, field{text: text[at:end]})
		}
		at = end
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
		if s.keeps {
			s.record = append(s.record, text[:min(at+1, len(text))]...)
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

// isEscaped reports whether an odd number of escapes comes just before text[at].
func (s *csvScanner) isEscaped(text []byte, at int) bool {
	return s.escape != 0 && (at-len(bytes.TrimRight(text[:at], string(rune(s.escape)))))%2 == 1
}

// closingQuote returns the index of the quote that ends the field which text starts with, and whether
// doubled quotes precede it. It returns 0 for a field that only starts with a quoted word.
func (s *csvScanner) closingQuote(text []byte) (end int, doubled bool, err error) {
	for from := 1; ; from++ {
		i := bytes.IndexByte(text[from:], text[0])
		if i < 0 && s.ended {
			return 0, false, s.here().invalid("the quote that opens field %d, %s, is never closed: %s",
				len(s.fields)+1, shown(text[1:]), quoteHint)
		} else if i < 0 {
			return 0, false, errCutShort
		}
		from += i
		switch rest := text[from+1:]; {
		case s.isEscaped(text, from):
		case len(rest) == 0 && !s.ended:
			return 0, false, errCutShort
		case len(rest) == 0, s.stops[rest[0]]:
			s.enclosed = true
			return from, doubled, nil
		case rest[0] == text[0]:
			from, doubled = from+1, true
		case s.loose && s.unquoted(text) > from:
			s.stray = true
			return 0, false, nil
		default:
			return 0, false, s.here().invalid(`field %d has %s after its closing quote: write a quote inside quotes `+
				`twice; %s`, len(s.fields)+1, shown(rest[:s.unquoted(rest)]), quoteHint)
		}
	}
}

// unescape halves the record's doubled quotes and removes its escapes, in place. An escape before
// any other character, as in \N, is text.
func (s *csvScanner) unescape() {
	for i, f := range s.fields {
		if !f.quoted && s.escape == 0 {
			continue
		}
		kept, quote, escape := 0, byte(s.quote), cmp.Or(s.escape, byte(s.quote))
		for at := 0; at < len(f.text); at, kept = at+1, kept+1 {
			if c := f.text[at]; (c == escape || c == quote && f.quoted) && at+1 < len(f.text) {
				if next := f.text[at+1]; s.stops[next] || next == escape || next == quote {
					at++
				}
			}
			f.text[kept] = f.text[at]
		}
		s.fields[i].text = f.text[:kept]
	}
}

// skipLine passes a line, whatever quotes it has, and reports whether a whole one was there.
func (s *csvScanner) skipLine() bool {
	text := s.unread()
	end := bytes.IndexAny(text, "\r\n")
	if !s.ended && (end < 0 || string(text[end:]) == "\r") || len(text) == 0 {
		return false
	}
	if end < 0 {
		end = len(text) - 1
	} else if bytes.HasPrefix(text[end:], []byte("\r\n")) {
		end++
	}
	s.skip(end + 1)
	s.nextLine++
	return true
}

// blank reports whether the record is a line with nothing on it but spaces.
func (s *csvScanner) blank() bool {
	return len(s.fields) == 1 && !s.fields[0].quoted && len(bytes.TrimLeft(s.fields[0].text, " \t")) == 0
}

// bare reports whether the record is delimiters alone, as a spreadsheet saves an empty row.
func (s *csvScanner) bare() bool {
	return !slices.ContainsFunc(s.fields, func(f field) bool { return !f.null() })
}
