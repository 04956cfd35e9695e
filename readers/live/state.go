package live

import (
	"encoding/binary"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// A group's state is varints and framed cells: its spellings of the key, each with its rows,
// and for each measure its count, its sum, and the values that min and max need, each with
// how often it occurs. A list starts with its length.

// State returns a group's state as bytes, or nil if there is no such group.
func (p *Incremental) State(key GroupKey) []byte {
	g := p.groups.byKey[key]
	if g == nil {
		return nil
	}
	spellings := g.spellings
	if !p.groups.spelledKeys {
		spellings = []spelling{{string(key), g.rows}}
	}
	state := appendNumbers(nil, int64(len(spellings)))
	for _, s := range spellings {
		state = appendCounted(state, append([]byte{}, s.cells...), s.rows)
	}
	for _, t := range g.tallies {
		state = appendNumbers(state, t.count, t.sum.nans, t.sum.above, t.sum.below)
		state = appendNumbers(state, int64(t.sum.low), int64(len(t.sum.digits)))
		state = appendNumbers(state, t.sum.digits...)
		switch {
		case t.bag != nil:
			state = appendNumbers(state, int64(t.bag.Len()))
			t.bag.Scan(func(item bagItem) bool {
				state = appendCounted(state, item.cell, item.count)
				return true
			})
		case t.least != nil:
			state = appendNumbers(state, 2)
			state = appendCounted(state, t.least, 1)
			state = appendCounted(state, t.greatest, 1)
		default:
			state = appendNumbers(state, 0)
		}
	}
	return state
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func appendCounted(dst, cell []byte, count int64) []byte {
	return appendNumbers(codec.AppendCell(dst, cell), count)
}

// Restore starts the groups from what [Incremental.State] gave for each, in a plan of the
// same grouping. It takes the place of the scan. After an error the plan is of no use.
func (p *Incremental) Restore(states ...[]byte) error {
	p.first.close()
	for _, state := range states {
		r := stateReader{rest: state}
		p.groups.restore(&r)
		if r.damaged || len(r.rest) > 0 {
			return messages.ErrCorrupt.Errorf("the stored state of a group is damaged")
		}
	}
	return p.budget.allow(p.groups.bytes)
}

// maxPower bounds a stored [sum.low]. No sum of floats comes near it.
const maxPower = 64

func (g *groups) restore(r *stateReader) {
	var to *group
	for range r.length() {
		cells, rows := r.cell(), r.number()
		valid := holds(cells, g.keyFields...) && (rows > 0 || len(g.keys) == 0)
		if !r.require(valid) {
			return
		}
		g.spelled = append(g.spelled[:0], cells...)
		to = g.currentGroup()
		g.count(to, rows)
	}
	if !r.require(to != nil) {
		return
	}
	for i := range g.measures {
		g.bytes += g.measures[i].restore(&to.tallies[i], r)
	}
}

// restore reads one tally, and returns how many bytes its values for min and max take.
func (m *measure) restore(t *tally, r *stateReader) (bytes int) {
	t.count = r.number()
	t.sum.nans, t.sum.above, t.sum.below = r.number(), r.number(), r.number()
	low := r.number()
	r.require(t.count >= 0 && -maxPower < low && low < maxPower)
	t.sum.low = int(low)
	t.sum.digits = make([]int64, r.length())
	for i := range t.sum.digits {
		t.sum.digits[i] = r.number()
	}

	values := r.length()
	r.require((values > 0) == (m.extremes && t.count > 0))
	for range values {
		cell, count := r.cell(), r.number()
		valid := cell != nil && count > 0 && holds(codec.AppendCell(nil, cell), messages.Field{Type: m.t})
		if !r.require(valid) {
			break
		}
		bytes += m.addExtreme(t, cell, count)
	}
	return bytes
}

// holds reports whether framed cells are one value of each field's type.
func holds(framed []byte, fields ...messages.Field) bool {
	if len(fields) == 0 {
		return len(framed) == 0
	}
	columns := make([]messages.Column, len(fields))
	for i, f := range fields {
		columns[i].Type = f.Type
	}
	schema, err := messages.NewSchema(columns...)
	if err != nil {
		return false
	}
	rows, err := messages.NewBatch(schema, framed)
	return err == nil && rows.Len() == 1
}

// stateReader reads bytes that are not trusted. Once they are found damaged, it gives zeros.
type stateReader struct {
	rest    []byte
	damaged bool
}

// require notes damage unless ok, and reports whether all is well so far.
func (r *stateReader) require(ok bool) bool {
	if !ok {
		r.rest, r.damaged = nil, true
	}
	return !r.damaged
}

func (r *stateReader) number() int64 {
	n, size := binary.Varint(r.rest)
	if !r.require(size > 0) {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *stateReader) length() int {
	n := r.number()
	if !r.require(0 <= n && n <= int64(len(r.rest))) {
		return 0
	}
	return int(n)
}

func (r *stateReader) cell() []byte {
	cell, rest, ok := codec.CutCell(r.rest)
	r.rest = rest
	r.require(ok)
	return cell
}
