package remote_test

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/remote"
	"github.com/leatdb/leat/messages"
)

func subscribeTo(id uint64, account string) *messages.Subscribe {
	return &messages.Subscribe{
		ID: id, Relation: ledger, From: messages.Start{Beginning: true},
		Selection: messages.Selection{Keys: []messages.Key{{account}}},
	}
}

// largeRows weigh 24 MiB, of which the account "a" has half.
func largeRows() (all, ofA []entry) {
	for i := range int64(384) {
		all = append(all, entry{"ab"[i%2 : i%2+1], i, strings.Repeat(fmt.Sprintf("%08d", i), 8<<10)})
		if i%2 == 0 {
			ofA = append(ofA, all[i])
		}
	}
	return all, ofA
}

func TestAnActorOnAnotherNodeUsesTheUsualMessages(t *testing.T) {
	ways := map[string]func(*testing.T) (node *actor.ActorSystem, address string){
		"a listener": func(t *testing.T) (*actor.ActorSystem, string) {
			return ordinaryNode(t), listen(t, openLedger(t), anyPort).Addr().String()
		},
		"a listener with mutual TLS": func(t *testing.T) (*actor.ActorSystem, string) {
			secure := remote.WithMutualTLS(selfSigned(t, "127.0.0.1"))
			return startedNode(t, secure), listen(t, openLedger(t), anyPort, secure).Addr().String()
		},
		"the application's remote": func(t *testing.T) (*actor.ActorSystem, string) {
			home, node := startedNode(t), startedNode(t)
			gateway := need(remote.Attach(openLedger(t, leat.WithActorSystem(home))))(t)
			t.Cleanup(func() { _ = gateway.Shutdown(bounded(t)) })
			return node, home.Address()
		},
	}
	for name, serve := range ways {
		t.Run(name, func(t *testing.T) {
			node, address := serve(t)
			c := spawnClient(t, connect(t, node, address))
			c.request(subscribeTo(1, "a"))

			all, ofA := largeRows()
			if receipt := c.write(2, all...); receipt.First != 1 || receipt.Last != uint64(len(all)) {
				t.Fatalf("the receipt is %+v", receipt)
			}
			if got := c.delivered(1, len(ofA)); !slices.Equal(got, ofA) {
				t.Errorf("the subscriber got %d rows, which are not the %d of its key", len(got), len(ofA))
			}
			if got := c.result(&messages.Scan{ID: 3, Relation: ledger}); !slices.Equal(got, all) {
				t.Errorf("a scan gave %d rows, which are not the %d written", len(got), len(all))
			}
			if !hasSQL {
				return
			}
			const sql = "SELECT * FROM ledger WHERE account = ? ORDER BY number"
			query := &messages.Query{ID: 4, SQL: sql, Params: []any{"a"}}
			if got := c.result(query); !slices.Equal(got, ofA) {
				t.Errorf("the query gave %d rows, which are not the %d of its key", len(got), len(ofA))
			}
		})
	}
}

func TestAnActorCarriesOnAfterTheListenerRestarts(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *actor.ActorSystem{
		"an ordinary node": ordinaryNode,
		"a started node":   func(t *testing.T) *actor.ActorSystem { return startedNode(t) },
	} {
		t.Run(name, func(t *testing.T) {
			node, db := start(t), openLedger(t)
			first := listen(t, db, anyPort)
			address := first.Addr().String()
			c := spawnClient(t, connect(t, node, address))
			want := []entry{
				{"a", 1, "before"}, {"a", 2, "written locally"}, {"a", 3, "sent to nobody"}, {"a", 4, "after"},
			}
			c.request(subscribeTo(1, "a"))
			c.write(2, want[0])
			got := c.delivered(1, 1)

			if err := first.Shutdown(bounded(t)); err != nil {
				t.Fatal(err)
			}
			need(db.Append(t.Context(), ledger.Name, messages.Structs(want[1:2])))(t)
			c.request(&messages.Append{ID: 3, Relation: ledger, Rows: messages.Structs(want[2:3])})
			listen(t, db, address)
			c.reply(3)

			if receipt := c.write(4, want[3]); receipt.Last != 4 {
				t.Errorf("the last row is number %d", receipt.Last)
			}
			got = append(got, c.delivered(1, 3)...)
			if !slices.Equal(got, want) {
				t.Errorf("the subscriber got %v", got)
			}
		})
	}
}

func TestConnectMovesToTheNextOfItsAddresses(t *testing.T) {
	node, db := startedNode(t), openLedger(t)
	first, second := listen(t, db, anyPort), listen(t, db, anyPort)
	client := connect(t, node, first.Addr().String()+","+second.Addr().String())
	appendOne(t, client)
	if err := first.Shutdown(bounded(t)); err != nil {
		t.Fatal(err)
	}
	if receipt := appendOne(t, client); receipt.Last != 2 {
		t.Errorf("the second row is number %d", receipt.Last)
	}
}

func TestPeersMayDoOnlyWhatTheirAccessAllows(t *testing.T) {
	node, db := startedNode(t), openLedger(t)
	for access, want := range map[remote.Access][2]error{
		remote.ReadOnly:  {leat.ErrUnauthorized, leat.ErrUnauthorized},
		remote.ReadWrite: {nil, leat.ErrUnauthorized},
		remote.Owner:     {nil, nil},
	} {
		peer := connect(t, node, listen(t, db, anyPort, remote.WithAccess(access)).Addr().String())
		need(peer.Describe(bounded(t), ledger.Name))(t)
		_, writing := peer.Append(bounded(t), ledger.Name, messages.Structs([]entry{{Account: "a"}}))
		_, copying := peer.Backup(bounded(t), filepath.Join(t.TempDir(), "copy"))
		if !errors.Is(writing, want[0]) || !errors.Is(copying, want[1]) {
			t.Errorf("with access %d an append gave %v, and a backup %v", access, writing, copying)
		}
	}
}

func TestAFailureToListenIsAnError(t *testing.T) {
	needFurtherNodes(t)
	node, db := startedNode(t), openLedger(t)
	taken := listen(t, db, anyPort).Addr().String()
	if _, err := remote.Listen(db, taken, remote.Insecure()); !errors.Is(err, leat.ErrUnavailable) {
		t.Errorf("Listen gave %v", err)
	}
	system := quietSystem()
	if _, err := remote.Start(system, taken, remote.Insecure()); !errors.Is(err, leat.ErrUnavailable) {
		t.Errorf("Start gave %v", err)
	}
	// The listener and the system still work after those failures.
	appendOne(t, connect(t, node, taken))
	t.Cleanup(need(remote.Start(system, anyPort, remote.Insecure()))(t).Close)
	appendOne(t, connect(t, system, taken))
}

func TestWhatCannotBeServedIsRefused(t *testing.T) {
	home := startedNode(t)
	db, lonely := openLedger(t, leat.WithActorSystem(home)), openLedger(t)
	connected := connect(t, home, listen(t, lonely, anyPort).Addr().String())
	certificate, _ := selfSigned(t, "127.0.0.1")
	gateway := need(remote.Attach(db))(t)
	failure := func(_ any, err error) error { return err }
	for _, c := range []struct {
		err  error
		code messages.Code
		says string
	}{
		// The port is invalid, so that nothing would listen even if the check let the address through.
		{failure(remote.Listen(db, "0.0.0.0:99999")), leat.ErrInvalid, "WithMutualTLS"},
		{failure(remote.Start(quietSystem(), ":99999")), leat.ErrInvalid, "WithMutualTLS"},
		{failure(remote.Listen(db, "7421")), leat.ErrInvalid, "host:port"},
		{failure(remote.Listen(db, anyPort, remote.WithMutualTLS(certificate, nil))), leat.ErrInvalid, "authorities"},
		{failure(remote.Listen(db, anyPort, remote.WithAccess(0))), leat.ErrInvalid, "access"},
		{failure(remote.Listen(db, anyPort, remote.WithMaxPeers(0))), leat.ErrInvalid, "at least 1"},
		{failure(remote.Listen(connected, anyPort, remote.Insecure())), leat.ErrInvalid, "leat.Open"},
		{failure(remote.Attach(nil)), leat.ErrInvalid, "leat.Open"},
		{failure(remote.Attach((*leat.DB)(nil))), leat.ErrInvalid, "leat.Open"},
		{failure(remote.Listen((*leat.DB)(nil), anyPort, remote.Insecure())), leat.ErrInvalid, "leat.Open"},
		{failure(remote.Attach(lonely)), leat.ErrInvalid, "no remote"},
		{failure(remote.Attach(db)), leat.ErrExists, "already"},
		{failure(remote.Start(home, anyPort, remote.Insecure())), leat.ErrExists, "remote already"},
	} {
		if !errors.Is(c.err, c.code) || !strings.Contains(c.err.Error(), c.says) {
			t.Errorf("got %v, want %s that says %q", c.err, c.code, c.says)
		}
	}
	for range 2 { // a gateway that was shut down leaves its name free
		if err := gateway.Shutdown(bounded(t)); err != nil {
			t.Fatal(err)
		}
		gateway = need(remote.Attach(db))(t)
	}
	_ = gateway.Shutdown(bounded(t))
}

func TestAShutdownFreesTheAddressHoweverSoonItComes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the listener has not begun to accept
	db, address := openLedger(t), anyPort
	var log strings.Builder
	logged := remote.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))
	for range 20 {
		l := need(remote.Listen(db, address, remote.Insecure(), logged))(t)
		address = l.Addr().String()
		if l.Shutdown(bounded(t)) != nil || log.Len() > 0 {
			t.Fatalf("the shutdown failed, or logged %q", log.String())
		}
	}
}
