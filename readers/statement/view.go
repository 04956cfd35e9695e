package statement

import "github.com/leatdb/leat/messages"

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
	create.SQL = p.storedQuery()
	return create
}

func (p *parser) storedQuery() string {
	p.expect("AS")
	return p.text[p.query().Start:]
}
