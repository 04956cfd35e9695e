package statement

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// kind reads one of some kinds, each of which is spelled as its name.
func (p *parser) kind(kinds ...messages.RelationKind) messages.RelationKind {
	spelled := make([]string, len(kinds))
	for i, kind := range kinds {
		spelled[i] = strings.ToUpper(string(kind))
		if p.take(strings.Fields(spelled[i])...) {
			return kind
		}
	}
	p.expected(strings.Join(spelled[:len(kinds)-1], ", ") + " or " + spelled[len(kinds)-1])
	return ""
}

func (p *parser) create() messages.Request {
	if p.follows("OR", "REPLACE", "TABLE") || p.follows("OR", "REPLACE", "STREAM") {
		p.fail(messages.ErrUnsupported.Errorf("CREATE OR REPLACE of a table or a stream is not supported: " +
			"DROP it first, or to replace a table's rows at one moment, DELETE and INSERT in a transaction"))
	}
	p.refuseObject()
	if p.take("OR", "REPLACE") {
		return p.createOfQuery(p.kind(replaceable...), true)
	}
	if p.is("UNIQUE", "INDEX") {
		return p.index()
	}
	kind := p.kind(messages.Stream, messages.Table, messages.AttributeTable,
		messages.PlainView, messages.View, messages.Transform, messages.Index, messages.Subscription)
	if slices.Contains(replaceable, kind) {
		return p.createOfQuery(kind, false)
	}
	ifAbsent := p.take("IF", "NOT", "EXISTS")
	name := p.relationName()
	if kind == messages.Subscription {
		return p.subscription(name, ifAbsent)
	}
	return &messages.Create{Definition: p.definition(kind, name), IfAbsent: ifAbsent}
}

func (p *parser) definition(kind messages.RelationKind, name string) messages.Definition {
	d := messages.Definition{Kind: kind, Name: name}
	if p.is("AS") {
		p.fail(messages.ErrUnsupported.Errorf("CREATE %s … AS is not supported: "+
			"declare the columns, then INSERT … SELECT", strings.ToUpper(string(kind))))
	}
	p.list(func() { p.element(&d) })
	attributes := kind == messages.AttributeTable
	keyWord := "KEY"
	if attributes {
		keyWord = "ENTITY"
	}
	for {
		switch {
		case d.Key == nil && p.take(keyWord):
			d.Key = p.columnNames()
		case d.Identity == nil && p.take("IDENTITY"):
			d.Identity = p.columnNames()
		case attributes && d.Axis == "" && p.take("AXIS"):
			p.expect("(")
			d.Axis = p.name("the name of a column")
			p.expect(")")
		default:
			return d
		}
	}
}

// index reads what follows CREATE in CREATE [UNIQUE] INDEX.
func (p *parser) index() *messages.CreateIndex {
	index := &messages.CreateIndex{Unique: p.take("UNIQUE")}
	p.expect("INDEX")
	if p.is("CONCURRENTLY") && !p.follows("CONCURRENTLY", "ON") {
		p.unsupported("CONCURRENTLY")
	}
	index.IfAbsent = p.take("IF", "NOT", "EXISTS")
	if p.is("ON") {
		p.expected("the name of the index")
	}
	index.Name = p.relationName()
	p.expect("ON")
	index.Relation.Name = p.relationName()
	if p.take("USING") && !p.take("ART") {
		p.unsupported("an index USING " + p.keyword())
	}
	p.list(func() { index.Columns = append(index.Columns, p.indexColumn()) })
	if p.is("WHERE") {
		p.unsupported("a partial index")
	}
	if p.is("WITH", "INCLUDE", "NULLS") {
		p.unsupported("an index with " + p.keyword())
	}
	return index
}

// indexColumn reads a column of an index. Its order means nothing, as an index only finds equal values.
func (p *parser) indexColumn() string {
	if p.is("(") {
		p.unsupported("an index on an expression")
	}
	name := p.name("the name of a column")
	p.refuseClause()
	_ = p.take("ASC") || p.take("DESC")
	_ = p.take("NULLS", "FIRST") || p.take("NULLS", "LAST")
	if p.token.kind == symbolToken && !p.is(",", ")") {
		p.unsupported("an index on an expression")
	}
	return name
}

func (p *parser) drop() *messages.Drop {
	p.refuseObject()
	kind := p.kind(messages.Stream, messages.Table, messages.AttributeTable,
		messages.PlainView, messages.View, messages.Transform, messages.Index, messages.Subscription)
	drop := &messages.Drop{Kind: kind, IfExists: p.take("IF", "EXISTS")}
	if kind == messages.AttributeTable {
		drop.Kind = messages.Table
	}
	drop.Relation.Name = p.relationName()
	if p.is(",") {
		p.unsupported("a DROP of several relations")
	}
	drop.Cascade = p.take("CASCADE")
	if !drop.Cascade {
		p.take("RESTRICT")
	}
	return drop
}
