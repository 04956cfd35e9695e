package statement

// ShowTables lists the relations that have rows.
type ShowTables struct{}

// Describe lists the columns of a relation.
type Describe struct{ Name string }

// DescribeQuery lists the columns that a query would give.
type DescribeQuery struct{ Query Query }

func (ShowTables) statement()    {}
func (Describe) statement()      {}
func (DescribeQuery) statement() {}

func (p *parser) show() Statement {
	p.take("ALL")
	if !p.take("TABLES") {
		p.invalid("SHOW takes only TABLES, which lists streams and views too: " +
			"for a relation's columns, write DESCRIBE and its name")
	}
	return ShowTables{}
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
