package statement

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota // there is no more text
	wordToken                    // a keyword, a bare name or a number
	quotedToken                  // a name in double quotes
	stringToken                  // a string in any of its spellings
	symbolToken                  // one byte of anything else
)

// token is text[start:end] of what was lexed.
type token struct {
	kind       tokenKind
	start, end int
}

// lexer finds where DuckDB's tokens begin and end. It knows only the strings, quoted names and
// comments in which a semicolon or a keyword means nothing. The rest of SQL is DuckDB's to read.
type lexer struct {
	text string
	at   int
}

// next returns the next token that is not a space or a comment.
func (l *lexer) next() (token, error) {
	if err := l.skipBlanks(); err != nil {
		return token{}, err
	}
	rest := l.text[l.at:]
	kind, size := symbolToken, 1 // a size of -1 is for a token that is never closed
	switch tag := dollarTag(rest); {
	case rest == "":
		kind, size = endToken, 0
	case rest[0] == '\'':
		kind, size = stringToken, quotedSize(rest, 0, false)
	case strings.HasPrefix(rest, "e'"), strings.HasPrefix(rest, "E'"):
		kind, size = stringToken, quotedSize(rest, 1, true)
	case rest[0] == '"':
		kind, size = quotedToken, quotedSize(rest, 0, false)
	case tag != "":
		kind, size = stringToken, -1
		if body := strings.Index(rest[len(tag):], tag); body >= 0 {
			size = body + 2*len(tag)
		}
	case rest[0] != '$' && wordSize(rest) > 0:
		kind, size = wordToken, wordSize(rest)
	}
	switch {
	case size < 0 && kind == quotedToken:
		return token{}, l.unclosed("quoted name")
	case size < 0:
		return token{}, l.unclosed("string")
	}
	l.at += size
	return token{kind: kind, start: l.at - size, end: l.at}, nil
}

func (l *lexer) skipBlanks() error {
	for {
		l.at = len(l.text) - len(strings.TrimLeftFunc(l.text[l.at:], isSpace))
		switch rest := l.text[l.at:]; {
		case strings.HasPrefix(rest, "--"):
			size := strings.IndexAny(rest, "\r\n")
			if size < 0 {
				size = len(rest)
			}
			l.at += size
		case strings.HasPrefix(rest, "/*"):
			size := commentSize(rest)
			if size < 0 {
				return l.unclosed("comment")
			}
			l.at += size
		default:
			return nil
		}
	}
}

func (l *lexer) unclosed(what string) error {
	return messages.ErrInvalid.Errorf("the %s that starts at %s is never closed", what, Place(l.text, l.at))
}

// isSpace includes the invisible characters that editors and web pages leave in
// pasted text, which DuckDB also reads as spaces.
func isSpace(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u2060' || ('\u200b' <= r && r <= '\u200f')
}

func isWordRune(r rune) bool {
	if r >= utf8.RuneSelf {
		return !isSpace(r)
	}
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// wordSize measures a word. A $ may be part of a name, and a point part of a number.
func wordSize(text string) int {
	number := isDigit(text[0])
	for i, r := range text {
		if !isWordRune(r) && (!number || r != '.') || number && r == '$' {
			return i
		}
	}
	return len(text)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// dollarTag returns the $$ or $tag$ that text starts with, if any. $1 and $name are parameters.
func dollarTag(text string) string {
	if len(text) < 2 || text[0] != '$' || isDigit(text[1]) {
		return ""
	}
	for i, r := range text[1:] {
		if r == '$' {
			return text[:i+2]
		}
		if !isWordRune(r) {
			break
		}
	}
	return ""
}

// quotedSize measures up to the quote that closes the one at text[open], or returns -1.
func quotedSize(text string, open int, backslashes bool) int {
	quote := text[open]
	for i := open + 1; i < len(text); i++ {
		switch {
		case backslashes && text[i] == '\\':
			i++
		case text[i] != quote:
		case i+1 < len(text) && text[i+1] == quote:
			i++
		default:
			return i + 1
		}
	}
	return -1
}

// commentSize measures a block comment and those nested in it, or returns -1.
func commentSize(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// withoutComments returns text that is known to lex, with one space for each gap between its tokens.
func withoutComments(text string) string {
	var plain []byte
	l := lexer{text: text}
	end := 0
	for {
		t, err := l.next()
		if err != nil || t.kind == endToken {
			return string(plain)
		}
		if t.start > end {
			plain = append(plain, ' ')
		}
		plain = append(plain, text[t.start:t.end]...)
		end = t.end
	}
}
