package rows

import (
	"bytes"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// JSON returns the rows in text: one object, an array of objects, or JSON Lines.
// A column that an object leaves out has its default, or is NULL.
func JSON(text []byte) Rows { return jsonRows(text) }

type jsonRows []byte

func (text jsonRows) AppendTo(b *Builder) error {
	d := codec.NewJSONDecoder(&b.w, bytes.TrimPrefix(text, []byte("\ufeff")))
	array := d.Take('[')
	for i := 0; array || !d.AtEnd(); i++ {
		if array {
			more, err := d.More(i, ']')
			if err != nil {
				return b.refuse(-1, err)
			}
			if !more {
				break
			}
		}
		before := b.Size()
		if err := b.appendObject(&d); err != nil {
			return err
		}
		if i == 0 {
			// Reserve room for rows like the first, but no more than the rest of the text could fill twice.
			rest := len(d.Text) - d.At
			rows := rest / max(d.At, 16)
			b.Grow(rows, min(rows*(b.Size()-before)*9/8, 2*rest))
		}
	}
	if err := d.End(); err != nil {
		return b.refuse(-1, err)
	}
	return nil
}

// appendObject adds the JSON object that comes next as a row.
func (b *Builder) appendObject(d *codec.JSONDecoder) error {
	columns := b.layout().Columns
	if !d.Take('{') {
		return b.refuse(-1, d.Expected("an object for the row"))
	}
	base := d.OpenObject(len(columns))
	start := len(b.w.Data)
	for n, i := 0, 0; ; n, i = n+1, i+1 {
		more, err := d.More(n, '}')
		if err != nil {
			return b.refuse(-1, err)
		}
		if !more {
			break
		}
		name, err := d.Key()
		if err != nil {
			return b.refuse(-1, err)
		}
		if i >= len(columns) || columns[i].Name != name || b.layout().RepeatsNames() {
			i = b.layout().Find(name)
			if i < 0 {
				return b.refuseNamed(b.layout().UnknownColumn(name))
			}
		}
		if d.Has(base + i) {
			return b.refuse(i, codec.ErrTwice())
		}
		from := len(b.w.Data)
		if err := b.endCell(&columns[i], from, d.Value(&columns[i].Type, columns[i].NotNull)); err != nil {
			return b.refuse(i, err)
		}
		d.Record(base+i, from)
	}
	for i := range columns {
		if d.Has(base + i) {
			continue
		}
		if columns[i].NotNull && columns[i].Default == "" {
			return b.refuse(i, schema.ErrMissing())
		}
		MarkAbsent(b, i)
	}
	d.CloseObject(base, start)
	return b.endRow()
}
