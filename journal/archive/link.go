package archive

import (
	"time"

	"github.com/leatdb/leat/journal/timeline"
)

// Position names a state. An epoch is random and has one writer, so no other state of any store has the same one.
type Position struct {
	Entries uint64
	Epoch   uint64 // the last
	Moment  timeline.Moment
}

// Base names the object that has the whole state after some link.
type Base struct {
	Link uint64
	ID   uint64          // no two uploads share one, so that a late deletion cannot take a later one
	From timeline.Moment // the link's [Link.Until]
}

// Link is the header of one object of the chain. It says all that a writer needs to go on from it, and all that a
// reader needs to find its way. Its fields are stored in this order, so any change to them is a new format.
type Link struct {
	Number uint64 // from 1
	Store  uint64 // the store's first epoch
	Writer uint64
	// Claimed is the number of the writer's first link, which only claims the archive and changes no state.
	Claimed uint64
	Window  time.Duration // which the next writer keeps, unless it is given another

	Previous Position // the state before the link
	Position Position // and after it
	// Clock is the clock of the last entry, which is later than the last commit after a trim, say.
	Clock timeline.Moment
	// Reached is the greatest Until of any link so far. Unlike that, it never goes back.
	Reached timeline.Moment
	Time    timeline.Moment // when it was shipped, or Reached if that is later
	// Erased is the moment of the last erasure that the boundary has moved for.
	Erased timeline.Moment
	// Branch is set on a jump to a state that does not descend from the one before, as after a take-over, and on the
	// claim of a writer whose state does not.
	Branch bool

	// Base is the latest, and is zero until the first state has been shipped. Boundary is the earliest that is kept.
	Base, Boundary Base
	// Superseded is the time from which a base later than the boundary counts, or 0 if there is none.
	Superseded timeline.Moment
	// Weight is what it costs to replay the links since the base, in bytes. Changed is the time of the first of them
	// that has entries, or 0.
	Weight  int64
	Changed timeline.Moment
	// Filed is the number of the last link, up to this one, that has files.
	Filed uint64
}

// Contents is a whole link.
type Contents struct {
	Link
	// Files are those that its entries add or, for a jump, all that its state lists.
	Files   []File
	Entries [][]byte // encoded
}

// requestWeight is as many bytes as take about as long to fetch as a request does.
const requestWeight = 64 << 10

// IsJump reports whether the link's state is its base, and does not follow from the state before it.
func (l Link) IsJump() bool { return l.Base.Link == l.Number }

// IsLight reports whether all the links since its base would fit in memory together.
func (l Link) IsLight() bool { return l.Weight <= 128<<20 }

// Until returns the first moment that a restore gives all of the link for.
func (l Link) Until() timeline.Moment { return max(l.Position.Moment, l.Clock) }

// Earliest returns the first moment that can be restored.
func (l Link) Earliest() timeline.Moment { return l.Boundary.From }

// Empty returns a link that may follow l, and changes nothing.
func (l Link) Empty(now timeline.Moment) Contents {
	l.Number++
	l.Previous, l.Branch, l.Time = l.Position, false, max(now, l.Reached)
	return Contents{Link: l}
}

// Claim returns a link that may follow l, and is a new writer's first.
func (l Link) Claim(writer uint64, branch bool, now timeline.Moment) Contents {
	next := l.Empty(now)
	next.Writer, next.Claimed, next.Branch = writer, next.Number, branch
	return next
}

// With returns a link that may follow l, and has some spooled entries.
func (l Link) With(spooled []Spooled, now timeline.Moment) Contents {
	next := l.Empty(now)
	for _, s := range spooled {
		next.Entries = append(next.Entries, s.Entry)
		next.Weight += int64(len(s.Entry))
		next.add(s.Files, s.Position, s.Clock)
	}
	next.Weight += requestWeight
	if next.Changed == 0 {
		next.Changed = next.Time
	}
	return next
}

// Jump returns a link that may follow l, and goes straight to the state in a new base.
func (l Link) Jump(id uint64, to Position, files []File, clock, now timeline.Moment) Contents {
	next := l.Empty(now)
	next.add(files, to, clock)
	next.setBase(next.AsBase(id))
	next.Weight, next.Changed = 0, 0
	if l.Base == (Base{}) {
		next.Restart()
	}
	return next
}

func (c *Contents) add(files []File, to Position, clock timeline.Moment) {
	c.Position, c.Clock = to, clock
	c.Reached = max(c.Reached, c.Until())
	c.Time = max(c.Time, c.Reached)
	if len(files) > 0 {
		c.Files, c.Filed = append(c.Files, files...), c.Number
	}
}

// AsBase returns the name of a base that has the state after the link.
func (l Link) AsBase(id uint64) Base { return Base{Link: l.Number, ID: id, From: l.Until()} }

func (l *Link) setBase(base Base) {
	l.Base = base
	if l.Superseded == 0 {
		l.Superseded = l.Time
	}
}

// Shorten has the link name a base of the state after an earlier one, unless it has a later base.
func (l *Link) Shorten(of Link, id uint64) {
	if of.Number <= l.Base.Link {
		return
	}
	l.setBase(of.AsBase(id))
	l.Weight, l.Changed = max(l.Weight-of.Weight, 0), 0
	if l.Position != of.Position {
		l.Changed = of.Time
	}
}

// Restart gives up every moment before the link's base.
func (l *Link) Restart() { l.Boundary, l.Superseded = l.Base, 0 }

// Expire gives up every moment before a base, unless more has been given up. next is the time from which the base
// after that one counts.
func (l *Link) Expire(boundary Base, next timeline.Moment) {
	switch {
	case boundary.Link < l.Boundary.Link:
	case boundary == l.Base:
		l.Restart()
	default:
		l.Boundary, l.Superseded = boundary, max(l.Superseded, next)
	}
}
