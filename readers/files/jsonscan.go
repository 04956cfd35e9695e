package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// jsonScanner finds the rows of a JSON text: objects one after another, or the
// elements of one array. It checks what lies between rows, and leaves the rest to a parser.
type jsonScanner struct {
	*window
	line int64 // of the unread text

	opened   int64 // the line on which the array that is being read opens, or 0
	afterRow bool  // in an array, a comma or its end comes next
	afterGap bool  // in an array, a row comes next

	at     place
	object []byte // the row's text, which is valid until the next is read
}

func (s *jsonScanner) here() place { return s.at }

func (s *jsonScanner) ahead() place { return place{file: s.name, line: s.line} }

func (s *jsonScanner) next() error {
	for {
		c, err := s.peek()
		switch {
		case errors.Is(err, io.EOF) && s.opened > 0:
			return s.ahead().invalid("broken JSON: the file ends inside the array that opens on line %d", s.opened)
		case err != nil:
			return err
		case c == '[' && s.opened == 0:
			s.opened = s.line
		case c == ']' && s.opened > 0 && !s.afterGap:
			s.opened, s.afterRow = 0, false
		case c == ',' && s.afterRow:
			s.afterRow, s.afterGap = false, true
		case s.afterRow:
			return s.unexpected(`"," or "]"`)
		case c != '{':
			return s.unexpected("a row, which is an object in braces")
		default:
			return s.readObject()
		}
		s.skip(1)
	}
}

// peek skips white space, and returns the byte after it.
func (s *jsonScanner) peek() (byte, error) {
	for {
		for i, c := range s.unread() {
			if c == '\n' {
				s.line++
			} else if c != ' ' && c != '\t' && c != '\r' {
				s.skip(i)
				return c, nil
			}
		}
		s.skip(len(s.unread()))
		if err := s.more(); err != nil {
			return 0, err
		}
	}
}

func (s *jsonScanner) unexpected(want string) error {
	found, _, _ := bytes.Cut(s.unread(), newline)
	return s.ahead().invalid("broken JSON: expected %s, but found %s", want, shown(found))
}

func (s *jsonScanner) readObject() error {
	for {
		text := s.unread()
		if n := nestedLength(text); n > 0 {
			s.at, s.object, s.afterRow, s.afterGap = s.ahead(), text[:n], s.opened > 0, false
			s.line += countLines(text[:n])
			s.skip(n)
			return nil
		}
		// A row that lacks its end must not swallow what a pipe sends after it.
		if lines := text[:bytes.LastIndexByte(text, '\n')+1]; len(lines) > 0 {
			if err := json.NewDecoder(bytes.NewReader(lines)).Decode(new(json.RawMessage)); !errors.Is(err, io.ErrUnexpectedEOF) {
				return brokenJSON(s.ahead(), lines)
			}
		}
		switch err := s.more(); {
		case errors.Is(err, io.EOF):
			return brokenJSON(s.ahead(), s.unread())
		case errors.Is(err, errWindowFull):
			return s.tooLong(s.line, ": is a closing brace or quote missing?")
		case err != nil:
			return err
		}
	}
}

// nestedLength returns the length of the object or array that text starts with, or 0 if it is not closed.
func nestedLength(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			n := stringLength(text[i:])
			if n == 0 {
				return 0
			}
			i += n - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// stringLength returns the length, with its quotes, of the string that text starts with, or 0 if it is not closed.
func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}

// cutMember takes the next member from the rest of a valid object, which starts at
// its opening brace or after a value. The key keeps its quotes, and is nil at the end.
func cutMember(text []byte) (key, value, rest []byte) {
	start := bytes.IndexByte(text, '"')
	if start < 0 {
		return nil, nil, nil
	}
	key = text[start : start+stringLength(text[start:])]
	text = text[start+len(key):]
	for text[0] == ':' || text[0] <= ' ' {
		text = text[1:]
	}
	n := 0
	switch text[0] {
	case '"':
		n = stringLength(text)
	case '{', '[':
		n = nestedLength(text)
	default:
		for strings.IndexByte(",}"+jsonSpace, text[n]) < 0 {
			n++
		}
	}
	return key, text[:n], text[n:]
}
