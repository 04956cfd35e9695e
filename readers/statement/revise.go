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
	update.Set = p.assignments()
	return p.filtered(update, "FROM")
}

func (p *parser) assignments() (set []Assignment) {
	p.expect("SET")
	for more := true; more; more = p.take(",") {
		if p.is("(") {
			set = append(set, p.rowAssignment()...)
			continue
		}
		column := p.name("the name of a column")
		p.expect("=")
		set = append(set, p.assignment(column))
	}
	return set
}

// assignment reads the new value of a column.
func (p *parser) assignment(column string) Assignment {
	value := p.part("a value", ",", "FROM")
	if strings.EqualFold(value, "DEFAULT") {
		return Assignment{Column: column, Value: "NULL", Default: true}
	}
	return Assignment{Column: column, Value: value}
}

// rowAssignment reads (a, b) = (x, y).
func (p *parser) rowAssignment() (set []Assignment) {
	columns := p.columnNames()
	p.expect("=")
	p.take("ROW")
	if !p.is("(") || p.follows("(", "SELECT") || p.follows("(", "FROM") || p.follows("(", "WITH") {
		p.unsupported("assigning anything but a list of values to a list of columns")
	}
	p.list(func() { set = append(set, p.assignment("")) })
	if len(set) != len(columns) {
		p.invalid("there are %d values, for %d columns", len(set), len(columns))
		return nil
	}
	for i, column := range columns {
		set[i].Column = column
	}
	return set
}

func (p *parser) truncate() Revise {
	if !p.take("TABLE") {
		p.take("STREAM")
	}
	name := p.relationName()
	switch {
	case p.is(","):
		p.unsupported("TRUNCATE of several relations")
	case p.is("CASCADE", "RESTART", "CONTINUE"):
		p.unsupported("TRUNCATE … " + p.keyword())
	}
	return Revise{Table: name, Alias: name, Truncates: true}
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
		revise.Start = p.token.start
		revise.Returning = p.returning()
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
