package provider_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/provider"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

func TestAProviderWorksThroughAConnection(t *testing.T) {
	db, local := open(t, 2)
	handler := must(web.NewHandler(db, web.WithAnonymous(web.ReadWrite)))
	defer func() { _ = handler.Shutdown(context.Background()) }()
	server := httptest.NewServer(handler)
	defer server.Close()
	client := must(leat.Dial(t.Context(), server.URL))
	defer client.Close()
	connected := must(provider.New(t.Context(), client, "diaries", 2))

	live(db.ActorSystem().Root, local, "ada", "abc")
	live(client.ActorSystem().Root, connected, "ada", "de")
	if got := live(db.ActorSystem().Root, local, "ada", ""); got != "abcde" {
		t.Errorf("the actor has %q", got)
	}
}

// elsewhere has a store's methods, and the PID of something else.
type elsewhere struct{ *leat.DB }

func (e elsewhere) PID() *actor.PID { return e.ActorSystem().NewLocalPID("nobody") }

func TestWhatIsNotAStoreIsRefused(t *testing.T) {
	db, _ := open(t, 1)
	for store, want := range map[provider.Store]error{
		nil:             leat.ErrInvalid,
		(*leat.DB)(nil): leat.ErrInvalid,
		elsewhere{db}:   leat.ErrUnsupported,
	} {
		if _, err := provider.New(t.Context(), store, "diaries", 1); !errors.Is(err, want) {
			t.Errorf("%T: got %v, want %v", store, err, want)
		}
	}
}

func TestOthersCannotWriteToAProvidersStream(t *testing.T) {
	db, _ := open(t, 1)
	row := messages.JSON([]byte(`{"actor": "ada", "event_index": 0, "type": "", "protobuf": ""}`))
	_, err := db.Append(t.Context(), "diaries", row)
	if !errors.Is(err, leat.ErrInvalid) || !strings.Contains(err.Error(), "persistent actors") {
		t.Errorf("got %v, want a refusal that names the owner", err)
	}
}
