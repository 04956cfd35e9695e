package commit

import "time"

// linger is how a cluster's leader gathers a group. Its writers come back over the network, for which yielding is too
// short, and would split into two groups that each wait for the other's round. So it waits for them, for no longer than
// a round takes. If they do not all come, it leaves that out for more and more rounds.
type linger struct {
	round   time.Duration // of the last proposal
	waiting bool
	serial  lingered
	// It goes without for so many more rounds, and for twice as many as last time after the next failure.
	skips, lastSkips int
}

// lingered says that the wait with that number has run out.
type lingered uint64

const (
	fewestAwaited = 8
	longestLinger = 5 * time.Millisecond
	mostSkips     = 256
)

func (c *committer) beginLingering() {
	l := &c.linger
	switch {
	case l.round <= 0 || c.expected < fewestAwaited || c.proposed != nil:
	case l.skips > 0:
		l.skips--
	default:
		l.waiting = true
		l.serial++
		serial := l.serial
		c.env.Clock.AfterFunc(min(l.round, longestLinger), func() { c.self.Send(serial) })
	}
}

func (c *committer) lingers() bool {
	return c.linger.waiting && len(c.queue) < min(c.expected, mostGathered)
}

func (c *committer) endLingering(serial lingered) {
	l := &c.linger
	if serial != l.serial || !c.lingers() {
		l.lastSkips /= 2
	} else {
		l.lastSkips = min(2*l.lastSkips+1, mostSkips)
		l.skips = l.lastSkips
	}
	l.waiting = l.waiting && serial != l.serial
}
