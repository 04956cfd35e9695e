package assign

import (
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Rows is a page of a query's result on its way into a relation, whose columns it matches by name.
type Rows struct {
	Page    *messages.Batch
	Origins []Origin // one for each of the page's columns
}

// Writer returns a function that makes [Rows] of pages with any of a result's columns.
func Writer(result *messages.Schema, origins []Origin) func(*messages.Batch) messages.Rows {
	return func(page *messages.Batch) messages.Rows {
		written := Rows{page, make([]Origin, page.Schema().Len())}
		for i := range written.Origins {
			if at := result.Index(page.Schema().Column(i).Name); at >= 0 {
				written.Origins[i] = origins[at]
			}
		}
		return written
	}
}

// AppendTo implements [messages.Rows].
func (r Rows) AppendTo(b *messages.Builder) error {
	from, to := r.Page.Schema().Columns(), b.Schema()
	places := make([]int, len(from)) // each column's index in the relation
	plain := true                    // no value needs more than an append does to it
	for i, column := range from {
		places[i] = to.Index(column.Name)
		if places[i] < 0 || slices.Contains(places[:i], places[i]) {
			return r.Page.AppendTo(b) // which says what is wrong with the columns
		}
		target := to.Column(places[i])
		if err := r.Origins[i].Check(target.Type, column.Type); err != nil {
			return Locate(err, 0, target.Name)
		}
		plain = plain && r.Origins[i].Kind < Constant && sameAsAppend(target.Type, column.Type)
	}
	if plain {
		return r.Page.AppendTo(b)
	}
	given, cells := make([][]byte, len(from)), make([][]byte, to.Len())
	var absent []int
	for place := range cells {
		if !slices.Contains(places, place) {
			absent = append(absent, place)
		}
	}
	for row := range r.Page.Len() {
		r.Page.Cells(row, given)
		for i, place := range places {
			var err error
			column := to.Column(place)
			if cells[place], err = r.Origins[i].Convert(column.Type, from[i].Type, given[i]); err != nil {
				return Locate(err, b.Len()+1, column.Name)
			}
		}
		for _, place := range absent {
			rows.MarkAbsent(b, place)
		}
		if err := b.AppendCells(cells...); err != nil {
			return err
		}
	}
	return nil
}

// sameAsAppend reports whether a batch's own conversion, which is quicker, has nothing to round or to refuse for us.
func sameAsAppend(to, from messages.Type) bool {
	return from.Equal(to) || isExact(from) && from.Scale == 0 && (isExact(to) || to.Kind == messages.KindDouble)
}

// Locate returns an error as the refusal of the value in a row and a column.
func Locate(err error, row int, column string) *messages.Error {
	located := *messages.ErrInvalid.Wrap(err)
	located.Row, located.Column = row, column
	return &located
}
