package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Transaction is writes to several relations that are stored as one operation. One goroutine builds it and sends
// it. From then on it passes from stream to stream: see handover.go.
type Transaction struct {
	Submission
	streams *Streams
	call    *run.Call
	state   *journal.State // in which its writes' relations are found
	op      op.Transaction
	now     *commitTime

	parts    []*write // one for each relation, in order of generation
	claimant *write   // the part that has the producer's counter, if any
	digests  bool     // a write has a producer, so digest must cover them all
	digest   digest
	onEnd    []func(error)
	unless   func(*journal.State) error

	handover
}

// NewTransaction returns an empty one, which will answer a call.
func (s *Streams) NewTransaction(c *run.Call) *Transaction {
	return &Transaction{streams: s, call: c, state: s.env.Journal.State(), now: new(commitTime)}
}

// Add checks and encodes the appends among some writes. The others only count in a producer's digest.
func (t *Transaction) Add(writes ...messages.Write) error {
	t.digests = t.digests || hasProducer(writes)
	for i, given := range writes {
		r, isAppend := given.(*messages.Append)
		if !isAppend {
			continue
		}
		if err := t.addAppend(r); err != nil {
			return inWrite(err, i, len(writes))
		}
	}
	return nil
}

func hasProducer(writes []messages.Write) bool {
	return slices.ContainsFunc(writes, func(w messages.Write) bool {
		r, isAppend := w.(*messages.Append)
		return isAppend && r != nil && r.Producer != ""
	})
}

// inWrite says which of several writes an error is about.
func inWrite(err error, i, count int) error {
	if count == 1 {
		return err
	}
	placed := *messages.ErrInvalid.Wrap(err)
	placed.Message += fmt.Sprintf(" (in write %d of %d)", i+1, count)
	return &placed
}

func (t *Transaction) addAppend(r *messages.Append) error {
	if r == nil {
		return messages.ErrInvalid.Errorf("the write is nil")
	}
	w, relation, err := t.streams.encode(t.call, t.state, r, t.now)
	if err != nil {
		return err
	}
	if t.digests {
		t.digest.addWrite(relation.Generation(), w, r)
	}
	if r.At.IsZero() {
		return t.add(relation.Generation(), w)
	}
	timer, err := t.streams.schedule(t.state, relation, w, r.Terms)
	if err != nil {
		return err
	}
	// The relation's own part stores no row, but has the counter, and refuses a relation that is retired.
	return cmp.Or(t.add(relation.Generation(), w.emptied()), t.add(catalog.TimersGeneration, timer))
}

// add makes a write the part for its relation, or joins it to the part that there is.
func (t *Transaction) add(generation uint64, w *write) error {
	t.bytes += len(w.given().Bytes())
	if limit := t.streams.env.Limits.Commit; int64(t.bytes) > limit {
		return errTransactionSize(limit)
	}
	claim := w.commit.Claim
	part, isNew := t.part(generation, w)
	if t.op.Receipt == 0 {
		t.op.Receipt = generation
	}
	if claim.Producer != "" {
		if t.claimant != nil {
			return errTwoProducers
		}
		t.claimant, t.op.Receipt, part.commit.Claim = part, generation, claim
	}
	if isNew {
		return nil
	}
	return part.join(w)
}

var errTwoProducers = messages.ErrInvalid.Errorf(
	"two writes have a producer: one counter stands for a whole transaction")

func errTransactionSize(limit int64) error {
	return messages.ErrTooLarge.Errorf("the transaction's writes have more than the limit of %d bytes", limit)
}

// part returns the part for a generation, which w becomes if there is none.
func (t *Transaction) part(generation uint64, w *write) (_ *write, isNew bool) {
	i, found := slices.BinarySearchFunc(t.parts, generation, func(p *write, generation uint64) int {
		return cmp.Compare(p.commit.Generation, generation)
	})
	if found {
		return t.parts[i], false
	}
	w.part, w.commit.Generation = &part{of: t}, generation
	t.parts = slices.Insert(t.parts, i, w)
	return w, true
}

// join has a part make a later write to the same relation too.
func (w *write) join(later *write) error {
	if mine, other := w.conditions.head, later.conditions.head; mine != nil && other != nil && *mine != *other {
		return messages.ErrInvalid.Errorf("two writes expect different last sequence numbers of %q: "+
			"each condition is on the relation as it was before the transaction", w.name)
	}
	w.conditions.head = cmp.Or(w.conditions.head, later.conditions.head)
	w.conditions.keys = append(w.conditions.keys, later.conditions.keys...)
	w.part.later, w.readOnly = append(w.part.later, later), false
	return nil
}

// joinRows makes one batch of the rows of a stream's writes. If some of them skip existing rows, the others' are
// exempt.
func (w *write) joinRows() error {
	if w.edit != nil || len(w.part.later) == 0 {
		return nil
	}
	var batches []*messages.Batch
	var exempt []bool
	for _, one := range append([]*write{w}, w.part.later...) {
		if one.version != w.version {
			return errChanged(w.name)
		}
		switch {
		case one.rows.Len() == 0:
		case len(exempt) == 0: // these are the first rows
			w.owner = one.owner
		case one.owner != w.owner:
			w.owner = ""
		}
		batches = append(batches, one.rows)
		exempt = append(exempt, slices.Repeat([]bool{one.skip == nil}, one.rows.Len())...)
	}
	w.rows, w.part.later = rows.Concat(batches...), nil
	if slices.Contains(exempt, false) {
		w.skip = &skipping{exempt: exempt}
		w.identify()
	}
	return nil
}

// errChanged refuses a transaction that has read something which another has changed.
func errChanged(name string) error {
	refusal := messages.ErrConflict.Errorf(
		"another writer has changed what the transaction read of %q: nothing was written, so run it again", name)
	refusal.Rerun = true
	return refusal
}

// Acknowledge has the transaction store an operation that moves a subscription on.
func (t *Transaction) Acknowledge(o op.Op) { t.op.Acknowledgements = append(t.op.Acknowledgements, o) }

// Digest adds what names an acknowledgement to a producer's digest.
func (t *Transaction) Digest(names ...string) {
	for _, name := range names {
		t.digest.add([]byte(name))
	}
}

// Refuse has a transaction that is yet to be sent store nothing. It ends with an error, unless its producer's stream
// finds that it was stored before.
func (t *Transaction) Refuse(err error) { t.refusal = cmp.Or(t.refusal, err) }

// Unless has the transaction refused if check fails on what is stored once it holds all its streams. check must not
// block.
func (t *Transaction) Unless(check func(*journal.State) error) { t.unless = check }

// OnEnd has a function told, before the call is answered, whether the transaction was stored: the error is nil if so,
// and [ErrNothingStored] if it succeeded without that. It is told once, on any goroutine, and must not block.
func (t *Transaction) OnEnd(tell func(error)) { t.onEnd = append(t.onEnd, tell) }

// ErrNothingStored is the end of a transaction that repeats another, or that has nothing to store.
var ErrNothingStored = errors.New("the transaction stored nothing")

// Admit takes the transaction's share of the write queue. It waits only for room there.
func (t *Transaction) Admit(ctx context.Context) error {
	for _, w := range t.parts {
		if err := w.joinRows(); err != nil {
			return err
		}
	}
	share := int64(t.bytes + writeOverhead*(1+len(t.parts)))
	return t.call.Admit(ctx, t.streams.queue, min(share, t.streams.env.Limits.Queue))
}

// Send hands a transaction that is admitted to its first stream. From then on it answers its call by itself.
func (t *Transaction) Send() {
	if t.claimant != nil {
		t.claimant.commit.Claim.Digest, t.claimant.commit.Claim.Cleared = uint64(t.digest), 0
	}
	t.ticket, t.trace = t.call.Origin.Ticket, t.call.Origin.TraceParent
	if t.streams.env.Timed {
		t.accepted = t.streams.env.Clock.Now()
	}
	if slices.ContainsFunc(t.parts, t.farBehind) {
		t.catchUp()
		return
	}
	t.passTo(0)
}

func (t *Transaction) farBehind(w *write) bool {
	now := t.state.Relation(w.commit.Generation)
	return w.part.read != nil && now != nil && w.part.read.FarBehind(now.Extents())
}

// catchUp has a reader check a long transaction's reads against what is stored, so that its streams need check only
// the latest commits.
func (t *Transaction) catchUp() {
	t.streams.env.Reach("transaction checked against storage")
	checked := call.OnLast(func(reply messages.Reply) {
		if err := call.Failure(context.Background(), reply); err != nil {
			t.Fail(err)
			return
		}
		t.passTo(0)
	})
	inner := t.streams.env.NewInternalCall(checked)
	inner.Open(func() error {
		state := inner.PinNow()
		return inner.Read(func(context.Context) (run.Output, error) { return run.Output{}, t.checkReads(state) })
	})
}

func (t *Transaction) checkReads(state *journal.State) error {
	for _, w := range t.parts {
		now := state.Relation(w.commit.Generation)
		if w.part.read == nil || now == nil {
			continue
		}
		unchanged, err := w.part.read.CatchUp(now.Extents())
		if err != nil || !unchanged {
			return cmp.Or(err, errChanged(w.name))
		}
	}
	return nil
}

// part is what a write has as a part of a transaction.
type part struct {
	of    *Transaction
	later []*write        // to the same relation, in order
	read  *read.Footprint // what an open transaction read of the relation, or nil
	// accepted is how many of a stream's rows, at the front, that transaction has checked against its own view.
	accepted int

	// The sequencer sets these.
	rows    *table.Rows // a table's, after the part
	follows *Submission // the last commit that it was decided against, if that was not durable yet
	repeats bool        // its producer has sent the transaction before
	settled bool        // the committer's word on it came while it still held the sequencer
}
