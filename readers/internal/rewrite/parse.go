package rewrite

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

var errNotOneQuery = messages.ErrInvalid.Errorf("the statement is not a query: " +
	"a write cannot go in parentheses, or be a part of another statement")

// parse returns the tree of the query in one part of whole.
func (q *Query) parse(ctx context.Context, whole string, at statement.Range) (node, error) {
	tree, err := serialize(ctx, q.duck, whole[at.Start:at.End])
	if err != nil {
		return nil, err
	}
	parsed, err := decode(tree)
	switch {
	case err != nil:
		return nil, err
	case !parsed.Error && len(parsed.Statements) == 1:
		return child(parsed.Statements[0], "node"), nil
	case !parsed.Error:
		return nil, errNotOneQuery
	case strings.HasPrefix(parsed.Message, "Only SELECT"):
		return q.parsePivots(ctx, whole[at.Start:at.End])
	case strings.Contains(parsed.Message, "expression depth"):
		return nil, messages.ErrTooLarge.Errorf("the query nests too deeply")
	}
	return nil, parsed.syntaxError(whole, at.Start)
}

// serialize is the one way to DuckDB's parser for a user's text.
func serialize(ctx context.Context, duck DuckDB, text string) (string, error) {
	if err := statement.CheckTokens(text); err != nil {
		return "", err
	}
	return duck.Serialize(ctx, text)
}

// syntaxError returns the failure to parse the part of whole that begins at start.
func (s serialized) syntaxError(whole string, start int) error {
	message := strings.Join(strings.Fields(s.Message), " ")
	if offset, err := strconv.Atoi(s.Position); err == nil {
		if refusal := statement.UnsupportedAt(whole, start+offset); refusal != nil {
			return refusal
		}
		message += " (" + statement.Place(whole, start+offset) + ")"
	}
	return messages.ErrInvalid.Errorf("%s", message)
}

// CheckSyntax parses a statement of any kind, and does not run it.
func CheckSyntax(ctx context.Context, duck DuckDB, text string) error {
	text, _ = statement.TakeLists(text)
	tree, err := serialize(ctx, duck, text)
	if err != nil {
		return err
	}
	parsed, err := decode(tree)
	if err != nil || !parsed.Error || strings.HasPrefix(parsed.Message, "Only SELECT") {
		return err
	}
	return parsed.syntaxError(text, 0)
}

// serialized is what json_serialize_sql answers.
type serialized struct {
	Error      bool   `json:"error"`
	Message    string `json:"error_message,omitempty"`
	Position   string `json:"position,omitempty"`
	Statements []node `json:"statements"`
}

// decode keeps numbers as text, since a float64 would round them.
func decode(tree string) (serialized, error) {
	var s serialized
	decoder := json.NewDecoder(strings.NewReader(tree))
	decoder.UseNumber()
	if err := decoder.Decode(&s); err != nil {
		return s, messages.ErrTooLarge.Errorf("the query is too complex to read: %w", err)
	}
	return s, nil
}
