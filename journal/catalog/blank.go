package catalog

import (
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Blank returns the stored row that stands in a hole. It is NULL wherever it may be, and otherwise zero or empty.
func (v *Version) Blank() (row []byte) {
	for _, c := range v.Stored.Columns() {
		var cell []byte
		switch {
		case !c.NotNull:
		case c.Name == opColumn:
			cell = []byte(messages.Erased)
		case c.Type.Kind == messages.KindJSON:
			cell = []byte("null")
		case c.Type.Kind == messages.KindStruct:
			cell = make([]byte, len(c.Type.Fields)) // each is NULL
		default:
			cell = make([]byte, c.Type.Width())
		}
		row = codec.AppendCell(row, cell)
	}
	return row
}
