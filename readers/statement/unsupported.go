package statement

import "strings"

// This file names what other databases' definitions have and Leat's lack, so that none of it passes for a typing error.

// unsupportedClauses may follow a column's type or a constraint.
var unsupportedClauses = []struct {
	words []string
	name  string
}{
	{[]string{"REFERENCES"}, "a FOREIGN KEY, which REFERENCES declares,"},
	{[]string{"FOREIGN"}, "a FOREIGN KEY"},
	{[]string{"COLLATE"}, "COLLATE"},
	{[]string{"GENERATED"}, "a GENERATED column"},
	{[]string{"AS", "("}, "a GENERATED column"},
	{[]string{"AUTOINCREMENT"}, "AUTOINCREMENT"},
	{[]string{"AUTO_INCREMENT"}, "AUTO_INCREMENT"},
	{[]string{"DEFERRABLE"}, "DEFERRABLE"},
	{[]string{"NOT", "DEFERRABLE"}, "DEFERRABLE"},
	{[]string{"INITIALLY"}, "DEFERRABLE"},
	{[]string{"NOT", "VALID"}, "NOT VALID"},
	{[]string{"NULLS", "NOT", "DISTINCT"}, "NULLS NOT DISTINCT"},
	{[]string{"ON", "CONFLICT"}, "ON CONFLICT in a definition"},
	{[]string{"USING", "COMPRESSION"}, "USING COMPRESSION"},
}

// unsupportedClause returns the name of the clause that comes next, if it is one of those.
func (p *parser) unsupportedClause() string {
	word := p.keyword()
	for _, clause := range unsupportedClauses {
		if word == clause.words[0] && p.follows(clause.words...) {
			return clause.name
		}
	}
	return ""
}

func (p *parser) refuseClause() {
	if name := p.unsupportedClause(); name != "" {
		p.unsupported(name)
	}
}

var unsupportedObjects = strings.Fields(
	"TEMP TEMPORARY LOCAL GLOBAL UNLOGGED SCHEMA DATABASE SEQUENCE TYPE DOMAIN MACRO FUNCTION TRIGGER SECRET")

// refuseObject refuses what follows CREATE, ALTER or DROP, if it is a kind of thing that a store does not have.
func (p *parser) refuseObject() {
	ahead := *p
	ahead.take("OR", "REPLACE")
	if ahead.is(unsupportedObjects...) {
		p.unsupported(ahead.keyword())
	}
}
