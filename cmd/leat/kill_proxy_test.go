//go:build cgo && unix

package main

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// proxy is a loopback link that can be cut, and whose far end can move.
type proxy struct {
	socket net.Listener

	mu     sync.Mutex
	target string
	links  map[*proxyLink]struct{}
}

type proxyLink struct {
	near, far net.Conn
	// swallowed, once set, is told of the bytes that go nowhere.
	swallowed [2]atomic.Pointer[chan struct{}]
}

// The ways that bytes go through a proxy.
const (
	toTarget = iota
	fromTarget
)

func newProxy(t *testing.T) *proxy {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{socket: socket, links: map[*proxyLink]struct{}{}}
	t.Cleanup(func() {
		socket.Close()
		p.leadTo("")
	})
	go func() {
		for {
			near, err := socket.Accept()
			if err != nil {
				return
			}
			p.join(near)
		}
	}()
	return p
}

func (p *proxy) address() string { return p.socket.Addr().String() }

// leadTo cuts every link, and sends new ones to a target, or with "" to nobody: a dead server's port may be reused.
func (p *proxy) leadTo(target string) {
	p.mu.Lock()
	p.target = target
	p.mu.Unlock()
	p.cut()
}

func (p *proxy) join(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		near.Close()
		return
	}
	l := &proxyLink{near: near, far: far}
	p.links[l] = struct{}{}
	go l.carry(toTarget, near, far)
	go l.carry(fromTarget, far, near)
}

func (l *proxyLink) carry(way int, from io.Reader, to io.Writer) {
	defer l.close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if swallowed := l.swallowed[way].Load(); swallowed != nil {
			select {
			case *swallowed <- struct{}{}:
			default:
			}
		} else if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *proxyLink) close() { _, _ = l.near.Close(), l.far.Close() }

// swallow makes the present links lose all that goes one way. The channel gets a value once they have lost some.
func (p *proxy) swallow(way int) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	swallowed := make(chan struct{}, 1)
	for l := range p.links {
		l.swallowed[way].Store(&swallowed)
	}
	return swallowed
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
	clear(p.links)
}
