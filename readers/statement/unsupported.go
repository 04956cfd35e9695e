package statement

import (
	"cmp"
	"strings"

	"github.com/leatdb/leat/messages"
)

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

// unsupportedPhrases are what other databases take at places where Leat's grammar or DuckDB's finds an error.
var unsupportedPhrases = []struct{ words, name string }{
	{"PARTITION BY", ""}, {"PARTITIONED BY", ""}, {"INHERITS", ""}, {"WITHOUT ROWID", ""}, {"ENGINE =", "ENGINE"},
	{"WITH (", "WITH (…) after a definition"}, {"WITH NO DATA", ""}, {"WITH DATA", ""}, {"WITH CHECK OPTION", ""},
	{"FOR UPDATE", ""}, {"FOR SHARE", ""}, {"ON DUPLICATE KEY", ""}, {"OWNER TO", ""}, {"SET SCHEMA", ""},
	{", ADD", severalChanges}, {", DROP", severalChanges}, {", ALTER", severalChanges}, {", RENAME", severalChanges},
}

const severalChanges = "more than one change in an ALTER"

// refusePhrase is called where there is a syntax error.
func (p *parser) refusePhrase() {
	for _, phrase := range unsupportedPhrases {
		if p.follows(strings.Fields(phrase.words)...) {
			p.unsupported(cmp.Or(phrase.name, phrase.words))
		}
	}
}

// UnsupportedAt explains a syntax error that DuckDB finds at an offset of a query, if that is something which other
// databases take. Otherwise it returns nil.
func UnsupportedAt(text string, offset int) error {
	p := parser{lexer: lexer{text: text, at: min(offset, len(text))}}
	p.advance()
	if p.err != nil {
		return nil //nolint:nilerr // DuckDB's own error says what is wrong with the token
	}
	if p.is("INTO") {
		return messages.ErrUnsupported.Errorf("SELECT … INTO is not supported: write CREATE TABLE … AS SELECT")
	}
	p.refusePhrase()
	return p.err
}

var unsupportedObjects = strings.Fields(`TEMP TEMPORARY LOCAL GLOBAL UNLOGGED RECURSIVE VIRTUAL FOREIGN SCHEMA DATABASE
	SEQUENCE TYPE DOMAIN MACRO FUNCTION PROCEDURE TRIGGER SECRET EXTENSION ROLE USER POLICY`)

// refuseObject refuses what follows CREATE, ALTER or DROP, if it is a kind of thing that a store does not have.
func (p *parser) refuseObject() {
	ahead := *p
	ahead.take("OR", "REPLACE")
	if ahead.is(unsupportedObjects...) {
		p.unsupported(ahead.keyword())
	}
}
