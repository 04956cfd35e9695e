package trial

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/messages"
)

// knownAtSend is what was known of a write's stream when the write was sent.
type knownAtSend struct {
	head    uint64
	keys    []uint64 // the last number of each key that it guards
	counter uint64   // the last that its producer had stored
	dropped bool
	byName  bool // it names no generation, and so may create one
	retired bool
	revives int
}

func (t *trial) send(c *client, w *write) {
	c.ask(func(id uint64) (messages.Request, *exchange) {
		then := t.noteSend(c, w)
		answered := func(reply messages.Reply) { t.checkReceipt(w, reply.(*messages.Appended).Receipt, then) }
		failed := func(err *messages.Error) { t.checkRefusal(w, err, then) }
		return w.request(id), oneReply(w.String(), answered, failed)
	})
}

// noteSend records that a write is being sent, and returns what is known at that step.
func (t *trial) noteSend(c *client, w *write) knownAtSend {
	if w.sent == 0 {
		w.sender, w.sent, w.after = c, t.sent, t.latest
	}
	w.unrefused++
	g := w.generation
	if g == nil {
		t.creates[w.name]++
		return knownAtSend{byName: true}
	}
	w.dropsBefore = g.drops
	if g.dropping > 0 {
		w.dropsBefore = -1
	}
	then := knownAtSend{
		head: g.head, counter: w.producer().stored,
		dropped: g.dropped, retired: g.retired, revives: g.revives,
	}
	for _, condition := range w.terms.IfKeys {
		then.keys = append(then.keys, g.lastOf[condition.Key[0].(string)])
	}
	return then
}

func (t *trial) checkReceipt(w *write, receipt messages.Receipt, then knownAtSend) {
	if then.dropped {
		t.violate(terminal, "%s is acknowledged, though sent after the drop", w)
	}
	if then.retired && then.revives == w.generation.revives && !receipt.Duplicate {
		t.violate(terms, "%s is stored in a retired stream", w)
	}
	if !w.mayHaveReceipt(receipt) {
		t.violate(terms, "%s cannot have the receipt %+v", w, receipt)
		return
	}
	receipt.Duplicate = false
	if w.receipt != nil && *w.receipt != receipt {
		t.violate(terms, "%s has two receipts: %+v and %+v", w, *w.receipt, receipt)
	}
	w.receipt = &receipt
	w.stored = true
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
	if w.receipt.Skipped > 0 { // the receipt does not say which rows were
		return
	}
	for i, r := range w.rows {
		t.learnRow(w.generation, w.receipt.First+uint64(i), fact{r, w.receipt.Last})
	}
}

// mayHaveReceipt reports whether a receipt fits the write's rows and terms.
func (w *write) mayHaveReceipt(receipt messages.Receipt) bool {
	switch {
	case w.invalid:
		return false
	case receipt.Duplicate && w.terms.Producer == "":
		return false
	case receipt.Skipped > 0 && !w.terms.SkipExisting:
		return false
	}
	return receipt.Rows()+receipt.Skipped == uint64(len(w.rows))
}

// checkRefusal accepts an error only if there was a reason for it. Each case is one such reason.
func (t *trial) checkRefusal(w *write, err *messages.Error, then knownAtSend) {
	if remote := t.answering.remote; remote != nil {
		remote.unrefusable = t.unrefusable(w)
	}
	if !errors.Is(err, messages.ErrOutcomeUnknown) {
		w.unrefused--
	}
	retired := func(g *generation) bool { return g.retires > 0 }
	migrated := func(g *generation) bool { return g.migrations > 0 }
	switch code := err.Code; {
	case code == messages.ErrOverloaded && t.limits.Queue > 0:
	case code == messages.ErrInvalid && w.invalid:
	case (code == messages.ErrInvalid || code == messages.ErrSchemaChanged) && w.extra && w.generation.drops > 0:
	case code == messages.ErrRetired && t.ever(w.name, retired):
	case code == messages.ErrExists && then.byName && t.ever(w.name, migrated):
	case code == messages.ErrDropped && then.byName && t.dropSent(w.name):
	case code == messages.ErrOutOfOrder && w.terms.Counter > then.counter+1 && err.Actual >= then.counter:
		w.producer().reach(err.Actual)
	case code == messages.ErrConflict && w.invalid && w.terms.Producer != "":
	case code == messages.ErrConflict && w.mayBeTooOld():
		w.producer().reach(w.terms.Counter)
	case code == messages.ErrConflict && w.missed(err.Actual, then):
		// The number that it cites must be durable, or the writer would act on one that a crash can take back.
		w.generation.head = max(w.generation.head, err.Actual)
	default:
		t.checkFailure(w.String(), err, w.generation)
	}
}

// unrefusable reports whether a sound store can only have stored the write, if it came to it.
func (t *trial) unrefusable(w *write) bool {
	g := w.generation
	return g != nil && !g.dropSent && g.retires == 0 && t.limits.Queue == 0 && !w.invalid && !w.extra &&
		w.terms.IfSeq == nil && w.terms.IfKeys == nil && !w.terms.SkipExisting
}

// missed reports whether one of the write's conditions could have failed on a number.
func (w *write) missed(actual uint64, then knownAtSend) bool {
	for i, condition := range w.terms.IfKeys {
		f, known := w.generation.rows[actual]
		forgotten := actual == 0 && w.generation.mayForget(then.keys[i])
		if actual != condition.Seq && (forgotten || actual >= then.keys[i] && (!known || f.Key == condition.Key[0])) {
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
