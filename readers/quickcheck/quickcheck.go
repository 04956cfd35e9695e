// Package quickcheck evaluates the simple forms of a CHECK constraint in Go, so that they need no cgo and never block.
//
// It takes a check only if it is sure to agree with DuckDB on every row. Start with [New].
package quickcheck

import (
	"context"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/readers/live"
	"github.com/leatdb/leat/readers/statement"
)

// New is a [plan.QuickChecker].
func New(text string, columns *messages.Schema) plan.Check {
	condition, ok := statement.SimpleCondition(text)
	if !ok {
		return nil
	}
	c := &check{schema: columns}
	predicate, ok := c.predicate(condition)
	if !ok {
		return nil
	}
	inputs := make([]messages.Column, len(c.inputs))
	for i, in := range c.inputs {
		inputs[i] = in.Column
	}
	schema, err := messages.NewSchema(inputs...)
	if err != nil {
		return nil
	}
	if c.isFalse, err = predicate.Refuter(schema); err != nil {
		return nil
	}
	return c
}

// check is a predicate over some inputs, which it takes from each row.
type check struct {
	schema  *messages.Schema
	inputs  []input
	width   int // how many of a row's cells it must read
	isFalse func(inputs [][]byte) bool
}

// input is a column, or the length of one.
type input struct {
	messages.Column // as the predicate knows it
	position        int
	length          bool
}

func (c *check) Uses() []string {
	var names []string
	for _, in := range c.inputs {
		if name := c.schema.Column(in.position).Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (c *check) FirstBroken(_ context.Context, rows [][]byte) (int, error) {
	cells := make([][]byte, c.width+len(c.inputs))
	cells, inputs := cells[:c.width], cells[c.width:]
	var lengths []byte
	for n, row := range rows {
		for i := range cells {
			cells[i], row = codec.NextCell(row)
		}
		lengths = lengths[:0]
		for i := range c.inputs {
			cell := cells[c.inputs[i].position]
			if c.inputs[i].length && cell != nil {
				start := len(lengths)
				lengths = binary.LittleEndian.AppendUint64(lengths, uint64(utf8.RuneCount(cell)))
				cell = lengths[start:]
			}
			inputs[i] = cell
		}
		if c.isFalse(inputs) {
			return n, nil
		}
	}
	return -1, nil
}

// input returns what the predicate calls an operand that is not a literal.
func (c *check) input(operand statement.Operand) (_ messages.Column, ok bool) {
	position := c.schema.Index(operand.Column)
	if position < 0 {
		return messages.Column{}, false
	}
	in := input{Column: c.schema.Column(position), position: position, length: operand.Length}
	if in.length {
		if in.Type.Kind != messages.KindText {
			return messages.Column{}, false
		}
		in.Column = messages.Column{Name: "_leat_length_" + in.Name, Type: messages.Type{Kind: messages.KindBigInt}}
	}
	if !slices.ContainsFunc(c.inputs, func(other input) bool { return other.Name == in.Name }) {
		c.inputs, c.width = append(c.inputs, in), max(c.width, position+1)
	}
	return in.Column, true
}

func (c *check) predicate(condition statement.Condition) (p live.Predicate, ok bool) {
	parts := make([]live.Predicate, len(condition.Parts))
	for i, part := range condition.Parts {
		if parts[i], ok = c.predicate(part); !ok {
			return p, false
		}
	}
	switch condition.Junction {
	case statement.And:
		return live.And(parts...), true
	case statement.Or:
		return live.Or(parts...), true
	case statement.Not:
		return live.Not(parts[0]), true
	}
	return c.comparison(condition.Left, condition.Operator, condition.Right)
}

// swapped has each operator for its sides swapped.
var swapped = map[messages.Operator]messages.Operator{
	messages.Equal: messages.Equal, messages.NotEqual: messages.NotEqual,
	messages.Less: messages.Greater, messages.LessOrEqual: messages.GreaterOrEqual,
	messages.Greater: messages.Less, messages.GreaterOrEqual: messages.LessOrEqual,
}

func (c *check) comparison(
	left statement.Operand, operator messages.Operator, right []statement.Operand,
) (p live.Predicate, ok bool) {
	reverse, isBinary := swapped[operator]
	if isBinary && left.Column == "" {
		left, operator, right = right[0], reverse, []statement.Operand{left}
	}
	column, ok := c.input(left)
	if !ok {
		return p, false
	}
	if isBinary && right[0].Column != "" {
		other, ok := c.input(right[0])
		return live.CompareColumns(column.Name, operator, other.Name), ok && ordersAlike(column.Type)
	}
	values := make([]any, len(right))
	for i, operand := range right {
		if values[i], ok = exactValue(column.Type, operand.Literal); !ok || operand.Column != "" {
			return p, false
		}
	}
	return live.Compare(column.Name, operator, values...), true
}
