package link_test

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

type note struct {
	Topic string `leat:"topic,identity"`
	Text  string `leat:"text"`
}

type rig struct {
	testing.TB
	notes  *leat.Stream[note]
	store  *actors.Store
	server *link.Server
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t testing.TB, options link.ServerOptions) *rig {
	db := must(leat.Open(t.Context(), t.TempDir()))
	t.Cleanup(func() { db.Close() })
	notes := must(leat.Declare[note](t.Context(), db, "notes"))
	r := &rig{TB: t, notes: notes, store: actors.At(db.ActorSystem(), db.PID())}
	r.server = link.NewServer(r.store, options)
	return r
}

// peer speaks the protocol by hand, and so can speak it badly.
type peer struct {
	*rig
	conn    *link.Conn
	number  uint64
	got     []byte // all the data that it was sent
	read    int    // how many bytes of got have been read as packets
	closure error
}

func (r *rig) accept(access call.Access) *peer {
	p := &peer{rig: r, conn: r.server.Accept(access, "test")}
	p.conn.Carry(func() {})
	r.Cleanup(func() { p.conn.Break(errors.New("the test is over")) })
	return p
}

func (r *rig) greet(access call.Access, client, epoch uint64) (*peer, *wire.Welcome) {
	p := r.accept(access)
	hello := &wire.Hello{Version: wire.Version, Client: client, Epoch: epoch}
	p.send(&wire.Packet{Body: &wire.Packet_Hello{Hello: hello}})
	return p, p.next().GetWelcome()
}

func framed(packet []byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(packet))), packet...)
}

func (p *peer) write(data []byte) {
	p.number++
	p.conn.Receive(&wire.Frame{Link: 1, Number: p.number, Data: data})
}

func (p *peer) send(packet *wire.Packet) { p.write(framed(must(proto.Marshal(packet)))) }

func (p *peer) ask(id uint64, request messages.Request) {
	p.send(&wire.Packet{Id: id, Body: &wire.Packet_Request{Request: must(wire.EncodeRequest(request))}})
}

// next returns the next packet, or nil once the server has no more to say.
func (p *peer) next() *wire.Packet {
	synctest.Wait()
	for frame, _ := p.conn.Next(); frame != nil; frame, _ = p.conn.Next() {
		p.got = append(p.got, frame.Data...)
		if frame.Close != nil {
			p.closure = frame.Close.Decode()
		}
	}
	size, n := binary.Uvarint(p.got[p.read:])
	if n <= 0 || len(p.got) < p.read+n+int(size) {
		return nil
	}
	packet := new(wire.Packet)
	if err := proto.Unmarshal(p.got[p.read+n:][:size], packet); err != nil {
		p.Fatal(err)
	}
	p.read += n + int(size)
	return packet
}

// failure returns the error that the next reply, or else the end of the connection, gives.
func (p *peer) failure() error {
	if failed := p.next().GetReply().GetFailed(); failed != nil {
		return failed.Decode()
	}
	return p.closure
}

func (r *rig) checkServing() {
	r.Helper()
	p, _ := r.greet(call.ReadOnly, 99, 1)
	p.ask(1, new(messages.List))
	if len(p.next().GetReply().GetListed().GetRelations()) != 1 {
		r.Fatal("the server no longer lists its relation")
	}
}

func appendPacket(id uint64, slot uint32, data []byte) *wire.Packet {
	definition := must(messages.DefinitionOf[note]("notes"))
	rows := &wire.Rows{Columns: wire.EncodeColumns(must(messages.NewSchema(definition.Columns...))), Data: data}
	return &wire.Packet{Id: id, Body: &wire.Packet_Request{Request: &wire.Request{
		Kind: wire.Request_APPEND, Relation: &wire.Target{Name: "notes"}, Slot: slot, Rows: rows,
	}}}
}

var oneNote = []byte("\x02a\x02b")

func TestABadMessageGetsAnErrorAndTheServerServesOn(t *testing.T) {
	for name, c := range map[string]struct {
		do     func(*peer)
		code   error
		breaks bool
	}{
		"bytes that are no packet": {func(p *peer) { p.write(framed([]byte{0xff, 0xff})) }, leat.ErrInvalid, true},
		"a packet over the limit": {func(p *peer) {
			p.write(binary.AppendUvarint(nil, 1<<30))
		}, leat.ErrTooLarge, true},
		"a frame after a gap": {func(p *peer) { p.number++; p.write(nil) }, leat.ErrUnavailable, true},
		"credit for nothing sent": {func(p *peer) {
			p.conn.Receive(&wire.Frame{Link: 1, Number: 2, Received: 1 << 40})
		}, leat.ErrInvalid, true},
		"a row that is cut short":  {func(p *peer) { p.send(appendPacket(1, 1, oneNote[:3])) }, leat.ErrInvalid, true},
		"a slot that is not there": {func(p *peer) { p.send(appendPacket(1, 1<<20, oneNote)) }, leat.ErrInvalid, true},
		"an unknown type of packet": {func(p *peer) {
			p.write(framed(protowire.AppendBytes(protowire.AppendTag(nil, 99, protowire.BytesType), nil)))
		}, leat.ErrUnsupported, false},
		"an unknown kind of request": {func(p *peer) {
			p.send(&wire.Packet{Id: 1, Body: &wire.Packet_Request{Request: &wire.Request{Kind: 99}}})
		}, leat.ErrUnsupported, false},
		"another's snapshot": {func(p *peer) { p.ask(1, &messages.List{Snapshot: 1}) }, leat.ErrClosed, false},
		"a backup by a mere writer": {func(p *peer) {
			p.ask(1, &messages.Backup{Dir: p.TempDir()})
		}, leat.ErrUnauthorized, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, link.ServerOptions{})
				p, _ := r.greet(call.ReadWrite, 1, 1)
				c.do(p)
				if err := p.failure(); !errors.Is(err, c.code) || (p.closure != nil) != c.breaks {
					t.Fatalf("got %v, and the connection ended with %v; want %v", err, p.closure, c.code)
				}
				r.checkServing()
			})
		})
	}
}

func TestAStalledReaderIsCutOffHavingBeenSentLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, link.ServerOptions{})
		for range 10 {
			must(r.notes.Append(t.Context(), []note{{"a", strings.Repeat("x", 1<<20)}}))
		}
		p, _ := r.greet(call.ReadOnly, 1, 1)
		p.ask(1, &messages.Subscribe{Relation: messages.Target{Name: "notes"}, From: messages.Start{Beginning: true}})
		for range 20 { // The peer sends frames, so it is not silent, and gives credit for unread replies.
			p.send(&wire.Packet{Id: 1, Body: &wire.Packet_Credit{Credit: 1 << 30}})
			p.next()
			time.Sleep(time.Second)
		}
		err := p.closure
		if !errors.Is(err, leat.ErrUnavailable) || !strings.Contains(err.Error(), "read nothing") ||
			len(p.got) > 1<<20 {
			t.Fatalf("it was sent %d bytes, and ended with %v", len(p.got), err)
		}
		if left := r.store.Subscribers(); len(left) > 0 {
			t.Fatalf("it left %v", left)
		}
		r.checkServing()
	})
}

func TestTheIdentityKeyIsInNoFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, link.ServerOptions{})
		must(r.notes.Append(t.Context(), []note{{"replayed", ""}}))
		p, _ := r.greet(call.ReadOnly, 1, 1)
		target := messages.Target{Name: "notes"}
		p.send(&wire.Packet{Id: 1, Body: &wire.Packet_Input{Input: &wire.Input{Relation: &wire.Target{Name: "notes"}}}})
		p.ask(2, &messages.Describe{Relation: target})
		p.ask(3, &messages.Subscribe{Relation: target, From: messages.Start{Beginning: true}})
		p.next()
		must(r.notes.Append(t.Context(), []note{{"live", ""}}))
		p.next()
		sent := string(p.got)
		hasRows := strings.Contains(sent, "replayed") && strings.Contains(sent, "live")
		if !hasRows || strings.Contains(sent, messages.IDColumn) {
			t.Fatalf("the frames have %q", sent)
		}
	})
}

func TestANewConnectionEndsTheOldAndLearnsWhatThatStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, link.ServerOptions{})
		old, _ := r.greet(call.ReadWrite, 7, 1)
		old.send(appendPacket(5, 1, oneNote))
		current, welcome := r.greet(call.ReadWrite, 7, 2)
		old.send(appendPacket(6, 2, oneNote))
		if stale, _ := r.greet(call.ReadWrite, 7, 1); stale.closure == nil {
			t.Error("an earlier connection took over from a later one")
		}
		last := must(r.notes.Describe(t.Context())).Last
		stored := welcome.Redeemed
		if last != 1 || len(stored) != 1 || stored[0].Id != 5 || stored[0].Receipt.Last != 1 {
			t.Fatalf("there are %d rows, and the welcome is %v", last, welcome)
		}
		current.send(&wire.Packet{Body: &wire.Packet_Goodbye{Goodbye: new(wire.Empty)}})
		if _, welcome = r.greet(call.ReadWrite, 7, 3); len(welcome.Redeemed) > 0 {
			t.Fatalf("a goodbye left the tickets %v", welcome.Redeemed)
		}
	})
}

func TestTicketsExpireWhenLongUnused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, link.ServerOptions{})
		for client := range uint64(2) {
			time.Sleep(25 * time.Hour)
			p, _ := r.greet(call.ReadWrite, client+1, 1)
			p.send(appendPacket(1, 1, oneNote))
			p.next()
		}
		_, early := r.greet(call.ReadWrite, 1, 2)
		_, late := r.greet(call.ReadWrite, 2, 2)
		if len(early.Redeemed) != 0 || len(late.Redeemed) != 1 ||
			early.Expired == 0 || early.Expired >= late.Redeemed[0].Receipt.Moment {
			t.Fatalf("the welcomes are %v and %v", early, late)
		}
	})
}

func TestConnectionsAndIngestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, link.ServerOptions{Connections: 1, Queries: 1})
		p, _ := r.greet(call.ReadWrite, 1, 1)
		p.ask(1, &messages.Ingest{Relation: messages.Target{Name: "notes"}})
		p.ask(2, &messages.Ingest{Relation: messages.Target{Name: "notes"}})
		for _, err := range []error{p.failure(), r.accept(call.ReadOnly).failure()} {
			if !errors.Is(err, leat.ErrOverloaded) {
				t.Errorf("got %v", err)
			}
		}
		p.conn.Break(errors.New("gone"))
		r.checkServing()
	})
}

// FuzzPackets sends a server any packet, from a client that may only read so that each run meets the same store.
func FuzzPackets(f *testing.F) {
	target := messages.Target{Name: "notes"}
	f.Add(must(proto.Marshal(appendPacket(1, 1, oneNote))))
	for _, request := range []messages.Request{
		&messages.Subscribe{Relation: target, Selection: messages.Selection{Keys: []messages.Key{{"a"}}}},
		&messages.Scan{Relation: target, Selection: messages.Selection{
			Filters: []messages.Filter{{Column: "text", Operator: messages.In, Values: []any{1.5, []int{1}}}},
		}},
		&messages.Get{Relation: target, Match: messages.Row{"topic": map[int]time.Time{1: {}}}},
	} {
		x := must(wire.EncodeRequest(request))
		x.Details.Resumption = &wire.Resumption{Anchor: &wire.Anchor{Version: 3}, Seen: 1, Unacknowledged: []uint64{1}}
		f.Add(must(proto.Marshal(&wire.Packet{Id: 1, Body: &wire.Packet_Request{Request: x}})))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, link.ServerOptions{})
			p, _ := r.greet(call.ReadOnly, 1, 1)
			p.write(framed(packet))
			if err := p.failure(); err != nil && strings.Contains(err.Error(), "actor failed") {
				t.Fatal(err)
			}
			r.checkServing()
		})
	})
}
