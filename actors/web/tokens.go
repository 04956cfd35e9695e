package web

import (
	"net/http"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/selector"
)

// tokenBody asks for a scoped token.
type tokenBody struct {
	Name    string   `json:"name"`
	Read    []string `json:"read"`
	Write   []string `json:"write"`
	Keys    []string `json:"keys"`
	Expires *string  `json:"expires"`
}

func (x *exchange) createToken() error {
	if x.scope != nil {
		return call.ErrScoped
	}
	text, err := x.body()
	if err != nil {
		return err
	}
	const shape = `a body such as {"name":"ann","read":["orders"],"keys":["ann"],"expires":"24h"}`
	body, err := decode[tokenBody](text, shape)
	x.release(text)
	if err != nil {
		return err
	}
	request := &messages.CreateToken{Name: body.Name, Scope: messages.Scope{Read: body.Read, Write: body.Write}}
	if body.Expires != nil {
		request.Lifetime, err = time.ParseDuration(*body.Expires)
		if err != nil || request.Lifetime <= 0 {
			return messages.ErrInvalid.Errorf(`"expires" takes a duration above zero, such as "24h"`)
		}
	}
	if body.Keys != nil && len(body.Keys) == 0 { // a list that came out empty must not grant every key
		return messages.ErrInvalid.Errorf(`"keys" is empty: give a key, or leave it out for all of them`)
	}
	if request.Keys, err = selector.ScopeKeys(request.Scope, body.Keys, x.describe); err != nil {
		return err
	}
	token := request.Generate()
	if _, err := blocking.Ask[messages.Done](x.lasting, x.store, request); err != nil {
		return explain(x.lasting, err)
	}
	answer(x, http.StatusOK, map[string]string{"token": token})
	return nil
}

func (x *exchange) listTokens() error {
	listed, err := blocking.Ask[messages.Tokens](x.lasting, x.store, &messages.ListTokens{})
	if err != nil {
		return explain(x.lasting, err)
	}
	answer(x, http.StatusOK, map[string][]messages.Token{"tokens": append([]messages.Token{}, listed.Tokens...)})
	return nil
}

func (x *exchange) revokeToken() error {
	type named struct {
		Name string `json:"name"`
	}
	return tell(x, `a body such as {"name":"ann"}`, func(body named) (messages.Request, error) {
		return &messages.RevokeToken{Name: body.Name}, nil
	})
}
