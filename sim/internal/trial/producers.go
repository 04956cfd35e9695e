package trial

import (
	"fmt"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// keptReceipts is how many of a producer's receipts a store promises to keep.
const keptReceipts = 64

// producer sends each of its writes until it knows that it is stored, across crashes.
type producer struct {
	writes []*write // by counter, from 1
	stored uint64   // the highest counter known to be stored
}

func producerName(i int) string { return fmt.Sprint("p", i) }

// producer returns the write's producer, or one that stands for none.
func (w *write) producer() *producer {
	for i := range w.generation.producers {
		if w.terms.Producer == producerName(i) {
			return &w.generation.producers[i]
		}
	}
	return new(producer)
}

// reach notes that a counter is stored, and so are all before it.
func (p *producer) reach(counter uint64) {
	for ; p.stored < min(counter, uint64(len(p.writes))); p.stored++ {
		p.writes[p.stored].stored = true
	}
}

func (t *trial) produce() {
	g := t.stream()
	if g == nil {
		return
	}
	which := machine.Pick(t.r, 0, 0, 0, 1)
	p := &g.producers[which]
	fresh := func(counter uint64) *write {
		w := t.usualWrite(g)
		if t.r.IntN(15) == 0 {
			w = t.newWrite(g, 30)
			w.ingest = true
		}
		w.terms.Producer, w.terms.Counter = producerName(which), counter
		return w
	}
	c := t.writer()
	switch roll := t.r.IntN(20); {
	case roll == 0: // skips counters, or uses one again for other rows
		w := fresh(machine.Pick(t.r, 1<<20, 1+t.r.Uint64N(p.stored+1)))
		w.spoiled = true
		if w.terms.Counter != p.stored+1 {
			t.send(c, w)
		}
	case roll < 4 && p.stored > 0:
		t.send(c, p.writes[t.r.Uint64N(p.stored)])
	default:
		for i, window := p.stored, 1+t.r.Uint64N(4); i < p.stored+window; i++ {
			if i == uint64(len(p.writes)) {
				p.writes = append(p.writes, fresh(i+1))
			}
			t.send(c, p.writes[i])
		}
	}
}

// mayBeTooOld reports whether the store may have forgotten the rows that the write's counter stood for.
func (w *write) mayBeTooOld() bool {
	return w.terms.Producer != "" && w.terms.Counter+keptReceipts <= uint64(len(w.producer().writes))
}

func (t *trial) readMark() {
	g, which := t.stream(), t.r.IntN(2)
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		p := &g.producers[which]
		what, floor := fmt.Sprintf("read the mark of %s in %s", producerName(which), g), p.stored
		return &messages.ReadMark{ID: id, Relation: g.target(), Producer: producerName(which)}, t.streamCall(what, g, func(reply messages.Reply) {
			switch marked := reply.(*messages.Marked); {
			case marked.Counter < floor || marked.Counter > uint64(len(p.writes)):
				t.violate(durable, "%s gives %d, after %d of %d writes were stored", what, marked.Counter, floor, len(p.writes))
			case marked.Counter > 0:
				t.checkReceipt(p.writes[marked.Counter-1], marked.Receipt, sending{})
			}
		})
	})
}
