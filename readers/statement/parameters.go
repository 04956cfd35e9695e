package statement

import (
	"database/sql"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// Parameters returns values by the folded name of the parameter that each is for: that of
// a [sql.NamedArg], or else its number.
func Parameters(values []any) map[string]any {
	byName := make(map[string]any, len(values))
	for i, value := range values {
		if named, ok := value.(sql.NamedArg); ok {
			byName[messages.FoldName(named.Name)] = named.Value
		} else {
			byName[strconv.Itoa(i+1)] = value
		}
	}
	return byName
}

// Use is one place where a query has a parameter, as in $1 or $name.
type Use struct {
	Span
	Name string // folded
}

// Uses returns those of a query that is known to lex, in order.
func Uses(text string) []Use {
	var uses []Use
	for l := (lexer{text: text}); ; {
		t, err := l.next()
		if err != nil || t.kind == endToken {
			return uses
		}
		if t.kind == symbolToken && text[t.start] == '$' && t.end < len(text) && wordSize(text[t.end:]) > 0 {
			l.at += wordSize(text[t.end:])
			uses = append(uses, Use{Span{Start: t.start, End: l.at}, messages.FoldName(text[t.end:l.at])})
		}
	}
}
