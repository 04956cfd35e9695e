//go:build cgo

package readers

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/statement"
)

// DuckDB is slow to parse and bind a cast for each value of a long VALUES list. So plain values
// are read here, as the types that DuckDB would give them, and it casts those of a column that
// have one type in one query. Anything doubtful, or that fails, leaves the list to the query,
// which reports what is wrong with it.

const (
	minListedRows = 16   // fewer are not worth a query for each column
	castRows      = 8192 // the most in one query
	pageBytes     = 256 << 10
)

// listedRows returns the rows of an INSERT in pages, or nil unless they are a long list of plain values.
func (e *engine) listedRows(ctx context.Context, s actors.Statement, target *messages.Schema, query statement.Query) []*messages.Batch {
	width := target.Len()
	listed := query.Values(s.Text, width)
	if len(listed) < minListedRows*width {
		return nil
	}
	values := typedValues(listed, target, s.Params)
	if values == nil {
		return nil
	}
	session, err := e.connect(s)
	if err != nil {
		return nil
	}
	defer session.close()
	for i := range width {
		if session.castColumn(ctx, values[i:], width, target.Column(i).Type) != nil {
			return nil
		}
	}
	var all []*messages.Batch
	for len(values) > 0 {
		var data []byte
		for ; len(values) > 0 && len(data) < pageBytes; values = values[width:] {
			for _, v := range values[:width] {
				data = framing.Append(data, v.cell)
			}
		}
		page, err := messages.NewBatch(target, data)
		if err != nil {
			return nil
		}
		all = append(all, page)
	}
	return all
}

// typedValues returns what DuckDB would cast to the target's columns, or nil if that is unsure.
func typedValues(listed []statement.Value, target *messages.Schema, params []any) []value {
	expected := make([]messages.Type, target.Len())
	for i := range expected {
		expected[i] = duck.Held(target.Column(i).Type)
	}
	values := make([]value, len(listed))
	for i, written := range listed {
		var err error
		switch v := &values[i]; written.Kind {
		case statement.NullValue:
		case statement.ParameterValue:
			if len(params) == 0 {
				return nil
			}
			if _, named := params[0].(sql.NamedArg); named {
				return nil
			}
			v.Type, v.cell, err = duck.Argument(params[0], expected[i%len(expected)])
			params = params[1:]
		default:
			v.Type = literalType(written)
			v.cell, err = v.Cell(messages.Literal(written.Text))
		}
		if err != nil {
			return nil
		}
	}
	if len(params) > 0 {
		return nil
	}
	return values
}

// literalType returns a type that casts as DuckDB's own for a literal does. It may not hold a very long number.
func literalType(v statement.Value) messages.Type {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(v.Text, "-"), ".")
	switch {
	case v.Kind == statement.StringValue:
		return messages.Type{Kind: messages.KindText}
	case v.Kind == statement.BooleanValue:
		return messages.Type{Kind: messages.KindBoolean}
	case strings.ContainsAny(v.Text, "eE"):
		return messages.Type{Kind: messages.KindDouble}
	case fraction != "":
		return messages.Type{Kind: messages.KindDecimal, Precision: len(whole) + len(fraction), Scale: len(fraction)}
	}
	if _, err := strconv.ParseInt(v.Text, 10, 64); err != nil {
		return messages.Type{Kind: messages.KindHugeInt}
	}
	return messages.Type{Kind: messages.KindBigInt}
}

// castColumn casts the first of each row's values, in place.
func (s *session) castColumn(ctx context.Context, values []value, width int, to messages.Type) error {
	places := map[string][]int{} // by type
	for i := 0; i < len(values); i += width {
		if v := values[i]; v.cell != nil && !v.Equal(to) {
			places[v.String()] = append(places[v.String()], i)
		}
	}
	for _, all := range places {
		for some := range slices.Chunk(all, castRows) {
			given := make([]value, len(some))
			for i, at := range some {
				given[i] = values[at]
			}
			results, err := s.castAll(ctx, given, to)
			if err != nil {
				return err
			}
			for i, at := range some {
				values[at] = results[i]
			}
		}
	}
	return nil
}
