// Package server is what `leat serve` runs: a store behind its listeners, from binding them to a graceful end.
// It refuses a configuration that would expose the store by accident. Start with [Config], then [Server.Serve].
package server

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/connlimit"
	"github.com/leatdb/leat/actors/discovery"
	"github.com/leatdb/leat/actors/remote"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

const (
	maxConnections = 8192 // for both listeners together; a further one replaces one that is idle
	maxRequests    = 4096
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second // bounds the TLS handshake too
	idleTimeout    = 2 * time.Minute
	// grace is how long a shutdown waits for clients before it cuts them off.
	grace = 10 * time.Second
)

// Server has its addresses bound, so a failure to listen comes before any store is made.
type Server struct {
	config      Config
	connections int // the most that may be open
	public      net.Listener
	// private is for commands that are given the store's directory. It has a certificate of its own, since
	// the public one may name no loopback address, or be signed by an authority that they do not know.
	private            net.Listener
	privateCertificate tls.Certificate

	// These are set by Serve, for Reload.
	certificate atomic.Pointer[tls.Certificate] // the public one
	handler     *web.Handler
	actors      *remote.Listener // nil if there is none
	ownerToken  string
}

// Addresses are where a store is served.
type Addresses struct {
	URL     string
	Console string // the URL for a browser
	Actors  string // empty if there is no such listener
	Peers   string // empty if the store is not a cluster's node
}

// Bind takes the addresses of a configuration that has passed [Config.Check]. Close the result.
func Bind(config Config) (_ *Server, err error) {
	s := &Server{config: config, connections: connectionLimit()}
	if s.privateCertificate, err = discovery.NewCertificate(); err != nil {
		return nil, err
	}
	if s.public, err = net.Listen("tcp", config.Listen); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot listen: %w; choose another address with --listen", err)
	}
	if s.private, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		_ = s.public.Close()
		return nil, messages.ErrUnavailable.Errorf("cannot listen on loopback for commands: %w", err)
	}
	return s, nil
}

// Close gives up the addresses.
func (s *Server) Close() { _, _ = s.public.Close(), s.private.Close() }

// Serve serves the store that is open in dir until ctx ends, and then shuts down.
// It calls ready once it is serving, and stops if that fails.
func (s *Server) Serve(ctx context.Context, db *leat.DB, dir string, ready func(Addresses) error) error {
	endpoint := discovery.Endpoint{
		Address:     s.private.Addr().String(),
		Certificate: s.privateCertificate.Certificate[0],
		Token:       rand.Text(),
	}
	// There are fewer requests than connections, so some connection is always idle and can make room for a new one.
	limits := web.WithLimits(web.Limits{Connections: min(maxRequests, s.connections*3/4)})
	handler, err := web.NewHandler(db, append(s.config.webOptions(endpoint.Token), limits)...)
	if err != nil {
		return err
	}
	s.handler, s.ownerToken = handler, endpoint.Token
	s.certificate.Store(s.config.Certificate)
	public := s.httpServer(handler, s.certificate.Load)
	private := s.httpServer(handler, func() *tls.Certificate { return &s.privateCertificate })
	parts := []func(context.Context) error{handler.Shutdown, public.Shutdown, private.Shutdown}
	defer func() {
		s.shutDown(parts)
		_, _ = public.Close(), private.Close()
	}()

	bound := s.public.Addr().(*net.TCPAddr)
	addresses := Addresses{
		URL:     s.config.scheme() + "://" + bound.String(),
		Console: s.config.consoleURL(bound.AddrPort()),
	}
	if host := cluster.HostAt(db.ActorSystem(), db.PID()); host != nil {
		addresses.Peers = host.Node.Address()
	}
	if s.config.Actors != "" {
		listener, err := remote.Listen(db, s.config.Actors, s.config.actorOptions()...)
		if err != nil {
			return err
		}
		s.actors, parts = listener, append(parts, listener.Shutdown)
		addresses.Actors = listener.Addr().String()
	}
	withdraw, err := discovery.Publish(dir, endpoint)
	if err != nil {
		return err
	}
	defer withdraw()

	failed := make(chan error, 2)
	limit := connlimit.New(s.connections)
	go func() { failed <- serveOn(public, limit.Listener(s.public)) }()
	go func() { failed <- serveOn(private, limit.Listener(s.private)) }()
	if err := ready(addresses); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return messages.ErrUnavailable.Errorf("stopped listening: %w", err)
	}
}

// Reload takes the tokens, the certificate and the authorities of a configuration that differs in nothing else.
// It may be called once Serve is ready. After an error nothing has changed.
func (s *Server) Reload(config Config) error {
	if err := s.handler.Readmit(config.webOptions(s.ownerToken)...); err != nil {
		return err
	}
	s.certificate.Store(config.Certificate)
	if config.ClientCAs != nil {
		s.actors.RenewTLS(*config.Certificate, config.ClientCAs)
	}
	return nil
}

// httpServer sets no time limit on a whole request or response, since a subscription is one long response.
func (s *Server) httpServer(handler http.Handler, certificate func() *tls.Certificate) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	if certificate() != nil {
		server.TLSConfig = &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil },
			MinVersion:     tls.VersionTLS12,
		}
	}
	return server
}

func serveOn(server *http.Server, socket net.Listener) error {
	if server.TLSConfig != nil {
		return server.ServeTLS(socket, "", "")
	}
	return server.Serve(socket)
}

// shutDown ends the parts together: an HTTP server waits for the responses that the handler's shutdown ends.
func (s *Server) shutDown(parts []func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	failures := make([]error, len(parts))
	var all sync.WaitGroup
	for i, shutdown := range parts {
		all.Go(func() { failures[i] = shutdown(ctx) })
	}
	all.Wait()
	if errors.Is(errors.Join(failures...), context.DeadlineExceeded) {
		s.config.Logger.Warn("cut off the clients that had not finished", "after", grace)
	}
}
