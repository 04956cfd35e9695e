package plan

import (
	"context"

	"github.com/leatdb/leat/messages"
)

// Check is a CHECK constraint, bound to some columns. It is safe for any goroutine.
type Check interface {
	// Uses returns the names of the columns that it reads, each once.
	Uses() []string
	// FirstBroken returns the index of the first of some encoded rows for which the check is false, or -1. If
	// evaluating it fails for one row, that row's index comes with the error.
	FirstBroken(ctx context.Context, rows [][]byte) (int, error)
}

// QuickChecker returns a check that never blocks, or nil if the text is not simple enough for that.
type QuickChecker func(text string, columns *messages.Schema) Check

// Checker is [SQL] that can evaluate any check. It may block, and so may its checks.
type Checker interface {
	PrepareCheck(ctx context.Context, text string, columns *messages.Schema) (Check, error)
}
