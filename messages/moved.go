package messages

import (
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/messages/schema"
)

// Each name in this file has moved, and stays only until its callers have followed.

// Detached is [codec.Detached].
type Detached = codec.Detached

// DetachValue is [codec.DetachValue].
func DetachValue(v any) (any, error) { return codec.DetachValue(v) }

// Detach is [rows.Detach].
func Detach(r Rows) (Rows, error) { return rows.Detach(r) }

// Concat is [rows.Concat].
func Concat(batches ...*Batch) *Batch { return rows.Concat(batches...) }

// Weave is [rows.FromColumns].
func Weave(s *Schema, columns []codec.CellColumn, maxBytes int) (*Batch, error) {
	return rows.FromColumns(s, columns, maxBytes)
}

// DecodeInto is [rows.DecodeInto].
func DecodeInto[T, S any](b *Batch, structs []S, field *T) error {
	return rows.DecodeInto(b, structs, field)
}

// CheckFields is [schema.CheckFields].
func CheckFields[T any](stored Definition) error { return schema.CheckFields[T](stored) }
