package statement

import (
	"database/sql"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Tail is the clauses that may end a write. Each is run as a query of its own.
type Tail struct {
	Start     int // where the first begins; 0 if there is none
	Conflict  *Conflict
	Returning *Returning
}

// Conflict is an ON CONFLICT clause.
type Conflict struct {
	Columns []string // of the constraint that it is for; nil for any
	Update  Range    // from SET to the end of the clause; empty for DO NOTHING
}

// Returning is a RETURNING clause.
type Returning struct {
	Range // of its values
	// Plain is set if each value is a bare name, or the only one is a star. Columns then has the names.
	Plain   bool
	Columns []string
}

// atConflict tells ON CONFLICT from a join's condition on a column of that name.
func (p *parser) atConflict() bool {
	ahead := *p
	return ahead.take("ON", "CONFLICT") && ahead.is("DO", "(", "ON", "WHERE")
}

func (p *parser) conflict() *Conflict {
	conflict := new(Conflict)
	if p.is("(") {
		conflict.Columns = p.columnNames()
	}
	switch {
	case p.is("ON"):
		p.unsupported("ON CONFLICT ON CONSTRAINT")
	case p.is("WHERE"):
		p.unsupported("a WHERE between ON CONFLICT and DO")
	case p.take("DO", "UPDATE"):
		conflict.Update = Range{p.token.start, len(p.text)}
		p.assignments()
		if p.take("WHERE") {
			p.part("a condition")
		}
		if p.token.kind != endToken {
			conflict.Update.End = p.token.start
		}
	case !p.take("DO", "NOTHING"):
		p.expected("DO NOTHING or DO UPDATE")
	}
	return conflict
}

// returning reads a RETURNING clause, if one comes next.
func (p *parser) returning() *Returning {
	if !p.take("RETURNING") {
		return nil
	}
	if p.is("DISTINCT", "ALL") {
		p.expected("a value")
	}
	values := *p
	r := &Returning{Range: Range{Start: p.token.start}}
	r.End = r.Start + len(p.part("a value", "FROM"))
	r.Columns, r.Plain = values.bareNames()
	for previous := ""; values.token.kind != endToken; values.advance() {
		if previous == ")" && values.is("OVER") {
			p.invalid("RETURNING cannot have a window function")
		}
		previous = values.keyword()
	}
	return r
}

// bareNames reads ahead to the end, and reports whether there is nothing but a star or a list of names.
func (p parser) bareNames() (names []string, ok bool) {
	if !p.take("*") {
		for more := true; more; more = p.take(",") {
			names = append(names, p.name(""))
		}
	}
	p.expectEnd()
	if p.err != nil {
		return nil, false
	}
	return names, true
}

// Part is some of a statement's text, with the values of the parameters that it has.
type Part struct {
	Text   string
	Params []any
}

// Parts cuts ranges out of a statement that is known to lex, so that each can be run alone. It checks that the values
// suit the whole statement.
func Parts(text string, values []any, ranges ...Range) ([]Part, error) {
	var uses []Use
	counts, byName := map[string]int{}, Parameters(values)
	p := valuesParser{parser: parser{lexer: lexer{text: text}}}
	for p.advance(); p.token.kind != endToken; p.advance() {
		if p.atParameter() {
			use := p.parameter()
			uses = append(uses, use)
			counts[use.Name]++
		}
	}
	if err := CheckParameters(counts, byName); err != nil {
		return nil, err
	}
	parts := make([]Part, len(ranges))
	for i, at := range ranges {
		parts[i] = cut(text, at, uses, byName)
	}
	return parts, nil
}

// cut returns one part, in which the parameters that have numbers are numbered from 1 again.
func cut(text string, at Range, uses []Use, values map[string]any) (part Part) {
	var out strings.Builder
	names := map[string]string{}
	for _, use := range uses {
		if use.Start < at.Start || use.End > at.End {
			continue
		}
		if names[use.Name] == "" {
			name, value := strconv.Itoa(len(part.Params)+1), values[use.Name]
			if !isDigit(use.Name[0]) {
				name, value = use.Name, sql.Named(use.Name, value)
			}
			names[use.Name], part.Params = name, append(part.Params, value)
		}
		out.WriteString(text[at.Start:use.Start] + "$" + names[use.Name])
		at.Start = use.End
		if at.Start < at.End && wordSize(text[at.Start:]) > 0 { // a word may follow a ? with no space
			out.WriteByte(' ')
		}
	}
	part.Text = out.String() + text[at.Start:at.End]
	return part
}

// Excluded starts the name by which [ConflictUpdate] refers to a column of the row that was to be inserted.
const Excluded = "excluded."

// ConflictUpdate reads the text of a [Conflict]'s Update as an UPDATE of a table. Each excluded.name in it becomes one
// quoted name, so that the two rows can be one, and a bare name means the stored row's column and no other.
func ConflictUpdate(text, table, alias string) (Revise, error) {
	var out strings.Builder
	copied := 0
	p := parser{lexer: lexer{text: text}}
	p.advance()
	for previous := ""; p.token.kind != endToken; {
		start, word := p.token.start, messages.FoldName(p.spelling())
		p.advance()
		if previous != "." && previous != "$" && (word == "excluded" || word == `"excluded"`) && p.take(".") {
			end := p.token.end
			out.WriteString(text[copied:start] + messages.QuoteName(Excluded+p.name("the name of a column")))
			copied = end
		}
		previous = word
	}
	if p.err != nil {
		return Revise{}, p.err
	}
	p = parser{lexer: lexer{text: out.String() + text[copied:]}}
	p.advance()
	update := p.filtered(Revise{Table: table, Alias: alias, Set: p.assignments()}, "FROM")
	return update, p.err
}
