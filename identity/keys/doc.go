// Package keys encodes some columns of a row as bytes. Identities, routing keys, primary keys and
// indexes all use this one encoding, in writers and readers alike.
//
// Two lists of values have the same encoding only if they are equal. The encoding is stored, and never
// changes: package identity describes it to users.
//
// Start with [Columns].
package keys
