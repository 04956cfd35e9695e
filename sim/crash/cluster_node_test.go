//go:build linux

package crash_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/sim/internal/rig"
)

// This file runs one node of a cluster in a child process.

const clusterToken = "for-the-nodes-of-this-test"

// nodeSetup is what a child is told.
type nodeSetup struct {
	Dir, Listen string
	Cluster     leat.Cluster
	Skew        time.Duration
}

// skewedClock is the machine's clock, set wrong.
type skewedClock struct {
	actors.WallClock
	skew atomic.Int64
}

func (c *skewedClock) Now() time.Time { return time.Now().Round(0).Add(time.Duration(c.skew.Load())) }

// runNode is the child. Each line of its input sets its clock, and the end of that closes it.
func runNode(t *testing.T, encoded string) {
	var setup nodeSetup
	if err := json.Unmarshal([]byte(encoded), &setup); err != nil {
		t.Fatal(err)
	}
	clock := new(skewedClock)
	clock.skew.Store(int64(setup.Skew))
	actors.MachineClock = clock
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		for skew := int64(0); rig.ErrorOf(fmt.Scanln(&skew)) == nil; {
			clock.skew.Store(skew)
		}
	}()

	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	db := rig.Need(leat.Open(ctx, setup.Dir, leat.WithCluster(setup.Cluster), leat.WithLogger(logger)))(t)
	handler := rig.Need(web.NewHandler(db, web.WithToken(clusterToken, web.Owner)))(t)
	socket := rig.Need(net.Listen("tcp", setup.Listen))(t)
	go func() { _ = http.Serve(socket, handler) }() // until the process ends
	<-ctx.Done()
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
}

// nodeProcess is a place for a node: an address, a directory, and at times a process.
type nodeProcess struct {
	*processes
	name                 string
	setup                nodeSetup
	forPeers, forClients *nodeProxy
	reads                atomic.Int64 // that its own reader has made
	dials                atomic.Int64 // that proxies have known to be its

	member bool
	pid    atomic.Int64 // 0 while it is down
	input  *os.File
	child  *exec.Cmd
	ended  chan error
}

func (p *processes) newNode(name, certs string) *nodeProcess {
	n := &nodeProcess{processes: p, name: name}
	n.forPeers = newNodeProxy(p.t, p.makerOf)
	n.forClients = newNodeProxy(p.t, func(net.Conn) *nodeProcess { return nil })
	n.setup = nodeSetup{
		Dir: filepath.Join(p.dir, name), Cluster: leat.Cluster{Address: n.forPeers.address(), Certs: certs},
	}
	p.t.Cleanup(n.kill)
	return n
}

// unusedAddress has a port below those that the kernel gives to connections, so none takes it before a child does.
func unusedAddress() string {
	for {
		socket, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(20_000)))
		if err == nil {
			_ = socket.Close()
			return socket.Addr().String()
		}
	}
}

func (n *nodeProcess) start() {
	t := n.t
	n.setup.Listen, n.setup.Cluster.Listen = unusedAddress(), unusedAddress()
	log := rig.Need(os.OpenFile(n.setup.Dir+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))(t)
	defer log.Close()
	theirs, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command(rig.Need(os.Executable())(t), "-test.run=^"+t.Name()+"$", "-test.timeout=0")
	child.Env = append(os.Environ(), fmt.Sprintf("%s=%s", setupVariable, rig.Need(json.Marshal(n.setup))(t)))
	child.Stdin, child.Stdout, child.Stderr = theirs, log, log
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a paused child does not see its input end
	if err := errors.Join(child.Start(), theirs.Close()); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	n.child, n.input, n.ended = child, input, ended
	n.pid.Store(int64(child.Process.Pid))
	n.forClients.leadTo(n.setup.Listen)
	n.forPeers.leadTo(n.setup.Cluster.Listen)
	go func() {
		err := child.Wait()
		if n.pid.Load() != 0 {
			n.abort(fmt.Errorf("%s ended by itself: %w", n.name, err))
		}
		ended <- err
	}()
}

func (n *nodeProcess) signal(signal syscall.Signal) {
	_ = n.child.Process.Signal(signal) // if it has ended, that has aborted the run
}

// end has a node's process end in some way, and returns what that ended with.
func (n *nodeProcess) end(how func()) error {
	if n.pid.Swap(0) == 0 {
		return nil
	}
	defer time.AfterFunc(hangLimit, func() { n.signal(syscall.SIGQUIT) }).Stop()
	how()
	err := <-n.ended
	n.forClients.leadTo("")
	n.forPeers.leadTo("")
	_ = n.input.Close() // how may have done so
	return err
}

func (n *nodeProcess) kill() { _ = n.end(func() { n.signal(syscall.SIGKILL) }) }

func (n *nodeProcess) close() {
	if err := n.end(func() { _ = n.input.Close() }); err != nil {
		n.t.Errorf("%s did not close well: %v", n.name, err)
	}
}

func (n *nodeProcess) setClock(skew time.Duration) {
	n.setup.Skew = skew
	_, _ = fmt.Fprintln(n.input, int64(skew)) // as in signal
}

func (n *nodeProcess) wipe() {
	if err := os.RemoveAll(n.setup.Dir); err != nil {
		n.t.Fatal(err)
	}
}
