package peers

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
)

// inbox is a [Receiver].
type inbox struct {
	envelopes chan *peerpb.Envelope
	ended     chan string
}

func serve(n *Network) inbox {
	in := inbox{make(chan *peerpb.Envelope, 1000), make(chan string, 10)}
	n.Serve(in)
	return in
}

func (in inbox) Receive(e *peerpb.Envelope) { in.envelopes <- e }
func (in inbox) Unreachable(address string) { in.ended <- address }

var silent = slog.New(slog.DiscardHandler)

func listen(t *testing.T, certs *Certs, logger *slog.Logger) *Network {
	n := must(Listen("127.0.0.1:0", certs, logger))
	t.Cleanup(n.Close)
	return n
}

func standing() *peerpb.Envelope {
	return &peerpb.Envelope{Address: "a", Body: &peerpb.Envelope_Standing{Standing: new(peerpb.Standing)}}
}

func chunk(data []byte) *peerpb.Envelope {
	return &peerpb.Envelope{Address: "a", Body: &peerpb.Envelope_Chunk{Chunk: &peerpb.Chunk{Data: data}}}
}

func TestEnvelopesOfAnySizeArriveInOrderAndAPeersEndIsTold(t *testing.T) {
	certs := must(LoadCerts(newFolder(t)))
	a, b := listen(t, certs, silent), listen(t, certs, silent)
	in := serve(b)
	var sent []*peerpb.Envelope
	for i, size := range []int{0, 1, bufferBytes - 20, bufferBytes, 3, keptBytes + 1, 5, 3 * bufferBytes} {
		sent = append(sent, chunk(bytes.Repeat([]byte{byte(i)}, size)))
		a.Send(b.Addr().String(), sent[i])
	}
	var got []*peerpb.Envelope
	for range sent {
		got = append(got, <-in.envelopes)
	}
	for i := range sent {
		if !proto.Equal(got[i], sent[i]) {
			t.Errorf("envelope %d differs", i)
		}
	}
	a.Send(b.Addr().String(), standing())
	<-in.envelopes
	a.Close()
	if address := <-in.ended; address != "a" {
		t.Errorf("the end of %q was told", address)
	}
}

// lines is a log that a test can wait for.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestEachEndRefusesACertificateFromAnotherAuthority(t *testing.T) {
	ours, other := must(LoadCerts(newFolder(t))), must(LoadCerts(newFolder(t)))
	stranger := &Certs{own: other.own, authorities: ours.authorities} // it would accept ours
	for _, ends := range [][2]*Certs{{stranger, ours}, {ours, stranger}} {
		logs := [2]lines{make(lines, 10), make(lines, 10)}
		a := listen(t, ends[0], slog.New(slog.NewTextHandler(logs[0], nil)))
		b := listen(t, ends[1], slog.New(slog.NewTextHandler(logs[1], nil)))
		in, address := serve(b), b.Addr().String()
		a.Send(address, standing())
		a.Send(address, chunk(nil))
		for _, log := range logs {
			if line := <-log; !strings.Contains(line, "a certificate was refused") {
				t.Errorf("the log has %s", line)
			}
		}
		for a.Trouble(address) == nil || a.senders[route{address, chunks}].failure() == nil {
			runtime.Gosched()
		}
		a.Close()
		b.Close()
		if more := len(logs[0]) + len(logs[1]); more > 0 || len(in.envelopes) > 0 {
			t.Errorf("%d more lines were logged, and %d envelopes taken", more, len(in.envelopes))
		}
	}
}

func TestALengthAloneTakesLittleMemory(t *testing.T) {
	certs := must(LoadCerts(newFolder(t)))
	b := listen(t, certs, silent)
	serve(b)
	conn := must(tls.Dial("tcp", b.Addr().String(), b.client))
	defer conn.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(conn.Write([]byte{0x7f, 0xff, 0xff, 0xff, 1, 2, 3}))
	must(0, conn.CloseWrite())
	_, _ = io.Copy(io.Discard, conn) // until the other end has given up, however it says so
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > keptBytes {
		t.Errorf("it took %d bytes", taken)
	}
}

// wires is a listener in memory, whose connections can be made to lose all that is sent, and not end.
type wires struct {
	net.Listener
	accepted chan net.Conn
	closed   chan struct{}

	mu   sync.Mutex
	made []*atomic.Bool // set for a connection that loses all
}

func (w *wires) Accept() (net.Conn, error) {
	select {
	case conn := <-w.accepted:
		return conn, nil
	case <-w.closed:
		return nil, net.ErrClosed
	}
}

func (w *wires) Close() error { return nil }

func (w *wires) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	lost := new(atomic.Bool)
	w.mu.Lock()
	w.made = append(w.made, lost)
	w.mu.Unlock()
	w.accepted <- lossy{far, lost}
	return lossy{near, lost}, nil
}

func (w *wires) connections() []*atomic.Bool {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.made
}

type lossy struct {
	net.Conn
	lost *atomic.Bool
}

func (l lossy) Write(p []byte) (int, error) {
	if l.lost.Load() {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

func TestOnlyASilentConnectionIsDialledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		certs := must(LoadCerts(newFolder(t)))
		w := &wires{accepted: make(chan net.Conn), closed: make(chan struct{})}
		a, b := newNetwork(w, certs, silent), newNetwork(w, certs, silent)
		defer a.Close()
		defer b.Close()
		defer close(w.closed)
		a.dial = w.dial
		in := serve(b)
		a.Send("b", chunk(nil))
		<-in.envelopes
		time.Sleep(time.Minute)
		if n := len(w.connections()); n != 1 {
			t.Fatalf("an idle route has made %d connections", n)
		}

		w.connections()[0].Store(true)
		a.Send("b", chunk(nil))
		a.Send("b", standing())
		if e := <-in.envelopes; e.GetStanding() == nil {
			t.Fatalf("%v came, and not what has a connection of its own", e)
		}
		time.Sleep((silentBeats + 2) * a.beat)
		a.Send("b", chunk([]byte("again")))
		if e := <-in.envelopes; string(e.GetChunk().GetData()) != "again" {
			t.Fatalf("%v came", e)
		}
	})
}

func TestAQueueTakesOneEnvelopeOfAnySizeAndThenDrops(t *testing.T) {
	s := &sender{due: make(chan struct{}, 1)}
	for _, e := range []*peerpb.Envelope{standing(), chunk(make([]byte, queueBytes+1)), standing()} {
		s.add(e)
	}
	if n := len(s.take(nil)); n != 2 {
		t.Errorf("it kept %d", n)
	}
	s.add(standing())
	if n := len(s.take(nil)); n != 1 {
		t.Errorf("once emptied, it kept %d", n)
	}
}
