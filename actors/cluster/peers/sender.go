package peers

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
)

const (
	// queueBytes is what may wait for one connection, beyond the last envelope, which is of any size.
	queueBytes = 64 << 20
	// envelopeOverhead is about what an envelope takes in memory beside its encoding.
	envelopeOverhead = 512

	// The pause after a failure to connect grows between these.
	firstPause   = 10 * time.Millisecond
	longestPause = 200 * time.Millisecond
	refusedPause = time.Second
)

// sender has the queue of one route, and the goroutine that connects whenever there is something in it.
type sender struct {
	*Network
	route
	due chan struct{}

	mu      sync.Mutex
	queue   []*peerpb.Envelope
	bytes   int
	trouble error
}

func (s *sender) add(e *peerpb.Envelope) {
	size := proto.Size(e) + envelopeOverhead
	s.mu.Lock()
	if s.bytes < queueBytes {
		s.queue, s.bytes = append(s.queue, e), s.bytes+size
	}
	s.mu.Unlock()
	s.wake()
}

// failure returns why the last attempt to connect failed, or nil.
func (s *sender) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trouble
}

func (s *sender) wake() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// take returns the queue, and leaves an emptied slice in its place.
func (s *sender) take(spare []*peerpb.Envelope) []*peerpb.Envelope {
	clear(spare)
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.queue
	s.queue, s.bytes = spare[:0], 0
	return taken
}

func (s *sender) run() {
	pause := firstPause
	for {
		select {
		case <-s.due:
		case <-s.ctx.Done():
			return
		}
		socket, err := s.connect()
		s.mu.Lock()
		s.trouble = err
		s.mu.Unlock()
		if err == nil {
			s.sendOver(socket)
			pause = firstPause
		} else {
			s.take(nil) // by the time that the peer is back, it would be out of date
			s.warnIfRefused(s.address, s.address, err)
			pause = min(2*pause, longestPause)
		}
		if isRefusal(err) {
			pause = refusedPause
		}
		s.pause(pause)
	}
}

func (s *sender) connect() (*socket, error) {
	ctx, cancel := context.WithTimeout(s.ctx, silentBeats*s.beat)
	defer cancel()
	conn, err := s.dial(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	socket := s.newSocket(conn, tls.Client, s.client)
	if err := socket.awaitGreeting(); err != nil {
		socket.close()
		return nil, err
	}
	return socket, nil
}

// sendOver sends all that is queued, with one write for all that came during the last, until the connection ends.
func (s *sender) sendOver(socket *socket) {
	defer socket.close()
	s.running.Go(socket.readBeats)
	s.running.Go(func() { socket.watch(s.wake) })
	var batch []*peerpb.Envelope
	for {
		batch = s.take(batch)
		if socket.writeEnvelopes(batch) != nil {
			return
		}
		clear(batch)
		select {
		case <-s.due:
		case <-socket.ctx.Done():
			return
		}
	}
}
