package leat

import (
	"context"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

type (
	// Scope is what a token may reach: see [DB.CreateToken].
	Scope = messages.Scope
	// Token describes a scoped token.
	Token = messages.Token
)

// CreateToken returns a token with which a client of the store's server reaches only a scope. The store keeps
// only its hash, so it cannot be had again. It expires after lifetime or, if that is 0, never.
func (db *DB) CreateToken(ctx context.Context, name string, scope Scope, lifetime time.Duration) (string, error) {
	request := &messages.CreateToken{Name: name, Scope: scope, Lifetime: lifetime}
	token := request.Generate()
	if _, err := blocking.Ask[messages.Done](ctx, db.to, request); err != nil {
		return "", err
	}
	return token, nil
}

// Tokens describes the scoped tokens that have not expired, by name.
func (db *DB) Tokens(ctx context.Context) ([]Token, error) {
	reply, err := blocking.Ask[messages.Tokens](ctx, db.to, &messages.ListTokens{})
	return reply.Tokens, err
}

// RevokeToken removes a scoped token, and ends all that its bearers have open.
func (db *DB) RevokeToken(ctx context.Context, name string) error {
	_, err := blocking.Ask[messages.Done](ctx, db.to, &messages.RevokeToken{Name: name})
	return err
}
