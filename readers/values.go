//go:build cgo

package readers

import (
	"context"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/statement"
)

// DuckDB never sees a VALUES list whole. It would give each column one type, so that 0.5e0 in one row
// would turn 2^53+1 in another into a float, and it would need kilobytes for each value. Literals and
// parameters are converted here, and DuckDB is given only the expressions, a few at a time.

// listing works out the cells of a VALUES list.
type listing struct {
	engine    *engine
	statement plan.Statement
	list      statement.ValueList
	params    map[string]any
	columns   *messages.Schema

	cells       [][]byte                   // row after row
	defaults    []bool                     // of each cell, whether it is DEFAULT
	typed       map[messages.Kind][]listed // strings that have a type, such as DATE '2026-01-01'
	expressions []listed
}

// listed is a value of the list, and the index of its cell.
type listed struct {
	statement.Value
	at int
}

// listedRows returns the rows of an INSERT's VALUES list.
func (e *engine) listedRows(
	ctx context.Context, s plan.Statement, insert statement.Insert,
	list statement.ValueList, columns *messages.Schema,
) (*inserted, error) {
	l := &listing{
		engine: e, statement: s, list: list, params: statement.Parameters(s.Params), columns: columns,
		typed: map[messages.Kind][]listed{},
	}
	if err := statement.CheckParameters(list.Parameters, l.params); err != nil {
		return nil, err
	}
	for row := range list.Rows {
		if len(row) != columns.Len() {
			return nil, assign.Locate(errWidth(len(row), columns, insert), len(l.cells)/columns.Len()+1, "")
		}
		if err := l.add(row); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	if err := l.castTyped(ctx); err != nil {
		return nil, err
	}
	if err := l.evaluate(ctx); err != nil {
		return nil, err
	}
	return &inserted{columns: columns, pages: l.pages, hasDefault: slices.Contains(l.defaults, true)}, nil
}

// add converts the literals and parameters of a row, and notes its other values.
func (l *listing) add(row []statement.Value) error {
	for _, v := range row {
		at := len(l.cells)
		l.cells, l.defaults = append(l.cells, nil), append(l.defaults, v.Kind == statement.DefaultValue)
		origin := assign.Origin{Kind: assign.Constant}
		switch v.Kind {
		case statement.BooleanValue:
			origin.Value = v.Text == "true"
		case statement.NumberValue:
			origin.Value = assign.Number(v.Text)
		case statement.StringValue:
			origin.Value = assign.String(v.Text)
		case statement.ParameterValue:
			origin.Value = l.params[v.Uses[0].Name]
		case statement.TypedValue:
			l.typed[v.Type] = append(l.typed[v.Type], listed{v, at})
		case statement.ExpressionValue:
			l.expressions = append(l.expressions, listed{v, at})
		}
		if err := l.set(at, origin, value{}); err != nil {
			return err
		}
	}
	return nil
}

// set fills a cell from its origin or, if that is not known, from what DuckDB gave for it.
func (l *listing) set(at int, origin assign.Origin, given value) (err error) {
	to := l.columns.Column(at % l.columns.Len()).Type
	if origin.Known() {
		l.cells[at], err = origin.Cell(to)
	} else {
		l.cells[at], err = origin.Convert(to, given.Type, given.cell)
	}
	if err != nil {
		return l.locate(err, at)
	}
	return nil
}

func (l *listing) locate(err error, at int) error {
	width := l.columns.Len()
	return assign.Locate(err, at/width+1, l.columns.Column(at%width).Name)
}

// castRows is the most strings that one query casts.
const castRows = 8192

// castTyped has DuckDB cast the strings of each type together, which is far quicker than as expressions.
// If one of them fails they are evaluated as expressions instead, which finds the one at fault.
func (l *listing) castTyped(ctx context.Context) error {
	if len(l.typed) == 0 {
		return nil
	}
	session, err := l.engine.newSession(l.statement)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, kind := range slices.Sorted(maps.Keys(l.typed)) {
		for some := range slices.Chunk(l.typed[kind], castRows) {
			texts := make([]value, len(some))
			for i, v := range some {
				texts[i] = value{messages.Type{Kind: messages.KindText}, append([]byte{}, v.Text...)}
			}
			results, err := session.castAll(ctx, texts, messages.Type{Kind: kind})
			if err != nil {
				l.expressions = append(l.expressions, some...)
				continue
			}
			for i, v := range some {
				if err := l.set(v.at, assign.Origin{}, results[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// pageRows is how many rows of a list go to the store at a time.
const pageRows = 1024

func (l *listing) pages(yield func(messages.Rows, error) bool) {
	pageCells := pageRows * l.columns.Len()
	for from := 0; from < len(l.cells); from += pageCells {
		to := min(from+pageCells, len(l.cells))
		if !yield(listedPage{l.columns, l.cells[from:to], l.defaults[from:to]}, nil) {
			return
		}
	}
}

// listedPage is the cells of some rows, one row after another.
type listedPage struct {
	columns  *messages.Schema
	cells    [][]byte
	defaults []bool
}

func (p listedPage) AppendTo(b *messages.Builder) error {
	page := messages.NewBuilder(p.columns, unlimited)
	for row := range slices.Chunk(p.cells, p.columns.Len()) {
		for i := range row {
			if p.defaults[page.Len()*len(row)+i] {
				rows.MarkAbsent(page, i)
			}
		}
		if err := page.AppendCells(row...); err != nil {
			refusal := messages.ErrInvalid.Wrap(err)
			return assign.Locate(refusal, b.Len()+refusal.Row, refusal.Column)
		}
	}
	return page.Batch().AppendTo(b)
}
