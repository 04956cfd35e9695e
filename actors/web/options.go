package web

import (
	"cmp"
	"time"

	"github.com/leatdb/leat/messages"
)

// Option changes what a [Handler] allows.
type Option func(*settings)

type settings struct {
	tokens    []token
	anonymous Access
	origins   []string
	hosts     []string
	limits    Limits

	commandToken string // empty unless the directory is to be served
}

// WithToken gives an access to the requests that bear a token. Give it again for more
// tokens. A token is printable ASCII with no spaces, and should be long and random.
func WithToken(token string, access Access) Option {
	return func(s *settings) { s.tokens = append(s.tokens, newToken(token, access)) }
}

// WithAnonymous sets what a request with no token may do. That is every user of this machine,
// and whoever else can reach the server. The default is [NoAccess].
func WithAnonymous(access Access) Option { return func(s *settings) { s.anonymous = access } }

// AllowOrigin admits the pages of other sites, such as "https://app.example.com", or with
// "*" of any. They need the same tokens as other clients do.
func AllowOrigin(origins ...string) Option {
	return func(s *settings) { s.origins = append(s.origins, origins...) }
}

// AllowHost admits requests made to these host names, on any port, or with "*" to any name.
// IP addresses and localhost are always admitted. Others are refused by default, because
// any site can point a name of its own at this machine.
func AllowHost(hosts ...string) Option {
	return func(s *settings) { s.hosts = append(s.hosts, hosts...) }
}

// WithLimits replaces the default of each limit that is not zero.
func WithLimits(limits Limits) Option { return func(s *settings) { s.limits = limits } }

// Limits bound what clients can make a [Handler] hold. A zero field takes its default.
type Limits struct {
	Body     int64 // bytes in a request's body: 64 MiB
	Frame    int64 // bytes in a frame of a publishing WebSocket: 16 MiB
	Buffered int64 // bytes of all the bodies and frames being read: 256 MiB, and at least one of either

	Connections int // requests in progress, with followers and WebSockets: 4,096
	// Queries is the SQL statements in progress, and live queries that have not caught up: 64. The
	// statements and ingests of leat.Dial's clients are counted apart, against the same number or else 256.
	Queries int

	// Stall is how long a client may take nothing of an answer, send nothing of a body,
	// or leave a ping unanswered: 1 minute.
	Stall time.Duration
}

func (l Limits) checked() (Limits, error) {
	if min(l.Body, l.Frame, l.Buffered, int64(l.Connections), int64(l.Queries), int64(l.Stall)) < 0 {
		return l, messages.ErrInvalid.Errorf("a limit is negative: %+v", l)
	}
	l.Body = cmp.Or(l.Body, 64<<20)
	l.Frame = cmp.Or(l.Frame, 16<<20)
	l.Buffered = max(cmp.Or(l.Buffered, 256<<20), l.Body, l.Frame)
	l.Connections = cmp.Or(l.Connections, 4096)
	l.Queries = cmp.Or(l.Queries, 64)
	l.Stall = cmp.Or(l.Stall, time.Minute)
	if l.Stall < time.Millisecond {
		return l, messages.ErrInvalid.Errorf("the stall limit is %s, which no client could meet", l.Stall)
	}
	return l, nil
}

// heartbeat is how long a follower may be quiet before the server makes sure that it is there.
func (l Limits) heartbeat() time.Duration { return l.Stall / 2 }
