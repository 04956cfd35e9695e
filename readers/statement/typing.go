package statement

import "strings"

// OneLine returns finished statements without their comments, and with a line break only inside quotes.
func OneLine(text string) string { return strings.TrimSpace(withoutComments(text)) }

// Typed is the end of SQL that is still being written.
type Typed struct {
	Before []string // the tokens of the last statement, up to Word
	Word   string   // the name that the text ends in, if any, with its opening quote if it has one
}

// Typing reads unfinished text. It reports false if that ends in a string or a comment.
func Typing(text string) (Typed, bool) {
	var typed Typed
	l := lexer{text: text}
	for {
		gap := l.at
		t, err := l.next()
		switch {
		case err != nil:
			typed.Word = text[l.at:]
			return typed, typed.Word[0] == '"'
		case t.kind == endToken:
			return typed, !strings.Contains(text[max(gap, strings.LastIndexByte(text, '\n')):], "--")
		case t.end == len(text) && t.kind == wordToken:
			typed.Word = text[t.start:]
			return typed, true
		case text[t.start] == ';':
			typed.Before = nil
		default:
			typed.Before = append(typed.Before, text[t.start:t.end])
		}
	}
}
