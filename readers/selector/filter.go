package selector

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// signs are tried in order, so each comes before any that it starts with.
var signs = []struct {
	spelling string
	operator messages.Operator
}{
	{"==", messages.Equal}, {"=", messages.Equal}, {"!=", messages.NotEqual}, {"<>", messages.NotEqual},
	{"<=", messages.LessOrEqual}, {"<", messages.Less}, {">=", messages.GreaterOrEqual}, {">", messages.Greater},
}

// Filter reads COLUMN SIGN VALUE, COLUMN in (VALUE, …), COLUMN is null or COLUMN is not null.
// A value loses the spaces around it, unless it is in quotes.
func Filter(relation messages.Definition, text string) (messages.Filter, error) {
	cuts := cutColumn(relation, strings.TrimSpace(text))
	for _, c := range cuts {
		operator, operand, ok := cutOperator(c.rest)
		if !ok {
			continue
		}
		values, problem := operands(operator, strings.TrimSpace(operand))
		if problem != "" {
			return messages.Filter{}, messages.ErrInvalid.Errorf("the filter %q %s", text, problem)
		}
		for i, value := range values {
			if text, ok := value.(messages.Literal); ok {
				values[i] = literal(c.column, text)
			}
		}
		return messages.Filter{Column: c.column, Operator: operator, Values: values}, nil
	}
	return messages.Filter{}, messages.ErrInvalid.Errorf(
		"the filter %q is not a column and then =, !=, <, <=, >, >=, in, is null or is not null: "+
			"the columns of %q are %s",
		text, relation.Name, names(relation))
}

func cutOperator(text string) (operator messages.Operator, operand string, ok bool) {
	trimmed := strings.TrimLeft(text, " ")
	for _, sign := range signs {
		if operand, ok := strings.CutPrefix(trimmed, sign.spelling); ok {
			return sign.operator, operand, true
		}
	}
	if len(trimmed) == len(text) {
		return "", "", false // a word must be set apart from the name
	}
	if operand, ok := cutFolded(trimmed, "in"); ok && strings.IndexAny(operand, " ([") == 0 {
		return messages.In, operand, true
	}
	words := strings.Fields(strings.ReplaceAll(messages.FoldName(trimmed), "-", " "))
	operator = messages.Operator(strings.Join(words, " "))
	return operator, "", operator == messages.IsNull || operator == messages.IsNotNull
}

// operands returns an operator's values, or what is wrong with them.
func operands(operator messages.Operator, text string) (values []any, problem string) {
	switch operator {
	case messages.IsNull, messages.IsNotNull:
		return nil, ""
	case messages.In:
		return list(text)
	}
	value, _, problem := cutValue(text, false)
	return []any{value}, problem
}

// list reads a JSON array, or values between commas, with or without parentheses.
func list(text string) (values []any, problem string) {
	if strings.HasPrefix(text, "[") {
		if values, ok := jsonValues(text); ok {
			return values, ""
		}
		return nil, "has a list that is not a JSON array of strings, numbers or booleans"
	}
	if inner, ok := strings.CutPrefix(text, "("); ok {
		text, ok = strings.CutSuffix(inner, ")")
		if !ok {
			return nil, "does not end with the parenthesis that closes its list"
		}
	}
	for {
		value, rest, problem := cutValue(text, true)
		values = append(values, value)
		if problem != "" || rest == "" {
			return values, problem
		}
		text = rest[1:]
	}
}

// cutValue takes a bare or quoted value. In a list it ends at a comma, which starts the rest.
func cutValue(text string, inList bool) (value messages.Literal, rest, problem string) {
	text = strings.TrimSpace(text)
	if text == "" || (inList && text[0] == ',') {
		return "", "", "lacks a value: write empty text as ''"
	}
	quote := text[:1]
	if quote != "'" && quote != `"` {
		if comma := strings.IndexByte(text, ','); inList && comma >= 0 {
			text, rest = strings.TrimSpace(text[:comma]), text[comma:]
		}
		return messages.Literal(text), rest, bareProblem(text)
	}
	for rest = text; strings.HasPrefix(rest, quote); {
		piece, after, closed := strings.Cut(rest[1:], quote)
		if !closed {
			return "", "", "has a quote that is not closed"
		}
		if len(rest) < len(text) {
			piece = quote + piece // a doubled quote stands for one
		}
		value += messages.Literal(piece)
		rest = after
	}
	rest = strings.TrimSpace(rest)
	if rest != "" && (!inList || rest[0] != ',') {
		return "", "", "goes on after its closing quote: give each condition by itself"
	}
	return value, rest, ""
}

// bareProblem refuses text that would match nothing, in silence, if its writer meant it as SQL.
func bareProblem(text string) string {
	folded := messages.FoldName(text)
	switch {
	case strings.IndexAny(text, "<>=") == 0:
		return "has an operator that is not known: put a value that starts with a sign in quotes"
	case strings.EqualFold(text, "null"):
		return "compares with NULL, which no row passes: use is null or is not null, or put the word in quotes"
	case strings.ContainsAny(text, "<>=") && (strings.Contains(folded, " and ") || strings.Contains(folded, " or ")):
		return "seems to hold several conditions: give each by itself, or put the value in quotes"
	}
	return ""
}
