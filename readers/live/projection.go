package live

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// Projection keeps some rows, and makes a row of each.
type Projection struct {
	Where   Predicate
	Columns []string // of the rows that pass; if nil, all of them
	Names   []string // if set, what to call Columns from here on
	Then    Stage    // if set, it is run on those columns, and gives the result
}

// Stage evaluates what Go cannot. The same row must always give the same answer.
type Stage interface {
	Schema() *messages.Schema
	// Map replaces each encoded row that is not nil with its result, or with nil to leave it out.
	Map(ctx context.Context, rows [][]byte) error
}

// mapping is a projection bound to the columns of its rows.
type mapping struct {
	schema  *messages.Schema
	test    test
	columns []int
	whole   bool // the columns are those of the rows, in their order
	then    Stage
	cells   [][]byte
}

func namesOf(schema *messages.Schema) []string {
	names := make([]string, schema.Len())
	for i := range names {
		names[i] = schema.Column(i).Name
	}
	return names
}

func (p Projection) bind(input *messages.Schema) (m *mapping, err error) {
	if p.Columns == nil {
		p.Columns = namesOf(input)
	}
	m = &mapping{then: p.Then, cells: make([][]byte, input.Len()), whole: len(p.Columns) == input.Len()}
	m.test, err = p.Where.bind(input)
	if err != nil {
		return nil, err
	}
	m.columns, err = positions(input, p.Columns...)
	if err != nil {
		return nil, err
	}
	columns := make([]messages.Column, len(m.columns))
	for i, at := range m.columns {
		columns[i] = input.Column(at)
		m.whole = m.whole && at == i
		if i < len(p.Names) {
			columns[i].Name = p.Names[i]
		}
	}
	if p.Then != nil {
		m.schema = p.Then.Schema()
		return m, nil
	}
	m.schema, err = messages.NewSchema(columns...)
	return m, err
}

// apply does what [Stage.Map] does. A result may share its bytes with the row that it came from.
func (m *mapping) apply(ctx context.Context, rows [][]byte) error {
	defer clear(m.cells) // or an idle plan would keep its last commit in memory
	var made []byte
	kept := false
	for i, row := range rows {
		if row == nil {
			continue
		}
		split(row, m.cells)
		if m.test(m.cells) != yes {
			rows[i] = nil
			continue
		}
		kept = true
		if m.whole {
			continue
		}
		if cap(made)-len(made) < len(row) { // results share buffers, to spare an allocation for each
			made = make([]byte, 0, max(len(row), min(len(row)*(len(rows)-i), pageBytes)))
		}
		start := len(made)
		for _, column := range m.columns {
			made = codec.AppendCell(made, m.cells[column])
		}
		rows[i] = slices.Clip(made[start:])
	}
	if m.then == nil || !kept {
		return nil
	}
	return m.then.Map(ctx, rows)
}

// applyTo maps a commit's changes, and gives each as a row before and a row after. nil is no row.
func (m *mapping) applyTo(ctx context.Context, source *messages.Commit) (before, after [][]byte, err error) {
	n := source.Rows.Len()
	rows := changedRows(source)
	err = m.apply(ctx, rows)
	if errors.Is(err, messages.ErrInvalid) { // the row that fails may be one that the commit goes on to replace
		rows = changedRows(source)
		if withoutTransient(rows[:n], rows[n:]) {
			err = m.apply(ctx, rows)
		}
	}
	return rows[:n], rows[n:], err
}

// changedRows returns the row before each of a commit's changes, and then the row after each.
func changedRows(source *messages.Commit) [][]byte {
	n := source.Rows.Len()
	encoded := make([][]byte, 2*n)
	before, after := encoded[:n], encoded[n:]
	updates := 0
	for i := range n {
		row := rows.Encoded(source.Rows, i)
		switch source.Op(i) {
		case messages.Insert:
			after[i] = row
		case messages.Delete:
			before[i] = row
		case messages.Update:
			before[i], after[i] = rows.Encoded(source.Old, updates), row
			updates++
		}
	}
	return encoded
}

func rowsOf(page *messages.Batch) [][]byte {
	encoded := make([][]byte, page.Len())
	for i := range encoded {
		encoded[i] = rows.Encoded(page, i)
	}
	return encoded
}
