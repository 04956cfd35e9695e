package statement

import (
	"database/sql"
	"strconv"
	"strings"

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
	Range
	Name string // folded
	// Listed is set if it is a whole value in a row of VALUES, which suggests no type for it.
	Listed bool
}

// Uses returns the uses of parameters in a query that is known to lex, in order.
func Uses(text string) []Use {
	var uses []Use
	var rows []bool // for each open parenthesis, whether it starts a row of VALUES
	previous := ""
	afterRow := false // only a comma, at most, has come since the end of a row of VALUES
	l := lexer{text: text}
	for {
		t, err := l.next()
		if err != nil || t.kind == endToken {
			return uses
		}
		spelling := text[t.start:t.end]
		switch {
		case spelling == "(":
			rows = append(rows, strings.EqualFold(previous, "VALUES") || afterRow && previous == ",")
		case spelling == ")" && len(rows) > 0:
			afterRow, rows = rows[len(rows)-1], rows[:len(rows)-1]
		case spelling == "$" && t.end < len(text) && wordSize(text[t.end:]) > 0:
			l.at += wordSize(text[t.end:])
			startsValue := previous == "(" || previous == ","
			endsValue := strings.HasPrefix(text[l.at:], ",") || strings.HasPrefix(text[l.at:], ")")
			listed := startsValue && endsValue && len(rows) > 0 && rows[len(rows)-1]
			uses = append(uses, Use{Range{Start: t.start, End: l.at}, messages.FoldName(text[t.end:l.at]), listed})
		}
		previous = spelling
		afterRow = afterRow && (spelling == ")" || spelling == ",")
	}
}

// CheckParameters refuses values that are not one for each of a statement's parameters.
// Both maps go by folded name.
func CheckParameters(uses map[string]int, values map[string]any) error {
	if len(uses) != len(values) {
		return messages.ErrInvalid.Errorf("the statement has %d parameters, but %d values were given",
			len(uses), len(values))
	}
	missing := ""
	for name := range uses {
		if _, given := values[name]; !given && (missing == "" || name < missing) {
			missing = name
		}
	}
	if missing != "" {
		return messages.ErrInvalid.Errorf("no value was given for the parameter $%s", missing)
	}
	return nil
}
