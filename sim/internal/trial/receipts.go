package trial

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/messages"
)

// sending is what was known when a write was sent.
type sending struct {
	head    uint64
	keys    []uint64 // the last number of each key that it guards
	counter uint64   // its producer's
	dropped bool
	byName  bool
	retired bool
	revives int
}

func (t *trial) send(c *client, w *write) {
	c.ask(func(id uint64) (messages.Request, *call) {
		if w.sent == 0 {
			w.sender, w.sent, w.after = c, t.sent, t.latest
		}
		w.chances++
		then := sending{byName: w.generation == nil}
		if then.byName {
			t.creates[w.name]++
		}
		if g := w.generation; g != nil {
			then.retired, then.revives, w.dropsBefore = g.retired, g.revives, g.drops
			if g.dropping > 0 {
				w.dropsBefore = -1
			}
			then.head, then.dropped, then.counter = g.head, g.dropped, w.producer().stored
			for _, condition := range w.terms.IfKeys {
				then.keys = append(then.keys, g.lastOf[condition.Key[0].(string)])
			}
		}
		return w.request(id), &call{what: w.String(), reply: func(reply messages.Reply) bool {
			if appended, ok := reply.(*messages.Appended); ok {
				t.checkReceipt(w, appended.Receipt, then)
			} else {
				t.checkRefusal(w, reply.(*messages.Failed).Err, then)
			}
			return true
		}}
	})
}

func (t *trial) checkReceipt(w *write, receipt messages.Receipt, then sending) {
	if then.dropped {
		t.violate(terminal, "%s is acknowledged, though sent after the drop", w)
	}
	if then.retired && then.revives == w.generation.revives && !receipt.Duplicate {
		t.violate(terms, "%s is stored in a retired stream", w)
	}
	if receipt.Duplicate && w.terms.Producer == "" || w.spoiled || receipt.Rows()+receipt.Skipped != uint64(len(w.rows)) || receipt.Skipped > 0 && !w.terms.SkipExisting {
		t.violate(terms, "%s cannot have the receipt %+v", w, receipt)
		return
	}
	receipt.Duplicate = false
	if w.receipt != nil && *w.receipt != receipt {
		t.violate(terms, "%s has two receipts: %+v and %+v", w, *w.receipt, receipt)
	}
	w.receipt, w.stored = &receipt, true
	if w.generation != nil {
		w.producer().reach(w.terms.Counter)
		t.learnReceipt(w)
	}
}

func (t *trial) learnReceipt(w *write) {
	if w.receipt.Last == 0 {
		return
	}
	t.learnCommit(w.generation, w.receipt.Last, w.receipt.Time, w.receipt.Cursor)
	for i := 0; w.receipt.Skipped == 0 && i < len(w.rows); i++ {
		t.learnRow(w.generation, w.receipt.First+uint64(i), fact{w.rows[i], w.receipt.Last})
	}
}

func (t *trial) checkRefusal(w *write, err *messages.Error, then sending) {
	if remote := t.answering.remote; remote != nil {
		remote.sure = t.unrefusable(w)
	}
	if !errors.Is(err, messages.ErrOutcomeUnknown) {
		w.chances--
	}
	switch code := err.Code; {
	case code == messages.ErrOverloaded && t.limits.Queue > 0:
	case code == messages.ErrInvalid && w.spoiled:
	case (code == messages.ErrInvalid || code == messages.ErrSchemaChanged) && w.extra && w.generation.drops > 0:
	case code == messages.ErrRetired && t.ever(w.name, func(g *generation) bool { return g.retires > 0 }):
	case code == messages.ErrExists && then.byName && t.ever(w.name, func(g *generation) bool { return g.migrations > 0 }):
	case code == messages.ErrDropped && then.byName && t.dropSent(w.name):
	case code == messages.ErrOutOfOrder && w.terms.Counter > then.counter+1 && err.Actual >= then.counter:
		w.producer().reach(err.Actual)
	case code == messages.ErrConflict && w.spoiled && w.terms.Producer != "":
	case code == messages.ErrConflict && w.mayBeTooOld():
		w.producer().reach(w.terms.Counter)
	case code == messages.ErrConflict && w.missed(err.Actual, then):
		// The number that it cites must be durable, or the writer would act on one that a crash can take back.
		w.generation.head = max(w.generation.head, err.Actual)
	default:
		t.excused(w.String(), err, w.generation)
	}
}

// unrefusable reports whether a sound store can only have stored the write, if it came to it.
func (t *trial) unrefusable(w *write) bool {
	g := w.generation
	return g != nil && !g.dropSent && g.retires == 0 && t.limits.Queue == 0 && !w.spoiled && !w.extra &&
		w.terms.IfSeq == nil && w.terms.IfKeys == nil && !w.terms.SkipExisting
}

// missed reports whether one of the write's conditions could have failed on a number.
func (w *write) missed(actual uint64, then sending) bool {
	for i, condition := range w.terms.IfKeys {
		f, known := w.generation.rows[actual]
		if actual != condition.Seq && actual >= then.keys[i] && (!known || f.Key == condition.Key[0]) {
			return true
		}
	}
	return w.terms.IfSeq != nil && actual != *w.terms.IfSeq && actual >= then.head
}

func (t *trial) dropSent(name string) bool {
	return t.ever(name, func(g *generation) bool { return g.dropSent })
}

// ever reports whether any generation of a name passes a test.
func (t *trial) ever(name string, passes func(*generation) bool) bool {
	return slices.ContainsFunc(t.generations, func(g *generation) bool { return g.Name == name && passes(g) })
}
