package files

import (
	"bytes"
	"errors"
	"io"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/jsonscan"
)

// jsonScanner finds the rows of a JSON text: objects one after another, or the
// elements of arrays, which may be inside objects.
// Each row that it gives is well formed, though its strings may not be valid text.
type jsonScanner struct {
	*window
	line int64 // of the unread text
	// path is nil unless the rows are inside objects.
	path *jsonscan.Path

	opened     int64 // the line on which the array that is being read opens, or 0
	afterRow   bool  // in an array, a comma or its end comes next
	afterComma bool  // in an array, a row comes next

	count  int64 // of the rows so far
	at     place
	object []byte // the row's text, which is valid until the next is read
}

func (s *jsonScanner) here() place { return s.at }

func (s *jsonScanner) ahead() place { return place{file: s.name, line: s.line} }

func (s *jsonScanner) next() error {
	s.object = nil
	for {
		c, err := s.peek()
		switch {
		case errors.Is(err, io.EOF) && s.opened > 0:
			return s.ahead().invalid("broken JSON: the file ends inside the array that opens on line %d", s.opened)
		case err != nil:
			return err
		case s.opened == 0 && s.path != nil:
			if _, err = s.take(s.path.Enter); err == nil {
				s.opened = s.line
			}
		case c == '[' && s.opened == 0:
			s.opened = s.line
			s.skip(1)
		case c == ']' && s.opened > 0 && !s.afterComma:
			err = s.leave()
		case c == ',' && s.afterRow:
			s.afterRow = false
			s.afterComma = true
			s.skip(1)
		case s.afterRow:
			return s.unexpected(`"," or "]"`)
		case c != '{':
			return s.unexpected("a row, which is an object in braces")
		default:
			return s.readObject()
		}
		if err != nil {
			return err
		}
	}
}

func (s *jsonScanner) leave() error {
	if s.path == nil {
		s.skip(1)
	} else if _, err := s.take(s.path.Leave); err != nil {
		return err
	}
	s.opened = 0
	s.afterRow = false
	return nil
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

func (s *jsonScanner) readObject() (err error) {
	s.at = s.ahead()
	if s.object, err = s.take(jsonscan.Measure); err != nil {
		return err
	}
	s.count++
	s.afterRow = s.opened > 0
	s.afterComma = false
	return nil
}

// take steps past as much of the unread text as measure says, and returns that part.
func (s *jsonScanner) take(measure func(text []byte) (int, error)) ([]byte, error) {
	for {
		text := s.unread()
		n, fault := measure(text)
		switch {
		case fault == nil:
			s.line += countLines(text[:n])
			s.skip(n)
			return text[:n], nil
		case errors.Is(fault, jsonscan.ErrNoArray):
			return nil, s.ahead().invalid("there is no object with an array at --rows %q", s.path.Dotted)
		case !errors.Is(fault, jsonscan.ErrCutShort):
			// A broken row is refused at once, so that it does not swallow what a pipe sends after it.
			return nil, s.broken(text[:n], fault)
		}
		switch err := s.more(); {
		case errors.Is(err, io.EOF):
			return nil, s.ahead().invalid("broken JSON: the file ends inside the object at %s", shown(s.unread()))
		case errors.Is(err, errWindowFull):
			return nil, s.tooLong(s.line, ": is a closing brace or quote missing? If it holds the rows, give --rows")
		case err != nil:
			return nil, err
		}
	}
}

// refused takes broken JSON to end before the next line that opens an object, as in JSON Lines.
// Inside an array nothing shows where it ends.
func (s *jsonScanner) refused() ([]byte, error) {
	if s.object != nil || s.opened > 0 || s.path != nil || s.failed {
		return s.object, nil
	}
	s.at = s.ahead()
	return s.take(func(text []byte) (int, error) {
		if end := bytes.Index(text, []byte("\n{")); end >= 0 {
			return end + 1, nil
		}
		if s.ended {
			return len(text), nil
		}
		return 0, jsonscan.ErrCutShort
	})
}

// broken says where and why the unread text is not JSON, given the part of it before the fault.
func (s *jsonScanner) broken(before []byte, fault error) error {
	at, cause := s.ahead(), messages.ErrInvalid.Wrap(fault)
	at.line += countLines(before)
	if at.line > s.line {
		return at.errorf(cause.Code, "broken JSON in the text that starts on line %d: %s", s.line, cause.Message)
	}
	return at.errorf(cause.Code, "broken JSON: %s", cause.Message)
}
