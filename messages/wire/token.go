package wire

import (
	"cmp"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// encodeTokenRequest encodes the requests that manage scoped tokens.
func (x *Request) encodeTokenRequest(request messages.Request) error {
	switch r := request.(type) {
	case *messages.CreateToken:
		token, err := encodeScope(r.Scope)
		token.LifetimeNanoseconds, token.Hash = int64(r.Lifetime), slices.Clone(r.Hash[:])
		x.Kind, x.Details.Name, x.Details.Token = Request_CREATE_TOKEN, r.Name, token
		return err
	case *messages.RevokeToken:
		x.Kind, x.Details.Name = Request_REVOKE_TOKEN, r.Name
	case *messages.ListTokens:
		x.Kind = Request_LIST_TOKENS
	default:
		return messages.ErrUnsupported.Errorf("a store does not take a %T", request)
	}
	return nil
}

// tokenRequest decodes what encodeTokenRequest encodes, and returns nil for a request of any other kind.
func (r *reader) tokenRequest(x *Request) messages.Request {
	name, token := x.GetDetails().GetName(), x.GetDetails().GetToken()
	switch x.GetKind() {
	case Request_CREATE_TOKEN:
		create := &messages.CreateToken{
			Name: name, Scope: r.scope(token), Lifetime: time.Duration(token.GetLifetimeNanoseconds()),
		}
		copy(create.Hash[:], token.GetHash())
		return create
	case Request_REVOKE_TOKEN:
		return &messages.RevokeToken{Name: name}
	case Request_LIST_TOKENS:
		return &messages.ListTokens{}
	}
	return nil
}

func encodeScope(scope messages.Scope) (_ *Token, failure error) {
	token := &Token{Read: slices.Clone(scope.Read), Write: slices.Clone(scope.Write)}
	for _, key := range scope.Keys {
		values, err := encodeValues(key)
		token.Keys, failure = append(token.Keys, &List{Values: values}), cmp.Or(failure, err)
	}
	return token, failure
}

func (r *reader) scope(x *Token) messages.Scope {
	keys := mapped(x.GetKeys(), func(key *List) messages.Key { return r.values(key.GetValues()) })
	return messages.Scope{Read: x.GetRead(), Write: x.GetWrite(), Keys: keys}
}

func encodeToken(t messages.Token) *Token {
	token, _ := encodeScope(t.Scope) // its values are literals, which always encode
	token.Name, token.Created, token.Expires = t.Name, encodeTime(t.Created), encodeTime(t.Expires)
	return token
}

func decodeTokens(x *Tokens) (messages.Reply, error) {
	var r reader
	tokens := mapped(x.GetTokens(), func(t *Token) messages.Token {
		return messages.Token{
			Name: t.GetName(), Scope: r.scope(t),
			Created: decodeTime(t.GetCreated()), Expires: decodeTime(t.GetExpires()),
		}
	})
	return &messages.Tokens{Tokens: tokens}, r.err
}
