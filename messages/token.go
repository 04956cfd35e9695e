package messages

import (
	"time"

	"github.com/leatdb/leat/messages/bearer"
)

// Scope is what a token may reach. To its bearer, no other relation and no other key exists.
type Scope struct {
	// Read and Write name relations. A grant follows its relation through a renaming, and ends when that is dropped.
	// Write without Read allows only inserts. Write on a subscription lets the bearer hold it, or work for it.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// Keys, if there are some, limits the token to the rows with these routing keys, in each of the relations.
	Keys []Key `json:"keys,omitempty"`
}

// MaxScope is the most relations that a [Scope] may name, and the most keys that it may have.
const MaxScope = 256

// Token describes a scoped token. Its relations have their present names, and its keys' values are each a [Literal].
type Token struct {
	Name string `json:"name"`
	Scope
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"` // zero for never
}

// CreateToken stores a scoped token, and is answered by [Done]. The store is never told the token itself.
type CreateToken struct {
	ID uint64
	// Name is up to 128 ASCII letters, digits and characters of ._@:- and differs from that of every valid token.
	Name string
	Scope
	Lifetime time.Duration // by the store's clock, or 0 for ever
	Hash     [32]byte      // set by [CreateToken.Generate]
}

// Generate returns a new token for the request's Name, and sets Hash.
func (r *CreateToken) Generate() string {
	token := bearer.New(r.Name)
	r.Hash = bearer.Hash(token)
	return token
}

// RevokeToken removes a scoped token, and is answered by [Done]. Whatever its bearers have open
// ends with [ErrUnauthorized].
type RevokeToken struct {
	ID   uint64
	Name string
}

// ListTokens is answered by [Tokens].
type ListTokens struct {
	ID uint64
}

// Tokens ends a [ListTokens].
type Tokens struct {
	ID     uint64
	Tokens []Token // those that have not expired, by name
}

// RequestID returns ID.
func (r *CreateToken) RequestID() uint64 { return r.ID }
func (*CreateToken) request()            {}

// RequestID returns ID.
func (r *RevokeToken) RequestID() uint64 { return r.ID }
func (*RevokeToken) request()            {}

// RequestID returns ID.
func (r *ListTokens) RequestID() uint64 { return r.ID }
func (*ListTokens) request()            {}

// RequestID returns ID.
func (r *Tokens) RequestID() uint64 { return r.ID }
func (*Tokens) reply()              {}
