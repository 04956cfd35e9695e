package trial

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// begin opens a transaction that reads and writes.
func (t *trial) begin() { t.sendBegin(t.newTransaction(pick(t, 1, 1, 2, 3), pick(t, 1, 1, 2))) }

// readTogether reads several relations, in a snapshot or in a transaction that writes nothing. It must see one moment.
func (t *trial) readTogether() {
	if x := t.newTransaction(4, 0); x != nil {
		x.snapshot = t.oneIn(2)
		t.sendBegin(x)
	}
}

func (t *trial) sendBegin(x *transaction) {
	if x == nil {
		return
	}
	x.open = true
	x.client.ask(func(id uint64) (messages.Request, *exchange) {
		what := "begin " + x.String()
		x.beginID = id
		var request messages.Request = &messages.Begin{ID: id}
		if x.snapshot {
			request = &messages.OpenSnapshot{ID: id}
		}
		return request, &exchange{what: what, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.SnapshotOpened:
				x.number, x.began = reply.Snapshot, reply.Moment
				t.goOn(x)
				return false
			case *messages.Failed:
				x.lost = true
				if reply.Err.Code == messages.ErrTooLarge {
					t.Trace.Count("path: transaction open for too long")
				} else {
					t.checkFailure(what, reply.Err, nil)
				}
			}
			return true
		}}
	})
}

// goOn takes a transaction's next step, or leaves it open until [trial.resumeTransaction] picks it.
func (t *trial) goOn(x *transaction) {
	switch {
	case !x.snapshot && t.oneIn(8):
		t.paused = append(t.paused, x)
	case t.oneIn(40), x.snapshot && x.taken == len(x.steps):
		x.client.cancel(x.beginID)
	case x.taken == len(x.steps):
		t.sendCommit(x, 0)
	default:
		x.client.ask(func(id uint64) (messages.Request, *exchange) { return t.prepareStep(id, x) })
	}
}

func (t *trial) resumeTransaction() {
	t.paused = slices.DeleteFunc(t.paused, func(x *transaction) bool { return !slices.Contains(t.clients, x.client) })
	if len(t.paused) > 0 {
		i := t.Rand.IntN(len(t.paused))
		x := t.paused[i]
		t.paused = slices.Delete(t.paused, i, i+1)
		t.goOn(x)
	}
}

func (t *trial) prepareStep(id uint64, x *transaction) (messages.Request, *exchange) {
	s := x.steps[x.taken]
	what := fmt.Sprintf("step %d of %s", x.taken+1, x)
	next := func() {
		x.taken++
		t.goOn(x)
	}
	failed := func(err *messages.Error) {
		if s.writes() && !err.Rerun && (err.Code == messages.ErrConflict || err.Code == messages.ErrNotFound) {
			s.refused = true
			next()
			return
		}
		t.checkFailureOf(what, x, err)
		x.client.cancel(x.beginID)
	}
	read := s.read
	if read == nil {
		return s.writeRequest(id, x.number), oneReply(what, func(messages.Reply) { next() }, failed)
	}
	if read.lastOf != nil {
		key := messages.Key{*read.lastOf}
		request := &messages.ReadLastSeq{ID: id, Relation: s.k.target(), Snapshot: x.number, Key: key}
		return request, oneReply(what, func(reply messages.Reply) {
			read.gotLast = reply.(*messages.LastSeq).Seq
			next()
		}, failed)
	}
	scan := t.itemScan(what, func(got bag) {
		read.got = got
		next()
	}, failed)
	if read.match != nil {
		return &messages.Get{ID: id, Relation: s.k.target(), Snapshot: x.number, Match: read.match}, scan
	}
	return &messages.Scan{ID: id, Relation: s.k.target(), Snapshot: x.number, Selection: read.Selection}, scan
}
