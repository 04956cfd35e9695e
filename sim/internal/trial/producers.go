package trial

import (
	"fmt"

	"github.com/leatdb/leat/messages"
)

// keptReceipts is how many of a producer's receipts a store promises to keep.
const keptReceipts = 64

// producer sends each of its writes until it knows that it is stored, across crashes.
type producer struct {
	writes []*write // by counter, from 1
	stored uint64   // the highest counter known to be stored
}

func producerName(i int) string { return fmt.Sprint("p", i) }

// producer returns the write's producer, or a throwaway one if it has none.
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
	which := pick(t, 0, 0, 0, 1)
	p := &g.producers[which]
	numbered := func(counter uint64) *write {
		w := t.usualWrite(g)
		if t.oneIn(15) {
			w = t.newWrite(g, 30)
			w.ingest = true
		}
		w.terms.Producer, w.terms.Counter = producerName(which), counter
		return w
	}
	c := t.writer()
	switch roll := t.Rand.IntN(20); {
	case roll == 0: // skips counters, or uses one again for other rows
		w := numbered(pick(t, 1<<20, 1+t.Rand.Uint64N(p.stored+1)))
		w.invalid = true
		if w.terms.Counter != p.stored+1 {
			t.send(c, w)
		}
	case roll < 4 && p.stored > 0: // repeats a write that is stored
		t.send(c, p.writes[t.Rand.Uint64N(p.stored)])
	default: // sends the next few writes, without waiting between them
		window := 1 + t.Rand.Uint64N(4)
		for i := p.stored; i < p.stored+window; i++ {
			if i == uint64(len(p.writes)) {
				p.writes = append(p.writes, numbered(i+1))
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
	g := t.stream()
	which := t.Rand.IntN(2)
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		p := &g.producers[which]
		what := fmt.Sprintf("read the mark of %s in %s", producerName(which), g)
		floor := p.stored
		request := &messages.ReadMark{ID: id, Relation: g.target(), Producer: producerName(which)}
		return request, t.streamExchange(what, g, func(reply messages.Reply) {
			marked := reply.(*messages.Marked)
			switch {
			case marked.Counter < floor || marked.Counter > uint64(len(p.writes)):
				t.violate(durable, "%s gives %d, after %d of %d writes were stored",
					what, marked.Counter, floor, len(p.writes))
			case marked.Counter > 0:
				t.checkReceipt(p.writes[marked.Counter-1], marked.Receipt, knownAtSend{})
			}
		})
	})
}
