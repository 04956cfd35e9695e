package jsonlines

import (
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Rows returns rows with each wide integer as text if the speller quotes those, and otherwise as they are.
func (s *Speller) Rows(rows *messages.Batch) (*messages.Batch, error) {
	if !s.Quote || rows.Len() == 0 {
		return rows, nil
	}
	if schema := rows.Schema(); schema != s.plain {
		columns := schema.Columns()
		for i := range columns {
			columns[i].Type = quotedType(columns[i].Type)
		}
		quoted, err := messages.NewSchema(columns...)
		if err != nil {
			return nil, err
		}
		s.plain, s.quoted = schema, quoted
	}
	data := make([]byte, 0, 2*len(rows.Bytes()))
	for i, rest := 0, rows.Bytes(); len(rest) > 0; i++ {
		var cell []byte
		cell, rest = codec.NextCell(rest)
		data = codec.AppendCell(data, quotedCell(s.plain.Column(i%s.plain.Len()).Type, cell))
	}
	return messages.NewBatch(s.quoted, data)
}

func isWide(kind messages.Kind) bool {
	return kind == messages.KindBigInt || kind == messages.KindUBigInt || kind == messages.KindHugeInt
}

func quotedType(t messages.Type) messages.Type {
	if isWide(t.Kind) {
		return messages.Type{Kind: messages.KindText}
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = quotedType(t.Fields[i].Type)
	}
	return t
}

func quotedCell(t messages.Type, cell []byte) []byte {
	switch {
	case cell != nil && isWide(t.Kind):
		return []byte(t.Format(cell))
	case len(cell) == 0 || len(t.Fields) == 0:
		return cell
	}
	// The parts of a list, a map and a struct alike take their types from Fields in turn.
	quoted := make([]byte, 0, 2*len(cell))
	for i := 0; len(cell) > 0; i++ {
		var part []byte
		part, cell = codec.NextCell(cell)
		quoted = codec.AppendCell(quoted, quotedCell(t.Fields[i%len(t.Fields)].Type, part))
	}
	return quoted
}
