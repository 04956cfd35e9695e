package link_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

// The times in these tests are those of a bubble's clock, and so are exact.

var blackHole = link.Route{Name: "silent", Dial: func(conn *link.Conn) { conn.Carry(func() {}) }}

func TestTheFirstConnectionTakesAnyRouteThatWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRig(t, link.ServerOptions{Confirm: atOnce}), time.Now()
		denied := link.Route{Dial: func(conn *link.Conn) { conn.Break(messages.ErrUnauthorized.Errorf("no")) }}
		client := newClient(t, link.ClientOptions{}, refusing("a", "down"), denied, blackHole, r.route(call.Owner))
		check(t, write(t.Context(), client, "a", "b"))
		check(t, <-client.Connected())
		if took := time.Since(began); took > 4*time.Second {
			t.Fatal("it took", took)
		}
	})
}

func TestAFirstConnectionOutlastsAnElectionButNotAnAbsentServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRig(t, link.ServerOptions{Confirm: atOnce}), time.Now()
		absent := link.Route{Dial: func(conn *link.Conn) { conn.Break(errors.New("nothing listens")) }}
		if err := <-newClient(t, link.ClientOptions{}, absent).Connected(); err == nil || time.Since(began) > 0 {
			t.Fatalf("after %v: %v", time.Since(began), err)
		}
		electing := link.Route{Dial: func(conn *link.Conn) {
			if time.Since(began) < 2*time.Second {
				refusing("", "the cluster is changing its leader").Dial(conn)
			} else {
				r.route(call.Owner).Dial(conn)
			}
		}}
		check(t, <-newClient(t, link.ClientOptions{}, absent, electing).Connected())
	})
}

func TestAFailureOfEveryRouteNamesEachCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(t, link.ClientOptions{}, refusing("a", "no majority"), refusing("b", "down"))
		for _, err := range []error{<-client.Connected(), write(t.Context(), client, "a", "b")} {
			if !errors.Is(err, messages.ErrUnavailable) || !strings.Contains(err.Error(), "a: no majority; b: down") {
				t.Error(err)
			}
		}
	})
}

func TestAClientStaysWithAQuietNodeAndLeavesABrokenOneAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, first := t.Context(), newRig(t, link.ServerOptions{Confirm: atOnce, Tuning: link.Tuning{Beat: time.Hour}})
		var dials atomic.Int64
		second := first.twin(link.ServerOptions{Confirm: atOnce}).route(call.Owner)
		counted := link.Route{Dial: func(conn *link.Conn) {
			dials.Add(1)
			second.Dial(conn)
		}}
		client, in := newClient(t, link.ClientOptions{}, first.route(call.Owner), counted), new(inbox)
		client.Send(ctx, &messages.Subscribe{Relation: notes}, in)
		check(t, write(ctx, client, "a", "before"))
		time.Sleep(time.Minute)
		if dials.Load() != 0 {
			t.Fatal("it left a node that answers when it is asked")
		}

		began := time.Now()
		first.server.Abort(errors.New("it has stepped down"))
		check(t, write(ctx, client, "b", "after"))
		if took := time.Since(began); took != 0 {
			t.Fatal("it paused for", took)
		}
		texts := in.settled()
		checkTexts(t, texts, "before", "after")
	})
}

func TestAClientIsBackSoonAfterAnElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const election = time.Second
		r, began := newRig(t, link.ServerOptions{Confirm: atOnce}), time.Now()
		elected := r.twin(link.ServerOptions{Confirm: atOnce})
		client := newClient(t, link.ClientOptions{}, r.route(call.Owner), link.Route{Dial: func(conn *link.Conn) {
			if time.Since(began) < election {
				conn.Break(errors.New("no leader"))
				return
			}
			elected.route(call.Owner).Dial(conn)
		}})
		check(t, <-client.Connected())
		r.server.Abort(errors.New("killed"))
		check(t, write(t.Context(), client, "a", "b"))
		if late := time.Since(began) - election; late > election/4 {
			t.Fatal("it was late by", late)
		}
	})
}

func TestAClientRefusesANodeWithAnotherStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, options := t.Context(), link.ServerOptions{Confirm: atOnce}
		first, wiped := newRig(t, options), newRig(t, options)
		third := first.twin(options)
		client := newClient(t, link.ClientOptions{},
			first.route(call.Owner), wiped.route(call.Owner), third.route(call.Owner))
		check(t, <-client.Connected())
		first.server.Abort(errors.New("killed"))
		check(t, write(ctx, client, "a", "kept"))
		checkTexts(t, scan(ctx, first.store), "kept")

		third.server.Abort(errors.New("killed"))
		synctest.Wait()
		err := write(ctx, client, "b", "refused")
		if !errors.Is(err, messages.ErrUnavailable) || !strings.Contains(err.Error(), "another store") {
			t.Fatal(err)
		}
		checkTexts(t, scan(ctx, wiped.store))
	})
}

func (r *rig) listen() *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ws, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: []string{link.Subprotocol}})
		if err == nil {
			link.ServeSocket(request.Context(), r.server, ws, call.Owner, "test")
		}
	}))
	r.Cleanup(server.Close)
	return server
}

func TestDialTakesAListOfURLs(t *testing.T) {
	ctx, leader := t.Context(), newRig(t, link.ServerOptions{Confirm: atOnce})
	follower := leader.twin(relayingTo(leader, atOnce))
	urls := follower.listen().URL + ", " + leader.listen().URL
	db, stale := must(leat.Dial(ctx, urls)), must(leat.Dial(ctx, urls, leat.WithStaleReads()))
	defer db.Close()
	defer stale.Close()
	must(db.Append(ctx, "notes", appending("a", "relayed").Rows))
	follower.server.Abort(errors.New("killed"))
	must(db.Append(ctx, "notes", appending("b", "direct").Rows))
	checkTexts(t, must(leat.Select[string](ctx, stale, "select text from notes order by topic")), "relayed", "direct")
	if _, err := stale.Append(ctx, "notes", appending("c", "stale").Rows); !errors.Is(err, leat.ErrUnsupported) {
		t.Error(err)
	}
	if _, err := leat.Dial(ctx, urls+","); !errors.Is(err, leat.ErrInvalid) {
		t.Error(err)
	}
}
