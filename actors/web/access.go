package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// Access is what a client may do. Each includes those before it.
type Access uint8

// The accesses.
const (
	NoAccess  Access = iota // the console's files and /healthz
	ReadOnly                // describe, follow, query, and read metrics
	ReadWrite               // write rows, and create, alter and drop relations
	Owner                   // back up, which writes to the server's file system
)

func (a Access) inStore() call.Access {
	switch a {
	case Owner:
		return call.Owner
	case ReadWrite:
		return call.ReadWrite
	}
	return call.ReadOnly
}

// token is kept as a digest, so that comparing it shows neither its bytes nor its length.
type token struct {
	digest     [sha256.Size]byte
	access     Access
	wellFormed bool
	// accepted lasts until the handler no longer has the token.
	accepted context.Context
	withdraw context.CancelFunc
}

func newToken(text string, access Access) token {
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
	return token{digest: sha256.Sum256([]byte(text)), access: access, wellFormed: text != "" && !unprintable}
}

// keyring holds a handler's tokens, and decides what each request may do.
type keyring struct {
	tokens    []token
	anonymous token // stands for that of a request with none
}

func (k *keyring) all() []*token {
	all := []*token{&k.anonymous}
	for i := range k.tokens {
		all = append(all, &k.tokens[i])
	}
	return all
}

func newKeyring(s settings) (keyring, error) {
	k := keyring{tokens: s.tokens, anonymous: token{access: s.anonymous}}
	for i, t := range s.tokens {
		clashes := func(other token) bool { return other.digest == t.digest && other.access != t.access }
		switch {
		case !t.wellFormed:
			return k, messages.ErrInvalid.Errorf(
				"a token is empty, or has a space or a character that is not printable ASCII")
		case t.access == NoAccess || t.access > Owner:
			return k, messages.ErrInvalid.Errorf("a token's access must be ReadOnly, ReadWrite or Owner")
		case slices.ContainsFunc(s.tokens[:i], clashes):
			return k, messages.ErrInvalid.Errorf("one token is given two accesses: use another token for each")
		}
	}
	if s.anonymous > Owner {
		return k, messages.ErrInvalid.Errorf("the anonymous access must be NoAccess, ReadOnly, ReadWrite or Owner")
	}
	return k, nil
}

// authenticate finds what a request may do. A wrong token is refused even where none is needed.
func (x *exchange) authenticate() error {
	given := slices.Clone(x.query.values["access_token"])
	for _, header := range x.request.Header.Values("Authorization") {
		// Another scheme is meant for a proxy, or for the application that mounts the handler.
		if scheme, text, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
			given = append(given, strings.TrimSpace(text))
		}
	}
	found := &x.keyring.anonymous
	switch {
	case len(given) > 1:
		return messages.ErrInvalid.Errorf("the request has %d tokens: give one", len(given))
	case len(given) == 1:
		found = x.keyring.find(given[0])
	}
	if found == nil {
		return x.authenticateScoped(given[0])
	}
	x.access, x.accepted = found.access, found.accepted
	return nil
}

// find returns nil for a token that it lacks.
func (k keyring) find(text string) *token {
	// Every token is compared, in constant time, so that the time taken shows nothing about them.
	digest, found := sha256.Sum256([]byte(text)), -1
	for i, t := range k.tokens {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], t.digest[:]), i, found)
	}
	if found < 0 {
		return nil
	}
	return &k.tokens[found]
}

// authenticateScoped opens the routes to one of the store's own tokens. It is the store that holds it to its scope.
func (x *exchange) authenticateScoped(text string) (err error) {
	if x.scope, err = x.store.Authenticate(x.request.Context(), text); err != nil {
		return err
	}
	if x.scope == nil {
		return withStatus(http.StatusUnauthorized, messages.ErrUnauthorized.Errorf(
			"the token is not one of this server's, has expired, or was revoked"))
	}
	x.access = ReadOnly
	if slices.ContainsFunc(x.scope.Grants, func(g catalog.Grant) bool { return g.Write }) {
		x.access = ReadWrite
	}
	return nil
}

// hasToken reports whether a scope, or its absence, is that of the request's own token.
func (x *exchange) hasToken(scope *journal.Scope) bool {
	if scope == nil || x.scope == nil {
		return scope == x.scope
	}
	return scope.Seq == x.scope.Seq
}

// allows returns why an access is not enough, or nil.
func (k keyring) allows(has, needed Access) error {
	switch {
	case has >= needed:
		return nil
	case has != NoAccess:
		return messages.ErrUnauthorized.Errorf("this client may only read: writing needs a read-write token")
	case len(k.tokens) == 0:
		return withStatus(http.StatusUnauthorized, messages.ErrUnauthorized.Errorf(
			"this server admits nobody: its program must give the handler web.WithToken or web.WithAnonymous"))
	}
	return withStatus(http.StatusUnauthorized, messages.ErrUnauthorized.Errorf(
		"this server needs a token: send it as Authorization: Bearer TOKEN"))
}
