package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"time"
)

// This file runs a cluster's nodes, each in a process of its own, so that one can really be killed.

// nodeVariable has, in a child's environment, the node that it is to be.
const nodeVariable = "LEAT_BENCH_NODE"

const clusterSize = 3

// nodeSetup is all that a child is told.
type nodeSetup struct {
	System         string // a key of servers
	Index          int
	Dir, Certs     string
	Token          string
	Clients, Peers []string // where each node listens
	Profile        string
}

// servers each start a node in this process.
var servers = map[string]func(*bench, nodeSetup){"leat": serveLeatNode, "jetstream": serveNATSNode}

// runNode serves until its input ends, as it does when the parent dies.
func runNode(ctx context.Context, encoded string, stdin io.Reader, stdout io.Writer) error {
	b := &bench{ctx: context.WithoutCancel(ctx)}
	return attempt(func() {
		var setup nodeSetup
		check(json.Unmarshal([]byte(encoded), &setup))
		servers[setup.System](b, setup)
		if setup.Profile != "" {
			file := must(os.Create(setup.Profile))
			defer file.Close()
			check(pprof.StartCPUProfile(file))
			defer pprof.StopCPUProfile()
		}
		must(fmt.Fprintln(stdout, "serving"))
		must(io.Copy(io.Discard, stdin))
	})
}

// nodes are the processes of one cluster.
type nodes struct {
	clients, peers []string
	processes      []*os.Process
}

func (b *bench) startNodes(setup nodeSetup) nodes {
	addresses := freeAddresses(2 * clusterSize)
	n := nodes{clients: addresses[:clusterSize], peers: addresses[clusterSize:]}
	setup.Clients, setup.Peers = n.clients, n.peers
	for i := range clusterSize {
		setup.Index, setup.Dir = i, b.tempDir()
		if b.profile != "" && setup.System == "leat" {
			setup.Profile = fmt.Sprint(b.profile, ".node", i+1)
		}
		n.processes = append(n.processes, b.startNode(setup))
	}
	return n
}

func (b *bench) startNode(setup nodeSetup) *os.Process {
	child := exec.Command(must(os.Executable()))
	child.Env = append(os.Environ(), nodeVariable+"="+string(must(json.Marshal(setup))))
	child.Stderr = os.Stderr
	input, output := must(child.StdinPipe()), must(child.StdoutPipe())
	check(child.Start())
	b.cleanup(func() {
		defer time.AfterFunc(peerTimeout, func() { _ = child.Process.Kill() }).Stop()
		_ = input.Close()
		_ = child.Wait() // a case may have killed it
	})
	if !bufio.NewScanner(output).Scan() {
		check(fmt.Errorf("node %d of %s does not start", setup.Index+1, setup.System))
	}
	return child.Process
}

// freeAddresses returns loopback addresses at which nothing listens.
func freeAddresses(n int) (addresses []string) {
	for range n {
		socket := must(net.Listen("tcp", "127.0.0.1:0"))
		defer socket.Close() // all stay open until the end, so that they differ
		addresses = append(addresses, socket.Addr().String())
	}
	return addresses
}

// urls lists where the nodes serve clients, starting with one of them.
func (n nodes) urls(scheme string, first int) (urls []string) {
	for _, address := range slices.Concat(n.clients[first:], n.clients[:first]) {
		urls = append(urls, scheme+"://"+address)
	}
	return urls
}

// eventually repeats a step that fails until a cluster is ready for it.
func (b *bench) eventually(step func(context.Context)) {
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(b.ctx, 3*time.Second)
		err := attempt(func() { step(ctx) })
		cancel()
		if err == nil || b.ctx.Err() != nil || time.Since(began) > peerTimeout {
			check(err)
			return
		}
	}
}

// kill sends SIGKILL, and returns once the process has ended.
func (n nodes) kill(node int) {
	check(n.processes[node].Kill())
	must(n.processes[node].Wait())
}
