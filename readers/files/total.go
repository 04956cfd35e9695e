package files

import (
	"bytes"
	"errors"
	"io"
)

// isTotal reports whether a row's first field labels it as a total.
func isTotal(label []byte) bool {
	if len(label) < len("total") || label[0]|0x20 != 't' && label[0]|0x20 != 'g' {
		return false
	}
	label = bytes.TrimRight(label, ": ")
	return bytes.EqualFold(label, []byte("total")) || bytes.EqualFold(label, []byte("totals")) ||
		bytes.EqualFold(label, []byte("grand total"))
}

// IsTotal reports whether a last row that starts with this field needs quotes around it to be read as data.
func IsTotal(field string) bool { return isTotal([]byte(field)) }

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
