package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

const (
	defaultPeers = 256
	// handshakeTimeout bounds each step before a peer's first message.
	handshakeTimeout = 10 * time.Second
	// maxMessageBytes bounds a batch of frames. An ordinary node batches by count, so it is generous.
	maxMessageBytes = 64 << 20
)

// Access is what peers may do.
type Access uint8

// Each access allows all that the one before it does.
const (
	ReadOnly  Access = iota + 1 // read, subscribe and query
	ReadWrite                   // also write and define
	Owner                       // also back up, which writes to the server's file system
)

var accesses = map[Access]call.Access{ReadOnly: call.ReadOnly, ReadWrite: call.ReadWrite, Owner: call.Owner}

// Option changes how [Listen], [Attach] or [Start] works. Each says which it concerns.
type Option func(*settings)

type settings struct {
	access      Access
	peers       int
	insecure    bool
	certificate *tls.Certificate
	authorities *x509.CertPool
	current     *atomic.Pointer[tls.Config] // made of those two, or of their successors
	advertised  string
	logger      *slog.Logger
}

// WithAccess sets what the peers of [Listen] or [Attach] may do. The default is [ReadWrite].
func WithAccess(access Access) Option { return func(s *settings) { s.access = access } }

// WithMutualTLS makes [Listen] or [Start] show a certificate, and admit only nodes that show one
// signed by the authorities. Every node both dials and listens, so its certificate must name
// its host, and allow both server and client authentication.
func WithMutualTLS(certificate tls.Certificate, authorities *x509.CertPool) Option {
	return func(s *settings) { s.certificate, s.authorities = &certificate, authorities }
}

// Insecure lets [Listen] or [Start] work without TLS, and [Attach] use a remote that [Start] did not start.
// Whoever can reach the address is then a peer. On loopback that is every user of the machine.
func Insecure() Option { return func(s *settings) { s.insecure = true } }

// WithMaxPeers sets how many nodes [Listen] serves at once. The default is 256.
func WithMaxPeers(n int) Option { return func(s *settings) { s.peers = n } }

// WithLogger sets where [Listen] reports the peers that it refuses or loses. Without it, nothing is logged.
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// Advertise sets the "host:port" at which others reach the node of [Start], if that is not where it listens.
func Advertise(address string) Option { return func(s *settings) { s.advertised = address } }

func settingsOf(options []Option) (settings, error) {
	s := settings{access: ReadWrite, peers: defaultPeers}
	for _, option := range options {
		option(&s)
	}
	if s.logger == nil {
		s.logger = slog.New(slog.DiscardHandler)
	}
	switch _, known := accesses[s.access]; {
	case !known:
		return s, messages.ErrInvalid.Errorf("the access %d is none of ReadOnly, ReadWrite and Owner", s.access)
	case s.peers < 1:
		return s, messages.ErrInvalid.Errorf("the most peers is %d, and must be at least 1", s.peers)
	case s.certificate != nil && (len(s.certificate.Certificate) == 0 || s.authorities == nil):
		// With no pool, TLS would admit any holder of a public certificate.
		return s, messages.ErrInvalid.Errorf(
			"mutual TLS needs both a certificate and the authorities that sign the other nodes'")
	}
	s.current = new(atomic.Pointer[tls.Config])
	if s.certificate != nil {
		s.current.Store(mutualTLS(*s.certificate, s.authorities))
	}
	return s, nil
}

// checkListening refuses to listen until the caller has said who may connect.
func (s settings) checkListening(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return messages.ErrInvalid.Errorf("the address %q is not of the form host:port", address)
	}
	if s.certificate == nil && !s.insecure {
		return messages.ErrInvalid.Errorf("say who may connect to %q: give remote.WithMutualTLS, or else "+
			"remote.Insecure, which admits whoever reaches it, every user of this machine included", address)
	}
	return nil
}

// credentials serve for both listening and dialling.
func (s settings) credentials() credentials.TransportCredentials {
	if s.certificate == nil {
		return insecure.NewCredentials()
	}
	config := s.current.Load().Clone()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.current.Load(), nil }
	return credentials.NewTLS(config)
}

func mutualTLS(certificate tls.Certificate, authorities *x509.CertPool) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{certificate},
		RootCAs:      authorities,
		ClientCAs:    authorities,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
	}
}

// RenewTLS replaces what [WithMutualTLS] gave a listener, for new connections. nil authorities admit nobody.
func (l *Listener) RenewTLS(certificate tls.Certificate, authorities *x509.CertPool) {
	l.settings.current.Store(mutualTLS(certificate, cmp.Or(authorities, x509.NewCertPool())))
}

func (s settings) serverOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.Creds(s.credentials()),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxHeaderListSize(16 << 10),
		// Pings find a node that vanished without closing its connection, on a quiet stream too.
		grpc.KeepaliveParams(keepalive.ServerParameters{
			MaxConnectionIdle: handshakeTimeout, Time: 15 * time.Second, Timeout: 15 * time.Second,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}),
	}
}
