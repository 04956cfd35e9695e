package statement

import "strings"

// clauseStarts end a part of an UPDATE or a DELETE. The parts are put together into a
// query, so none may close a bracket of that query or add a clause to it.
var clauseStarts = []string{
	")", "]", "}", "WHERE", "RETURNING", "GROUP", "HAVING", "WINDOW", "QUALIFY",
	"ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT",
}

func (p *parser) update() Revise {
	update := p.revised()
	p.expect("SET")
	for more := true; more; more = p.take(",") {
		column := p.name("the name of a column")
		p.expect("=")
		value := p.part("a value", ",", "FROM")
		if strings.EqualFold(value, "DEFAULT") {
			value = "NULL"
		}
		update.Set = append(update.Set, Assignment{column, value})
	}
	return p.filtered(update, "FROM")
}

func (p *parser) delete() Revise {
	p.expect("FROM")
	return p.filtered(p.revised(), "USING")
}

func (p *parser) revised() Revise {
	name := p.relationName()
	atBareName := p.token.kind == wordToken && !p.is("SET", "USING") && !p.is(clauseStarts...)
	if p.take("AS") || p.token.kind == quotedToken || atBareName {
		return Revise{Table: name, Alias: p.name("an alias")}
	}
	return Revise{Table: name, Alias: name}
}

func (p *parser) filtered(revise Revise, from string) Revise {
	if p.take(from) {
		revise.From = p.part("a table")
	}
	if p.take("WHERE") {
		revise.Where = p.part("a condition")
	}
	if p.is("RETURNING") {
		p.unsupported("RETURNING")
	}
	return revise
}

// part reads up to the next clause, or one of some further keywords.
func (p *parser) part(what string, ends ...string) string {
	start := p.token.start
	previous := ""
	end := p.skipTo(func() bool {
		joined := previous + " " + p.keyword()
		previous = p.keyword()
		return joined != "DISTINCT FROM" && joined != "WITHIN GROUP" && (p.is(clauseStarts...) || p.is(ends...))
	})
	if start == end {
		p.expected(what)
	}
	return p.text[start:end]
}
