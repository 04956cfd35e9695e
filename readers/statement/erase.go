package statement

import (
	"regexp"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Erase is an ERASE. Its condition is text that is not yet checked.
type Erase struct {
	Relation      string
	Where         string
	Cascade, Only bool
}

func (Erase) statement() {}

func (p *parser) erase() (erase Erase) {
	p.expect("FROM")
	erase.Only = p.take("ONLY")
	erase.Relation = p.relationName()
	if !p.take("WHERE") {
		p.invalid("ERASE needs WHERE and a condition after the name: to erase every row, write WHERE true")
		return erase
	}
	start := p.token.start
	end := p.skipTo(func() bool { return p.is(clauseStarts...) || p.token.start > start && p.atLast("CASCADE") })
	if start == end {
		p.expected("a condition")
		return erase
	}
	erase.Where, erase.Cascade = p.text[start:end], p.take("CASCADE")
	if erase.Cascade && erase.Only {
		p.invalid("ERASE takes ONLY or CASCADE, and not both")
	}
	return erase
}

// atLast reports whether the statement ends with a keyword here.
func (p *parser) atLast(keyword string) bool {
	ahead := *p
	return ahead.take(keyword) && ahead.token.kind == endToken
}

// Names reports whether the condition has a name in it, which may be a column's.
func (e Erase) Names(name string) bool {
	l := lexer{text: e.Where}
	for t, err := l.next(); err == nil && t.kind != endToken; t, err = l.next() {
		word := e.Where[t.start:t.end]
		if t.kind == quotedToken {
			word = strings.ReplaceAll(word[1:len(word)-1], `""`, `"`)
		}
		if (t.kind == wordToken || t.kind == quotedToken) && messages.FoldName(word) == messages.FoldName(name) {
			return true
		}
	}
	return false
}

var eraseWord = regexp.MustCompile(`(?i)\berase\b`)

// MayErase reports whether some text may have an ERASE, even one that is mistyped. No history may keep it.
func MayErase(text string) bool { return eraseWord.MatchString(text) }
