package peers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/messages"
)

// Receiver is a node, as its network sees it. Its methods must not block.
type Receiver interface {
	Receive(*peerpb.Envelope)
	// Unreachable is told that a peer's connection has ended.
	Unreachable(address string)
}

// Network is one node's connections to its peers, and theirs to it.
type Network struct {
	listener       net.Listener
	client, server *tls.Config
	logger         *slog.Logger
	beat           time.Duration
	dial           func(ctx context.Context, network, address string) (net.Conn, error)

	ctx     context.Context // ends when it closes
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	senders map[route]*sender
	latest  map[string]*socket   // each peer's connection for control
	warned  map[string]time.Time // when each peer was last warned of, with "" for all that dial this node
}

// lane is a kind of traffic, which has a connection of its own.
type lane int

const (
	control lane = iota
	entries
	chunks
	frames
)

type route struct {
	address string
	lane    lane
}

func laneOf(e *peerpb.Envelope) lane {
	switch {
	case cluster.IsAppend(e):
		return entries
	case e.GetChunk() != nil:
		return chunks
	case e.GetFrame() != nil:
		return frames
	}
	return control
}

// Listen returns a network that can send at once. Peers that dial it wait until [Network.Serve].
func Listen(address string, certs *Certs, logger *slog.Logger) (*Network, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot listen for the cluster's other nodes: %w", err)
	}
	return newNetwork(listener, certs, logger), nil
}

func newNetwork(listener net.Listener, certs *Certs, logger *slog.Logger) *Network {
	n := &Network{
		listener: listener, logger: logger, beat: 500 * time.Millisecond, dial: new(net.Dialer).DialContext,
		client: certs.config(x509.ExtKeyUsageServerAuth), server: certs.config(x509.ExtKeyUsageClientAuth),
		senders: map[route]*sender{}, latest: map[string]*socket{}, warned: map[string]time.Time{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Addr returns where it listens.
func (n *Network) Addr() net.Addr { return n.listener.Addr() }

// Send queues an envelope, or drops it if too much is waiting. Nobody may change it afterwards.
func (n *Network) Send(address string, e *peerpb.Envelope) {
	to := route{address, laneOf(e)}
	n.mu.Lock()
	s := n.senders[to]
	if s == nil && n.ctx.Err() == nil {
		s = &sender{Network: n, route: to, due: make(chan struct{}, 1)}
		n.senders[to] = s
		n.running.Go(s.run)
	}
	n.mu.Unlock()
	if s != nil {
		s.add(e)
	}
}

// Trouble returns why the last attempt to connect to a peer failed, or nil if it did not.
func (n *Network) Trouble(address string) error {
	n.mu.Lock()
	s := n.senders[route{address, control}]
	n.mu.Unlock()
	if s == nil {
		return nil
	}
	return s.failure()
}

// Serve begins to give a node what its peers send.
func (n *Network) Serve(to Receiver) {
	const handshakesAtOnce = 256
	handshakes := make(chan struct{}, handshakesAtOnce)
	n.running.Go(func() {
		for n.ctx.Err() == nil {
			conn, err := n.listener.Accept()
			if err != nil { // it may have run out of descriptors for a while
				n.pause(longestPause)
				continue
			}
			handshakes <- struct{}{}
			n.running.Go(func() {
				s := n.newSocket(conn, tls.Server, n.server)
				defer s.close()
				err := s.greet()
				<-handshakes
				if err != nil {
					n.warnIfRefused("", conn.RemoteAddr().String(), err)
					return
				}
				n.receive(s, to)
			})
		}
	})
}

// receive passes on what comes over one connection, until that ends.
func (n *Network) receive(s *socket, to Receiver) {
	n.running.Go(func() { s.watch(func() { _ = s.writeBeat() }) }) // if that fails, so does the reading
	e, err := s.readEnvelope()
	if err != nil {
		return
	}
	if address := e.Address; laneOf(e) == control {
		n.mu.Lock()
		n.latest[address] = s
		n.mu.Unlock()
		defer func() {
			if n.forget(address, s) {
				to.Unreachable(address)
			}
		}()
	}
	for err == nil {
		to.Receive(e)
		e, err = s.readEnvelope()
	}
}

// forget reports whether the end of a connection is news: the peer has not dialled again since.
func (n *Network) forget(address string, s *socket) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.latest[address] != s {
		return false
	}
	delete(n.latest, address)
	return n.ctx.Err() == nil
}

// isRefusal reports whether a handshake failed because one end would not have the other.
func isRefusal(err error) bool {
	_, byThis := errors.AsType[*tls.CertificateVerificationError](err)
	alert, ok := errors.AsType[*net.OpError](err)
	return byThis || ok && alert.Op == "remote error"
}

// warnIfRefused logs at most once a minute for each key.
func (n *Network) warnIfRefused(key, peer string, err error) {
	if !isRefusal(err) {
		return
	}
	n.mu.Lock()
	due := time.Since(n.warned[key]) >= time.Minute
	if due {
		n.warned[key] = time.Now()
	}
	n.mu.Unlock()
	if due {
		n.logger.Warn("leat: a certificate was refused between this node and a peer: "+
			"each needs one that has not expired, from the same authority", "peer", peer, "error", err)
	}
}

func (n *Network) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-n.ctx.Done():
	}
}

// Close ends every connection, and waits until the receiver will be given nothing more.
func (n *Network) Close() {
	n.mu.Lock()
	n.cancel()
	n.mu.Unlock()
	_ = n.listener.Close() // nothing is lost with it
	n.running.Wait()
}
