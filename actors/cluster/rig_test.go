package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// rig is nodes on real disks, with a network in memory and a clock that costs no waiting.
type rig struct {
	*testing.T
	root   string
	system *actor.ActorSystem
	tuning cluster.Tuning
	bucket faultyBucket

	mu     sync.Mutex
	nodes  map[string]*cluster.Node // those that run, by address
	cut    map[string]bool
	filter func(to string, e *peerpb.Envelope) bool

	wrapDisk func(disk.Disk) disk.Disk // if set, it is given the disk of each node that starts
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inBubble(t *testing.T, test func(r *rig)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		silent := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
		r := &rig{
			T: t, root: t.TempDir(), system: actor.NewActorSystem(actor.WithLoggerFactory(silent)),
			tuning: cluster.DefaultTuning(), nodes: map[string]*cluster.Node{}, cut: map[string]bool{},
		}
		defer func() {
			for _, address := range r.running() {
				r.stop(address)
			}
		}()
		test(r)
	})
}

// withThree runs a test on the nodes a, b and c, which a leads. They have the stream events.
func withThree(t *testing.T, test func(r *rig)) {
	t.Helper()
	inBubble(t, func(r *rig) {
		r.start("a")
		r.start("b", "a")
		r.start("c", "a")
		r.awaitVoters(3)
		r.through("a", func(c client) { c.create() })
		test(r)
	})
}

func (r *rig) dir(address string) string { return filepath.Join(r.root, address) }

func (r *rig) open(address string) disk.Disk {
	first := journal.FirstEntry(timeline.MomentOf(time.Now()), rand.Uint64())
	return must(disk.Open(r.Context(), r.dir(address), journal.Format(first)))
}

func (r *rig) start(address string, join ...string) {
	r.Helper()
	if err := r.tryStart(address, join...); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) tryStart(address string, join ...string) error {
	logger := slog.New(slog.NewTextHandler(r.Output(), nil)).With("at", address)
	runtime := actors.Runtime{System: r.system, Clock: actors.WallClock{}, Logger: logger}
	d := r.open(address)
	if r.wrapDisk != nil {
		d = r.wrapDisk(d)
	}
	node, err := cluster.Start(d, cluster.Config{
		Runtime: runtime, Network: r, Address: address, Join: join, Random: rand.Uint64, Tuning: r.tuning,
		Archive: r.archiveConfig(address),
		Store: func() actors.Config {
			return actors.Config{Runtime: runtime, Epoch: rand.Uint64(), Tuning: actors.DefaultTuning()}
		},
	})
	if err != nil {
		_ = d.Close()
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[address] = node
	return nil
}

func (r *rig) stop(address string) {
	node := r.node(address)
	r.mu.Lock()
	delete(r.nodes, address)
	r.mu.Unlock()
	if err := node.Close(); err != nil {
		r.Error(err)
	}
}

func (r *rig) node(address string) *cluster.Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[address]
}

func (r *rig) running() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.nodes))
}

// setCut cuts a node off from the others, or mends that.
func (r *rig) setCut(address string, cut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut[address] = cut
}

// Send implements [cluster.Network].
func (r *rig) Send(address string, e *peerpb.Envelope) {
	r.mu.Lock()
	to, lost := r.nodes[address], r.cut[address] || r.cut[e.Address]
	filter := r.filter
	r.mu.Unlock()
	e = proto.CloneOf(e)
	if to != nil && !lost && (filter == nil || filter(address, e)) {
		to.Receive(e)
	}
}

// setFilter has a function see each envelope, which it may change, and say whether that arrives.
func (r *rig) setFilter(filter func(to string, e *peerpb.Envelope) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.filter = filter
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			for _, address := range r.running() {
				r.Logf("%s: %+v", address, r.node(address).Status())
			}
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitVoters waits until all that run know a leader, and agree that they are among so many members, which all vote.
func (r *rig) awaitVoters(n int) {
	r.Helper()
	r.await(fmt.Sprint(n, " voters"), func() bool {
		return !slices.ContainsFunc(r.running(), func(address string) bool {
			s := r.node(address).Status()
			isLearner := func(m cluster.MemberStatus) bool { return m.Learner }
			return s.Joining || s.Leader == 0 || len(s.Members) != n || slices.ContainsFunc(s.Members, isLearner)
		})
	})
}

// client is a client of some nodes.
type client struct {
	*rig
	link *link.Client
}

func (r *rig) through(address string, use func(client)) {
	r.Helper()
	r.connect(link.ClientOptions{}, address, use)
}

// connect has a client try each of some nodes in turn, whose addresses are the letters.
func (r *rig) connect(options link.ClientOptions, addresses string, use func(client)) {
	r.Helper()
	dials := 0
	options.Dial = func(conn *link.Conn) {
		dials++
		if node := r.node(string(addresses[dials%len(addresses)])); node != nil {
			link.Pipe(conn, node.Accept(call.Owner, ""), func(f func(context.Context)) { go f(context.Background()) })
		} else {
			conn.Break(messages.ErrUnavailable.Errorf("it is down"))
		}
	}
	c := client{r, link.NewClient(options)}
	defer func() {
		c.link.Shutdown()
		<-c.link.Closed()
	}()
	use(c)
}

var events = messages.Target{Name: "events"}

func (c client) create() {
	columns := []messages.Column{{Name: "n", Type: must(messages.ParseType("BIGINT"))}}
	must(blocking.Declare(c.Context(), c.link, messages.Definition{Name: events.Name, Columns: columns}))
}

func (c client) tryAppend(n int) (messages.Receipt, error) {
	rows := messages.JSON(fmt.Appendf(nil, `{"n": %d}`, n))
	return blocking.Append(c.Context(), c.link, &messages.Append{Relation: events, Rows: rows})
}

// add appends some rows, a commit for each.
func (c client) add(rows int) {
	c.Helper()
	for n := range rows {
		if _, err := c.tryAppend(n); err != nil {
			c.Fatal(err)
		}
	}
}

func (c client) seal() { must(call.Ask(c.Context(), c.link, &messages.Seal{})) }

func (c client) tryCount() (rows int, _ error) {
	for page, err := range blocking.Pages(c.Context(), c.link, &messages.Scan{Relation: events}) {
		if err != nil {
			return 0, err
		}
		rows += page.Len()
	}
	return rows, nil
}

// expectRows reads the stream at each node that runs.
func (r *rig) expectRows(want int) {
	r.Helper()
	for _, address := range r.running() {
		r.through(address, func(c client) {
			r.Helper()
			if got, err := c.tryCount(); got != want || err != nil {
				r.Fatalf("%s has %d rows, and not %d: %v", address, got, want, err)
			}
		})
	}
}
