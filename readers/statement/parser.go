package statement

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// parser steps through the tokens of one statement that is known to lex. It keeps its first error, and
// from then on acts as if the text had ended, so that a rule need not check for an error after each step.
type parser struct {
	lexer
	token token
	err   error
}

func (p *parser) advance() {
	if p.err == nil {
		p.token, p.err = p.next()
	}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
		p.token = token{kind: endToken}
	}
}

// invalid fails with [messages.ErrInvalid].
func (p *parser) invalid(format string, args ...any) {
	p.fail(messages.ErrInvalid.Errorf(format, args...))
}

func (p *parser) spelling() string { return p.text[p.token.start:p.token.end] }

// keyword returns the current token in upper case, if it is a word or a symbol.
func (p *parser) keyword() string {
	if p.token.kind != wordToken && p.token.kind != symbolToken {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return r - 'a' + 'A'
		}
		return r
	}, p.spelling())
}

// is reports whether the current token is any of the keywords.
func (p *parser) is(keywords ...string) bool { return slices.Contains(keywords, p.keyword()) }

// take steps over the keywords if all of them come next, and otherwise over none.
func (p *parser) take(keywords ...string) bool {
	ahead := *p
	for _, keyword := range keywords {
		if !ahead.is(keyword) {
			return false
		}
		ahead.advance()
	}
	*p = ahead
	return true
}

// follows reports whether the keywords come next.
func (p *parser) follows(keywords ...string) bool {
	ahead := *p
	return ahead.take(keywords...)
}

func (p *parser) expect(keyword string) {
	if !p.take(keyword) {
		p.expected(`"` + keyword + `"`)
	}
}

func (p *parser) expectEnd() {
	if p.token.kind != endToken {
		p.expected("the end of the statement")
	}
}

func (p *parser) expected(what string) {
	p.refusePhrase()
	if p.token.kind == endToken {
		p.invalid("expected %s, but the statement ends", what)
		return
	}
	if MayErase(p.text) && !p.is("ERASE") { // what it has found may be a value, which no log should have
		p.invalid("expected %s at %s", what, Place(p.text, p.token.start))
		return
	}
	p.invalid("expected %s at %s, but found %.40q", what, Place(p.text, p.token.start), p.spelling())
}

// name reads a bare or quoted name. what describes it in an error.
func (p *parser) name(what string) string {
	name := p.spelling()
	switch {
	case p.token.kind == quotedToken:
		name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	case p.token.kind != wordToken || isDigit(name[0]):
		p.expected(what)
	}
	p.advance()
	return name
}

func (p *parser) relationName() string {
	name := p.name("the name of a relation")
	if messages.FoldName(name) == "main" && p.take(".") { // DuckDB's default schema
		name = p.name("the name of a relation")
	}
	if p.is(".") {
		p.fail(messages.ErrUnsupported.Errorf("a store has no schemas: if the dot after %.40q is part of the name, "+
			"put the whole name in double quotes", name))
	}
	return name
}

// list reads items between parentheses. As in DuckDB, a comma may follow the last.
func (p *parser) list(item func()) {
	p.expect("(")
	item()
	for p.take(",") && !p.is(")") {
		item()
	}
	if !p.take(")") {
		p.expected(`"," or ")"`)
	}
}

func (p *parser) columnNames() []string {
	var names []string
	p.list(func() { names = append(names, p.name("the name of a column")) })
	return names
}

// skipTo steps to the first token outside any brackets at which stop is true, or to
// the end. It returns where the last token that it passed ends. It never stops at a
// word after a dot or a $, which is a name however it is spelled.
func (p *parser) skipTo(stop func() bool) int {
	end := p.token.start
	nameIsNext := false
	for depth := 0; p.token.kind != endToken; p.advance() {
		isName := nameIsNext && p.token.kind == wordToken
		if depth <= 0 && !isName && stop() {
			break
		}
		switch p.text[p.token.start] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		end = p.token.end
		nameIsNext = p.spelling() == "." || p.spelling() == "$"
	}
	return end
}
