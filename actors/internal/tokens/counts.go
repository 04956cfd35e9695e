package tokens

import "github.com/leatdb/leat/journal"

// Counts is what the metrics say of tokens. It names none, since a store may have one for each of its users.
type Counts struct {
	Stored   int   // with those that have expired and are yet to be swept
	Requests int   // in progress
	Rejected int64 // times that one was shown which is unknown, expired or revoked
	Denied   int64 // requests that have ended as unauthorized
}

// Count takes a pinned state. It may block.
func (all *Tokens) Count(state *journal.State) (Counts, error) {
	s, err := storedIn(state)
	if err != nil {
		return Counts{}, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	return Counts{
		Stored: s.rows.Len(), Requests: len(all.calls), Rejected: all.rejected.Load(), Denied: all.denied.Load(),
	}, nil
}
