package grain

import (
	"context"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

// lookupPause is the wait between two attempts to find a grain.
const lookupPause = 20 * time.Millisecond

// Grains is the entities of one behavior, wherever the cluster has placed them. Its methods are safe for any goroutine.
// They block until their context ends, or for the cluster's RequestTimeoutTime, at most.
type Grains[S, C any] struct {
	member   *cluster.Cluster
	kind     string
	local    *entity.Entities[S, C]
	refusals []error
}

// Register adds a kind to a member that has yet to be started. The member's grains of that kind are served by local,
// whose Behavior lists every type of command in Commands.
//
// An error of Decide reaches the caller as its text. If it matches one of refusals, it still does there.
func Register[S, C any](
	member *cluster.Cluster, kind string, local *entity.Entities[S, C], refusals ...error,
) *Grains[S, C] {
	g := &Grains[S, C]{member: member, kind: kind, local: local, refusals: slices.Clone(refusals)}
	member.Config.Kinds[kind] = cluster.NewKind(kind, actor.PropsFromFunc(g.receive))
	return g
}

// Do is [entity.Entities.Do] at the key's grain. The error is [messages.ErrUnavailable] if the grain was not reached,
// and [messages.ErrOutcomeUnknown] if it did not answer. Do never repeats a command that may have arrived. To do that
// yourself, name it with [entity.Once] from the first try.
func (g *Grains[S, C]) Do(ctx context.Context, key string, command C, with ...entity.Option) (none S, _ error) {
	encoded, err := g.local.Encode(key, command, with...)
	if err != nil {
		return none, err
	}
	return g.ask(ctx, key, wrapperspb.Bytes(encoded), messages.ErrOutcomeUnknown)
}

// Read is [entity.Entities.Read] at the key's grain. If that gives no answer, the error is [messages.ErrUnavailable].
func (g *Grains[S, C]) Read(ctx context.Context, key string) (none S, _ error) {
	if key == "" || !utf8.ValidString(key) {
		return none, messages.ErrInvalid.Errorf("the key %q is empty, or is not valid UTF-8", key)
	}
	return g.ask(ctx, key, &emptypb.Empty{}, messages.ErrUnavailable)
}

// ask does without the cluster's own Request, which takes no context, and does not say whether a request that failed
// may have arrived. unanswered is the code for one that may have.
func (g *Grains[S, C]) ask(
	ctx context.Context, key string, request proto.Message, unanswered messages.Code,
) (none S, _ error) {
	timeout := g.member.Config.RequestTimeoutTime
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ; ctx.Err() == nil; pause(ctx) {
		pid := g.find(ctx, key)
		if pid == nil {
			continue
		}
		response, err := await(ctx, g.member.ActorSystem.Root.RequestFuture(pid, request, timeout).Result)
		var r reply[S]
		if err == nil {
			r, err = decodeReply[S](response)
		}
		if err == nil {
			return r.result(g.refusals)
		}
		g.member.PidCache.RemoveByValue(key, g.kind, pid)
		if !errors.Is(err, actor.ErrDeadLetter) { // A dead letter was not delivered, so it can be sent again.
			return none, unanswered.Errorf("the grain of %q at %s gave no answer: %w", key, pid.Address, err)
		}
	}
	return none, messages.ErrUnavailable.Errorf("the %q grain of %q was not reached: %w", g.kind, key, ctx.Err())
}

// find returns a key's grain, which the cluster activates if need be, or nil.
func (g *Grains[S, C]) find(ctx context.Context, key string) *actor.PID {
	if pid, cached := g.member.PidCache.Get(key, g.kind); cached {
		return pid
	}
	pid, err := await(ctx, func() (*actor.PID, error) { return g.member.Get(key, g.kind), nil })
	if err != nil || pid == nil {
		return nil
	}
	g.member.PidCache.Set(key, g.kind, pid)
	return pid
}

// await returns what a call does, unless the context ends first. The call must have a time limit of its own.
func await[T any](ctx context.Context, call func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func pause(ctx context.Context) {
	select {
	case <-time.After(lookupPause):
	case <-ctx.Done():
	}
}
