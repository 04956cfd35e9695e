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

// Dial returns the store that a server has at a URL, such as http://127.0.0.1:7420. ctx bounds the
// first connection only, and if that fails so does Dial.
//
// From then on the client reconnects by itself when a connection breaks: a write is stored exactly once, and a
// subscription has no gap and no duplicate. A break ends only these with an error: a snapshot, a read that has
// given some rows, and an ingest that is larger than a commit.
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
	at, err := url.Parse(address)
	if err != nil || at.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, at.Scheme) {
		return nil, ErrInvalid.Errorf("%.200q is not a server's URL, such as http://127.0.0.1:7420", address)
	}
	if at.User != nil || strings.ContainsFunc(s.token, unicode.IsControl) {
		return nil, ErrInvalid.Errorf("credentials go in a token, which is one line of text, and not in the URL")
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
	dialer := &link.SocketDialer{URL: at.JoinPath(link.SocketPath).String(), Token: s.token, Client: s.http}
	return connect(ctx, s, dialer.Dial, dialer.Wait)
}

// Connect returns the store that another Proto.Actor node serves at host:port, as [Dial] does.
// system must have remote started: see package remote. Its actors can then send to [DB.PID].
func Connect(ctx context.Context, system *actor.ActorSystem, address string, options ...Option) (*DB, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	if system == nil {
		return nil, ErrInvalid.Errorf("there is no actor system to connect")
	}
	if address != system.Address() {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, ErrInvalid.Errorf("%.200q is not a node's address, such as 127.0.0.1:7421", address)
		}
		if len(system.ProcessRegistry.RemoteHandlers) == 0 {
			return nil, ErrInvalid.Errorf("the actor system cannot reach other nodes: start remote on it first")
		}
	}
	s.system = system
	dialer := link.NewActorDialer(system, actor.NewPID(address, link.GatewayName))
	// The dialer's actor stops a second after the client. Otherwise frames that are still on their way
	// would be logged as dead letters, with the rows in them.
	return connect(ctx, s, dialer.Dial, func() { time.AfterFunc(time.Second, dialer.Stop) })
}

// connect starts a client, and waits for its first connection. release is called once the client has closed.
func connect(ctx context.Context, s settings, dial func(*link.Conn), release func()) (*DB, error) {
	client := link.NewClient(link.ClientOptions{
		Dial: dial, Writes: statement.Writes, Returns: statement.Returns,
		Patience: s.patience, Queue: s.limits.Queue, Logger: s.logger, Tracer: s.tracer,
	})
	release = sync.OnceFunc(release)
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
	}
	if err != nil {
		return nil, cmp.Or(hangUp(), err)
	}
	system := s.actorSystem()
	process := call.NewProcess(system, client, s.limits.OrDefaults(), actors.DefaultTuning().WindowBytes)
	return newDB(client, system, process.PID(), hangUp), nil
}
