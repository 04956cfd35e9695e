package statement

import (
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
	kind := p.kind(messages.Stream, messages.Table, messages.AttributeTable,
		messages.View, messages.Transform, messages.Index, messages.Subscription)
	ifAbsent := p.take("IF", "NOT", "EXISTS")
	if kind == messages.Index && p.is("ON") {
		p.expected("the name of the index")
	}
	name := p.relationName()
	switch kind {
	case messages.View:
		return &messages.CreateView{Name: name, IfAbsent: ifAbsent, SQL: p.storedQuery()}
	case messages.Transform:
		p.expect("INTO")
		into := p.relationName()
		return &messages.CreateTransform{Name: name, IfAbsent: ifAbsent, Into: into, SQL: p.storedQuery()}
	case messages.Subscription:
		return p.subscription(name, ifAbsent)
	case messages.Index:
		p.expect("ON")
		on := messages.Target{Name: p.relationName()}
		return &messages.CreateIndex{Name: name, IfAbsent: ifAbsent, Relation: on, Columns: p.columnNames()}
	default:
		return &messages.Create{Definition: p.definition(kind, name), IfAbsent: ifAbsent}
	}
}

func (p *parser) storedQuery() string {
	p.expect("AS")
	return p.text[p.query().Start:]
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

// element reads a column, or a table's primary key.
func (p *parser) element(d *messages.Definition) {
	if p.takePrimaryKey(d) {
		d.PrimaryKey = p.columnNames()
		return
	}
	p.refuseConstraint(d.Kind)
	column := p.column()
	if p.takePrimaryKey(d) {
		d.PrimaryKey = []string{column.Name}
		if p.take("NOT", "NULL") {
			column.NotNull = true
		}
	}
	p.refuseConstraint(d.Kind)
	d.Columns = append(d.Columns, column)
}

// takePrimaryKey steps over PRIMARY KEY in a table's definition, and refuses a second one.
func (p *parser) takePrimaryKey(d *messages.Definition) bool {
	if d.Kind != messages.Table || !p.take("PRIMARY", "KEY") {
		return false
	}
	if d.PrimaryKey != nil {
		p.invalid("a table has one primary key: for several columns, write PRIMARY KEY (a, b) after them")
	}
	return true
}

var constraints = []string{
	"PRIMARY", "UNIQUE", "DEFAULT", "CHECK", "REFERENCES", "FOREIGN", "CONSTRAINT", "COLLATE", "GENERATED",
}

func (p *parser) column() messages.Column {
	for _, clause := range []string{"KEY", "IDENTITY", "ENTITY", "AXIS"} {
		if p.follows(clause, "(") {
			p.invalid("%s goes after the parenthesis that closes the columns", clause)
		}
	}
	column := messages.Column{Name: p.name("the name of a column")}
	start := p.token.start
	end := p.skipTo(func() bool { return p.is(",", ")", "NOT", "NULL") || p.is(constraints...) })
	if start == end {
		p.expected("the type of column " + messages.QuoteName(column.Name))
		return column
	}
	var err error
	if column.Type, err = messages.ParseType(withoutComments(p.text[start:end])); err != nil {
		refusal := *messages.ErrInvalid.Wrap(err)
		refusal.Column = column.Name
		p.fail(&refusal)
	}
	column.NotNull = p.take("NOT", "NULL")
	if !column.NotNull {
		p.take("NULL")
	}
	return column
}

func (p *parser) refuseConstraint(kind messages.RelationKind) {
	switch {
	case p.is("PRIMARY", "UNIQUE") && kind == messages.Stream:
		p.invalid("a stream has no primary key or unique columns: " +
			"declare IDENTITY (…) after the columns, and write with INSERT OR IGNORE")
	case p.is("PRIMARY", "UNIQUE"):
		p.invalid("all that is unique is a table's primary key, or an attribute table's entity and axis, " +
			"and those are fixed for its life")
	case p.is(constraints...):
		p.invalid("a column takes a type and NOT NULL, but not %s: "+
			"if that is a column's name, put it in double quotes", p.keyword())
	}
}

func (p *parser) drop() *messages.Drop {
	kind := p.kind(messages.Stream, messages.Table, messages.AttributeTable,
		messages.View, messages.Transform, messages.Index, messages.Subscription)
	drop := &messages.Drop{Kind: kind, IfExists: p.take("IF", "EXISTS")}
	if kind == messages.AttributeTable {
		drop.Kind = messages.Table
	}
	drop.Relation.Name = p.relationName()
	drop.Cascade = p.take("CASCADE")
	if !drop.Cascade {
		p.take("RESTRICT")
	}
	return drop
}
