package statement

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// This file reads the columns and the constraints of a definition.

// element reads a column or a constraint.
func (p *parser) element(d *messages.Definition) {
	if p.is(constraintStarts...) {
		p.constraint(d, p.columnNames)
	} else {
		p.column(d)
	}
	p.refuseClause()
}

var constraintStarts = []string{"CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "REFERENCES"}

// endsValue reports whether a column's type or default ends here.
func (p *parser) endsValue() bool {
	return p.is(constraintStarts...) || p.is(",", ")", "NOT", "NULL", "DEFAULT") || p.unsupportedClause() != ""
}

// column adds a column to a definition, with the constraints that follow its type.
func (p *parser) column(d *messages.Definition) {
	for _, clause := range []string{"KEY", "IDENTITY", "ENTITY", "AXIS"} {
		if p.follows(clause, "(") {
			p.invalid("%s goes after the parenthesis that closes the columns", clause)
		}
	}
	isLike := p.is("LIKE")
	column := messages.Column{Name: p.name("the name of a column")}
	column.Type = p.columnType(column.Name)
	if isLike && p.err != nil { // with a type after it, the word is the name of a column
		p.err = messages.ErrUnsupported.Errorf("LIKE is not supported in a definition: SHOW CREATE gives one to copy")
	}
	for {
		switch {
		case p.takeQualifier(&column):
		case p.is(constraintStarts...):
			p.constraint(d, func() []string { return []string{column.Name} })
		default:
			p.refuseClause()
			d.Columns = append(d.Columns, column)
			return
		}
	}
}

func (p *parser) columnType(column string) messages.Type {
	start := p.token.start
	end := p.skipTo(p.endsValue)
	p.refuseClause()
	if start == end {
		p.expected("the type of column " + messages.QuoteName(column))
		return messages.Type{}
	}
	spelled := withoutComments(p.text[start:end])
	switch word := strings.ToUpper(strings.TrimSpace(spelled)); word {
	case "SERIAL", "SMALLSERIAL", "BIGSERIAL":
		p.unsupported("a sequence, which " + word + " needs,")
	}
	t, err := messages.ParseType(spelled)
	if err != nil {
		refusal := *messages.ErrInvalid.Wrap(err)
		refusal.Column = column
		p.fail(&refusal)
	}
	return t
}

// takeQualifier reads NOT NULL, NULL or a default, if one is next. As in DuckDB, a name for it is not kept.
func (p *parser) takeQualifier(column *messages.Column) bool {
	before := *p
	p.constraintName()
	switch {
	case p.take("NOT", "NULL"):
		column.NotNull = true
	case p.take("NULL"):
	case p.take("DEFAULT"):
		if column.Default != "" {
			p.invalid("column %q has two defaults", column.Name)
		}
		column.Default = p.defaultValue()
	default:
		*p = before
		return false
	}
	return true
}

// defaultValue reads the expression after DEFAULT.
func (p *parser) defaultValue() string {
	if p.follows("NEXTVAL", "(") {
		p.unsupported("a sequence, which nextval needs,")
	}
	start := p.token.start
	isLeadingNull := func() bool { return p.token.start == start && p.is("NULL") }
	end := p.skipTo(func() bool { return p.endsValue() && !isLeadingNull() })
	if start == end {
		p.expected("a value after DEFAULT")
		return ""
	}
	return withoutComments(p.text[start:end])
}

func (p *parser) constraintName() string {
	if !p.take("CONSTRAINT") {
		return ""
	}
	return p.name("the name of the constraint")
}

// constraint adds a constraint or a primary key to a definition. If it is over columns, columns reads those.
func (p *parser) constraint(d *messages.Definition, columns func() []string) {
	c := messages.Constraint{Name: p.constraintName()}
	p.refuseClause()
	switch {
	case p.take("PRIMARY", "KEY"):
		p.checkPrimaryKey(d)
		d.PrimaryKey = columns()
		return
	case p.take("UNIQUE"):
		p.refuseClause()
		c.Unique = columns()
	case p.take("CHECK"):
		c.Check = p.checkExpression()
	default:
		p.expected("PRIMARY KEY, UNIQUE or CHECK")
	}
	d.Constraints = append(d.Constraints, c)
}

func (p *parser) checkPrimaryKey(d *messages.Definition) {
	switch {
	case d.Kind == messages.Stream:
		p.invalid("a stream has no primary key: make the columns UNIQUE, or declare IDENTITY (…) after them")
	case d.Kind != messages.Table:
		p.invalid("an attribute table has no primary key: its entity and its axis tell its rows apart")
	case d.PrimaryKey != nil:
		p.invalid("a table has one primary key: for several columns, write PRIMARY KEY (a, b) after them")
	}
}

func (p *parser) checkExpression() string {
	p.expect("(")
	start := p.token.start
	end := p.skipTo(func() bool { return p.is(")") })
	if start == end {
		p.expected("a condition")
	}
	p.expect(")")
	return withoutComments(p.text[start:end])
}

// addition reads what follows ADD in an ALTER.
func (p *parser) addition(kind messages.RelationKind) messages.Alteration {
	d := messages.Definition{Kind: kind}
	isColumn := p.take("COLUMN") || !p.is(constraintStarts...)
	ifAbsent := isColumn && p.take("IF", "NOT", "EXISTS")
	p.element(&d)
	switch {
	case p.err != nil:
		return nil
	case d.PrimaryKey != nil:
		p.unsupported("adding a PRIMARY KEY")
		return nil
	case len(d.Columns) == 0:
		return messages.AddConstraint{Constraint: d.Constraints[0]}
	case len(d.Constraints) > 0:
		p.fail(messages.ErrUnsupported.Errorf(
			"adding a column with UNIQUE or CHECK is not supported: add the column, and then the constraint"))
	}
	return messages.AddColumn{Column: d.Columns[0], IfAbsent: ifAbsent}
}

// takeConstraintChange reads DROP CONSTRAINT, or ALTER COLUMN with SET or DROP DEFAULT. If neither is next it
// returns nil.
func (p *parser) takeConstraintChange() messages.Alteration {
	if p.take("DROP", "CONSTRAINT") {
		drop := messages.DropConstraint{IfExists: p.take("IF", "EXISTS")}
		drop.Name = p.name("the name of the constraint")
		_ = p.take("RESTRICT") || p.take("CASCADE") // nothing can depend on a constraint
		return drop
	}
	before := *p
	if p.take("ALTER") {
		p.take("COLUMN")
		column := p.name("the name of a column")
		if p.take("SET", "DEFAULT") {
			return messages.SetDefault{Column: column, Default: p.defaultValue()}
		}
		if p.take("DROP", "DEFAULT") {
			return messages.SetDefault{Column: column}
		}
	}
	*p = before
	return nil
}
