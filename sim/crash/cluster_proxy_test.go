//go:build linux

package crash_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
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

// farSocket returns the name that /proc gives to the other end of a loopback connection, or "" if that has gone. Nodes
// share a certificate and an IP address, and encrypt all that they send, so only the kernel can tell them apart. It is
// asked about this one socket: to read all of /proc/net/tcp for each would delay handshakes until they time out.
func farSocket(conn net.Conn) (string, error) {
	const sockDiagByFamily, inodeOffset = 20, syscall.SizeofNlMsghdr + 68
	far, near := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	var request struct { // inet_diag_req_v2, in sock_diag(7)
		syscall.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		FromPort, ToPort       [2]byte
		From, To               [16]byte
		_                      uint32
		Cookie                 uint64
	}
	request.Len, request.Type, request.Flags = uint32(binary.Size(request)), sockDiagByFamily, syscall.NLM_F_REQUEST
	request.Family, request.Protocol = syscall.AF_INET, syscall.IPPROTO_TCP
	request.States, request.Cookie = math.MaxUint32, math.MaxUint64 // any
	binary.BigEndian.PutUint16(request.FromPort[:], uint16(far.Port))
	binary.BigEndian.PutUint16(request.ToPort[:], uint16(near.Port))
	copy(request.From[:], far.IP.To4())
	copy(request.To[:], near.IP.To4())
	data, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return "", err
	}

	const kind = syscall.SOCK_DGRAM | syscall.SOCK_CLOEXEC
	kernel, err := syscall.Socket(syscall.AF_NETLINK, kind, syscall.NETLINK_INET_DIAG)
	if err != nil {
		return "", err
	}
	defer syscall.Close(kernel)
	if _, err := syscall.Write(kernel, data); err != nil {
		return "", err
	}
	reply := make([]byte, 1024)
	if _, err := syscall.Read(kernel, reply); err != nil || binary.NativeEndian.Uint16(reply[4:]) != sockDiagByFamily {
		return "", err
	}
	return fmt.Sprintf("socket:[%d]", binary.NativeEndian.Uint32(reply[inodeOffset:])), nil
}

// holds reports whether a process has a file open.
func holds(pid int64, file string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is well formed
	return slices.ContainsFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path) // it may have just been closed
		return target == file
	})
}
