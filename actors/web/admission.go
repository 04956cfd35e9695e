package web

import (
	"context"
	"slices"

	"github.com/leatdb/leat/messages"
)

// admission says whom a handler admits. It is immutable, and each request uses the one that it began with.
type admission struct {
	keyring keyring
	sites   sites
}

var errWithdrawn = messages.ErrUnauthorized.Errorf("the server no longer accepts these credentials")

// Readmit replaces all that [WithToken], [WithAnonymous], [AllowOrigin] and [AllowHost] have given the handler, and
// ignores other options. The requests in progress end if their token is gone, or has another access.
// After an error nothing has changed.
func (h *Handler) Readmit(options ...Option) error {
	var s settings
	for _, option := range options {
		option(&s)
	}
	if h.commandToken != "" {
		WithToken(h.commandToken, Owner)(&s)
	}
	var next admission
	var err error
	if next.keyring, err = newKeyring(s); err != nil {
		return err
	}
	if next.sites, err = newSites(s); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var before []*token
	if current := h.admitting.Load(); current != nil {
		before = current.keyring.all()
	}
	for _, t := range next.keyring.all() {
		same := func(other *token) bool { return other.digest == t.digest && other.access == t.access }
		if i := slices.IndexFunc(before, same); i >= 0 {
			*t = *before[i]
		} else {
			t.accepted, t.withdraw = context.WithCancel(context.Background())
		}
	}
	h.admitting.Store(&next)
	for _, t := range before {
		if !slices.ContainsFunc(next.keyring.all(), func(kept *token) bool { return kept.accepted == t.accepted }) {
			t.withdraw()
		}
	}
	return nil
}
