package statement

import "github.com/leatdb/leat/messages"

var queryStarts = []string{
	"SELECT", "WITH", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER", "SUMMARIZE", "(",
}

// Parse reads one statement, which may end in a semicolon. A statement of Leat's
// that this version lacks is [messages.ErrUnsupported], and one that Leat will
// never run is [messages.ErrInvalid].
func Parse(text string) (Statement, error) {
	part, err := onlyStatement(text)
	if err != nil {
		return nil, err
	}
	if err := checkDepth(text); err != nil {
		return nil, err
	}
	p := parser{lexer: lexer{text: text[:part.End], at: part.Start}}
	p.advance()
	parsed := p.statement()
	p.expectEnd()
	if p.err != nil {
		return nil, p.err
	}
	return parsed, nil
}

func onlyStatement(text string) (Range, error) {
	if err := checkText(text); err != nil {
		return Range{}, err
	}
	l := lexer{text: text}
	first, err := l.nextStatement()
	if err != nil {
		return Range{}, err
	}
	if first.Start == first.End {
		return Range{}, messages.ErrInvalid.Errorf("the SQL text has no statement")
	}
	second, err := l.nextStatement()
	if err != nil {
		return Range{}, err
	}
	if second.Start != second.End {
		return Range{}, messages.ErrInvalid.Errorf("a second statement starts at %s: "+
			"run one at a time, or run them as a script", Place(text, second.Start))
	}
	return first, nil
}

func (p *parser) statement() Statement {
	switch {
	case p.is("WITH"):
		return p.with()
	case p.is(queryStarts...):
		return p.query()
	case controls[p.keyword()] != "":
		return p.control()
	case p.take("STREAM"):
		return p.live()
	case p.take("EXPLAIN", "STREAM"):
		return ExplainLive{p.live()}
	case p.take("EXPLAIN"):
		return p.explain()
	case p.take("SHOW"):
		return p.show()
	case p.take("DESCRIBE"), p.take("DESC"):
		return p.describe()
	case p.take("INSERT"):
		return p.insert()
	case p.take("UPDATE"):
		return p.update()
	case p.take("DELETE"):
		return p.delete()
	case p.take("ERASE"):
		return p.erase()
	case p.take("TRUNCATE"):
		return p.truncate()
	case p.createsFromQuery():
		return p.createAs()
	case p.take("CREATE"):
		return Define{p.create()}
	case p.take("ALTER"):
		return p.alter()
	case p.take("DROP"):
		return Define{p.drop()}
	}
	p.refuse()
	return nil
}

func (p *parser) query() Query {
	if !p.is(queryStarts...) {
		p.expected("a query")
	}
	part := Range{p.token.start, len(p.text)}
	p.token = token{kind: endToken}
	return Query{part}
}

func (p *parser) explain() Explain {
	if p.is("ANALYZE", "ANALYSE", "INSERT", "UPDATE", "DELETE") {
		p.unsupported("EXPLAIN " + p.keyword())
	}
	return Explain{p.query()}
}
