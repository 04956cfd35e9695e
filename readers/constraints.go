//go:build cgo

package readers

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/planner"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

var _ plan.Checker = (*engine)(nil)

// PrepareCheck implements [plan.Checker].
func (e *engine) PrepareCheck(ctx context.Context, text string, columns *messages.Schema) (plan.Check, error) {
	session, err := e.newSession(plan.Statement{})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	check, err := planner.PrepareCheck(ctx, e, session, text, columns)
	if err != nil {
		return nil, withoutPosition(messages.ErrInvalid.Wrap(rewrite.Restate(err)))
	}
	return check, nil
}

// foldDefaults has the defaults of a new relation's columns spelled as the store takes them.
func (e *engine) foldDefaults(ctx context.Context, s plan.Statement, columns []messages.Column) (err error) {
	for i := 0; i < len(columns) && err == nil; i++ {
		columns[i].Default, err = e.foldedDefault(ctx, s, columns[i])
	}
	return err
}

// foldAlteration is foldDefaults for a change to a relation with some columns.
func (e *engine) foldAlteration(
	ctx context.Context, s plan.Statement, change messages.Alteration, columns []messages.Column,
) (_ messages.Alteration, err error) {
	switch c := change.(type) {
	case messages.AddColumn:
		c.Column.Default, err = e.foldedDefault(ctx, s, c.Column)
		return c, err
	case messages.SetDefault:
		for _, column := range columns {
			if messages.FoldName(column.Name) == messages.FoldName(c.Column) {
				column.Default = c.Default
				c.Default, err = e.foldedDefault(ctx, s, column)
			}
		}
		return c, err
	}
	return change, nil
}

// foldedDefault returns a column's default as a literal, if it is a constant expression. Its value is what an INSERT
// of that expression would store.
func (e *engine) foldedDefault(ctx context.Context, s plan.Statement, column messages.Column) (string, error) {
	_, err := schema.DefaultOf(column)
	if err == nil || schema.IsGenerated(column.Default) {
		return column.Default, err
	}
	cell, err := e.constant(ctx, s, column.Default, column)
	if err != nil {
		refusal := messages.ErrInvalid.Wrap(withoutPosition(messages.ErrInvalid.Wrap(err)))
		return "", assign.Locate(refusal.Code.Errorf("the default %.100s is refused: %s (a default is a constant, "+
			"now(), current_date or uuid())", column.Default, refusal.Message), 0, column.Name)
	}
	return literalOf(column.Type, cell), nil
}

// constant evaluates an expression for a column.
func (e *engine) constant(ctx context.Context, s plan.Statement, text string, column messages.Column) ([]byte, error) {
	if s.Write == nil {
		return nil, errSnapshotWrite
	}
	session, err := e.newSession(s)
	if err != nil {
		return nil, err
	}
	err = planner.CheckConstant(ctx, session, text)
	session.Close()
	if err != nil {
		return nil, err
	}
	columns, err := messages.NewSchema(messages.Column{Name: column.Name, Type: column.Type})
	if err != nil {
		return nil, err
	}
	s.Text, s.Params = "VALUES ("+text+")", nil
	list, _ := statement.Query{Range: statement.Range{End: len(s.Text)}}.ValueList(s.Text)
	rows, err := e.listedRows(ctx, s, statement.Insert{}, list, columns)
	if err != nil {
		return nil, err
	}
	row, err := rows.all(ctx, s, columns)
	if err != nil {
		return nil, err
	}
	return row.Cell(0, 0), nil
}

// literalOf spells a cell as a default.
func literalOf(t messages.Type, cell []byte) string {
	if cell == nil {
		return ""
	}
	text := t.Format(cell)
	if t.Kind == messages.KindBlob || t.Kind == messages.KindBytes {
		var escaped strings.Builder
		for _, b := range cell {
			fmt.Fprintf(&escaped, `\x%02X`, b)
		}
		text = escaped.String()
	} else if bare, err := schema.DefaultOf(messages.Column{Type: t, Default: text}); err == nil {
		if bare.Cell != nil && bytes.Equal(bare.Cell, cell) {
			return text
		}
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
