package blocking

import "github.com/leatdb/leat/actors"

// Route holds the sender behind a store's PID. A *leat.DB embeds one, so that the engine's packages can make
// blocking calls on it without importing package leat, and without a method that users would see.
type Route struct{ to actors.Sender }

// RouteTo returns the route to a store, or to the client of one.
func RouteTo(to actors.Sender) Route { return Route{to} }

func (r Route) sender() actors.Sender { return r.to }

// SenderOf returns the sender of a value that embeds a [Route], or nil for any other value.
func SenderOf(store any) actors.Sender {
	if routed, ok := store.(interface{ sender() actors.Sender }); ok {
		return routed.sender()
	}
	return nil
}
