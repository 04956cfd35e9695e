package link_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

func atEachNode(t *testing.T, test func(*testing.T, *rig)) {
	inBubble(t, "at the leader", func(t *testing.T) { test(t, newRig(t, link.ServerOptions{Confirm: atOnce})) })
	inBubble(t, "at a follower", func(t *testing.T) {
		leader := newRig(t, link.ServerOptions{Confirm: atOnce})
		test(t, leader.twin(relayingTo(leader, atOnce)))
	})
}

func (r *rig) scopeOf(name string, scope messages.Scope) *journal.Scope {
	create := &messages.CreateToken{Name: name, Scope: scope, Lifetime: time.Hour}
	token := create.Generate()
	must(call.Ask(r.Context(), r.store, create))
	return must(r.store.Authenticate(token))
}

func checkUnauthorized(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, messages.ErrUnauthorized) {
		t.Fatal("it is not unauthorized:", err)
	}
}

func TestARequestHasTheOriginOfItsContext(t *testing.T) {
	atEachNode(t, func(t *testing.T, r *rig) {
		ctx, client := t.Context(), r.connect(call.Owner)
		check(t, write(ctx, client, "theirs", "hidden"))
		checkUnauthorized(t, write(call.WithAccess(ctx, call.ReadOnly), client, "mine", "refused"))

		names := []string{"notes"}
		scope := r.scopeOf("mine", messages.Scope{Read: names, Write: names, Keys: []messages.Key{{"mine"}}})
		scoped := call.WithScope(ctx, scope)
		check(t, write(scoped, client, "mine", "shown"))
		checkUnauthorized(t, write(scoped, client, "theirs", "refused"))
		checkTexts(t, scan(scoped, client), "shown")
		checkTexts(t, scan(ctx, client), "hidden", "shown")

		replies := make(call.LastReply, 1)
		client.Serve(call.Origin{Scope: scope, Writer: "w"}, appending("theirs", "refused"), replies)
		checkUnauthorized(t, call.Failure(ctx, <-replies))

		client.Send(call.WithPeer(ctx, "browser"), &messages.Subscribe{Relation: notes, Name: "n"}, new(inbox))
		synctest.Wait()
		if peer := r.store.Subscribers()[0].Peer; peer != "browser" {
			t.Fatal("the subscriber is", peer)
		}
		time.Sleep(time.Hour) // of the bubble's clock
		checkUnauthorized(t, write(scoped, client, "mine", "expired"))
	})
}

func TestAScopeIsNotShownTheColumnsThatOthersWereGiven(t *testing.T) {
	atEachNode(t, func(t *testing.T, r *rig) {
		ctx, client := t.Context(), r.connect(call.Owner)
		must(call.Ask(ctx, client, &messages.Query{SQL: "create stream other (a text)"}))
		check(t, write(ctx, client, "a", "b"))
		scoped := call.WithScope(ctx, r.scopeOf("other", messages.Scope{Write: []string{"other"}}))
		misfit := messages.Structs([]struct{ Topi string }{{"a"}})
		_, err := blocking.Append(scoped, client, &messages.Append{Relation: notes, Rows: misfit})
		if err == nil || errors.Is(err, messages.ErrInvalid) || strings.Contains(err.Error(), "topic") {
			t.Fatal(err)
		}
	})
}

func TestAnOriginWidensNoConnection(t *testing.T) {
	atEachNode(t, func(t *testing.T, r *rig) {
		ctx, client := t.Context(), r.connect(call.ReadOnly)
		checkUnauthorized(t, write(ctx, client, "a", "b"))
		checkUnauthorized(t, write(call.WithAccess(ctx, call.ReadWrite), client, "a", "b"))

		p := r.accept(call.ReadOnly)
		hello := &wire.Hello{Version: wire.Version, Client: 1, Origin: &wire.Origin{Access: uint32(call.Owner)}}
		p.send(&wire.Packet{Body: &wire.Packet_Hello{Hello: hello}})
		p.next()
		p.send(appendPacket(1, 1, oneNote))
		checkUnauthorized(t, p.failure())
	})
}

func TestASubscriptionStartsWithinTheCommitThatItsContextNames(t *testing.T) {
	atEachNode(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		must(call.Ask(ctx, r.store, &messages.Query{SQL: "create stream other (a text)"}))
		targets := []messages.Target{notes, {Name: "other"}}
		before := must(r.store.HeadCursor(targets))
		must(r.notes.Append(ctx, []note{{"a", "seen"}, {"b", "unseen"}}))
		in := new(inbox)
		r.connect(call.Owner).Send(call.WithResumed(ctx, &call.Resumed{Seen: 1, Within: "notes"}),
			&messages.Subscribe{Relation: notes, Also: targets[1:], From: messages.Start{After: before}}, in)
		texts := in.settled()
		checkTexts(t, texts, "unseen")
	})
}
