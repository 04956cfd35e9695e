// Package identity computes Leat's identity keys, so that a program can know a row's
// _leat_id without asking a store.
//
// A key is XXH3-128 with seed 0 over the values alone, in order, with no names or
// tags. Each value is its cell (see [messages.Kind]), and text and blobs are
// preceded by their length as four bytes, little-endian. The key is the digest in
// big-endian order. None of this ever changes.
//
// Start with [Of].
package identity

import (
	"encoding/hex"

	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/messages"
)

// ID is an identity key: the 16 bytes of _leat_id. Its String method gives 32 hexadecimal digits.
type ID = keys.ID

// Sum returns the key of values that are encoded as the package's description says.
func Sum(encoded []byte) ID { return keys.Sum(encoded) }

// Parse reads a key from 32 hexadecimal digits.
func Parse(text string) (ID, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, messages.ErrInvalid.Errorf("%.80q is not an identity key, which is 32 hexadecimal digits", text)
	}
	return ID(raw), nil
}

// Of returns the key that a relation gives to a row with these identity values.
func Of(relation messages.Definition, values ...any) (ID, error) {
	if len(relation.Identity) == 0 {
		return ID{}, messages.ErrInvalid.Errorf("%q has no identity", relation.Name)
	}
	schema, err := messages.NewSchema(relation.Columns...)
	if err != nil {
		return ID{}, err
	}
	columns, err := keys.NewColumns(schema, relation.Identity)
	if err != nil {
		return ID{}, err
	}
	encoded, err := columns.Encode(values...)
	if err != nil {
		return ID{}, err
	}
	return Sum(encoded), nil
}
