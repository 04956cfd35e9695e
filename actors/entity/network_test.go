package entity_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/web"
)

// serve returns the URL of a server of a store.
func serve(t *testing.T, db *leat.DB) string {
	handler := must(web.NewHandler(db, web.WithAnonymous(web.ReadWrite)))
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Cleanup(func() { _ = handler.Shutdown(t.Context()) })
	return server.URL
}

// clientsOf returns one from Dial and one from Connect.
func clientsOf(t *testing.T, db *leat.DB) []*leat.DB {
	// Connect takes the same path to a gateway in its own system as to one on another node.
	system := db.ActorSystem()
	gateway := link.NewServer(actors.At(system, db.PID()), link.ServerOptions{})
	must(link.SpawnGateway(system, gateway, call.ReadWrite))
	clients := []*leat.DB{
		must(leat.Dial(t.Context(), serve(t, db))),
		must(leat.Connect(t.Context(), system, system.Address())),
	}
	for _, client := range clients {
		t.Cleanup(func() { client.Close() })
	}
	return clients
}

// eachWay runs a test against a new store that is embedded, dialled and connected.
func eachWay(t *testing.T, test func(*testing.T, *leat.DB), options ...leat.Option) {
	t.Parallel()
	for i, way := range []string{"Dial", "Connect", "Open"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			db := open(t, t.TempDir(), options...)
			test(t, append(clientsOf(t, db), db)[i])
		})
	}
}

func TestEntitiesOfSeveralClientsShareOneAccount(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	clients := clientsOf(t, db)
	var depositors sync.WaitGroup
	for _, client := range clients {
		bank := start(t, client, snapshotting(7))
		deposit(t, bank, "ada", 1)
		depositors.Go(func() { deposit(t, bank, "ada", 24) })
	}
	depositors.Wait()
	for _, store := range append(clients, db) {
		bank := start(t, store, snapshotting(7))
		wantCents(t, bank, "ada", 50)
		depositNamed(t, bank, "bob", 66) // Only the first store's are new.
		_, err := bank.Do(t.Context(), "bob", Deposit{2}, entity.Once("0"))
		wantError(t, err, leat.ErrConflict, "another command")
		wantCents(t, bank, "bob", 66)
	}
}

func TestHTTPCannotAppendToEntitiesStream(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	start(t, db, accounts)
	url := serve(t, db) + "/v1/relations/accounts/rows"
	response, err := http.Post(url, "application/json", strings.NewReader(foreignEvent))
	must(0, err)
	defer response.Body.Close()
	body := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != http.StatusBadRequest || !strings.Contains(body, "SET OWNER NONE") {
		t.Fatalf("got %s: %s", response.Status, body)
	}
}
