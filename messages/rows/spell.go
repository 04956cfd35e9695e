package rows

import (
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// SpelledSchema returns a schema with TEXT in place of some kinds, at any depth.
func SpelledSchema(s *schema.Schema, kinds ...codec.Kind) (*schema.Schema, error) {
	columns := s.Columns()
	for i := range columns {
		columns[i].Type = codec.Spelled(columns[i].Type, kinds...)
	}
	return schema.New(columns...)
}

// Spell returns a batch's rows with another schema, each of whose types is either the batch's or
// what [codec.Spelled] gave for that.
func Spell(b *Batch, to *schema.Schema) (*Batch, error) {
	from, wanted := b.layout().Columns, schema.LayoutOf(to).Columns
	data := make([]byte, 0, len(b.Bytes()))
	for rest := b.Bytes(); len(rest) > 0; {
		for i := range from {
			var cell []byte
			cell, rest = codec.NextCell(rest)
			data = codec.AppendCell(data, codec.Spell(&wanted[i].Type, &from[i].Type, cell))
		}
	}
	return NewBatch(to, data)
}
