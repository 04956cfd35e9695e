package extent

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// Changes gathers changes as a subscriber gets them.
type Changes struct {
	rows, olds []byte
	ops        []messages.Op
}

// Add takes one change. old is nil unless it is an update.
func (c *Changes) Add(op messages.Op, row, old []byte) {
	c.rows = append(c.rows, row...)
	c.olds = append(c.olds, old...)
	c.ops = append(c.ops, op)
}

// Fill makes the changes those of a step, whose schema they have.
func (c *Changes) Fill(step *messages.Commit) {
	step.Rows, step.Ops, step.Old = catalog.TrustedBatch(step.Schema, c.rows), nil, nil
	if slices.ContainsFunc(c.ops, func(op messages.Op) bool { return op != messages.Insert }) {
		step.Ops = c.ops
	}
	if c.olds != nil {
		step.Old = catalog.TrustedBatch(step.Schema, c.olds)
	}
}
