package run

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/messages"
)

// ErrClosed returns the error of a request that a store has closed on.
func ErrClosed() *messages.Error { return messages.ErrClosed.Errorf("the store is closed") }

// lifetime keeps a store open for as long as anything is using its journal.
type lifetime struct {
	idle    func()
	allTold atomic.Bool // a Shutdown has run to its end

	mu         sync.Mutex
	holds      int
	closing    bool
	tracked    map[uint64]*Call // by serial
	lastSerial uint64
}

// Hold keeps the journal open until Release. It reports false, and holds nothing, if the store is closing.
func (l *lifetime) Hold() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.holds++
	}
	return !l.closing
}

// HoldEvenIfClosing is Hold for work on behalf of something that has been accepted.
func (l *lifetime) HoldEvenIfClosing() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := !l.closing || l.holds > 0
	if open {
		l.holds++
	}
	return open
}

// Release ends a hold.
func (l *lifetime) Release() {
	l.mu.Lock()
	l.holds--
	last := l.closing && l.holds == 0
	l.mu.Unlock()
	if last {
		l.idle()
	}
}

// Closing reports whether a shutdown has begun.
func (l *lifetime) Closing() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closing
}

// Shutdown refuses new holds, ends the tracked calls, and then calls more. It does not wait. If a panic has cut it
// short, the next call begins again.
func (l *lifetime) Shutdown(more func()) {
	if l.allTold.Load() || !l.HoldEvenIfClosing() {
		return
	}
	defer l.Release()
	l.mu.Lock()
	l.closing = true
	l.mu.Unlock()
	for _, c := range l.Tracked() {
		c.End(ErrClosed())
	}
	more()
	l.allTold.Store(true)
}

// Tracked returns the calls that a shutdown would end, oldest first.
func (l *lifetime) Tracked() []*Call {
	l.mu.Lock()
	calls := slices.Collect(maps.Values(l.tracked))
	l.mu.Unlock()
	slices.SortFunc(calls, func(a, b *Call) int { return cmp.Compare(a.Serial(), b.Serial()) })
	return calls
}

// Track makes the call one that a shutdown ends. It returns closed if that is too late.
func (c *Call) Track() error {
	l := &c.env.lifetime
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return ErrClosed()
	}
	l.lastSerial++
	c.serial.Store(l.lastSerial)
	l.tracked[l.lastSerial] = c
	return nil
}

// Untrack undoes Track.
func (c *Call) Untrack() {
	l := &c.env.lifetime
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tracked, c.Serial())
}

// Serial returns a number that no other tracked call of the store has had, or 0 if it was never tracked.
func (c *Call) Serial() uint64 { return c.serial.Load() }
