package link_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

var fromStart = messages.Start{Beginning: true}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkTexts(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %.20q, want %.20q", got, want)
	}
}

func TestAFollowerServesReadsAndRelaysTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		leader := newRig(t, link.ServerOptions{Confirm: atOnce})
		follower := newRig(t, relayingTo(leader, atOnce))
		check(t, write(ctx, follower.store, "a", "local"))
		client := follower.connect(call.Owner)

		check(t, write(ctx, client, "a", "append"))
		must(call.Ask(ctx, client, &messages.Query{SQL: "insert into notes values ('b', 'sql')"}))
		source := func(yield func(messages.Rows, error) bool) { yield(appending("c", "ingest").Rows, nil) }
		must(call.Ask(ctx, client, &messages.Ingest{Relation: notes, Source: source}))
		all := []string{"append", "sql", "ingest"}
		checkTexts(t, scan(ctx, leader.store), all...)

		// Each side's rows come between the other's, with another order of columns at the same place for a schema.
		named, unnamed := new(inbox), new(inbox)
		client.Send(ctx, &messages.Subscribe{Relation: notes, From: fromStart, Name: "n"}, named)
		synctest.Wait()
		checkTexts(t, must(read(ctx, client, &messages.Query{SQL: "select text, topic from notes"})), "local")
		client.Send(ctx, &messages.Subscribe{Relation: notes, From: fromStart}, unnamed)
		tx := must(blocking.BeginTransaction(ctx, client))
		checkTexts(t, must(read(ctx, tx, &messages.Scan{Relation: notes, Snapshot: tx.Number})), all...)
		tx.Close()
		check(t, write(ctx, client, "d", "last"))
		texts := named.settled()
		checkTexts(t, texts, append(all, "last")...)
		texts = unnamed.settled()
		checkTexts(t, texts, "local")
	})
}

func TestAFollowerReadsOnlyOnceItHasCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, progress := newRig(t, link.ServerOptions{Confirm: atOnce}), new(confirmer)
		p, _ := newRig(t, relayingTo(leader, progress.confirm)).greet(call.Owner, 1, 1)
		p.ask(1, &messages.ReadLastSeq{Relation: notes, Key: messages.Key{"a"}})
		p.ask(2, new(messages.ReadStatus))
		if first, second := p.next(), p.next(); first.GetId() != 2 || second != nil {
			t.Fatal("it sent", first, second)
		}
		check(t, write(t.Context(), p.store, "a", "caught up"))
		progress.answer(nil)
		if reply := p.next(); reply.GetReply().GetLastSeq() != 1 {
			t.Fatal("it sent", reply)
		}

		p.ask(3, &messages.ReadMark{Relation: notes})
		progress.answer(errors.New("no majority"))
		if sent := p.next(); sent != nil || !errors.Is(p.closure, messages.ErrUnavailable) {
			t.Fatal("it sent", sent, p.closure)
		}
		leader.server.Leave()
		<-leader.server.Closed()
	})
}

func TestCreditThatComesWhileAFollowerCatchesUpIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, progress := newRig(t, link.ServerOptions{Confirm: atOnce}), new(confirmer)
		check(t, write(t.Context(), leader.store, "a", "b"))
		p, welcome := leader.twin(relayingTo(leader, progress.confirm)).greet(call.Owner, 1, 1)
		request := must(wire.EncodeRequest(&messages.Subscribe{Relation: notes, From: fromStart}))
		request.Details.Resumption = &wire.Resumption{Paused: true}
		p.send(&wire.Packet{Id: 1, Body: &wire.Packet_Request{Request: request}})
		p.send(&wire.Packet{Id: 1, Body: &wire.Packet_Credit{Credit: welcome.Window}})
		progress.answer(nil)
		if anchor, reply := p.next(), p.next(); reply.GetReply().GetDelivery() == nil {
			t.Fatal("it sent", anchor, reply)
		}
	})
}

func TestRepliesCannotPileUpAtAFollower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const written = 64
		leader := newRig(t, link.ServerOptions{Confirm: atOnce})
		for i := range written {
			check(t, write(t.Context(), leader.store, strconv.Itoa(i), strings.Repeat("x", 128<<10)))
		}
		p, welcome := leader.twin(relayingTo(leader, atOnce)).greet(call.Owner, 1, 1)
		p.ask(1, &messages.Subscribe{Relation: notes, From: fromStart, Name: "n"})
		for range written { // credit for replies that it has not read
			synctest.Wait()
			p.send(&wire.Packet{Id: 1, Body: &wire.Packet_Credit{Credit: welcome.Window}})
		}
		for p.next() != nil { // It now reads all that there is, and gives no more credit.
			p.number++
			p.conn.Receive(&wire.Frame{Link: 1, Number: p.number, Received: uint64(len(p.got))})
		}
		if got := uint64(len(p.got)); got < welcome.Window/2 || got > 3*welcome.Window {
			t.Fatalf("%d bytes were waiting, with a credit of %d", got, welcome.Window)
		}
	})
}

func TestRequestsCannotPileUpAtAFollower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := newRig(t, link.ServerOptions{Confirm: atOnce})
		var upstream, atLeader *link.Conn
		follower := newRig(t, link.ServerOptions{Confirm: atOnce, DialLeader: func(conn *link.Conn) {
			upstream, atLeader = conn, leader.server.AcceptRelayed("follower")
		}})
		follower.store.Limits.Queue, follower.store.Limits.Commit, follower.store.Limits.Row = 1, 1, 1
		p, _ := follower.greet(call.Owner, 1, 1)
		hello, _ := upstream.Next()
		atLeader.Receive(hello)
		synctest.Wait()
		welcome, _ := atLeader.Next()
		upstream.Receive(welcome) // and nothing more is carried
		for id := range uint64(20) {
			p.send(appendPacket(id+1, 1, make([]byte, 1<<20)))
		}
		if err := p.failure(); !errors.Is(err, messages.ErrOverloaded) {
			t.Fatal(err)
		}
	})
}

// lossyFollower returns a follower whose frames to and from the leader go through exchanges, which lose some.
func lossyFollower(leader *rig, lost *atomic.Int64) *rig {
	var here, there *link.Exchange
	lossy := func(to **link.Exchange) func(string, *wire.Frame) {
		return func(_ string, frame *wire.Frame) {
			switch rand.IntN(20) {
			case 0:
				lost.Add(1)
			case 1:
				(*to).Receive("peer", frame)
				fallthrough
			default:
				(*to).Receive("peer", frame)
			}
		}
	}
	here = link.NewExchange(leader.store.System, lossy(&there), func(string) *link.Conn {
		leader.Error("the follower took a frame of the leader's for a new connection")
		return link.Refusal(link.Tuning{}, errors.New("it does not lead"))
	})
	there = link.NewExchange(leader.store.System, lossy(&here), leader.server.AcceptRelayed)
	leader.Cleanup(func() {
		here.Stop()
		there.Stop()
	})
	return leader.twin(link.ServerOptions{Confirm: atOnce, DialLeader: func(c *link.Conn) { here.Dial("peer", c) }})
}

func TestWritesThroughFailingFollowersAreStoredExactlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers, each = 4, 60
		ctx, lost := t.Context(), new(atomic.Int64)
		leader := newRig(t, link.ServerOptions{Confirm: atOnce})
		log := messages.Target{Name: "log"} // It has no identity, which would hide a duplicate.
		must(call.Ask(ctx, leader.store, &messages.Query{SQL: "create stream log (topic text, text text)"}))
		client := newClient(t, link.ClientOptions{Patience: time.Hour},
			lossyFollower(leader, lost).route(call.Owner), lossyFollower(leader, lost).route(call.Owner))
		followed := new(inbox)
		client.Send(ctx, &messages.Subscribe{Relation: log, From: fromStart, Name: "n"}, followed)
		var group sync.WaitGroup
		for w := range writers {
			group.Go(func() {
				for i := range each {
					request := appending("a", strconv.Itoa(w*each+i))
					request.Relation = log
					if _, err := blocking.Append(ctx, client, request); err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		stored := must(read(ctx, leader.store, &messages.Scan{Relation: log}))
		distinct := len(slices.Compact(slices.Sorted(slices.Values(stored))))
		if len(stored) != writers*each || distinct != len(stored) || lost.Load() == 0 {
			t.Fatalf("%d rows, %d distinct, with %d frames lost", len(stored), distinct, lost.Load())
		}
		time.Sleep(time.Minute) // of the bubble's clock, in which the loss of a last frame is noticed
		texts := followed.settled()
		checkTexts(t, texts, stored...)
	})
}

func TestTheLeaderFencesAClientsSessionAtAnotherNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := newRig(t, link.ServerOptions{Confirm: atOnce})
		old, _ := leader.twin(relayingTo(leader, atOnce)).greet(call.Owner, 1, 1)
		old.send(appendPacket(7, 1, oneNote))
		synctest.Wait()
		p, welcome := leader.twin(relayingTo(leader, atOnce)).greet(call.Owner, 1, 2)
		if redeemed := welcome.GetRedeemed(); len(redeemed) != 1 || redeemed[0].Id != 7 {
			t.Fatal("the welcome is", welcome)
		}
		if err := old.failure(); !errors.Is(err, messages.ErrUnavailable) {
			t.Fatal("the old connection has", err)
		}

		p.send(&wire.Packet{Body: &wire.Packet_Goodbye{Goodbye: new(wire.Empty)}})
		synctest.Wait()
		if _, welcome := leader.greet(call.Owner, 1, 3); welcome == nil || len(welcome.Redeemed) != 0 {
			t.Fatal("after a goodbye the welcome is", welcome)
		}
	})
}

func TestAFollowerDoesNotRelayForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := newRig(t, link.ServerOptions{Confirm: atOnce})
		follower := leader.twin(relayingTo(leader, atOnce))
		p, welcome := leader.twin(relayingTo(follower, atOnce)).greet(call.Owner, 1, 1)
		if welcome != nil || !errors.Is(p.closure, messages.ErrUnavailable) {
			t.Fatal(welcome, p.closure)
		}
	})
}

func TestAStaleClientReadsWithNoLeaderAndWritesNothing(t *testing.T) {
	never := func(func(error)) { t.Error("it asked for a confirmation") }
	for name, options := range map[string]link.ServerOptions{
		"at a leader":   {Confirm: never},
		"at a follower": {Confirm: never, DialLeader: func(*link.Conn) { t.Error("it dialled the leader") }},
	} {
		inBubble(t, name, func(t *testing.T) {
			ctx, r := t.Context(), newRig(t, options)
			check(t, write(ctx, r.store, "a", "old"))
			client := newClient(t, link.ClientOptions{Stale: true}, r.route(call.Owner))
			snapshot := blocking.Begin(ctx, client, new(messages.OpenSnapshot))
			defer snapshot.Close()
			opened := must(blocking.As[messages.SnapshotOpened](snapshot.Next()))
			r.server.BreakRelays(errors.New("the leader is lost"))
			checkTexts(t, must(read(ctx, client, &messages.Scan{Relation: notes, Snapshot: opened.Snapshot})), "old")
			for _, request := range []messages.Request{
				appending("b", "new"), new(messages.Begin), &messages.Drop{Relation: notes},
				&messages.Query{SQL: "insert into notes values ('b', 'new')"},
				&messages.Subscribe{Relation: notes, Name: "n"},
			} {
				if _, err := call.Ask(ctx, client, request); !errors.Is(err, messages.ErrUnsupported) {
					t.Errorf("%T: %v", request, err)
				}
			}
			checkTexts(t, scan(ctx, r.store), "old")
		})
	}
}
