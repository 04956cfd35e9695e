package cluster_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

// slowCopying is a network that loses every request for a file until it is told not to.
type slowCopying struct {
	*rig
	fetches atomic.Bool
}

func (s *slowCopying) Send(address string, e *peerpb.Envelope) {
	if e.GetFetch() == nil || s.fetches.Load() {
		s.rig.Send(address, e)
	}
}

// joinWarnings counts those that say why a node has not joined.
type joinWarnings struct {
	slog.Handler
	count atomic.Int64
}

func (*joinWarnings) Enabled(context.Context, slog.Level) bool { return true }

func (w *joinWarnings) Handle(_ context.Context, record slog.Record) error {
	if strings.Contains(record.Message, "cannot join") {
		w.count.Add(1)
	}
	return nil
}

func TestACallAtAJoinerWaitsOnlyWhileThatIsCopying(t *testing.T) {
	inBubble(t, func(r *rig) {
		network, warnings := &slowCopying{rig: r}, &joinWarnings{Handler: slog.DiscardHandler}
		runtime := actors.Runtime{System: r.system, Clock: actors.WallClock{}, Logger: slog.New(warnings)}
		node := must(cluster.Start(r.open("b"), cluster.Config{
			Runtime: runtime, Network: network, Address: "b", Join: []string{"a"},
			Random: rand.Uint64, Tuning: r.tuning,
			Store: func() actors.Config {
				return actors.Config{Runtime: runtime, Epoch: rand.Uint64(), Tuning: actors.DefaultTuning()}
			},
		}))
		r.mu.Lock()
		r.nodes["b"] = node
		r.mu.Unlock()
		host := cluster.NewHost(node, link.ClientOptions{Patience: 10 * time.Second, Expected: node.IsCopying})
		defer host.Close()
		list := func() error {
			_, err := blocking.Ask[messages.Listed](r.Context(), host, new(messages.List))
			return err
		}
		if err := list(); err == nil || !strings.Contains(err.Error(), "no leader answers") {
			r.Fatalf("with no cluster to join, a call gave %v", err)
		}
		if n := warnings.count.Load(); n != 1 {
			r.Fatalf("it has warned %d times", n)
		}

		r.start("a")
		r.await("the copying", node.IsCopying)
		answer := make(chan error, 1)
		go func() { answer <- list() }()
		time.Sleep(25 * time.Second)
		synctest.Wait()
		network.fetches.Store(true)
		if err := <-answer; err != nil {
			r.Fatal(err)
		}
	})
}
