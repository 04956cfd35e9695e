package identity

import (
	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/messages"
)

// Each name in this file has moved, and stays only until its callers have followed.

// Columns is [keys.Columns].
type Columns = keys.Columns

// NewColumns is [keys.NewColumns].
func NewColumns(s *messages.Schema, names []string) (*Columns, error) {
	return keys.NewColumns(s, names)
}

// NewNullableColumns is [keys.NewNullableColumns].
func NewNullableColumns(s *messages.Schema, names []string) (*Columns, error) {
	return keys.NewNullableColumns(s, names)
}
