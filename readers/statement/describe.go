package statement

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// ShowCreate asks for the statements that make a relation. Its kind is empty if none is named.
type ShowCreate struct {
	Kind messages.RelationKind
	Name string
}

// ShowTables lists the relations that have rows.
type ShowTables struct{}

// Describe lists the columns of a relation.
type Describe struct{ Name string }

// DescribeQuery lists the columns that a query would give.
type DescribeQuery struct{ Query Query }

func (ShowCreate) statement()    {}
func (ShowTables) statement()    {}
func (Describe) statement()      {}
func (DescribeQuery) statement() {}

func (p *parser) show() Statement {
	if p.take("CREATE") {
		return p.showCreate()
	}
	p.take("ALL")
	if !p.take("TABLES") {
		p.invalid("SHOW takes only CREATE, or TABLES, which lists streams and views too: " +
			"for a relation's columns, write DESCRIBE and its name")
	}
	return ShowTables{}
}

func (p *parser) showCreate() (show ShowCreate) {
	for _, kind := range []messages.RelationKind{messages.Stream, messages.Table, messages.AttributeTable,
		messages.PlainView, messages.View, messages.Transform, messages.Index, messages.Subscription} {
		if !p.atLastToken() && p.take(strings.Fields(strings.ToUpper(string(kind)))...) {
			show.Kind = kind
			break
		}
	}
	show.Name = p.relationName()
	return show
}

// Embeddable returns a stored query or expression without the comments and the semicolon at its ends, so that more SQL
// may follow it.
func Embeddable(text string) string {
	l := lexer{text: text}
	part, _ := l.nextStatement() // it was lexed before it was stored
	return text[part.Start:part.End]
}

// describe reads the statement's last word as a name, even if that could be a keyword, as in DESCRIBE table.
func (p *parser) describe() Statement {
	if p.is("TABLE", "STREAM") && !p.atLastToken() {
		p.advance()
	}
	if p.is(queryStarts...) && !p.atLastToken() {
		return DescribeQuery{p.query()}
	}
	return Describe{p.relationName()}
}

func (p *parser) atLastToken() bool {
	ahead := *p
	ahead.advance()
	return ahead.token.kind == endToken
}
