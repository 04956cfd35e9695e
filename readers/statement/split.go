package statement

import (
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// Split returns the statements of a script, without the semicolons, spaces and
// comments between them. The last needs no semicolon, and empty ones are left out.
func Split(text string) ([]string, error) {
	ranges, err := Ranges(text)
	var statements []string
	for _, part := range ranges {
		statements = append(statements, text[part.Start:part.End])
	}
	return statements, err
}

// Ranges returns where the statements that [Split] gives are.
func Ranges(text string) ([]Range, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	var ranges []Range
	l := lexer{text: text}
	for {
		part, err := l.nextStatement()
		if err != nil {
			return nil, err
		}
		if part.Start == part.End {
			return ranges, nil
		}
		ranges = append(ranges, part)
	}
}

// Complete reports whether text ends in a finished statement: its last token is a
// semicolon that is not inside a string, a quoted name or a comment.
func Complete(text string) bool {
	finished := false
	l := lexer{text: text}
	for {
		t, err := l.next()
		if err != nil || t.kind == endToken {
			return finished && err == nil
		}
		finished = text[t.start] == ';'
	}
}

// nextStatement returns the next statement that is not empty, or an empty range after the last.
func (l *lexer) nextStatement() (Range, error) {
	var part Range
	for {
		t, err := l.next()
		switch empty := part.Start == part.End; {
		case err != nil, t.kind == endToken:
			return part, err
		case l.text[t.start] == ';':
			if !empty {
				return part, nil
			}
		case empty:
			part = Range{t.start, t.end}
		default:
			part.End = t.end
		}
	}
}

func checkText(text string) error {
	if len(text) > messages.MaxSQLBytes {
		return messages.ErrTooLarge.Errorf("the SQL text has %d bytes, and the limit is %d",
			len(text), messages.MaxSQLBytes)
	}
	if !utf8.ValidString(text) {
		return messages.ErrInvalid.Errorf("the SQL text is not valid UTF-8")
	}
	// DuckDB would take a NUL for the end of the text, and run what comes before it.
	if at := strings.IndexByte(text, 0); at >= 0 {
		return messages.ErrInvalid.Errorf("the SQL text has a NUL at %s: "+
			"write chr(0), or pass the value as a parameter", Place(text, at))
	}
	return nil
}
