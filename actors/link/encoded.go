package link

import (
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// encoded is rows that a client encoded for a relation's columns as it last knew them.
type encoded struct{ rows *messages.Batch }

// AppendTo fits the rows to columns that may have changed since. A column that was dropped, or has
// another type now, is left out if it is all NULL, and otherwise refuses the write. Its values are converted
// only if they are exact, because a float that the user gave might have become another value in the new type.
func (e encoded) AppendTo(b *messages.Builder) error {
	from, to := e.rows.Schema(), b.Schema()
	if from.Equal(to) {
		return e.rows.AppendTo(b)
	}
	var kept []int
	var columns []messages.Column
	for i, column := range from.Columns() {
		if at := to.Index(column.Name); at >= 0 && holdsAsGiven(to.Column(at).Type, column.Type) {
			kept = append(kept, i)
			columns = append(columns, column)
			continue
		}
		for row := range e.rows.Len() {
			if e.rows.Cell(row, i) != nil {
				return errRedefined(column.Name)
			}
		}
	}
	schema, err := messages.NewSchema(columns...)
	if err != nil {
		return errRedefined(from.Column(0).Name)
	}
	narrow := messages.NewBuilder(schema, messages.Limits{Row: maxReplyBytes, Commit: maxReplyBytes})
	all := make([][]byte, from.Len())
	cells := make([][]byte, len(kept))
	for row := range e.rows.Len() {
		e.rows.Cells(row, all)
		for i, at := range kept {
			cells[i] = all[at]
			if rows.IsAbsent(e.rows, row, at) {
				rows.MarkAbsent(narrow, i)
			}
		}
		if err := narrow.AppendCells(cells...); err != nil {
			return err
		}
	}
	return narrow.Batch().AppendTo(b)
}

func holdsAsGiven(to, from messages.Type) bool {
	return to.Equal(from) || codec.CheckWidening(to, from) == nil && !codec.Contains(from, messages.KindFloat)
}

func errRedefined(column string) error {
	return messages.ErrSchemaChanged.Errorf(
		"the column %q was dropped or redefined while a write to it was on its way: nothing was written", column)
}
