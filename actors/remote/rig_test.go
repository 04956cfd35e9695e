package remote_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protoremote "github.com/asynkron/protoactor-go/remote"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/remote"
	"github.com/leatdb/leat/messages"
)

const anyPort = "127.0.0.1:0"

type entry struct {
	Account string `leat:"account,key"`
	Number  int64  `leat:"number"`
	Note    string `leat:"note"`
}

var ledger = messages.Target{Name: "ledger"}

func need[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// bounded ends a wait that would otherwise hang the whole run.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func quietSystem() *actor.ActorSystem {
	silent := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	return actor.NewActorSystem(actor.WithLoggerFactory(silent))
}

// onlyNode is set under the race detector: see race_test.go.
var onlyNode *actor.ActorSystem

func needFurtherNodes(t *testing.T) {
	if onlyNode != nil {
		t.Skip("under the race detector only one node can start")
	}
}

// ordinaryNode runs Proto.Actor's remote unchanged.
func ordinaryNode(t *testing.T) *actor.ActorSystem {
	if onlyNode != nil {
		return onlyNode
	}
	system := quietSystem()
	r := protoremote.NewRemote(system, protoremote.Configure("127.0.0.1", 0))
	r.Start()
	t.Cleanup(func() { r.Shutdown(false) })
	return system
}

func startedNode(t *testing.T, options ...remote.Option) *actor.ActorSystem {
	if onlyNode != nil && len(options) == 0 {
		return onlyNode
	}
	needFurtherNodes(t)
	system := quietSystem()
	t.Cleanup(need(remote.Start(system, anyPort, append(options, remote.Insecure())...))(t).Close)
	return system
}

func openLedger(t *testing.T, options ...leat.Option) *leat.DB {
	db := need(leat.Open(t.Context(), t.TempDir(), options...))(t)
	t.Cleanup(func() { db.Close() })
	need(leat.Declare[entry](t.Context(), db, ledger.Name))(t)
	return db
}

func listen(t *testing.T, db *leat.DB, address string, options ...remote.Option) *remote.Listener {
	l := need(remote.Listen(db, address, append(options, remote.Insecure())...))(t)
	t.Cleanup(func() {
		if err := l.Shutdown(bounded(t)); err != nil {
			t.Error(err)
		}
	})
	return l
}

func connect(t *testing.T, system *actor.ActorSystem, address string) *leat.DB {
	db := need(leat.Connect(bounded(t), system, address, leat.WithPatience(time.Minute)))(t)
	t.Cleanup(func() { db.Close() })
	return db
}

func appendOne(t *testing.T, db *leat.DB) leat.Receipt {
	t.Helper()
	return need(db.Append(bounded(t), ledger.Name, messages.Structs([]entry{{Account: "a"}})))(t)
}

// client is an actor that makes the requests it is given, and hands on the replies.
type client struct {
	t       *testing.T
	system  *actor.ActorSystem
	pid     *actor.PID
	replies [8]chan messages.Reply // by request ID
}

func spawnClient(t *testing.T, db *leat.DB) *client {
	c := &client{t: t, system: db.ActorSystem()}
	for i := range c.replies {
		c.replies[i] = make(chan messages.Reply, 4096)
	}
	c.pid = c.system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case messages.Request:
			ctx.Request(db.PID(), m)
		case messages.Reply:
			c.replies[m.RequestID()] <- m
		}
	}))
	t.Cleanup(func() { c.system.Root.Stop(c.pid) })
	return c
}

func (c *client) request(r messages.Request) { c.system.Root.Send(c.pid, r) }

func (c *client) reply(id uint64) messages.Reply {
	c.t.Helper()
	select {
	case reply := <-c.replies[id]:
		if failed, ok := reply.(*messages.Failed); ok {
			c.t.Fatalf("request %d failed: %v", id, failed.Err)
		}
		return reply
	case <-bounded(c.t).Done():
		c.t.Fatalf("request %d has no reply", id)
		return nil
	}
}

func (c *client) write(id uint64, rows ...entry) leat.Receipt {
	c.t.Helper()
	c.request(&messages.Append{ID: id, Relation: ledger, Rows: messages.Structs(rows)})
	return c.reply(id).(*messages.Appended).Receipt
}

// delivered returns a subscription's next rows, which are at least n.
func (c *client) delivered(id uint64, n int) (rows []entry) {
	c.t.Helper()
	for len(rows) < n {
		for _, step := range c.reply(id).(*messages.Delivery).Commits {
			for _, change := range need(leat.DecodeCommit[entry](step))(c.t).Changes {
				rows = append(rows, change.Row)
			}
		}
	}
	return rows
}

// result returns all the rows of a read.
func (c *client) result(read messages.Request) (rows []entry) {
	c.t.Helper()
	c.request(read)
	for {
		page, ok := c.reply(read.RequestID()).(*messages.Page)
		if !ok {
			return rows
		}
		rows = append(rows, need(messages.Decode[entry](page.Rows))(c.t)...)
	}
}

// selfSigned returns a certificate for a loopback address, and a pool that trusts it.
func selfSigned(t *testing.T, ip string) (tls.Certificate, *x509.CertPool) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(ip)}, NotAfter: time.Now().Add(24 * time.Hour)}
	der := need(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	leaf, pool := need(x509.ParseCertificate(der))(t), x509.NewCertPool()
	pool.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}, pool
}
