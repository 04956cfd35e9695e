//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestACursorTellsParametersApartByValueAndType(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (j JSON, b BLOB, pair STRUCT(a TEXT, b INT)[])")
	pair := func(a string, b int) []any { return []any{map[string]any{"a": &a, "b": &b}} }
	for name, c := range map[string]struct {
		column string
		first  func() any
		other  any
	}{
		"a number and its text": {"j", func() any { return []any{1, "2"} }, []any{"1", 2}},
		"one text and two":      {"j", func() any { return []any{"a b", 1} }, []any{"a", "b", 1}},
		"pointers":              {"j", func() any { return []any{new("a"), new(1)} }, []any{new("a"), new(2)}},
		"bytes and base64":      {"b", func() any { return "YQ==" }, messages.Literal("YQ==")},
		"nested pointers":       {"pair", func() any { return pair("a", 1) }, pair("a", 2)},
	} {
		t.Run(name, func(t *testing.T) {
			sql := "STREAM SELECT 1 FROM s WHERE " + c.column + " = ?"
			cursor := start(t, db, sql, c.first()).nextCursor()
			follow(t, db, sql, c.first(), leat.After(cursor))
			liveRefused(t, db, sql, "other parameters", c.other, leat.After(cursor))
		})
	}
}
