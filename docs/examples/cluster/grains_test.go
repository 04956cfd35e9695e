package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

// watcher is told of each call of Decide, and can hold it up.
type watcher struct {
	mu     sync.Mutex
	decide func(node int)
}

func (w *watcher) set(decide func(node int)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.decide = decide
}

func (w *watcher) accountsOf(node int) behavior {
	watched := accounts
	watched.Decide = func(a Account, c Command) ([]Changed, error) {
		w.mu.Lock()
		decide := w.decide
		w.mu.Unlock()
		if decide != nil {
			decide(node)
		}
		return accounts.Decide(a, c)
	}
	return watched
}

type fixture struct {
	watcher
	ctx   context.Context
	nodes bank
}

// The cases share their nodes, since Proto.Actor takes a second to start a member.
func TestGrains(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	f := &fixture{ctx: ctx}
	var err error
	if f.nodes, err = startBank(ctx, t.TempDir(), f.accountsOf(0), f.accountsOf(1), f.accountsOf(2)); err != nil {
		t.Fatal(err)
	}
	defer f.nodes.stop()

	t.Run("commands from every node reach one activation", f.oneActivation)
	t.Run("errors keep their codes and refusals", f.errorsCross)
	t.Run("a stopped grain is activated again", f.activatedAgain)

	// Each member now takes itself for the whole cluster, and so activates every grain. The store is still one.
	for _, n := range f.nodes {
		announce(n.member)
	}
	t.Run("two activations cannot spend the same money", f.spentOnce)
	t.Run("a command sent to two activations is stored once", f.storedOnce)
	t.Run("a held command that was retried elsewhere stores nothing", f.heldAndRetried)

	t.Run("a member whose store is closed is unavailable", f.closedStore)
}

func (f *fixture) mustDo(t *testing.T, n *node, key string, command Command, name string) {
	t.Helper()
	if _, err := n.do(f.ctx, key, command, name); err != nil {
		t.Fatal(err)
	}
}

// wantHistory checks an account's events and balance on every node.
func (f *fixture) wantHistory(t *testing.T, key string, changes ...int64) {
	t.Helper()
	var want []string
	var balance int64
	for i, cents := range changes {
		want = append(want, fmt.Sprintf(`%d {"Cents":%d}`, i+1, cents))
		balance += cents
	}
	for i, n := range f.nodes {
		// The read comes first, since it waits for the commands that the entity holds.
		if account, err := n.read(f.ctx, key); err != nil || account.Cents != balance {
			t.Errorf("node %d has the balance %d and the error %v, want %d", i, account.Cents, err, balance)
		}
		events, err := n.events(f.ctx, key)
		var got []string
		for _, e := range events {
			got = append(got, fmt.Sprintf("%d %s", e.Number, e.Payload))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("node %d has the events %v and the error %v, want %v", i, got, err, want)
		}
	}
}

func (f *fixture) oneActivation(t *testing.T) {
	defer f.set(nil)
	for home, owner := range f.nodes {
		f.set(func(node int) {
			if node != home {
				t.Errorf("node %d decided for a grain on node %d", node, home)
			}
		})
		key := owner.anAccount()
		for i, n := range f.nodes {
			f.mustDo(t, n, key, Deposit{1}, fmt.Sprint(i))
		}
		f.wantHistory(t, key, 1, 1, 1)
	}
}

type unlisted struct{ Deposit }

func (f *fixture) errorsCross(t *testing.T) {
	f.mustDo(t, f.nodes[0], "ada", Deposit{1}, "first")
	for _, n := range f.nodes {
		for _, c := range []struct {
			key, name string
			command   Command
			want      error
		}{
			{"ada", "second", Withdraw{2}, errOverdrawn},
			{"ada", "first", Deposit{2}, messages.ErrConflict},
			{"ada", "second", unlisted{}, messages.ErrInvalid},
			{"\xff", "second", Deposit{1}, messages.ErrInvalid},
		} {
			if _, err := n.do(f.ctx, c.key, c.command, c.name); !errors.Is(err, c.want) {
				t.Errorf("%+v gave the error %v", c, err)
			}
		}
		if _, err := n.read(f.ctx, "\xff"); !errors.Is(err, messages.ErrInvalid) {
			t.Errorf("a read of a key that is not UTF-8 gave the error %v", err)
		}
	}
	f.wantHistory(t, "ada", 1)
}

func (f *fixture) activatedAgain(t *testing.T) {
	f.mustDo(t, f.nodes[0], "bob", Deposit{1}, "first")
	f.wantHistory(t, "bob", 1) // Every node now remembers where the grain is.
	home := f.nodes[slices.IndexFunc(f.nodes, func(n *node) bool { return n.has("bob") })].member
	if err := home.ActorSystem.Root.StopFuture(home.Get("bob", kind)).Wait(); err != nil {
		t.Fatal(err)
	}
	f.wantHistory(t, "bob", 1)
}

// race sends a command from each of two nodes, and lets neither be stored until both are being decided.
func (f *fixture) race(t *testing.T, key string, command Command, names [2]string) (errs [2]error) {
	var deciding [2]chan struct{}
	var once [2]sync.Once
	for i := range deciding {
		deciding[i] = make(chan struct{})
	}
	f.set(func(node int) {
		once[node].Do(func() { close(deciding[node]) })
		select {
		case <-deciding[1-node]:
		case <-f.ctx.Done():
			t.Error("only one activation decided")
		}
	})
	defer f.set(nil)
	var senders sync.WaitGroup
	for i, name := range names {
		senders.Go(func() { _, errs[i] = f.nodes[i].do(f.ctx, key, command, name) })
	}
	senders.Wait()
	for i := range once {
		once[i].Do(func() { t.Errorf("node %d did not decide", i) })
	}
	return errs
}

func (f *fixture) spentOnce(t *testing.T) {
	f.mustDo(t, f.nodes[0], "cy", Deposit{100}, "pay")
	f.wantHistory(t, "cy", 100) // Both activations now know of the money.
	errs := f.race(t, "cy", Withdraw{70}, [2]string{"rent", "car"})
	if !slices.Contains(errs[:], nil) || !errors.Is(errors.Join(errs[:]...), errOverdrawn) {
		t.Errorf("got the errors %v, want one withdrawal to be made and one refused", errs)
	}
	f.wantHistory(t, "cy", 100, -70)
}

func (f *fixture) storedOnce(t *testing.T) {
	if errs := f.race(t, "di", Deposit{5}, [2]string{"gift", "gift"}); errs != [2]error{} {
		t.Errorf("got the errors %v, want none", errs)
	}
	f.wantHistory(t, "di", 5)
}

func (f *fixture) heldAndRetried(t *testing.T) {
	f.wantHistory(t, "eve") // Each node now has its grain.
	impatient, giveUp := context.WithCancel(f.ctx)
	defer giveUp()
	held, release := context.WithCancel(f.ctx)
	defer release()
	f.set(func(node int) {
		if node == 0 {
			giveUp()
			<-held.Done()
		}
	})
	defer f.set(nil)

	_, err := f.nodes[0].accounts.Do(impatient, "eve", Deposit{5}, entity.Once("gift"))
	if !errors.Is(err, messages.ErrOutcomeUnknown) {
		t.Fatalf("got the error %v, want outcome_unknown", err)
	}
	<-impatient.Done()
	f.mustDo(t, f.nodes[1], "eve", Deposit{5}, "gift")
	release()
	f.wantHistory(t, "eve", 5)
}

func (f *fixture) closedStore(t *testing.T) {
	n := f.nodes[0]
	if err := n.db.Close(); err != nil {
		t.Fatal(err)
	}
	_, err := n.accounts.Read(f.ctx, "eve")
	if !errors.Is(err, messages.ErrUnavailable) || errors.Is(err, messages.ErrClosed) {
		t.Errorf("got the error %v, want unavailable", err)
	}
}
