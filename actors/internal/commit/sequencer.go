package commit

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// sequencer makes a stream's decisions: whether a write may commit, with which numbers,
// and when it may be answered. It does no I/O and sends nothing; its stream acts on ready.
//
// Its methods take the relation as last published, which is nil once dropped. That may
// already hold commits that are still pending here.
type sequencer struct {
	keep  int // Tuning.RecentKeys
	reach func(path string)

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

	// holding is the part of a transaction that it has decided. Until that is let go, it decides nothing else.
	holding *write
	// verifying has the write whose rows the fetcher is testing. Until it has, nothing else is decided either.
	verifying *verification

	// rows are a table's after its pending commits. While this is nil, none is pending.
	rows *table.Rows

	keys   recent[string]
	ids    recent[identity.ID]
	values recent[read.Value]

	ready ready
}

// ready is what the stream must do next.
type ready struct {
	fetch    []*write      // look up what they ask about, then call fetched, in this order
	submit   []*write      // give to the committer in this order, then call settle
	answer   []*write      // reply to these
	verify   *verification // give to the fetcher, then call verified
	prepared *write        // pass its transaction on, after the submissions
}

// lookup is what the sequencer notes of a write that may have to wait for storage.
type lookup struct {
	floor     uint64 // the durable head when it arrived
	fetching  bool
	verifying bool
	needsRows bool // of its table
}

func newSequencer(head uint64, keep int, reach func(path string)) *sequencer {
	return &sequencer{
		keep: keep, reach: reach, head: head, durable: head, waiting: map[string]int{}, claims: map[string][]*write{},
	}
}

// offer takes a new write.
func (q *sequencer) offer(w *write, stored *journal.Relation) {
	w.lookup.floor = q.durable
	usesRows := w.edit != nil && (!w.readOnly || w.part.read.NeedsRows())
	if usesRows && q.rows == nil && q.closed == nil {
		q.rows = ifIndexed(stored.Table().Loaded(), stored)
		w.lookup.needsRows = q.rows == nil
	}
	if q.closed == nil {
		w.findValues(stored.Entry)
	}
	w.lookup.fetching = q.needsStorage(w) || w.lookup.needsRows
	if w.lookup.fetching {
		q.ready.fetch = append(q.ready.fetch, w)
	}
	if !w.lookup.fetching && q.waiting[w.call.Writer] == 0 {
		q.decide(w, stored)
		return
	}
	q.reach("write parked")
	q.parked = append(q.parked, w)
	q.countParked(w, 1)
}

// ifIndexed returns a table's rows, or nil if there are none or their unique indexes have yet to be built.
func ifIndexed(rows *table.Rows, of *journal.Relation) *table.Rows {
	if rows == nil || !rows.Indexed(of.Entry) {
		return nil
	}
	return rows
}

func (q *sequencer) countParked(parked *write, n int) {
	if writer := parked.call.Writer; writer != "" {
		q.waiting[writer] += n
		if q.waiting[writer] == 0 {
			delete(q.waiting, writer)
		}
	}
}

// watchKeys starts to remember the keys, identities or unique values of recent commits, if a write asks about those.
func (q *sequencer) watchKeys(w *write) {
	if len(w.conditions.keys) > 0 && q.keys.open() {
		for _, p := range q.pending {
			q.rememberKeys(p)
		}
	}
	if w.unique.values != nil && q.values.open() {
		for _, p := range q.pending {
			q.rememberValues(p)
		}
	}
	if w.skip != nil && w.version.Identity != nil && q.ids.open() {
		for _, p := range q.pending {
			q.rememberIDs(p)
		}
	}
}

// needsStorage reports whether a write asks about keys that only storage knows.
func (q *sequencer) needsStorage(w *write) bool {
	q.watchKeys(w)
	lacks := w.skip != nil || w.unique.values != nil
	for i := range w.conditions.keys {
		var known bool
		w.conditions.keys[i].stored, known = q.keys.last[w.conditions.keys[i].key]
		lacks = lacks || !known
	}
	return lacks && q.durable > 0 && q.closed == nil
}

func (q *sequencer) rememberKeys(w *write) {
	if q.keys.last == nil || w.Op == nil {
		return
	}
	w.version.EachKey(w.rows, func(row int, key []byte) {
		q.keys.last[string(key)] = w.commit.First + uint64(row)
	})
}

func (q *sequencer) rememberIDs(w *write) {
	if q.ids.last == nil || w.Op == nil {
		return
	}
	var ids []identity.ID
	if w.skip != nil {
		ids = w.skip.ids
	} else {
		ids = w.version.Identity.Sums(w.rows)
	}
	for row, id := range ids {
		q.ids.last[id] = w.commit.First + uint64(row)
	}
}

// fetched takes what storage holds for a parked write.
func (q *sequencer) fetched(f *fetch, stored *journal.Relation) {
	w := f.write
	w.lookup.fetching, w.verdict.refusal = false, cmp.Or(w.verdict.refusal, f.err)
	f.giveResults()
	if q.rows == nil {
		q.rows = f.rows
	}
	q.decideParked(stored)
}

func (q *sequencer) decideParked(stored *journal.Relation) {
	for len(q.parked) > 0 && !q.parked[0].lookup.fetching && !q.busy() {
		w := q.parked[0]
		q.decide(w, stored)
		q.parked[0], q.parked = nil, q.parked[1:]
		q.countParked(w, -1)
	}
}

func (q *sequencer) decide(w *write, stored *journal.Relation) {
	if w.part != nil {
		q.prepare(w, stored)
		return
	}
	switch {
	case q.closed != nil:
		w.verdict.refusal = q.closed
	case w.verdict.refusal == nil:
		w.verdict.refusal = q.sequence(w, stored)
	}
	if !w.lookup.verifying {
		q.queue(w)
	}
}

// queue has a write that is decided wait for its answer.
func (q *sequencer) queue(w *write) {
	q.pending = append(q.pending, w)
	if w.Op != nil {
		q.ready.submit = append(q.ready.submit, w)
	} else if len(q.pending) > 1 {
		q.reach("answer held for an earlier commit")
	}
	q.release()
}

// sequence checks a commit's terms and numbers it. It leaves Op nil if there is nothing to store.
func (q *sequencer) sequence(w *write, stored *journal.Relation) error {
	if repeat, err := q.checkClaim(w, stored); repeat || err != nil {
		return err
	}
	after, err := q.workOut(w, stored)
	if err == nil && !q.verifyLater(w, after) {
		q.accept(w, after)
	}
	return err
}

// accept numbers a write that has been worked out, if it has anything to store.
func (q *sequencer) accept(w *write, after *table.Rows) {
	if w.Op != nil {
		q.rows = after
		q.number(w)
	}
}

// workOut checks a write's conditions and makes its operation, which follows the pending ones. It returns a table's
// rows after that, and leaves the sequencer as it is.
func (q *sequencer) workOut(w *write, stored *journal.Relation) (after *table.Rows, err error) {
	if err := q.checkTerms(w, stored); err != nil {
		return nil, err
	}
	if w.edit == nil {
		w.checks.addBatch(w.rows, 0)
		if err := w.checks.testQuick(); err != nil {
			return nil, err
		}
	}
	if w.skip != nil || w.unique.values != nil {
		if err := q.handleExisting(w); err != nil {
			return nil, err
		}
	}
	if w.edit != nil {
		if after, err = w.applyEdit(stored, q.rows, nil); err != nil {
			return nil, err
		}
	}
	q.makeOp(w, stored)
	return after, nil
}

// makeOp sets a write's operation, unless it has nothing to store.
func (q *sequencer) makeOp(w *write, stored *journal.Relation) {
	if w.count() == 0 && w.commit.Claim.Producer == "" {
		return
	}
	w.commit.Generation, w.commit.First = stored.Generation(), q.head+1
	if w.rows != nil {
		w.rows = rows.WithoutAbsent(w.rows)
		w.commit.Rows = op.BatchRows(w.version, w.rows)
	}
	w.Op, w.bytes = &w.commit, len(w.rows.Bytes())
}

// number gives out the numbers of a write's operation.
func (q *sequencer) number(w *write) {
	producer := w.commit.Claim.Producer
	q.head += w.count()
	if producer != "" {
		q.claims[producer] = append(q.claims[producer], w)
	}
	q.rememberKeys(w)
	q.rememberIDs(w)
	q.rememberValues(w)
}

// settle takes the committer's word on the first pending write. It ignores a
// submission that an earlier life of the stream made.
func (q *sequencer) settle(s *Submission) {
	if len(q.pending) == 0 || &q.pending[0].Submission != s {
		return
	}
	w := q.pending[0]
	w.verdict.refusal = s.Err
	if s.Err != nil && q.failure == nil {
		q.failure = errEarlierFailure(s.Err)
		q.closed = q.failure
	}
	if s.Err == nil {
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
		floor = q.parked[0].lookup.floor
	}
	q.keys.forget(floor, q.keep, len(q.parked) == 0)
	q.ids.forget(floor, q.keep, len(q.parked) == 0)
	q.values.forget(floor, q.keep, len(q.parked) == 0)
}

func errEarlierFailure(cause error) error {
	return messages.ErrUnavailable.Errorf("an earlier write failed (%v): nothing was written", cause)
}

// release answers the writes that store nothing and have no commit before them left to wait for.
func (q *sequencer) release() {
	for len(q.pending) > 0 && q.pending[0].Op == nil {
		switch v := &q.pending[0].verdict; {
		case v.original != nil && errors.Is(v.original.verdict.refusal, messages.ErrOutcomeUnknown):
			v.refusal = v.original.verdict.refusal
		case v.original != nil && v.original.verdict.refusal == nil:
			v.repeated = new(receiptOf(v.original.Result))
		case q.failure != nil: // what it was decided against may never have been stored
			v.refusal = q.failure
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
	return len(q.pending)+len(q.parked)+len(q.ready.answer) == 0 && !q.busy()
}

// unanswered returns every write that the sequencer holds.
func (q *sequencer) unanswered() []*write {
	all := slices.Concat(q.ready.answer, q.pending, q.parked)
	if q.holding != nil {
		all = append(all, q.holding)
	}
	if v := q.verifying; v != nil && v.write != q.holding {
		all = append(all, v.write)
	}
	return all
}
