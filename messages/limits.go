package messages

import (
	"cmp"
	"time"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// Fixed limits. Past any of them the error is [ErrTooLarge].
const (
	MaxColumns   = codec.MaxColumns   // columns in a relation, or fields in a struct
	MaxNesting   = codec.MaxNesting   // depth of lists, structs and maps in a type
	MaxNameBytes = codec.MaxNameBytes // length of a relation, column or producer name
	MaxSQLBytes  = 16 << 20           // length of SQL text
	MaxFollowed  = 64                 // relations in one subscription
)

// Limits are the limits that a store can be opened with. Sizes are in bytes. A zero field
// takes its default.
type Limits struct {
	Row       int64 // one encoded row: 16 MiB
	Commit    int64 // one commit that is not bulk: 64 MiB, and at most 1 GiB
	Queue     int64 // writes accepted but not yet durable: 256 MiB
	SQLMemory int64 // memory for SQL, before it spills to disk: 1 GiB
	// TransactionTime is how long a transaction may be open: a minute.
	TransactionTime time.Duration
}

// OrDefaults returns the limits with each zero field set to its default.
func (l Limits) OrDefaults() Limits {
	return Limits{
		Row:       cmp.Or(l.Row, 16<<20),
		Commit:    min(cmp.Or(l.Commit, 64<<20), codec.MaxBytes),
		Queue:     cmp.Or(l.Queue, 256<<20),
		SQLMemory: cmp.Or(l.SQLMemory, 1<<30),

		TransactionTime: cmp.Or(l.TransactionTime, time.Minute),
	}
}

func (l Limits) ofBuilder() rows.Limits {
	l = l.OrDefaults()
	return rows.Limits{Row: l.Row, Commit: l.Commit}
}
