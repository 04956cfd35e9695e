package trial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// tagStep is the distance between tags. A tag is a value of the column a that only one transaction or timer writes,
// so the histories show when that was stored. They are far apart because a revision adds 1.
const tagStep = 1000

// transaction is some steps on the keyed relations that must have their effect at one moment, or none.
type transaction struct {
	tag    int64
	steps  []*step
	client *client
	open   bool // it is begun, and its steps are sent one at a time; otherwise they are all writes, sent together

	// These are of an open one.
	snapshot        bool // it is only a snapshot, which has no commit and no limit of time
	beginID, number uint64
	began           time.Time // the moment that it reads
	taken           int       // how many of its steps have been answered
	lost            bool      // it has been ended by a limit or a fault

	unrefused int // how many of the requests that commit it have not been refused
	receipt   *messages.Receipt
}

func (x *transaction) String() string { return fmt.Sprint("transaction ", x.tag) }

// step is a read, a write, or the setting or cancelling of a timer.
type step struct {
	k *keyed // nil if it cancels

	read *itemRead // nil for the others

	rows    []item
	terms   messages.Terms
	refused bool // in an open transaction, which then went on

	timer   *timer // that it sets
	cancels string
}

// writes reports whether the step changes its relation when its transaction is stored.
func (s *step) writes() bool { return s.rows != nil && s.timer == nil }

// itemRead is a scan, a lookup, or a read of a key's last number.
type itemRead struct {
	itemSelection
	match   messages.Row // for a lookup
	lastOf  *string
	got     bag
	gotLast uint64
}

func (t *trial) newTag() int64 {
	t.tags++
	return t.tags * tagStep
}

// newTransaction returns one with some steps, or nil if a relation has yet to be made. If they are writes, one
// cannot be refused or skipped, so that its tag is sure to show.
func (t *trial) newTransaction(reads, writes int) *transaction {
	x := &transaction{tag: t.newTag(), client: t.writer()}
	for i := range reads + writes {
		k := t.keyedRelation()
		switch {
		case k == nil:
			return nil
		case i < reads:
			x.steps = append(x.steps, &step{k: k})
		default:
			x.steps = append(x.steps, t.newWriteStep(k, x.tag, i == reads))
		}
	}
	if writes > 0 && t.timerShare > 0 && t.Rand.Float64() < t.timerShare {
		x.steps = append(x.steps, t.newTimerStep(x, pick(t, x.steps...).k))
	}
	if t.oneIn(2) {
		t.Rand.Shuffle(len(x.steps), func(i, j int) { x.steps[i], x.steps[j] = x.steps[j], x.steps[i] })
	}
	for i, s := range x.steps {
		if s.rows == nil && s.cancels == "" {
			written := slices.ContainsFunc(x.steps[:i], func(earlier *step) bool { return earlier.k == s.k })
			s.read = t.newRead(s.k, written)
		}
	}
	t.transactions = append(t.transactions, x)
	return x
}

// newWriteStep returns a write whose first row has a tag.
func (t *trial) newWriteStep(k *keyed, tag int64, sure bool) *step {
	s := &step{k: k, rows: t.newItems(pick(t, 1, 1, 2, 3))}
	s.rows[0].A = tag
	switch {
	case k.Kind != messages.Table:
	case sure:
		s.terms.Action = messages.UpsertRows
	default:
		s.terms = t.newTableTerms(k, s.rows)
	}
	return s
}

// newRead returns a read. After a write it asks for no last number, since that would be provisional.
func (t *trial) newRead(k *keyed, written bool) *itemRead {
	switch {
	case k.Kind == messages.Table && t.oneIn(2):
		id := t.Rand.Int64N(itemIDs)
		has := func(i item) bool { return i.ID == id }
		return &itemRead{itemSelection: itemSelection{matches: has}, match: messages.Row{"id": id}}
	case !written && t.oneIn(4):
		return &itemRead{lastOf: new(pick(t, keys[:3]...))}
	}
	return &itemRead{itemSelection: t.itemSelection()}
}

// transact sends some writes together. With a producer, it may send them again.
func (t *trial) transact() {
	x := t.newTransaction(0, pick(t, 1, 2, 3, 5))
	if x == nil {
		return
	}
	sends := 1
	if t.oneIn(3) {
		asked := &pick(t, x.steps...).terms
		asked.Producer, asked.Counter = fmt.Sprint("p", x.tag), 1
		sends = pick(t, 1, 2, 3)
		if k := x.steps[0].k; k != nil && k.Kind == messages.Table { // it refuses a repeat that is not seen for one
			x.steps = append(x.steps, &step{k: k, rows: []item{{ID: x.tag}}})
		}
	}
	t.sendCommit(x, sends-1)
}

// sendCommit sends the request that stores a transaction, and so many repeats of it.
func (t *trial) sendCommit(x *transaction, repeats int) {
	atOnce := repeats > 0 && t.oneIn(2)
	x.client.ask(func(id uint64) (messages.Request, *exchange) {
		what, known := "commit "+x.String(), x.receipt != nil
		answered := func(reply messages.Reply) { t.learnStored(x, reply.(*messages.Appended).Receipt) }
		e := oneReply(what, answered, func(err *messages.Error) { t.checkCommitFailure(what, x, err, known) })
		if hear := e.reply; repeats > 0 && !atOnce {
			e.reply = func(reply messages.Reply) bool {
				t.sendCommit(x, repeats-1)
				return hear(reply)
			}
		}
		x.unrefused++
		return x.commitRequest(id), e
	})
	if atOnce {
		t.sendCommit(x, repeats-1)
	}
}

func (x *transaction) commitRequest(id uint64) messages.Request {
	if x.open {
		return &messages.Transact{ID: id, Transaction: x.number}
	}
	if len(x.steps) == 1 && x.steps[0].timer != nil {
		return x.steps[0].writeRequest(id, 0)
	}
	request := &messages.Transact{ID: id}
	for _, s := range x.steps {
		request.Writes = append(request.Writes, s.writeRequest(0, 0))
	}
	return request
}

func (s *step) writeRequest(id, within uint64) *messages.Append {
	request := &messages.Append{ID: id, Transaction: within, Terms: s.terms}
	if s.cancels == "" {
		request.Relation, request.Rows = s.k.target(), encodeItems(s.rows, s.terms.Action)
	} else {
		request.Relation, request.Action = messages.Target{Name: messages.Timers}, messages.DeleteRows
		request.Rows = messages.Structs([]messages.Row{{"name": s.cancels}})
	}
	return request
}

func (t *trial) learnStored(x *transaction, receipt messages.Receipt) {
	if receipt.Duplicate {
		t.Trace.Count("path: transaction repeated")
	}
	receipt.Duplicate = false
	if x.receipt != nil && *x.receipt != receipt {
		t.violate(terms, "%s has the receipts %+v and %+v", x, *x.receipt, receipt)
	}
	x.receipt = &receipt
}

// checkCommitFailure takes the error of a commit. known says that it repeats one which had been acknowledged.
func (t *trial) checkCommitFailure(what string, x *transaction, err *messages.Error, known bool) {
	if err.Code != messages.ErrOutcomeUnknown {
		x.unrefused--
	}
	refusal := err.Code == messages.ErrConflict || err.Code == messages.ErrNotFound
	switch {
	case refusal && known:
		t.violate(terms, "%s repeats one that is stored, and gets: %v", what, err)
	case refusal && err.Rerun == x.open:
	default:
		t.checkFailureOf(what, x, err)
	}
}

// checkFailureOf accepts the errors that any request of a transaction may have.
func (t *trial) checkFailureOf(what string, x *transaction, err *messages.Error) {
	dropSent := func(s *step) bool { return s.k != nil && s.k.dropSent }
	switch {
	case err.Code == messages.ErrOverloaded && t.limits.Queue > 0:
	case err.Code == messages.ErrTooLarge && t.limits.Commit > 0:
	case err.Code == messages.ErrClosed && x.lost:
	case err.Code == messages.ErrDropped && slices.ContainsFunc(x.steps, dropSent):
	default:
		t.checkFailure(what, err, nil)
	}
}
