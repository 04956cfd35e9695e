package leat

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peers"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/readers/statement"
)

// Cluster says how a node and the other nodes of its cluster reach each other.
type Cluster struct {
	// Listen is the host:port on which it listens for them.
	Listen string
	// Address is the host:port that they dial, if that is not Listen. It stays the same while the node is a member.
	Address string
	// Certs is a folder that `leat cluster certs` has made, or a copy.
	Certs string
	// Join has the addresses of members, any of which will do. It counts only while the directory is not yet a node's.
	// With none but its own, the store becomes the first node of a new cluster, and refuses a Join until another joins.
	Join []string
}

// WithCluster has [Open] run the store as a node of a cluster. A commit is then acknowledged once a majority of the
// nodes have it on disk, and any node takes any request.
//
// Open does not wait for the other nodes. Calls do: for ten seconds, or for as long as a joining node is copying the
// store. They then fail as [WithPatience] describes, which sets a fixed time instead. [WithStaleReads] applies too.
func WithCluster(c Cluster) Option {
	// Only this function refers to the node's code, so the linker leaves that out of a program that does not call it.
	return func(s *settings) { s.openNode = c.open }
}

// MakeClusterCerts puts a node's certificate and key in a folder, and first an authority's if it has none. It replaces
// no file, and returns the names of those that it has made.
func MakeClusterCerts(dir string) ([]string, error) { return peers.MakeCerts(dir) }

const nodePatience = 10 * time.Second

func (c Cluster) open(ctx context.Context, dir string, s settings) (*DB, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	certs, err := peers.LoadCerts(c.Certs)
	if err != nil {
		return nil, err
	}
	db, err := c.start(ctx, dir, certs, s)
	if errors.Is(err, ErrCorrupt) {
		if err = replaceDamaged(ctx, dir, cmp.Or(c.Address, c.Listen), err, s.logger); err == nil {
			db, err = c.start(ctx, dir, certs, s)
		}
	}
	if err != nil {
		return nil, err
	}
	node := cluster.HostAt(db.system, db.pid).Node
	err = awaitStart(ctx, node)
	if err == nil && s.archive != nil {
		err = db.openNodeArchive(ctx, dir, node, s)
	}
	if err != nil {
		_ = db.Close() // the first error is the one that matters
		return nil, err
	}
	return db, nil
}

func (c Cluster) start(ctx context.Context, dir string, certs *peers.Certs, s settings) (*DB, error) {
	d, err := openDisk(ctx, dir, !s.mustExist)
	if err != nil {
		return nil, err
	}
	network, err := peers.Open(ctx, c.Listen, certs, s.logger)
	if err != nil {
		return nil, ErrUnavailable.Wrap(errors.Join(err, d.Close()))
	}
	dir = s.prepare(dir)
	system, address := s.actorSystem(), c.address(network.Addr())
	node, err := cluster.Start(d, cluster.Config{
		Runtime: s.runtime(system), Network: network, Random: rand.Uint64, Tuning: cluster.DefaultTuning(),
		Address: address, Join: slices.DeleteFunc(slices.Clone(c.Join), func(a string) bool { return a == address }),
		Store:    func() actors.Config { return s.configIn(system, dir) },
		KeepHint: keepHint(dir, s.logger),
		Archive:  archiveConfig(dir),
	})
	if err != nil {
		network.Close()
		return nil, ErrUnavailable.Wrap(errors.Join(err, d.Close()))
	}
	reportStrays(s.logger, dir, node.Strays())
	network.Serve(node)

	// The client has no logger: it reconnects at each change of leader, which the node logs.
	options := link.ClientOptions{
		Stale: s.stale, Writes: statement.Writes, Returns: statement.Returns,
		Patience: s.patience, Queue: s.limits.Queue, Tracer: s.tracer,
	}
	if s.patience == 0 {
		options.Patience, options.Expected = nodePatience, node.IsCopying
	}
	host := cluster.NewHost(node, options)
	host.Dir = dir
	process := call.NewProcess(system, host, s.limits.OrDefaults(), actors.DefaultTuning().WindowBytes)
	return newDB(host, system, process.PID(), sync.OnceValue(func() error {
		defer network.Close()
		return host.Close()
	})), nil
}

func (c Cluster) check() error {
	host, _, err := net.SplitHostPort(c.Listen)
	switch {
	case err != nil:
		return ErrInvalid.Errorf("%.200q is not an address to listen on for peers, such as host1:7422", c.Listen)
	case c.Address == "" && isWildcard(host):
		return ErrInvalid.Errorf("other nodes cannot dial %q: listen on one host, or also give the address that "+
			"they should use (--peer-address, or Cluster.Address)", c.Listen)
	case c.Certs == "":
		return ErrInvalid.Errorf("a node needs a folder of certificates (--peer-certs, or Cluster.Certs): " +
			"make one with `leat cluster certs`")
	}
	dialled := c.Join
	if c.Address != "" {
		dialled = append([]string{c.Address}, dialled...)
	}
	for _, address := range dialled {
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || isWildcard(host) {
			return ErrInvalid.Errorf("%.200q is not a node's peer address, such as host1:7422", address)
		}
	}
	return nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// address returns the node's, given where it listens. That has the port, if Listen left it to the system.
func (c Cluster) address(listening net.Addr) string {
	if c.Address != "" {
		return c.Address
	}
	host, _, _ := net.SplitHostPort(c.Listen) // both are well formed
	_, port, _ := net.SplitHostPort(listening.String())
	return net.JoinHostPort(host, port)
}

func awaitStart(ctx context.Context, node *cluster.Node) error {
	started := make(chan error, 1)
	node.OnStarted(func(err error) { started <- err })
	select {
	case err := <-started:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// openNodeArchive is openArchive at a node. That needs a majority, which Open must not wait for. So unless the node is
// the only member, it goes on in the background after a while, and a failure is then logged.
func (db *DB) openNodeArchive(ctx context.Context, dir string, node *cluster.Node, s settings) error {
	const retryPause = time.Second
	a, status := *s.archive, node.Status()
	if _, err := archiveConfig(dir).Open(a.URL); err != nil {
		return err
	}
	if !status.Joining && len(status.Members) == 1 {
		return db.openArchive(ctx, a)
	}
	majorityWait := 3 * time.Second
	if node.State().Archive().URL == a.URL { // as at most starts
		majorityWait = 0
	}
	outcome, returned := make(chan error), make(chan struct{})
	defer close(returned)
	go func() {
		ctx := context.WithoutCancel(ctx) // closing the store ends the call
		err := db.openArchive(ctx, a)
		for warned := false; errors.Is(err, ErrUnavailable) || errors.Is(err, ErrOutcomeUnknown); warned = true {
			if !warned {
				s.logger.Warn("leat: the node cannot set the cluster's archive yet, and keeps trying", "error", err)
			}
			time.Sleep(retryPause)
			err = db.openArchive(ctx, a)
		}
		select {
		case outcome <- err:
		case <-returned:
			if err != nil && !errors.Is(err, ErrClosed) {
				s.logger.Error("leat: the node cannot set the cluster's archive", "error", err)
			}
		}
	}()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(majorityWait):
		return nil
	}
}
