// Package selector reads the arguments that pick rows: keys, filters, identities and times.
// The command and the HTTP API share it, so that both take the same spellings.
//
// It only finds where each value is, and hands that on as a [messages.Literal] for the store to read as its
// column's type. Text that it does not understand is [messages.ErrInvalid]. It is not offered to users.
//
// Start with [Filter] and [Key].
package selector

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Key reads a routing key: a plain value or, if the key has several columns, a JSON array.
func Key(relation messages.Definition, text string) (messages.Key, error) {
	columns := relation.RoutingKey()
	switch len(columns) {
	case 0:
		return nil, messages.ErrInvalid.Errorf("%q has no routing key: filter on a column instead", relation.Name)
	case 1:
		return messages.Key{messages.Literal(text)}, nil
	}
	values, ok := jsonValues(text)
	if !ok || len(values) != len(columns) {
		return nil, messages.ErrInvalid.Errorf("the key of %q is (%s): "+
			"give a JSON array of %d strings, numbers or booleans, and not %q",
			relation.Name, strings.Join(columns, ", "), len(columns), text)
	}
	return values, nil
}

// jsonValues reads a JSON array of strings, numbers and booleans, keeping each number's digits.
func jsonValues(text string) ([]any, bool) {
	var elements []json.RawMessage
	if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &elements) != nil || elements == nil {
		return nil, false
	}
	values := make([]any, len(elements))
	for i, element := range elements {
		switch element[0] {
		case '[', '{', 'n':
			return nil, false
		case '"':
			// encoding/json would read half of a surrogate pair as U+FFFD.
			text, err := messages.Type{Kind: messages.KindText}.Cell(element)
			if err != nil {
				return nil, false
			}
			element = text
		}
		values[i] = messages.Literal(element)
	}
	return values, true
}

// Match reads COLUMN=VALUE pairs. A value is all that follows the sign.
func Match(relation messages.Definition, pairs []string) (messages.Row, error) {
	match := messages.Row{}
	for _, pair := range pairs {
		cuts := cutColumn(relation, pair)
		i := slices.IndexFunc(cuts, func(c cut) bool { return strings.HasPrefix(c.rest, "=") })
		if i < 0 {
			return nil, messages.ErrInvalid.Errorf("%q is not COLUMN=VALUE for a column of %q, whose columns are %s",
				pair, relation.Name, names(relation))
		}
		column, value := cuts[i].column, cuts[i].rest[len("="):]
		if _, twice := match[column]; twice {
			return nil, messages.ErrInvalid.Errorf("the column %q is given twice", column)
		}
		match[column] = literal(column, messages.Literal(value))
	}
	return match, nil
}

// ID reads an identity key in hexadecimal, or in base64, as a query prints it.
func ID(text string) (identity.ID, error) {
	var id identity.ID
	idType := messages.Type{Kind: messages.KindBytes, Size: len(id)}
	if cell, err := idType.Cell(messages.Literal(text)); err == nil {
		return identity.ID(cell), nil
	}
	return identity.Parse(text)
}

// Time reads the time from which commits are wanted. A commit's time is a whole
// microsecond, so a finer time is rounded up.
func Time(text string) (time.Time, error) {
	t := messages.Type{Kind: messages.KindTimestampTZ}
	cell, between, err := codec.Operand(t, messages.Literal(text))
	if err != nil {
		return time.Time{}, messages.ErrInvalid.Errorf("%q is not a time: write it as 2026-01-02T03:04:05Z", text)
	}
	at, _ := t.Value(cell).(time.Time)
	if between {
		at = at.Add(time.Microsecond)
	}
	return at, nil
}

// literal lets _leat_id be written in either way that [ID] reads.
func literal(column string, text messages.Literal) any {
	if column == messages.IDColumn {
		if id, err := ID(string(text)); err == nil {
			return id
		}
	}
	return text
}

// cut is a column's name, and the text after it.
type cut struct{ column, rest string }

// cutColumn returns each way in which text starts with a column's name, bare or in
// double quotes, longest first. Trying the real names lets one hold a space or an operator.
func cutColumn(relation messages.Definition, text string) []cut {
	columns := []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn, messages.IDColumn}
	for _, c := range relation.Columns {
		columns = append(columns, c.Name)
	}
	var cuts []cut
	for _, column := range columns {
		for _, spelling := range []string{column, messages.QuoteName(column)} {
			if rest, ok := cutFolded(text, spelling); ok {
				cuts = append(cuts, cut{column, rest})
			}
		}
	}
	slices.SortStableFunc(cuts, func(a, b cut) int { return len(a.rest) - len(b.rest) })
	return cuts
}

// cutFolded is [strings.CutPrefix] in any ASCII case.
func cutFolded(text, prefix string) (string, bool) {
	if len(text) < len(prefix) || messages.FoldName(text[:len(prefix)]) != messages.FoldName(prefix) {
		return text, false
	}
	return text[len(prefix):], true
}

func names(relation messages.Definition) string {
	var quoted []string
	for _, c := range relation.Columns {
		quoted = append(quoted, messages.QuoteName(c.Name))
	}
	return strings.Join(quoted, ", ")
}
