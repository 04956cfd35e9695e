package link_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// greetLeader returns a peer that a leader has welcomed, which it must not do before it is confirmed.
func greetLeader(t *testing.T) (*peer, *confirmer) {
	leadership := new(confirmer)
	p, early := newRig(t, link.ServerOptions{Confirm: leadership.confirm}).greet(call.Owner, 1, 1)
	leadership.answer(nil)
	if early != nil || p.next().GetWelcome().GetStore() != p.store.Identity() {
		t.Fatal("the welcome did not wait for its confirmation, or does not name the store")
	}
	return p, leadership
}

func withTerms(p *wire.Packet, terms *wire.Terms) *wire.Packet {
	p.GetRequest().Terms = terms
	return p
}

func TestALeaderSaysNothingUnconfirmedButANewCommit(t *testing.T) {
	produced := &wire.Terms{Producer: "p", Counter: 1}
	asking := func(request messages.Request) func(*peer) { return func(p *peer) { p.ask(2, request) } }
	sending := func(packet *wire.Packet) func(*peer) { return func(p *peer) { p.send(packet) } }
	input := &wire.Packet_Input{Input: &wire.Input{Relation: &wire.Target{Name: "notes"}}}
	for name, c := range map[string]struct {
		send          func(*peer)
		confirmations int
	}{
		"a new commit":   {sending(appendPacket(2, 1, []byte("\x02c\x02d"))), 0},
		"the status":     {asking(new(messages.ReadStatus)), 0},
		"a scan":         {asking(&messages.Scan{Relation: notes}), 1},
		"a subscription": {asking(&messages.Subscribe{Relation: notes, From: messages.Start{Beginning: true}}), 1},
		"columns":        {sending(&wire.Packet{Id: 2, Body: input}), 1},
		"a duplicate":    {sending(withTerms(appendPacket(2, 1, oneNote), produced)), 1},
		"a refusal":      {sending(withTerms(appendPacket(2, 1, oneNote), &wire.Terms{IfSeq: new(uint64(9))})), 1},
		"an empty write": {sending(appendPacket(2, 1, nil)), 1},
	} {
		inBubble(t, name, func(t *testing.T) {
			p, leadership := greetLeader(t)
			p.send(withTerms(appendPacket(1, 1, oneNote), produced))
			if p.next().GetReply().GetAppended().GetLast() != 1 {
				t.Fatal("the first write has no receipt")
			}
			c.send(p)
			early := p.next() != nil
			asked := leadership.answer(nil)
			if asked != c.confirmations || early != (asked == 0) || !early && p.next() == nil {
				t.Fatalf("it asked for %d confirmations, and answered before them: %v", asked, early)
			}
		})
	}
}

func TestAReceiptDoesNotOvertakeARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, leadership := greetLeader(t)
		p.send(withTerms(appendPacket(1, 1, oneNote), &wire.Terms{IfSeq: new(uint64(9))}))
		synctest.Wait()
		p.send(appendPacket(2, 2, oneNote))
		if early := p.next(); early != nil {
			t.Fatal("it sent", early)
		}
		leadership.answer(nil)
		if first, second := p.next(), p.next(); first.GetId() != 1 || second.GetId() != 2 {
			t.Fatal("it sent", first, second)
		}
	})
}

func TestADeposedLeaderOnlyBreaksTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, leadership := greetLeader(t)
		p.ask(1, new(messages.List))
		leadership.answer(messages.ErrClosed.Errorf("another node leads"))
		if sent := p.next(); sent != nil || !errors.Is(p.closure, messages.ErrUnavailable) {
			t.Fatal("it sent", sent, p.closure)
		}
	})
}

func TestAbortLetsOutNoErrorOfTheClosingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, link.ServerOptions{Confirm: atOnce})
		p, _ := r.greet(call.Owner, 1, 1)
		p.ask(1, &messages.Subscribe{Relation: notes})
		for p.next() != nil {
			continue
		}
		r.server.Abort(messages.ErrCorrupt.Errorf("the node is damaged"))
		if err := r.store.Close(); err != nil {
			t.Fatal(err)
		}
		<-r.server.Closed()
		for _, p := range []*peer{p, r.accept(call.Owner)} {
			if sent := p.next(); sent != nil || !errors.Is(p.closure, messages.ErrUnavailable) {
				t.Fatal("it sent", sent, p.closure)
			}
		}
	})
}
