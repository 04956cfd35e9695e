package web

import (
	"crypto/rand"
	"net/http"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// An open transaction lasts as long as the request that began it, so that a client which goes leaves nothing behind.
// Other requests join it by its ID, which is random because the store's own numbers could be guessed.

// heldTransaction is one that is open, with the access of whoever began it.
type heldTransaction struct {
	*blocking.Transaction
	access Access
	scope  *journal.Scope
}

func (x *exchange) holdTransaction() error {
	if err := x.prepareToHold(); err != nil {
		return err
	}
	t, err := blocking.BeginTransaction(x.ctx, x.store)
	if err != nil {
		return explain(x.ctx, err)
	}
	defer t.Close()
	id := rand.Text()
	x.transactions.Store(id, heldTransaction{t, x.access, x.scope})
	out := x.beginLines(linesType)
	_ = out.send(nil, lineOf(x, struct { // The flush reports any error.
		Op          string `json:"op"`
		Transaction string `json:"transaction"`
	}{"begun", id}))
	if err = out.flush(); err == nil {
		err = t.Wait()
	}
	x.transactions.Delete(id)
	x.finishHolding(out, err)
	return nil
}

// joinTransaction makes the request a part of the transaction that it names, if it names one.
func (x *exchange) joinTransaction() error {
	id, given := x.query.text("transaction")
	if !given || x.query.err != nil {
		return x.query.err
	}
	t, open := x.transactions.Load(id)
	if !open {
		return messages.ErrNotFound.Errorf("no transaction %.100q is open: each ends with its commit or rollback, "+
			"with the request that began it, or at the limit of its time", id)
	}
	held := t.(heldTransaction)
	// A reader must not commit what a writer has put in a transaction, so the two never share one.
	if (held.access >= ReadWrite) != (x.access >= ReadWrite) || !x.hasToken(held.scope) {
		return messages.ErrUnauthorized.Errorf("the transaction was begun with other access: use the same token")
	}
	x.within = held.Transaction
	return nil
}

// sender returns where the request's reads and writes go.
func (x *exchange) sender() call.Sender {
	if x.within != nil {
		return x.within
	}
	return x.store
}

// snapshot returns what the request's reads must name.
func (x *exchange) snapshot() uint64 {
	if x.within != nil {
		return x.within.Number
	}
	return 0
}

// leaveTransaction rolls back the request's transaction, unless it has none or that has ended.
func (x *exchange) leaveTransaction() {
	if x.within != nil {
		x.transactions.Delete(x.query.values.Get("transaction")) // now, as the client may not wait for its holder
		x.within.Close()
		x.within = nil
	}
}

func (x *exchange) rollBack() error {
	x.query.required("transaction")
	if x.query.err != nil {
		return x.query.err
	}
	x.leaveTransaction()
	answer(x, http.StatusOK, doneLine{Op: "done"})
	return nil
}
