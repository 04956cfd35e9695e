package peers

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
)

// Within TLS, the end that dialled sends envelopes, each after its length in four bytes. A length of 0 is a beat. The
// other end sends only beats, and its first says that it has accepted the certificate.

const (
	lengthBytes = 4
	// silentBeats is how many beats may pass with nothing from the other end, before the connection is given up. TCP's
	// own keep-alives would not do: they stop while data is unacknowledged, and a proxy answers them.
	silentBeats = 6
	// bufferBytes is the most that one system call moves.
	bufferBytes = 128 << 10
	// keptBytes is the largest buffer that is kept for the next envelope.
	keptBytes = 4 << 20
)

// socket is one end of a connection. Go sets TCP_NODELAY on all of them.
type socket struct {
	tls   *tls.Conn
	tcp   *buffered
	beat  time.Duration
	ctx   context.Context // ends with it
	close context.CancelFunc

	buffer []byte // of envelopes, which go only one way
}

func (n *Network) newSocket(conn net.Conn, end func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *socket {
	s := &socket{tcp: &buffered{Conn: conn, in: conn}, beat: n.beat}
	s.tls = end(s.tcp, config)
	s.ctx, s.close = context.WithCancel(n.ctx)
	context.AfterFunc(s.ctx, func() { _ = conn.Close() }) // which ends any read or write
	return s
}

func (s *socket) greet() error {
	if err := s.shakeHands(s.writeBeat); err != nil {
		return err
	}
	s.tcp.in = bufio.NewReaderSize(s.tcp.Conn, bufferBytes)
	return nil
}

func (s *socket) awaitGreeting() error {
	return s.shakeHands(func() error {
		_, err := io.ReadFull(s.tls, make([]byte, lengthBytes))
		return err
	})
}

// shakeHands gives the first read or write, which does the handshake, a deadline.
func (s *socket) shakeHands(first func() error) error {
	if err := s.tcp.SetDeadline(time.Now().Add(silentBeats * s.beat)); err != nil {
		return err
	}
	if err := first(); err != nil {
		return err
	}
	return s.tcp.SetDeadline(time.Time{})
}

// watch calls onBeat at each beat, and closes the socket once the other end is silent. That also bounds every write,
// since an end that reads nothing closes too. Beats are counted, so a pause of this process is not taken for silence.
func (s *socket) watch(onBeat func()) {
	defer s.close()
	ticker := time.NewTicker(s.beat)
	defer ticker.Stop()
	for silent := 0; silent < silentBeats; silent++ {
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			return
		}
		if s.tcp.heard.Swap(false) {
			silent = -1
		}
		onBeat()
	}
}

func (s *socket) writeBeat() error {
	if err := s.tcp.SetWriteDeadline(time.Now().Add(silentBeats * s.beat)); err != nil {
		return err
	}
	_, err := s.tls.Write(make([]byte, lengthBytes))
	if err != nil {
		s.close()
	}
	return err
}

func (s *socket) readBeats() {
	defer s.close()
	for beat := make([]byte, lengthBytes); ; {
		if _, err := s.tls.Read(beat); err != nil {
			return
		}
	}
}

// writeEnvelopes sends a beat if there are none.
func (s *socket) writeEnvelopes(batch []*peerpb.Envelope) (err error) {
	if len(batch) == 0 {
		batch = []*peerpb.Envelope{nil}
	}
	s.tcp.hold()
	data := s.buffer[:0]
	for i, e := range batch {
		start := len(data)
		data = append(data, make([]byte, lengthBytes)...)
		if data, err = (proto.MarshalOptions{}).MarshalAppend(data, e); err != nil {
			return err
		}
		binary.BigEndian.PutUint32(data[start:], uint32(len(data)-start-lengthBytes))
		if len(data) >= bufferBytes || i == len(batch)-1 {
			if _, err := s.tls.Write(data); err != nil {
				return err
			}
			data = data[:0]
		}
	}
	s.keep(data)
	return s.tcp.flush()
}

func (s *socket) keep(buffer []byte) {
	if cap(buffer) <= keptBytes {
		s.buffer = buffer
	}
}

func (s *socket) readEnvelope() (*peerpb.Envelope, error) {
	for {
		data, err := s.read(lengthBytes)
		if err == nil {
			data, err = s.read(int64(binary.BigEndian.Uint32(data)))
		}
		if err != nil {
			return nil, err
		}
		if len(data) > 0 {
			e := new(peerpb.Envelope)
			return e, proto.Unmarshal(data, e)
		}
	}
}

// read returns bytes that last until the next call. The buffer grows with what has come, and not with what is promised.
func (s *socket) read(size int64) ([]byte, error) {
	data := s.buffer[:0]
	for have := 0; int64(have) < size; have = len(data) {
		more := int(min(size-int64(have), int64(max(3*have, cap(data)-have, bufferBytes))))
		data = slices.Grow(data, more)[:have+more]
		if _, err := io.ReadFull(s.tls, data[have:]); err != nil {
			return nil, err
		}
	}
	s.keep(data)
	return data, nil
}

// buffered lies under TLS, which by itself makes a system call for each 16 KiB.
type buffered struct {
	net.Conn
	in    io.Reader
	heard atomic.Bool // something was read since this was cleared

	mu   sync.Mutex // TLS may write an alert while it reads
	held bool
	out  []byte
}

func (b *buffered) Read(p []byte) (int, error) {
	n, err := b.in.Read(p)
	b.heard.Store(true)
	return n, err
}

// hold lets writes wait for the next flush.
func (b *buffered) hold() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = true
}

func (b *buffered) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.out = append(b.out, p...)
	if b.held && len(b.out) < bufferBytes {
		return len(p), nil
	}
	return len(p), b.send()
}

func (b *buffered) flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = false
	return b.send()
}

func (b *buffered) send() error {
	_, err := b.Conn.Write(b.out)
	b.out = b.out[:0]
	return err
}
