package commit

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// A transaction has no actor. It passes through its relations' streams in order of generation:
//
//	stream A ─► stream B ─► committer
//	   ▲           │
//	   └── wake ◄──┘
//
// Each stream checks and numbers its part, and then holds its later writes. The last one hands the operation to the
// committer and wakes the others, which go on without waiting for the disk. So transactions on the same relations
// share a sync, and the order of generations rules out a deadlock.
//
// One that has read leat_catalog may still be refused by the log. Its streams hold their writes until they hear, since
// any that they had numbered on top of it would be refused too.

// outcome is how far a transaction has got.
type outcome int

const (
	undecided outcome = iota
	submitted         // the committer has it
	abandoned         // it stores nothing
)

// handover is the state of a transaction that its streams share.
type handover struct {
	// mu is held while the operation is sent. So whatever a stream sends once it has seen the outcome follows the
	// operation: its next write, or its barrier if it restarts.
	mu      sync.Mutex
	outcome outcome
	holders []*run.Ref // the streams that hold their writes for it
	refusal error

	refusable bool // it has read leat_catalog, which only the log can check; set before it is sent
}

func (h *handover) decided() outcome {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.outcome
}

// passTo sends the ith part to its stream or, after the last, ends the handover.
func (t *Transaction) passTo(i int) {
	if i == len(t.parts) {
		t.decide()
		return
	}
	if w := t.parts[i]; !t.streams.streams.Send(w.commit.Generation, w) {
		t.Fail(catalog.ErrDropped(w.name))
	}
}

// prepared passes the transaction on from a stream that has decided its part.
func (t *Transaction) prepared(w *write, stream *run.Ref) {
	w.Owner = stream
	t.refusal = cmp.Or(t.refusal, w.verdict.refusal)
	next := slices.Index(t.parts, w) + 1
	if t.refusal != nil || w.part.repeats {
		// A refusal may only follow from the transaction having been stored already, which its producer's stream knows.
		next = len(t.parts)
		if t.claimant != nil && t.claimant.commit.Generation > w.commit.Generation {
			next = slices.Index(t.parts, t.claimant)
		}
	}
	if next == len(t.parts) {
		t.decide()
		return
	}
	t.mu.Lock()
	going := t.outcome == undecided
	t.holders = append(t.holders, stream)
	t.mu.Unlock()
	if going {
		t.passTo(next)
	}
}

// decide hands the transaction to the committer. One that stores nothing goes there too, as a barrier, since
// its answer may rest on commits that are not durable yet.
func (t *Transaction) decide() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outcome != undecided {
		return
	}
	if t.refusal == nil && t.unless != nil {
		t.refusal = t.unless(t.streams.env.Journal.State())
	}
	to := abandoned
	if t.refusal == nil && !t.repeats() && t.makeOp() {
		to = submitted
	}
	t.outcome = to
	defer run.WakeAll(t.holders)
	t.done = t.answer
	t.streams.committer.Send(&t.Submission)
}

func (t *Transaction) repeats() bool { return t.claimant != nil && t.claimant.part.repeats }

// makeOp sets the submission's operation, and reports whether there is anything to store.
func (t *Transaction) makeOp() bool {
	for _, w := range t.parts {
		t.op.Commits = append(t.op.Commits, &w.commit)
		if w.Op != nil {
			t.within = append(t.within, &w.Submission)
			t.edits = append(t.edits, w.edits...)
		}
	}
	if len(t.within) > 0 || len(t.op.Acknowledgements) > 0 {
		t.Op = &t.op
	}
	return t.Op != nil
}

// Fail ends the transaction with an error, unless the committer has it.
func (t *Transaction) Fail(err error) {
	t.mu.Lock()
	first := t.outcome == undecided
	if first {
		t.outcome = abandoned
	}
	holders := slices.Clip(t.holders)
	t.mu.Unlock()
	if first {
		defer t.end(messages.Receipt{}, err)
		run.WakeAll(holders)
	}
}

// answer takes the committer's word on the operation, or on the barrier.
func (t *Transaction) answer(result journal.Result, err error) {
	earlier := t.earlierFailure()
	switch {
	case t.repeats():
		t.end(t.firstReceipt())
	case t.Op != nil && err != nil:
		t.end(messages.Receipt{}, t.explain(err))
	case t.Op != nil && result.Relation != nil:
		t.end(receiptOf(result), nil)
	case t.Op == nil && cmp.Or(earlier, t.refusal) != nil:
		t.end(messages.Receipt{}, cmp.Or(earlier, t.refusal))
	default:
		var receipt messages.Receipt
		for _, w := range t.parts {
			if w.commit.Generation == t.op.Receipt {
				receipt.Skipped = w.commit.Skipped
			}
		}
		t.end(receipt, nil)
	}
}

// earlierFailure returns an error if a part was decided against a commit that then failed. It lets go of those
// commits, each of which would otherwise keep the one before it.
func (t *Transaction) earlierFailure() (err error) {
	for _, w := range t.parts {
		if before := w.part.follows; before != nil && before.Err != nil {
			err = errEarlierFailure(before.Err)
		}
		w.part.follows = nil
	}
	return err
}

// explain returns why the log refused the operation. Only the log checks what was read of leat_catalog.
func (t *Transaction) explain(refusal error) error {
	now := t.streams.env.Journal.State().Relation(catalog.StreamGeneration)
	overtaken := func(read *op.Append) bool { return read.Generation == now.Generation() && read.First <= now.Head() }
	if errors.Is(refusal, messages.ErrUnavailable) && slices.ContainsFunc(t.op.Commits, overtaken) {
		return errChanged(now.Name)
	}
	return refusal
}

// firstReceipt returns that of the transaction which this one repeats, now that it is settled.
func (t *Transaction) firstReceipt() (messages.Receipt, error) {
	w := t.claimant
	if w.verdict.repeated != nil {
		return *w.verdict.repeated, nil
	}
	if stored := t.streams.env.Journal.State().Relation(w.commit.Generation); stored != nil {
		claim := w.commit.Claim
		marked, ok := stored.Mark(claim.Producer).Find(claim.Counter)
		if ok && (marked.Digest == claim.Digest || marked.Digest == journal.ErasedDigest) {
			return marked.Receipt(stored.Cursors()), nil
		}
	}
	first := w.verdict.original
	if first != nil && first.Err != nil && !errors.Is(first.Err, messages.ErrOutcomeUnknown) {
		return messages.Receipt{}, errEarlierFailure(first.Err) // as on a full disk, which surely stored nothing
	}
	return messages.Receipt{}, messages.ErrOutcomeUnknown.Errorf(
		"the transaction repeats one that may or may not be stored: send it again")
}

func (t *Transaction) end(receipt messages.Receipt, err error) {
	if err != nil {
		defer t.call.Fail(err)
	} else {
		receipt.Duplicate = t.repeats()
		defer t.call.Finish(&messages.Appended{ID: t.call.ID, Receipt: receipt})
	}
	if err == nil && t.Op == nil {
		err = ErrNothingStored
	}
	for _, tell := range t.onEnd {
		defer tell(err) // each is told, even if another panics
	}
}

// prepare decides a transaction's part, and holds the sequencer for it. Nothing changes until [sequencer.letGo].
func (q *sequencer) prepare(w *write, stored *journal.Relation) {
	if w.part.of.decided() != undecided {
		return
	}
	q.holding, q.ready.prepared = w, w
	w.part.follows = q.lastSubmitted()
	w.verdict.refusal = cmp.Or(q.closed, w.verdict.refusal)
	if w.verdict.refusal == nil {
		w.verdict.refusal = q.sequencePart(w, stored)
	} else if t := w.part.of; w == t.claimant {
		t.refusal = w.verdict.refusal // an earlier one may only follow from its being a repeat, which nobody can tell
	}
}

// lastSubmitted returns the last commit that is with the committer, or nil. If any of those fails, so does that.
func (q *sequencer) lastSubmitted() *Submission {
	for _, w := range slices.Backward(q.pending) {
		if w.Op != nil {
			return &w.Submission
		}
	}
	return nil
}

func (q *sequencer) sequencePart(w *write, stored *journal.Relation) (err error) {
	if repeat, err := q.checkClaim(w, stored); repeat || err != nil {
		w.part.repeats = err == nil
		return err
	}
	if read := w.part.read; read != nil && read.Changed(stored.Extents(), q.pendingRuns(read), q.rows) {
		q.reach("transaction overtaken")
		return errChanged(w.name)
	}
	w.commit.First = q.head + 1
	if w.readOnly {
		return nil
	}
	w.part.rows, err = q.workOut(w, stored)
	if err == nil && q.verifyLater(w, w.part.rows) {
		q.ready.prepared = nil
	}
	return err
}

// pendingRuns returns the rows of the commits that are with the committer, if a footprint needs them.
func (q *sequencer) pendingRuns(read *read.Footprint) (runs []*extent.Run) {
	if !read.NeedsRuns() {
		return nil
	}
	for _, w := range q.pending {
		if w.Op != nil && w.rows.Len() > 0 && w.commit.First > read.Through() {
			runs = append(runs, w.run(extent.Unstamped[0]))
		}
	}
	return runs
}

// run returns the rows of a write that has been numbered.
func (w *write) run(commit timeline.Stamp) *extent.Run {
	return &extent.Run{Version: w.version, Rows: w.rows, First: w.commit.First, Commits: []timeline.Stamp{commit}}
}

// hear notes whether the part that holds the sequencer is among some submissions that are settled.
func (q *sequencer) hear(settled Settled) {
	if w := q.holding; w != nil && slices.Contains(settled, &w.Submission) {
		w.part.settled = true
	}
}

// letGo ends the hold for a transaction, if that has been decided, and reports whether it did.
func (q *sequencer) letGo(stored func() *journal.Relation) bool {
	w := q.holding
	if w == nil || w.part.of.decided() == undecided {
		return false
	}
	stores := w.part.of.decided() == submitted && w.Op != nil
	if stores && w.part.of.refusable {
		if !w.part.settled {
			return false
		}
		stores = !errors.Is(w.Err, messages.ErrUnavailable)
	}
	q.holding = nil
	if stores {
		q.rows = w.part.rows
		q.number(w)
		q.pending = append(q.pending, w)
	}
	if len(q.parked) > 0 {
		q.decideParked(stored())
	}
	return true
}
