package work

import (
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
)

// readsPerTurn bounds the pages that are read before the dispatcher looks at its mailbox again.
const readsPerTurn = 4

// backlog is what a shared subscription has yet to do. It reads its relation only as far as it must to find a change
// whose key is free. Its memory does not grow with a key's backlog, since a lane keeps only its first changes.
type backlog struct {
	env      *run.Env
	selector *read.Selector
	// These are of a pinned state, and are set for each turn.
	own, source, parked *journal.Relation
	reads               int

	lanes map[uint64]*lane
	ready []*lane // those whose first change may be given out, longest waiting first
	read  uint64  // each matching change up to here is done, or is in a lane
	ahead page    // what comes after that

	retried   uint64  // the rows of the parked stream up to here are not waiting for a lane
	nextRetry *change // the one after that, once it is read

	alone    *lane   // see [backlog.reopen]
	suspects []*lane // that are waiting for their turn to be alone

	// What has changed since [backlog.edits].
	changed bool
	edited  []*lane
	removed []uint64
	opened  int64
}

// newBacklog returns one as it is stored, and those of its lanes that have had an attempt. These are not ready.
func newBacklog(env *run.Env, state *journal.State, own *journal.Relation) (*backlog, []*lane, error) {
	progress := own.Progress()
	b := &backlog{env: env, lanes: map[uint64]*lane{}, read: progress.Covered[0].Last, retried: progress.Shared.Retried}
	b.beginTurn(state, own)
	var attempted []*lane
	for _, stored := range progress.Shared.Lanes {
		l := &lane{Lane: stored, last: b.read}
		l.forget()
		b.lanes[l.Key] = l
		switch {
		case progress.Shared.Open == 0:
			b.remove(l)
		case l.Attempts > 0:
			attempted = append(attempted, l)
		default:
			b.ready = append(b.ready, l)
		}
	}
	var err error
	b.selector, err = read.Restore(b.source.Entry, own.Derived.Selection)
	return b, attempted, err
}

// beginTurn gives it a pinned state to read.
func (b *backlog) beginTurn(state *journal.State, own *journal.Relation) {
	b.own, b.source, b.parked = own, state.Relation(own.Derived.Sources[0]), state.Relation(own.Derived.Parked)
	b.reads = 0
}

// endTurn lets go of that state, whose recent rows would otherwise stay in memory.
func (b *backlog) endTurn() { b.own, b.source, b.parked = nil, nil, nil }

// mustYield reports whether it has read all that it may in one turn.
func (b *backlog) mustYield() bool { return b.reads >= readsPerTurn }

func (b *backlog) full() bool { return len(b.lanes) >= b.env.Tuning.Lanes }

// share returns the weight of changes that one lane may keep.
func (b *backlog) share() int {
	const pages = 64
	bytes := b.env.Tuning.PageBytes
	return min(bytes, pages*bytes/max(len(b.lanes), 1))
}

// peek returns the lane whose first change is to be given out next, or nil if there is none for now.
func (b *backlog) peek() (*lane, error) {
	for !b.mustYield() {
		if err := b.takeRetry(); err != nil {
			return nil, err
		}
		if len(b.ready) == 0 {
			if more, err := b.readOn(); !more || err != nil {
				return nil, err
			}
			continue
		}
		l := b.ready[0]
		b.dropErased(l)
		if l.first() != nil {
			return l, nil
		}
		if err := b.refill(l); err != nil {
			return nil, err
		}
		if l.empty() {
			b.ready = b.ready[1:]
			b.remove(l)
		}
	}
	return nil, nil
}

// dropErased takes away a lane's first changes for as long as they are erased, and the attempts at them.
func (b *backlog) dropErased(l *lane) {
	if l.Parked != 0 && b.parked.Extents().Holes().Has(l.Parked) { // its source may have only trimmed it
		b.opened--
		b.drop(l)
	}
	holes := b.source.Extents().Holes()
	for l.first() != nil && holes.Has(l.first().seq()) {
		b.opened--
		b.drop(l)
	}
	if l.Parked == 0 && l.Attempts > 0 && holes.Has(l.Next) { // it was not in memory
		l.Attempts = 0
		b.endAlone(l)
		b.edit(l)
	}
}

// begin counts an attempt at the change that peek found.
func (b *backlog) begin() {
	l := b.ready[0]
	b.ready[0], b.ready = nil, b.ready[1:]
	if l.Parked == 0 {
		l.Next = l.first().seq()
	}
	l.Attempts++
	b.edit(l)
}

// readOn puts the relation's next changes in their lanes, until one has a new lane. It reports false if it cannot.
func (b *backlog) readOn() (more bool, err error) {
	if b.ahead.empty() {
		b.moveTo(b.ahead.through)
		if b.read >= b.source.Head() {
			return false, nil
		}
		b.reads++
		b.ahead, err = readPage(b.source, b.selector, b.read, b.source.Head(), b.env.Tuning.PageBytes)
	}
	for !b.ahead.empty() && len(b.ready) == 0 {
		seq, key := b.ahead.peek()
		l := b.lanes[key]
		if l == nil && b.full() {
			b.env.Reach("every lane taken")
			return false, nil
		}
		if l == nil {
			l = b.add(key, seq)
		}
		if !l.behind() && (len(l.waiting) == 0 || l.weight < b.share()) {
			l.keep(b.ahead.copy())
		}
		l.last = seq
		b.ahead.advance()
		b.moveTo(seq)
		b.opened++
	}
	if b.ahead.empty() {
		b.moveTo(b.ahead.through)
		b.ahead = page{}
	}
	return true, err
}

func (b *backlog) moveTo(seq uint64) {
	if seq > b.read {
		b.read, b.changed = seq, true
	}
}

func (b *backlog) add(key, next uint64) *lane {
	l := &lane{Lane: catalog.Lane{Key: key, Next: next}, kept: next - 1}
	b.lanes[key], b.ready = l, append(b.ready, l)
	b.edit(l)
	return l
}

// refill reads a page more of a lane that has no first change in memory. It may find none.
func (b *backlog) refill(l *lane) (err error) {
	b.reads++
	if l.Parked != 0 {
		if l.retry, err = b.readParked(l.Parked); l.retry == nil && err == nil {
			b.opened--
			b.drop(l)
		}
		return err
	}
	b.env.Reach("lane read again from storage")
	selector, last := b.selector.InLane(b.source.Entry, l.Key, l.last)
	l.last = last
	if !l.behind() {
		return nil
	}
	p, err := readPage(b.source, selector, l.kept, l.last, b.share())
	if err != nil {
		return err
	}
	for ; !p.empty(); p.advance() {
		if _, key := p.peek(); key != l.Key {
			continue
		}
		if len(l.waiting) > 0 && l.weight >= b.share() {
			return nil
		}
		l.keep(p.copy())
	}
	l.kept = p.through
	return nil
}

// finishing returns the operation that marks a lane's first change as done. It leaves the lane, since the backlog may
// have read more of its changes by the time that a transaction stores this.
func (b *backlog) finishing(l *lane) *op.Dispatch {
	after := catalog.Lane{Key: l.Key, Next: l.Next}
	if l.Parked == 0 {
		after.Next++
	}
	return &op.Dispatch{Generation: b.own.Generation(), Set: []catalog.Lane{after}, Opened: -1}
}

// finish moves a lane on from its first change. stored says that a transaction has stored [backlog.finishing].
func (b *backlog) finish(l *lane, stored bool) {
	if !stored {
		b.opened--
	}
	b.drop(l)
	if l.empty() {
		b.remove(l)
	} else {
		b.ready = append(b.ready, l)
	}
}

// drop takes a lane's first change away.
func (b *backlog) drop(l *lane) {
	if l.Parked == 0 {
		l.Next++
		l.weight -= l.waiting[0].weight()
		l.waiting[0], l.waiting = nil, l.waiting[1:]
	}
	if len(l.waiting) > 0 {
		l.Next = l.waiting[0].seq()
	}
	l.retry, l.Parked, l.Attempts = nil, 0, 0
	b.endAlone(l)
	b.edit(l)
}

// takeBack undoes an attempt that its worker did not make.
func (b *backlog) takeBack(l *lane) {
	l.Attempts--
	b.ready = append(b.ready, l)
	b.edit(l)
}

// rest readies a lane to wait after an attempt has failed.
func (b *backlog) rest(l *lane) {
	b.endAlone(l)
	if l.retry != nil || l.weight > b.share() {
		l.forget()
	}
}

// reopen ends a lane's wait. A change that kills its worker takes the others in flight with it, each time. So that
// those are not parked too, changes that were lost in that way have their last attempts one at a time.
func (b *backlog) reopen(l *lane) {
	if l.lost && l.Attempts == b.own.Derived.Declared.MaxAttempts-1 {
		if b.alone != nil {
			b.suspects = append(b.suspects, l)
			return
		}
		b.alone = l
	}
	b.ready = append(b.ready, l)
}

func (b *backlog) endAlone(l *lane) {
	if b.alone != l {
		return
	}
	b.alone = nil
	if len(b.suspects) > 0 {
		b.alone, b.suspects = b.suspects[0], b.suspects[1:]
		b.ready = append(b.ready, b.alone)
	}
}

func (b *backlog) edit(l *lane) {
	if !l.edited {
		l.edited, b.edited, b.changed = true, append(b.edited, l), true
	}
}

func (b *backlog) remove(l *lane) {
	delete(b.lanes, l.Key)
	l.edited, b.removed, b.changed = false, append(b.removed, l.Key), true
}

// edits returns the operation that stores what has changed since it was last called.
func (b *backlog) edits() *op.Dispatch {
	o := &op.Dispatch{
		Generation: b.own.Generation(), Read: b.read, Retried: b.retried, Remove: b.removed, Opened: b.opened,
	}
	for _, l := range b.edited {
		if l.edited {
			o.Set, l.edited = append(o.Set, l.Lane), false
		}
	}
	clear(b.edited)
	b.changed, b.edited, b.removed, b.opened = false, b.edited[:0], nil, 0
	return o
}
