package statement

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// replaceable is the kinds that CREATE OR REPLACE takes. Each is made of a query.
var replaceable = []messages.RelationKind{messages.PlainView, messages.View, messages.Transform}

// createOfQuery reads what follows CREATE [OR REPLACE] and one of those kinds.
func (p *parser) createOfQuery(kind messages.RelationKind, orReplace bool) messages.Request {
	ifAbsent := p.take("IF", "NOT", "EXISTS")
	name := p.relationName()
	if kind == messages.Transform {
		p.expect("INTO")
		create := &messages.CreateTransform{Name: name, IfAbsent: ifAbsent, OrReplace: orReplace}
		create.Into = p.relationName()
		create.SQL = p.storedQuery()
		return create
	}
	create := &messages.CreateView{
		Name: name, IfAbsent: ifAbsent, OrReplace: orReplace, Plain: kind == messages.PlainView,
	}
	if p.is("(") {
		create.Columns = p.columnNames()
	}
	p.options(func() { p.viewOption(create) })
	after := *p // the options may follow the query instead
	for after.token.kind != endToken && !after.follows("WITH", "(", "KEEP_TRIMMED") {
		after.advance()
	}
	create.SQL = p.storedQuery()
	if p.err == nil && after.err == nil && after.token.kind != endToken {
		create.SQL = strings.TrimSpace(strings.TrimSuffix(create.SQL, p.text[after.token.start:]))
		*p = after
		p.options(func() { p.viewOption(create) })
	}
	return create
}

func (p *parser) viewOption(create *messages.CreateView) {
	switch {
	case p.take("KEEP_TRIMMED", "=", "FALSE"):
		create.KeepTrimmed = false
	case p.take("KEEP_TRIMMED", "=", "TRUE"), p.take("KEEP_TRIMMED"):
		create.KeepTrimmed = true
	default:
		p.expected("keep_trimmed = true or false")
	}
}

func (p *parser) storedQuery() string {
	p.expect("AS")
	return p.text[p.query().Start:]
}
