//go:build linux

package crash_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat/sim/internal/rig"
)

// linkState is what becomes of the connections that one party makes to a node.
type linkState string

const (
	linkOpen   linkState = ""
	linkCut    linkState = "cut"    // they are closed, and new ones too
	linkSilent linkState = "silent" // nothing passes, not even a close, until it is open again
)

// nodeProxy is the only way to one of a node's listeners.
type nodeProxy struct {
	socket   net.Listener
	identify func(net.Conn) *nodeProcess // nil for a client

	mu      sync.Mutex
	changed *sync.Cond
	target  string // "" while the node is down, since another program may then take its port
	states  map[*nodeProcess]linkState
	links   map[net.Conn]*nodeProcess // both ends of each, with the node that made it
}

func newNodeProxy(t *testing.T, identify func(net.Conn) *nodeProcess) *nodeProxy {
	p := &nodeProxy{
		socket: rig.Need(net.Listen("tcp", "127.0.0.1:0"))(t), identify: identify,
		states: map[*nodeProcess]linkState{}, links: map[net.Conn]*nodeProcess{},
	}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		_ = p.socket.Close()
		p.heal()
	})
	go func() {
		for {
			near, err := p.socket.Accept()
			if err != nil {
				return
			}
			go p.carry(near)
		}
	}()
	return p
}

func (p *nodeProxy) address() string { return p.socket.Addr().String() }

func (p *nodeProxy) leadTo(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

func (p *nodeProxy) set(from *nodeProcess, state linkState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.states[from] = state
	for conn, maker := range p.links {
		if maker == from && state == linkCut {
			_ = conn.Close()
		}
	}
	p.changed.Broadcast()
}

func (p *nodeProxy) heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.states)
	p.changed.Broadcast()
}

// pass waits for as long as a party's link is silent. It returns the target, or "" if there is no way to it.
func (p *nodeProxy) pass(from *nodeProcess) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.states[from] == linkSilent {
		p.changed.Wait()
	}
	if p.states[from] == linkCut {
		return ""
	}
	return p.target
}

func (p *nodeProxy) carry(near net.Conn) {
	defer near.Close()
	from := p.identify(near)
	target := p.pass(from)
	if target == "" {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.links[near], p.links[far] = from, from
	p.mu.Unlock()
	go p.copy(from, near, far)
	p.copy(from, far, near)
}

func (p *nodeProxy) copy(from *nodeProcess, to net.Conn, source io.Reader) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := source.Read(buffer)
		if p.pass(from) == "" || err != nil {
			break
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			break
		}
	}
	_ = to.Close() // which ends the copy the other way
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, to)
}

// madeBy reports whether the far end of a connection is a process's. Nodes share a certificate and an IP address,
// and encrypt all that they send, so only the kernel can tell them apart.
func madeBy(conn net.Conn, pid int) bool {
	ports := func(local, remote string) string { return local[len(local)-4:] + remote[len(remote)-4:] }
	want := fmt.Sprintf("%04X%04X", conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port)
	// Each of these fails only if the process has ended.
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for i, path := range descriptors {
		descriptors[i], _ = os.Readlink(path)
	}
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", pid))
	_, sockets, _ := strings.Cut(string(table), "\n")
	for line := range strings.Lines(sockets) {
		const local, remote, inode = 1, 2, 9
		if f := strings.Fields(line); ports(f[local], f[remote]) == want {
			return slices.Contains(descriptors, "socket:["+f[inode]+"]")
		}
	}
	return false
}
