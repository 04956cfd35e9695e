// Package connlimit bounds a server's open connections without letting idle ones keep new clients out.
//
// A connection is idle unless the server has marked it as in use with [Hold], which it does only for a client
// that it has admitted. So one that is silent, stops inside its headers, has no credentials, or waits between
// requests is idle. At the limit, each new connection replaces the one that has been idle longest.
package connlimit

import (
	"container/list"
	"errors"
	"net"
	"sync"
	"syscall"
)

// Limit is a number of connections, which several listeners may share.
type Limit struct {
	most int // open connections

	mu   sync.Mutex
	open int
	idle list.List // of *conn, with the one that has been idle longest in front
}

// New returns a limit. The server must hold fewer connections than that: with none idle, a new one is closed.
func New(most int) *Limit { return &Limit{most: most} }

// Listener returns a listener whose connections count against the limit.
func (l *Limit) Listener(socket net.Listener) net.Listener { return listener{socket, l} }

// Hold keeps a connection from being replaced until release is called. It takes the connection's local
// address, since that is all that both net/http and gRPC tell a handler. It does nothing for a connection
// that is not from this package.
func Hold(local net.Addr) (release func()) {
	address, ok := local.(localAddress)
	if !ok {
		return func() {}
	}
	address.conn.addHolds(1)
	return func() { address.conn.addHolds(-1) }
}

type listener struct {
	net.Listener
	limit *Limit
}

func (l listener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if errors.Is(err, syscall.EMFILE) && l.limit.closeIdlest() {
			continue // the process ran out of file descriptors before the limit was reached
		}
		if err != nil {
			return nil, err
		}
		if c := l.limit.admit(socket); c != nil {
			return c, nil
		}
		_ = socket.Close()
	}
}

// admit makes room for a connection, or returns nil if all the others are held.
func (l *Limit) admit(socket net.Conn) *conn {
	for {
		if c := l.addIfRoom(socket); c != nil {
			return c
		}
		if !l.closeIdlest() {
			return l.addIfRoom(socket)
		}
	}
}

func (l *Limit) addIfRoom(socket net.Conn) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open >= l.most {
		return nil
	}
	c := &conn{Conn: socket, limit: l}
	c.place = l.idle.PushBack(c)
	l.open++
	return c
}

// closeIdlest reports whether there was an idle connection to close.
func (l *Limit) closeIdlest() bool {
	l.mu.Lock()
	front := l.idle.Front()
	if front == nil {
		l.mu.Unlock()
		return false
	}
	c := front.Value.(*conn)
	c.forget()
	l.mu.Unlock()
	_ = c.Conn.Close()
	return true
}

type conn struct {
	net.Conn
	limit *Limit

	// The limit's lock guards these.
	holds  int
	place  *list.Element // among the idle ones, or nil
	closed bool
}

// localAddress leads back to its connection.
type localAddress struct {
	net.Addr
	conn *conn
}

func (c *conn) LocalAddr() net.Addr { return localAddress{c.Conn.LocalAddr(), c} }

func (c *conn) Close() error {
	c.limit.mu.Lock()
	c.forget()
	c.limit.mu.Unlock()
	return c.Conn.Close()
}

func (c *conn) addHolds(n int) {
	c.limit.mu.Lock()
	defer c.limit.mu.Unlock()
	c.holds += n
	c.leaveIdle()
	if c.holds == 0 && !c.closed {
		c.place = c.limit.idle.PushBack(c)
	}
}

// forget stops counting the connection. The caller has the limit's lock.
func (c *conn) forget() {
	if !c.closed {
		c.closed = true
		c.limit.open--
		c.leaveIdle()
	}
}

func (c *conn) leaveIdle() {
	if c.place != nil {
		c.limit.idle.Remove(c.place)
		c.place = nil
	}
}
