package link

import (
	"cmp"
	"strings"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// An origin travels in two places. A follower's hello says whom it relays for. And a request may say whom it is for,
// so that one client can serve many callers, each with its own access.

// narrow returns the origin of a request that names one, on a connection that has another.
func narrow(connection call.Origin, named *wire.Origin) (call.Origin, error) {
	if named == nil {
		return connection, nil
	}
	if connection.Access != call.Owner || connection.Scope != nil {
		return connection, messages.ErrUnauthorized.Errorf("only the store's owner may send a request for another")
	}
	origin := decodeOrigin(named, connection.Peer)
	origin.AtFollower = connection.AtFollower
	return origin, nil
}

// narrowing returns what a request must say of its origin, which is nil if that limits nothing.
func narrowing(origin *call.Origin) *wire.Origin {
	if origin.Access == call.Owner && origin.Scope == nil && origin.Peer == "" {
		return nil
	}
	return encodeOrigin(origin)
}

func encodeOrigin(origin *call.Origin) *wire.Origin {
	x := &wire.Origin{Access: uint32(origin.Access), Peer: strings.ToValidUTF8(origin.Peer, "?")}
	scope := origin.Scope
	if scope == nil {
		return x
	}
	x.Scope = &wire.Scope{Token: scope.Token, Seq: scope.Seq}
	if !scope.Expires.IsZero() {
		x.Scope.Expires = new(scope.Expires.UnixMicro())
	}
	for _, g := range scope.Grants {
		grant := &wire.Grant{Generation: g.Generation, Read: g.Read, Write: g.Write, KeyColumns: g.KeyColumns}
		for _, key := range g.Keys {
			grant.Keys = append(grant.Keys, &wire.Grant_Key{Values: key})
		}
		x.Scope.Grants = append(x.Scope.Grants, grant)
	}
	return x
}

// decodeOrigin gives the origin peer if it names none. An access that this version does not know allows nothing.
func decodeOrigin(x *wire.Origin, peer string) call.Origin {
	origin := call.Origin{Peer: cmp.Or(x.GetPeer(), peer)}
	if x.GetAccess() <= uint32(call.Owner) {
		origin.Access = call.Access(x.GetAccess())
	}
	scope := x.GetScope()
	if scope == nil {
		return origin
	}
	origin.Scope = &journal.Scope{Token: scope.Token, Seq: scope.Seq}
	if scope.Expires != nil {
		origin.Scope.Expires = time.UnixMicro(*scope.Expires)
	}
	for _, g := range scope.Grants {
		grant := catalog.Grant{Generation: g.Generation, Read: g.Read, Write: g.Write, KeyColumns: g.KeyColumns}
		for _, key := range g.Keys {
			grant.Keys = append(grant.Keys, key.Values)
		}
		origin.Scope.Grants = append(origin.Scope.Grants, grant)
	}
	return origin
}
