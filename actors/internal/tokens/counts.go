package tokens

import "github.com/leatdb/leat/journal"

// Counts is what the metrics say of tokens. It names none, since a store may have one for each of its users.
type Counts struct {
	Stored   int // with those that have expired and are yet to be swept
	Requests int // in progress
}

// Count takes a pinned state. It may block.
func (all *Tokens) Count(state *journal.State) (Counts, error) {
	s, err := storedIn(state)
	if err != nil {
		return Counts{}, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	return Counts{Stored: s.rows.Len(), Requests: len(all.calls)}, nil
}

// Refusals returns how often a token was shown that is unknown, expired or revoked, and how many requests have ended as
// unauthorized.
func (all *Tokens) Refusals() (rejected, denied int64) { return all.rejected.Load(), all.denied.Load() }
