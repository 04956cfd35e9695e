package files

import (
	"bytes"
	"errors"
	"io"

	"github.com/leatdb/leat/messages/jsonscan"
)

// jsonScanner finds the rows of a JSON text: objects one after another, or the
// elements of one array. Each row that it gives is well formed, though its strings may not be valid text.
type jsonScanner struct {
	*window
	line int64 // of the unread text

	opened     int64 // the line on which the array that is being read opens, or 0
	afterRow   bool  // in an array, a comma or its end comes next
	afterComma bool  // in an array, a row comes next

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
		case c == ']' && s.opened > 0 && !s.afterComma:
			s.opened = 0
			s.afterRow = false
		case c == ',' && s.afterRow:
			s.afterRow = false
			s.afterComma = true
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
		n, err := jsonscan.Measure(text)
		if err == nil {
			s.take(text[:n])
			return nil
		}
		// A broken row is refused at once, so that it does not swallow what a pipe sends after it.
		if !errors.Is(err, jsonscan.ErrCutShort) {
			return brokenJSON(s.ahead(), text)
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

// take makes the object at the start of the unread text the current row.
func (s *jsonScanner) take(object []byte) {
	s.at = s.ahead()
	s.object = object
	s.afterRow = s.opened > 0
	s.afterComma = false
	s.line += countLines(object)
	s.skip(len(object))
}
