package statement

import "github.com/leatdb/leat/messages"

// createsFromQuery reports whether CREATE TABLE … AS or CREATE STREAM … AS comes next.
func (p *parser) createsFromQuery() bool {
	ahead := *p
	if !ahead.take("CREATE", "TABLE") && !ahead.take("CREATE", "STREAM") {
		return false
	}
	ahead.skipTo(func() bool { return ahead.is("AS") })
	return ahead.is("AS")
}

func (p *parser) createAs() CreateAs {
	p.expect("CREATE")
	var create CreateAs
	d := &create.Definition
	d.Kind = p.kind(messages.Stream, messages.Table)
	create.IfAbsent = p.take("IF", "NOT", "EXISTS")
	d.Name = p.relationName()
	if p.is("(") {
		create.Names = p.columnNames()
	}
	for {
		switch {
		case d.Key == nil && p.take("KEY"):
			d.Key = p.columnNames()
		case d.Identity == nil && p.take("IDENTITY"):
			d.Identity = p.columnNames()
		case d.PrimaryKey == nil && p.take("PRIMARY", "KEY"):
			d.PrimaryKey = p.columnNames()
		default:
			p.expect("AS")
			create.Query = p.query()
			return create
		}
	}
}
