// Package progress keeps one line on a terminal that shows how far a long job has got: how much
// is done, at what rate, and how long is left. Short work, and anything but a terminal, gets none.
// Start with [Meter].
package progress

import (
	"cmp"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

const (
	quietFor    = time.Second
	redrawEvery = 200 * time.Millisecond
	erase       = "\r\x1b[K"
)

// Meter is the line. Its methods are safe for concurrent use, and do nothing on nil.
type Meter struct {
	to      io.Writer
	columns func() int
	done    atomic.Int64
	stop    func()

	mu      sync.Mutex
	step    *step
	shown   bool
	midLine bool      // other output has left the cursor after some text
	busy    time.Time // when the meter began, or other output last came
}

// New returns a meter on w, or nil if that is no terminal. It shows nothing before Step. Close it.
func New(w io.Writer) *Meter {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	m := &Meter{to: w, busy: time.Now(), columns: func() int {
		columns, _, _ := term.GetSize(int(f.Fd()))
		return cmp.Or(columns, 80)
	}}
	stopped := make(chan struct{})
	m.stop = sync.OnceFunc(func() { close(stopped) })
	go func() {
		for ticks := time.Tick(redrawEvery); ; {
			select {
			case now := <-ticks:
				if inForeground(f) {
					m.draw(now)
				}
			case <-stopped:
				return
			}
		}
	}()
	return m
}

// Step begins a part of the work, and counts from 0. A total of 0 is unknown.
// The label is printed as it is, so escape any name in it.
func (m *Meter) Step(label string, unit Unit, total int64) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done.Store(0)
	m.step = newStep(label, unit, total)
}

// Add counts n more as done. It is cheap enough to call for each row.
func (m *Meter) Add(n int64) {
	if m != nil {
		m.done.Add(n)
	}
}

// Set says how much of the step is done.
func (m *Meter) Set(n int64) {
	if m != nil {
		m.done.Store(n)
	}
}

// Close erases the line for good. It may be called again.
func (m *Meter) Close() {
	if m == nil {
		return
	}
	m.stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.step = nil
	m.hide()
}

// Beside returns w for use while the meter runs. If w is a terminal, the line gives way to
// what is written, and comes back after a pause.
func (m *Meter) Beside(w io.Writer) io.Writer {
	if f, ok := w.(*os.File); m == nil || !ok || !term.IsTerminal(int(f.Fd())) {
		return w
	}
	return neighbour{m, w}
}

// neighbour is other output to the meter's terminal. It erases the meter's line before it writes.
type neighbour struct {
	*Meter
	w io.Writer
}

func (n neighbour) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(p) > 0 {
		n.hide()
		n.busy = time.Now()
		n.midLine = p[len(p)-1] != '\n'
	}
	return n.w.Write(p)
}

func (m *Meter) hide() {
	if m.shown {
		m.shown = false
		_, _ = io.WriteString(m.to, erase) // the work does not depend on its meter
	}
}

func (m *Meter) draw(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.step == nil {
		return
	}
	line := m.step.line(m.done.Load(), now) // also while hidden, so that the rate is known
	if m.midLine || now.Sub(m.busy) < quietFor {
		return
	}
	m.shown = true
	// The line is cut to the terminal's width, since one that wrapped could not be erased.
	_, _ = io.WriteString(m.to, erase+runewidth.Truncate(strings.TrimSpace(line), m.columns()-1, "…"))
}
