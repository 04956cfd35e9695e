package statement

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// with reads a statement that starts with a WITH clause.
func (p *parser) with() Statement {
	start, rest := p.token.start, *p
	end := rest.skipTo(func() bool { return rest.atWrite() || rest.is("SELECT", "FROM", "VALUES") })
	if !rest.atWrite() {
		return p.query()
	}
	*p = rest
	if p.take("INSERT") {
		insert := p.insert()
		if strings.HasPrefix(messages.FoldName(p.text[insert.Query.Start:]), "with") {
			p.unsupported("a WITH clause both before an INSERT and in its query")
		}
		insert.Into = Range{end, insert.Query.Start}
		insert.Query.Start = start
		return insert
	}
	revise, _ := p.statement().(Revise)
	revise.With = p.text[start:end]
	return revise
}

// atWrite tells the start of a write from a name in a WITH clause.
func (p *parser) atWrite() bool {
	if p.is("UPDATE") {
		return !p.follows("UPDATE", "AS") && !p.follows("UPDATE", "(")
	}
	return p.follows("INSERT", "INTO") || p.follows("INSERT", "OR") || p.follows("DELETE", "FROM")
}

func (p *parser) insert() Insert {
	insert := Insert{OrReplace: p.take("OR", "REPLACE")}
	insert.OrIgnore = !insert.OrReplace && p.take("OR", "IGNORE")
	p.expect("INTO")
	insert.Relation = p.relationName()
	if p.take("AS") {
		insert.Alias = p.name("an alias")
	}
	insert.ByName = p.take("BY", "NAME")
	if !insert.ByName {
		p.take("BY", "POSITION")
		if p.is("(") && !p.opensQuery() {
			insert.Columns = p.columnNames()
		}
	}
	insert.Query.Start = p.token.start
	insert.Defaults = p.follows("DEFAULT", "VALUES")
	switch {
	case insert.Defaults && (insert.Columns != nil || insert.ByName):
		p.invalid("DEFAULT VALUES takes no columns")
	case insert.Defaults:
		insert.Query.End = p.skipTo(func() bool { return !p.is("DEFAULT", "VALUES") })
	case !p.is(queryStarts...):
		p.expected("VALUES or a query")
	default:
		insert.Query.End = p.skipTo(func() bool { return p.is("RETURNING") || p.atConflict() })
	}
	if p.token.kind == endToken {
		return insert
	}
	insert.Start = p.token.start
	if p.take("ON", "CONFLICT") {
		if insert.OrIgnore || insert.OrReplace {
			p.invalid("an INSERT takes either OR IGNORE, OR REPLACE or ON CONFLICT")
		}
		insert.Conflict = p.conflict()
	}
	insert.Returning = p.returning()
	return insert
}

// opensQuery tells a query in parentheses from a list of columns, the first of which
// may be named like the start of a query.
func (p *parser) opensQuery() bool {
	ahead := *p
	ahead.advance()
	if !ahead.is(queryStarts...) {
		return false
	}
	ahead.advance()
	return !ahead.is(",", ")")
}
