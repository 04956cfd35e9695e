package work

import "github.com/leatdb/leat/journal/catalog"

// lane is the changes of one key that are not done. It is ready, leased, waiting to be tried again, or being parked.
// In all but the first it has had an attempt.
type lane struct {
	catalog.Lane
	retry   *change   // the one that Parked names, once it is read
	waiting []*change // its first changes, from Next on
	weight  int       // of those
	// Its changes after kept are only in storage. It has none after last.
	kept, last uint64

	reason string // why its last attempt failed
	lost   bool   // that ended along with its worker or the store
	edited bool   // since it was last stored
}

// first returns the change that is to be done next, or nil if that is not in memory.
func (l *lane) first() *change {
	if l.Parked != 0 || len(l.waiting) == 0 {
		return l.retry
	}
	return l.waiting[0]
}

// forget leaves all its changes to be read from storage.
func (l *lane) forget() {
	l.retry, l.waiting, l.weight = nil, nil, 0
	l.kept = l.Next - 1
}

// behind reports whether it may have changes that are only in storage.
func (l *lane) behind() bool { return l.kept < l.last }

func (l *lane) empty() bool { return l.Parked == 0 && len(l.waiting) == 0 && !l.behind() }

func (l *lane) keep(c *change) {
	l.waiting = append(l.waiting, c)
	l.weight += c.weight()
	l.kept = c.seq()
}
