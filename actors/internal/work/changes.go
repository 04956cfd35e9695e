package work

import (
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// change is one row of a commit. It shares no memory with other rows, so keeping it keeps nothing else.
type change struct {
	entry   *catalog.Entry // when it was read; nil for a parked one, which has its own copy of the row
	version *catalog.Version
	step    messages.Commit
}

func (c *change) seq() uint64 { return c.step.First }

func (c *change) key() uint64 { return read.LaneOf(c.version, c.step.Rows, 0, c.seq()) }

func (c *change) weight() int {
	const overhead = 512
	return overhead + len(c.step.Rows.Bytes()) + len(c.step.Old.Bytes())
}

// page is some changes that have been read, to be gone through one at a time.
type page struct {
	entry   *catalog.Entry
	steps   []messages.Commit
	through uint64 // it has every matching change up to here
	row     int    // the next, in the first step
	updates int    // how many of that step's rows before it are updates
}

func readPage(r *journal.Relation, s *read.Selector, after, through uint64, bytes int) (page, error) {
	steps, reached, err := read.Steps(r, s, after, through, bytes)
	return page{entry: r.Entry, steps: steps, through: reached}, err
}

func (p *page) empty() bool { return len(p.steps) == 0 }

// peek returns the number and the lane of the next change.
func (p *page) peek() (seq, key uint64) {
	step := &p.steps[0]
	seq = step.Seq(p.row)
	return seq, read.LaneOf(p.entry.VersionOf(seq), step.Rows, p.row, seq)
}

// copy returns the next change.
func (p *page) copy() *change {
	from := &p.steps[0]
	step := messages.Commit{
		Schema: from.Schema, Rows: rows.Pick(from.Rows, []int{p.row}),
		First: from.Seq(p.row), Last: from.Last, Time: from.Time,
	}
	if op := from.Op(p.row); op != messages.Insert {
		step.Ops = []messages.Op{op}
	}
	if from.Op(p.row) == messages.Update {
		step.Old = rows.Pick(from.Old, []int{p.updates})
	}
	return &change{entry: p.entry, version: p.entry.VersionOf(step.First), step: step}
}

func (p *page) advance() {
	if p.steps[0].Op(p.row) == messages.Update {
		p.updates++
	}
	p.row++
	if p.row == p.steps[0].Rows.Len() {
		p.steps, p.row, p.updates = p.steps[1:], 0, 0
	}
}

// readOne returns the change that has a number, or nil if that is not held or does not match.
func readOne(r *journal.Relation, s *read.Selector, seq uint64) (*change, error) {
	if seq < r.First() || seq > r.Head() {
		return nil, nil
	}
	p, err := readPage(r, s, seq-1, seq, 1)
	if err != nil || p.empty() {
		return nil, err
	}
	return p.copy(), nil
}
