package messages

import "github.com/leatdb/leat/messages/codec"

// The system columns. They are hidden from * and usable by name.
const (
	SeqColumn    = "_leat_seq"    // BIGINT: the sequence number
	CommitColumn = "_leat_commit" // BIGINT: the last sequence number of the row's commit
	TimeColumn   = "_leat_ts"     // TIMESTAMPTZ: the commit time
	IDColumn     = "_leat_id"     // BYTES(16): the identity key, on streams that declare an identity
)

// FoldName returns the form in which names are compared: ASCII letters in lower
// case, and every other byte as it is.
func FoldName(name string) string { return codec.FoldName(name) }

// QuoteName returns a name as a quoted SQL identifier.
func QuoteName(name string) string { return codec.QuoteName(name) }
