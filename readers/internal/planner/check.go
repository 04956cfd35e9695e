//go:build cgo

package planner

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// check is the [plan.Check] that DuckDB evaluates: a stage that keeps only the rows which break it.
type check struct {
	stage *stage
	uses  []string
	used  []bool // of each column
}

// PrepareCheck implements [plan.Checker]. session stays the caller's to close.
func PrepareCheck(
	ctx context.Context, engine Engine, session Session, text string, columns *messages.Schema,
) (plan.Check, error) {
	var names []string
	for _, column := range columns.Columns() {
		names = append(names, column.Name)
	}
	outline, err := outlineOfRow(ctx, session, text, names)
	if err != nil {
		return nil, err
	}
	step := outline.Step(columns, columns.Len())
	c := &check{uses: step.Uses(), used: make([]bool, columns.Len())}
	var given []messages.Column
	for i, column := range columns.Columns() {
		if c.used[i] = slices.Contains(c.uses, column.Name); c.used[i] {
			given = append(given, column)
		}
	}
	if given == nil { // a row needs at least one column
		c.used[0], given = true, columns.Columns()[:1]
	}
	p := &planner{engine: engine, session: session, outline: outline}
	if c.stage, err = p.newStage(ctx, step, given); err != nil {
		return nil, err
	}
	return c, nil
}

// CheckConstant refuses an expression whose value may not always be the same.
func CheckConstant(ctx context.Context, session Session, text string) error {
	_, err := outlineOfRow(ctx, session, text, nil)
	return err
}

// outlineOfRow returns the query for the rows of which an expression is false, if that depends on each row alone.
func outlineOfRow(ctx context.Context, session Session, text string, columns []string) (*rewrite.Outline, error) {
	if err := statement.CheckExpression(text); err != nil {
		return nil, err
	}
	functions, err := listFunctions(ctx, session)
	if err != nil {
		return nil, err
	}
	query := "SELECT true FROM checked WHERE NOT CAST((" + text + "\n) AS BOOLEAN)"
	var noViews rewrite.Views
	outline, err := noViews.NewOutline(ctx, session, functions, query, statement.Range{End: len(query)}, nil)
	if err != nil {
		return nil, err
	}
	return outline, outline.OfRowAlone(columns)
}

func (c *check) Uses() []string { return c.uses }

func (c *check) FirstBroken(ctx context.Context, rows [][]byte) (int, error) {
	broken := make([][]byte, len(rows))
	var cells []byte
	for i, row := range rows {
		start := len(cells)
		for _, used := range c.used {
			var cell []byte
			if cell, row = codec.NextCell(row); used {
				cells = codec.AppendCell(cells, cell)
			}
		}
		broken[i] = cells[start:]
	}
	err := c.stage.Map(ctx, broken)
	switch {
	case err == nil:
		return slices.IndexFunc(broken, func(row []byte) bool { return row != nil }), nil
	case !errors.Is(err, messages.ErrInvalid):
		return -1, err
	case len(rows) == 1:
		return 0, err
	}
	// DuckDB does not say which row it failed on, so each half is tried by itself.
	half := len(rows) / 2
	if first, err := c.FirstBroken(ctx, rows[:half]); first >= 0 || err != nil {
		return first, err
	}
	first, err := c.FirstBroken(ctx, rows[half:])
	if first >= 0 {
		first += half
	}
	return first, err
}
