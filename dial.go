package leat

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/readers/statement"
)

// WithToken gives [Dial] the token that the server asks for.
func WithToken(token string) Option { return func(s *settings) { s.token = token } }

// WithTLS sets how [Dial] checks an https server, and shows itself to one.
func WithTLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// WithHTTPClient has [Dial] connect through the caller's client, in place of [WithTLS].
func WithHTTPClient(client *http.Client) Option { return func(s *settings) { s.http = client } }

// WithPatience sets how long calls wait for a server that cannot be reached, which is a minute
// by default. They then fail with [ErrUnavailable], or with [ErrOutcomeUnknown] if they may have
// written. A subscription or a live query that has begun waits for as long as its context lasts.
func WithPatience(d time.Duration) Option { return func(s *settings) { s.patience = d } }

// WithStaleReads has [Dial] or [Connect] read whatever a cluster's node has, without asking its leader, and so even
// while it has no majority. Such a read may lack the latest commits, and a cursor that is later than all that the node
// has is [ErrAhead]. Whatever would store something is [ErrUnsupported].
func WithStaleReads() Option { return func(s *settings) { s.stale = true } }

// Dial returns the store that a server has at a URL, such as http://127.0.0.1:7420. ctx bounds the
// first connection only, and if that fails so does Dial.
//
// From then on the client reconnects by itself when a connection breaks: a write is stored exactly once, and a
// subscription has no gap and no duplicate. A break ends only these with an error: a snapshot, a read that has
// given some rows, and an ingest that is larger than a commit.
//
// For a cluster, give its nodes' URLs with commas between them. The client uses the first that works, and moves to the
// next when a connection breaks or its node has been silent for three seconds.
//
// With an archive's URL, such as s3://bucket/prefix, it needs no server: it reads the archive, a little behind the
// store. Whatever would store something is then [ErrUnsupported], and Close removes the files that it has fetched.
func Dial(ctx context.Context, address string, options ...Option) (*DB, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	if bucket.IsLocation(address) {
		return dialArchive(ctx, address, s)
	}
	if s.http == nil {
		transport := &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls.Clone(), DisableKeepAlives: true,
		}
		if transport.TLSClientConfig != nil {
			transport.TLSClientConfig.NextProtos = nil // a WebSocket needs HTTP/1.1
		}
		s.http = &http.Client{Transport: transport}
	}
	var routes []link.Route
	var releases []func()
	for _, address := range splitAddresses(address) {
		at, err := url.Parse(address)
		if err != nil || at.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, at.Scheme) {
			return nil, ErrInvalid.Errorf("%.200q is not a server's URL, such as http://127.0.0.1:7420", address)
		}
		if at.User != nil || strings.ContainsFunc(s.token, unicode.IsControl) {
			return nil, ErrInvalid.Errorf("credentials go in a token, which is one line of text, and not in the URL")
		}
		dialer := &link.SocketDialer{URL: at.JoinPath(link.SocketPath).String(), Token: s.token, Client: s.http}
		routes = append(routes, link.Route{Name: at.Host, Dial: dialer.Dial})
		releases = append(releases, dialer.Wait)
	}
	return connectAny(ctx, s, routes, releases)
}

func splitAddresses(list string) []string {
	addresses := strings.Split(list, ",")
	for i, address := range addresses {
		addresses[i] = strings.TrimSpace(address)
	}
	return addresses
}

// Connect returns the store that another Proto.Actor node serves at host:port, as [Dial] does.
// system must have remote started: see package remote. Its actors can then send to [DB.PID].
// For a cluster, give its nodes' addresses with commas between them.
func Connect(ctx context.Context, system *actor.ActorSystem, address string, options ...Option) (*DB, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	if system == nil {
		return nil, ErrInvalid.Errorf("there is no actor system to connect")
	}
	addresses := splitAddresses(address)
	for _, address := range addresses {
		if address == system.Address() {
			continue
		}
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, ErrInvalid.Errorf("%.200q is not a node's address, such as 127.0.0.1:7421", address)
		}
		if len(system.ProcessRegistry.RemoteHandlers) == 0 {
			return nil, ErrInvalid.Errorf("the actor system cannot reach other nodes: start remote on it first")
		}
	}
	s.system = system
	var routes []link.Route
	var releases []func()
	for _, address := range addresses {
		dialer := link.NewActorDialer(system, actor.NewPID(address, link.GatewayName))
		routes = append(routes, link.Route{Name: address, Dial: dialer.Dial})
		// The dialer's actor stops a second after the client. Otherwise frames that are still on their way
		// would be logged as dead letters, with the rows in them.
		releases = append(releases, func() { time.AfterFunc(time.Second, dialer.Stop) })
	}
	return connectAny(ctx, s, routes, releases)
}

// connect is connectAny for one server.
func connect(ctx context.Context, s settings, dial func(*link.Conn), release func()) (*DB, error) {
	return connectAny(ctx, s, []link.Route{{Dial: dial}}, []func(){release})
}

// connectAny starts a client, and waits for its first connection. releases are called once the client has closed.
func connectAny(ctx context.Context, s settings, routes []link.Route, releases []func()) (*DB, error) {
	client := link.NewClient(link.ClientOptions{
		Routes: routes, Stale: s.stale, Writes: statement.Writes, Returns: statement.Returns,
		Patience: s.patience, Queue: s.limits.Queue, Logger: s.logger, Tracer: s.tracer,
	})
	release := sync.OnceFunc(func() {
		for _, release := range releases {
			release()
		}
	})
	hangUp := func() error {
		client.Shutdown()
		<-client.Closed()
		release()
		return nil
	}
	var err error
	select {
	case err = <-client.Connected():
	case <-ctx.Done():
		err = ErrUnavailable.Errorf("gave up waiting for the server: %w", ctx.Err())
		if trouble := client.Trouble(); trouble != "" {
			err = ErrUnavailable.Errorf("gave up waiting for the servers (%s): %w", trouble, ctx.Err())
		}
	}
	if err != nil {
		return nil, cmp.Or(hangUp(), err)
	}
	system := s.actorSystem()
	process := call.NewProcess(system, client, s.limits.OrDefaults(), actors.DefaultTuning().WindowBytes)
	return newDB(client, system, process.PID(), hangUp), nil
}
