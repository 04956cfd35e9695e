package main

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/cluster/identitylookup/disthash"
	"github.com/asynkron/protoactor-go/remote"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/actors/grain"
	"github.com/leatdb/leat/messages"
)

// kind is the name of the accounts' grains.
const kind = "account"

type behavior = entity.Behavior[Account, Command, Changed]

// node is what each of the application's machines would run.
type node struct {
	db       *leat.DB
	member   *cluster.Cluster
	accounts *grain.Grains[Account, Command]
	stop     func() // may be called again
}

// openNode returns a node whose member has yet to be started.
func openNode(ctx context.Context, dir string, peers leat.Cluster, members *roster, accounts behavior) (*node, error) {
	db, err := leat.Open(ctx, dir, leat.WithCluster(peers))
	if err != nil {
		return nil, err
	}
	local, err := entity.Start(ctx, db, accounts)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	member := newMember(members)
	grains := grain.Register(member, kind, local, errOverdrawn)

	return &node{db: db, member: member, accounts: grains, stop: sync.OnceFunc(func() {
		member.Shutdown(false) // as in a crash, it hands nothing over, and commands in progress get no answer
		db.Close()
		local.Stop()
		members.remove(member)
	})}, nil
}

// newMember gives the member an actor system of its own. Proto.Actor's remoting checks nobody, and can reach every
// actor in its system, so the store is best kept out of that.
func newMember(provider cluster.ClusterProvider) *cluster.Cluster {
	silent := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	config := cluster.Configure("bank", provider, disthash.New(), remote.Configure("127.0.0.1", 0),
		cluster.WithRequestTimeout(time.Second))
	return cluster.New(actor.NewActorSystem(actor.WithLoggerFactory(silent)), config)
}

// do sends a command until it has an answer. Its name makes that safe.
func (n *node) do(ctx context.Context, key string, command Command, name string) (Account, error) {
	return untilAnswered(ctx, func() (Account, error) { return n.accounts.Do(ctx, key, command, entity.Once(name)) })
}

func (n *node) read(ctx context.Context, key string) (Account, error) {
	return untilAnswered(ctx, func() (Account, error) { return n.accounts.Read(ctx, key) })
}

func untilAnswered(ctx context.Context, ask func() (Account, error)) (Account, error) {
	for {
		account, err := ask()
		unanswered := errors.Is(err, messages.ErrOutcomeUnknown) || errors.Is(err, messages.ErrUnavailable)
		if !unanswered || ctx.Err() != nil {
			return account, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// events returns an account's history.
func (n *node) events(ctx context.Context, key string) ([]entity.Record, error) {
	rows, err := n.db.Scan(ctx, accounts.Stream, leat.Key(key))
	if err != nil {
		return nil, err
	}
	return leat.Collect[entity.Record](rows)
}

// has reports whether the node finds an account's grain on itself.
func (n *node) has(key string) bool {
	return n.member.Get(key, kind).GetAddress() == n.member.ActorSystem.Address()
}

// anAccount returns a key whose grain is on the node.
func (n *node) anAccount() string {
	for i := 1; ; i++ {
		if key := "account " + strconv.Itoa(i); n.has(key) {
			return key
		}
	}
}
