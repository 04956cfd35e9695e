package actors

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// sequencer makes a stream's decisions: whether a write may commit, with which numbers,
// and when it may be answered. It does no I/O and sends nothing; its stream acts on ready.
//
// Its methods take the relation as last published, which is nil once dropped. That may
// already hold commits that are still pending here.
type sequencer struct {
	keep    int // Tuning.RecentKeys
	reached func(string)

	head    uint64 // the last number given out
	durable uint64 // the last number known to be on disk
	closed  error  // why every further write is refused
	failure error  // the first error from the committer

	// parked writes wait, in order, for a fetch or for an earlier parked write.
	parked  []*write
	waiting map[string]int // how many of parked each writer has

	// pending writes are decided, in order. The first is with the committer. One that
	// stores nothing waits its turn too, as its answer may cite a commit before it.
	pending []*write
	claims  map[string][]*write // those of pending that store a claim, by producer

	// state is a table's after its pending commits. While it is nil there are none.
	state *table.Rows

	keys recent[string]
	ids  recent[identity.ID]

	ready ready
}

// ready is what the stream must do next.
type ready struct {
	fetch  []*write // look up their state, then call fetched, in this order
	submit []*write // give to the committer in this order, then call settle
	answer []*write // reply to these
}

func newSequencer(head uint64, keep int, reached func(string)) *sequencer {
	return &sequencer{keep: keep, reached: reached, head: head, durable: head, waiting: map[string]int{}, claims: map[string][]*write{}}
}

// offer takes a new write.
func (q *sequencer) offer(w *write, stored *journal.Relation) {
	w.floor = q.durable
	if w.edit != nil && q.state == nil && q.closed == nil {
		q.state = stored.Table().Loaded()
		w.needsState = q.state == nil
	}
	w.fetching = q.lacksState(w) || w.needsState
	if w.fetching {
		q.ready.fetch = append(q.ready.fetch, w)
	}
	if !w.fetching && q.waiting[w.call.writer] == 0 {
		q.decide(w, stored)
		return
	}
	q.reached("write parked")
	q.parked = append(q.parked, w)
	q.count(w, 1)
}

func (q *sequencer) count(parked *write, n int) {
	if writer := parked.call.writer; writer != "" {
		q.waiting[writer] += n
		if q.waiting[writer] == 0 {
			delete(q.waiting, writer)
		}
	}
}

// lacksState reports whether a write asks about keys that only storage knows.
func (q *sequencer) lacksState(w *write) bool {
	if len(w.ifKeys) > 0 && q.keys.open() {
		for _, p := range q.pending {
			q.rememberKeys(p)
		}
	}
	if w.skip && q.ids.open() {
		for _, p := range q.pending {
			q.rememberIDs(p)
		}
	}
	lacks := w.skip
	for i := range w.ifKeys {
		var known bool
		w.ifKeys[i].stored, known = q.keys.last[w.ifKeys[i].key]
		lacks = lacks || !known
	}
	return lacks && q.durable > 0 && q.closed == nil
}

func (q *sequencer) rememberKeys(w *write) {
	if q.keys.last == nil || w.op == nil {
		return
	}
	w.version.EachKey(w.rows, func(row int, key []byte) {
		q.keys.last[string(key)] = w.commit.First + uint64(row)
	})
}

func (q *sequencer) rememberIDs(w *write) {
	if q.ids.last == nil || w.op == nil {
		return
	}
	ids := w.ids
	if ids == nil {
		ids = w.version.Identity.Sums(w.rows)
	}
	for row, id := range ids {
		q.ids.last[id] = w.commit.First + uint64(row)
	}
}

// fetched takes what storage holds for a parked write.
func (q *sequencer) fetched(f *fetch, stored *journal.Relation) {
	w := f.write
	w.fetching, w.refusal, w.held = false, cmp.Or(w.refusal, f.err), f.held
	if q.state == nil {
		q.state = f.state
	}
	for i, seq := range f.last {
		w.ifKeys[i].stored = seq
	}
	for len(q.parked) > 0 && !q.parked[0].fetching {
		w := q.parked[0]
		q.decide(w, stored)
		q.parked[0], q.parked = nil, q.parked[1:]
		q.count(w, -1)
	}
}

func (q *sequencer) decide(w *write, stored *journal.Relation) {
	switch {
	case q.closed != nil:
		w.refusal = q.closed
	case w.refusal == nil:
		w.refusal = q.sequence(w, stored)
	}
	q.pending = append(q.pending, w)
	if w.op != nil {
		q.ready.submit = append(q.ready.submit, w)
	} else if len(q.pending) > 1 {
		q.reached("answer held for an earlier commit")
	}
	q.release()
}

// sequence checks a commit's terms and numbers it. It leaves op nil if there is nothing to store.
func (q *sequencer) sequence(w *write, stored *journal.Relation) error {
	if repeat, err := q.check(w, stored); repeat || err != nil {
		return err
	}
	if w.skip {
		q.skipExisting(w)
	}
	if w.edit != nil {
		after, err := w.change(stored, q.state, nil)
		if err != nil {
			return err
		}
		q.state = after
	}
	q.number(w, stored)
	return nil
}

func (q *sequencer) number(w *write, stored *journal.Relation) {
	producer := w.commit.Claim.Producer
	if w.count() == 0 && producer == "" {
		return
	}
	w.commit.Generation, w.commit.First = stored.Generation(), q.head+1
	if w.rows != nil {
		w.commit.Rows = op.BatchRows(w.version, w.rows)
	}
	w.op, w.bytes = &w.commit, len(w.rows.Bytes())
	q.head += w.count()
	if producer != "" {
		q.claims[producer] = append(q.claims[producer], w)
	}
	q.rememberKeys(w)
	q.rememberIDs(w)
}

// settle takes the committer's word on the first pending write. It ignores a
// submission that an earlier life of the stream made.
func (q *sequencer) settle(s *submission) {
	if len(q.pending) == 0 || &q.pending[0].submission != s {
		return
	}
	w := q.pending[0]
	w.refusal = s.err
	if s.err != nil && q.failure == nil {
		q.failure = messages.ErrUnavailable.Errorf("an earlier write failed (%v): nothing was written", s.err)
		q.closed = q.failure
	}
	if s.err == nil {
		q.durable = w.commit.First + uint64(w.rows.Len()) - 1
	}
	if producer := w.commit.Claim.Producer; producer != "" {
		claims := q.claims[producer]
		claims[0], q.claims[producer] = nil, claims[1:]
		if len(claims) == 1 {
			delete(q.claims, producer)
		}
	}
	q.pop()
	q.release()

	floor := q.durable
	if len(q.parked) > 0 {
		floor = q.parked[0].floor
	}
	q.keys.forget(floor, q.keep, len(q.parked) == 0)
	q.ids.forget(floor, q.keep, len(q.parked) == 0)
}

// release answers the writes that store nothing and have no commit before them left to wait for.
func (q *sequencer) release() {
	for len(q.pending) > 0 && q.pending[0].op == nil {
		switch w := q.pending[0]; {
		case w.original != nil && errors.Is(w.original.refusal, messages.ErrOutcomeUnknown):
			w.refusal = w.original.refusal
		case w.original != nil && w.original.refusal == nil:
			w.repeated = new(w.original.receipt())
		case q.failure != nil: // what it was decided against may never have been stored
			w.refusal = q.failure
		}
		q.pop()
	}
}

func (q *sequencer) pop() {
	q.ready.answer = append(q.ready.answer, q.pending[0])
	q.pending[0], q.pending = nil, q.pending[1:]
}

// idle reports whether every write that it was offered has been answered.
func (q *sequencer) idle() bool {
	return len(q.pending)+len(q.parked)+len(q.ready.answer) == 0
}

// unanswered returns every write that the sequencer holds.
func (q *sequencer) unanswered() []*write { return slices.Concat(q.ready.answer, q.pending, q.parked) }
