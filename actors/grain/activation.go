package grain

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// idleAfter is how long an unused activation lasts. The cluster would keep each for ever.
const idleAfter = time.Minute

// receive is a grain. It has no state: it hands each request to the member's entities. Requests and replies are
// Protobuf's own types, which Proto.Actor can send with nothing registered.
func (g *Grains[S, C]) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		ctx.SetReceiveTimeout(idleAfter)
	case *actor.ReceiveTimeout:
		ctx.Poison(ctx.Self())
	case *wrapperspb.BytesValue:
		g.answer(ctx, func() (S, error) { return g.local.DoEncoded(context.Background(), m.GetValue()) })
	case *emptypb.Empty:
		key := cluster.GetClusterIdentity(ctx).GetIdentity()
		g.answer(ctx, func() (S, error) { return g.local.Read(context.Background(), key) })
	}
}

// answer does not hold the grain up. So requests wait in the entity's queue, which has a limit, and not in the
// mailbox, which has none.
func (g *Grains[S, C]) answer(ctx actor.Context, serve func() (S, error)) {
	sender := ctx.Sender()
	go func() {
		state, err := serve()
		if sender != nil {
			g.member.ActorSystem.Root.Send(sender, encodeReply(state, err, g.refusals))
		}
	}()
}
