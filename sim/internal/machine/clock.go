package machine

import (
	"slices"
	"sort"
	"time"
)

// Clock is virtual time. As on a real machine, timers follow the time that has
// elapsed, whatever is done to the time of day.
type Clock struct {
	// Highest is the latest time of day that anyone has been told.
	Highest time.Time

	machine *Machine
	wall    time.Time // the time of day when the run began, as it now seems
}

type timer struct {
	due     time.Duration
	process *process // if set, the timer ends with this process
	kind    timerKind
	fire    func()
}

// timerKind tells apart the timers that never stop while a connection is open.
type timerKind uint8

const (
	work      timerKind = iota // any other timer
	beat                       // the regular timer of one end of a connection
	heartbeat                  // the arrival of an empty frame
)

// Elapsed returns the time since the run began.
func (c *Clock) Elapsed() time.Duration { return c.machine.Trace.elapsed }

// Now returns the time of day.
func (c *Clock) Now() time.Time {
	m := c.machine
	m.mayPanic()
	if m.chance(ClockJump) {
		c.Shift(time.Duration(m.Rand.Int64N(int64(48 * time.Hour))))
	}
	if m.chance(ClockStepBack) {
		c.Shift(-time.Duration(m.Rand.Int64N(int64(Pick(m.Rand, time.Millisecond, time.Hour)))))
	}
	now := c.wall.Add(c.Elapsed())
	if now.After(c.Highest) {
		c.Highest = now
	}
	return now
}

// Shift moves the time of day, and no timer.
func (c *Clock) Shift(by time.Duration) { c.wall = c.wall.Add(by) }

// SetBy gives the clock the time of day of another.
func (c *Clock) SetBy(other *Clock) { c.wall = other.wall.Add(other.Elapsed() - c.Elapsed()) }

// AfterFunc calls f after d, unless the process has crashed by then.
func (c *Clock) AfterFunc(d time.Duration, f func()) {
	if p := c.machine.current(); !p.dead {
		c.set(d, timer{process: p, fire: f})
		c.machine.mayPanic()
	}
}

func (c *Clock) set(d time.Duration, t timer) {
	t.due = c.Elapsed() + max(d, 0)
	if t.process == nil || !t.process.dead {
		timers := c.machine.timers
		at := sort.Search(len(timers), func(i int) bool { return timers[i].due > t.due })
		c.machine.timers = slices.Insert(timers, at, t)
	}
}

// Idle lets time go by until the next timer, and reports false if nothing more will happen. On a quiet
// network it leaps over beats, as if every computer had been paused: the next timer may be days away.
func (c *Clock) Idle() bool {
	next := 0
	if n := c.machine.Network; n != nil && n.quiet() {
		if !slices.ContainsFunc(c.machine.timers, func(t timer) bool { return t.kind == work }) {
			return false
		}
		next = slices.IndexFunc(c.machine.timers, func(t timer) bool { return t.kind != beat })
	}
	if len(c.machine.timers) == 0 {
		return false
	}
	c.Pass(max(c.machine.timers[next].due-c.Elapsed(), 0))
	return true
}

// Next returns how long it is until a timer is due, if there is one.
func (c *Clock) Next() (time.Duration, bool) {
	if len(c.machine.timers) == 0 {
		return 0, false
	}
	return max(c.machine.timers[0].due-c.Elapsed(), 0), true
}

// Pass lets time go by, and fires the timers that are then due.
func (c *Clock) Pass(d time.Duration) {
	m := c.machine
	m.Trace.elapsed += d
	for len(m.timers) > 0 && m.timers[0].due <= c.Elapsed() {
		t := m.timers[0]
		m.timers = m.timers[1:]
		if t.process != nil && t.process.paused {
			t.process.overdue = append(t.process.overdue, t)
		} else {
			t.fire()
		}
	}
}
