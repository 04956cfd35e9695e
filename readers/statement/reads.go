package statement

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// beforeRelations are the words of which one comes before any relation that a statement reads.
var beforeRelations = map[string]bool{
	"from": true, "table": true, "update": true, "describe": true, "summarize": true, "show": true,
	"pivot": true, "pivot_wider": true, "unpivot": true, "pivot_longer": true,
}

// Reads returns a test of whether a statement may read the rows of a relation. It needs no
// DuckDB, and errs only towards yes: a column or an alias with that name passes too.
func Reads(text string) func(name string) bool {
	names := map[string]bool{}
	reading := false   // one of beforeRelations has been passed
	couldName := false // a string here may be a table's name, as DuckDB allows
	l := lexer{text: text}
	for first := true; ; first = false {
		t, err := l.next()
		if err != nil || t.kind == endToken {
			return func(name string) bool { return names[messages.FoldName(name)] }
		}
		word := messages.FoldName(text[t.start:t.end])
		switch {
		case first && word == "create" && readsToCreate(text):
		case first && (word == "create" || word == "alter" || word == "drop" || word == "show"):
			return func(string) bool { return false }
		case first && word == "describe": // describing a relation by its name reads no rows
		case !reading:
			reading = beforeRelations[word]
		case t.kind == wordToken:
			names[word] = true
		case t.kind == quotedToken, t.kind == stringToken && couldName && word[0] == '\'':
			quote := word[:1]
			names[strings.ReplaceAll(word[1:len(word)-1], quote+quote, quote)] = true
		case t.kind == stringToken && couldName: // its escapes are not worth undoing, so it may be any name
			return func(string) bool { return true }
		}
		couldName = t.kind == wordToken || word == "," || word == "("
	}
}

func readsToCreate(text string) bool {
	p := parser{lexer: lexer{text: text}}
	p.advance()
	return p.createsFromQuery()
}

// Returns reports whether a statement is a write that gives rows.
func Returns(sql string) bool {
	switch parsed, _ := Parse(sql); parsed := parsed.(type) {
	case Insert:
		return parsed.Returning != nil
	case Revise:
		return parsed.Returning != nil
	}
	return false
}

// Writes reports whether a statement may change the store.
func Writes(sql string) bool {
	parsed, _ := Parse(sql) // a statement that does not parse changes nothing
	switch parsed.(type) {
	case Insert, Revise, Erase, CreateAs, Define, Alter:
		return true
	}
	return false
}
