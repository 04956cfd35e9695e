package commit

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// This file has the writes of an open transaction. Each is decided at once, against the transaction's own view of its
// relation, and all that decided it counts as read. So at the commit it would be decided in the same way.

// Append makes a write, and answers its call.
func (o *Open) Append(c *run.Call, r *messages.Append) error {
	if err := o.beginWrite(c); err != nil {
		return err
	}
	w, relation, err := o.streams.encode(c, c.State, r, o.now)
	if err != nil {
		return o.orMigrated(c.State, r.Relation, err)
	}
	claim, named := w.commit.Claim, relation
	w.commit.Claim = op.Claim{}
	var scheduled digest
	if !r.At.IsZero() {
		scheduled.addWrite(relation.Generation(), w, r)
		w, err = o.streams.schedule(c.State, relation, w, r.Terms)
		if err := cmp.Or(relation.ErrRetired(), err); err != nil {
			return err
		}
		relation = c.State.Relation(catalog.TimersGeneration)
	}
	return o.write(relation, w, func() error {
		err := o.noteWrite(named, claim)
		if err == nil && scheduled != 0 {
			o.scheduled.add(nil, uint64(scheduled))
		}
		return err
	})
}

// orMigrated returns a conflict in place of the refusal of some rows, if their relation has been migrated since a
// state. They may well fit the columns that it has now, which are those that a network client is told of.
func (o *Open) orMigrated(state *journal.State, target messages.Target, refusal error) error {
	misfit := errors.Is(refusal, messages.ErrInvalid) || errors.Is(refusal, messages.ErrSchemaChanged)
	if then, err := state.Lookup(target); err == nil && misfit {
		now := o.streams.env.Journal.State().Relation(then.Generation())
		if now != nil && now.Version() != then.Version() {
			return errChanged(then.Name)
		}
	}
	return refusal
}

// Revise is Append for an UPDATE or a DELETE.
func (o *Open) Revise(c *run.Call, of *journal.Relation, revision table.Revision) error {
	if err := o.beginWrite(c); err != nil {
		return err
	}
	if _, err := checkRevision(c, of, &revision, o.streams.env.Limits); err != nil {
		return err
	}
	return o.write(of, revising(c, of, &revision), func() error { return o.noteWrite(of, op.Claim{}) })
}

// beginWrite gives a call the transaction's state, and counts it among those that a commit must not overtake.
func (o *Open) beginWrite(c *run.Call) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.state == nil {
		return o.ended
	}
	o.state.PinAgain()
	c.State = o.state
	o.writing++
	c.BeforeAnswer(func(answer func()) {
		o.mu.Lock()
		o.writing--
		o.mu.Unlock()
		answer()
	})
	return nil
}

// noteWrite records a write to a relation, which has a claim if that names a producer.
func (o *Open) noteWrite(r *journal.Relation, claim op.Claim) error {
	if _, err := o.touch(r); err != nil {
		return err
	}
	switch {
	case claim.Producer == "":
		o.receipt = cmp.Or(o.receipt, r.Generation())
	case o.claim.Producer != "":
		return errTwoProducers
	default:
		o.receipt, o.claim = r.Generation(), claim
	}
	return nil
}

// write decides a write, in a reader if that takes storage. accepted is called under the lock unless it is refused.
func (o *Open) write(r *journal.Relation, w *write, accepted func() error) error {
	w.findValues(r.Entry)
	f := newFetch(w)
	w.checks = checksOf(o.streams.env, r.Entry, nil)
	if w.edit != nil {
		f.rows = ifIndexed(r.Table().InMemory(), r)
	}
	f.needsRows = w.edit != nil && f.rows == nil
	decide := func() (run.Output, error) {
		if err := f.lookUp(r); err != nil {
			return run.Output{}, err
		}
		receipt, err := o.decide(r, f, accepted)
		return run.Output{Last: &messages.Appended{ID: w.call.ID, Receipt: receipt}}, err
	}
	if f.needsRows || f.values != nil || len(f.keys)+len(f.ids) > 0 || w.checks.mayBlock() {
		return w.call.Read(func(context.Context) (run.Output, error) { return decide() })
	}
	decided, err := decide()
	if err == nil {
		w.call.Finish(decided.Last)
	}
	return err
}

func (o *Open) decide(r *journal.Relation, f *fetch, accepted func() error) (messages.Receipt, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	t, err := o.touch(r)
	if err != nil {
		return messages.Receipt{}, err
	}
	if t.writes == nil {
		t.writes = newSequencer(r.Head(), 0, func(string) {})
		if f.rows != nil {
			t.stored, t.writes.rows, t.named = f.rows, f.rows.None(t.storedHolder), map[string]bool{}
		}
	}
	w, q := f.write, t.writes
	t.noteDeciders(w)
	q.watchKeys(w)
	f.giveResults()
	encodedFor := w.version
	after, err := q.workOut(w, r)
	if err == nil {
		err = w.checks.testSlow()
	}
	if err != nil {
		return messages.Receipt{}, err
	}
	if err := o.reserve(int64(len(w.rows.Bytes()))); err != nil {
		return messages.Receipt{}, err
	}
	if err := accepted(); err != nil {
		return messages.Receipt{}, err
	}
	if rows.HasDefaults(r.Schema()) {
		t.asked.addAsked(w, encodedFor)
	}
	receipt := messages.Receipt{Skipped: w.commit.Skipped}
	if w.Op != nil {
		q.rows, w.edits = after, nil // or each pending write would keep the rows as they were then
		q.number(w)
		q.pending = append(q.pending, w)
		// Until the commit its rows have the next numbers and the next moment, which others may take first.
		commit := timeline.Stamp{Last: q.head, Time: o.state.Moment() + 1}
		t.runs = append(t.runs, w.run(commit))
		receipt.First, receipt.Last = w.commit.First, q.head
	}
	return receipt, nil
}

// noteDeciders notes as read all that decides what comes of a write.
func (t *touched) noteDeciders(w *write) {
	if w.conditions.head != nil {
		t.read.AddAll()
	}
	for _, condition := range w.conditions.keys {
		t.read.Add(read.KeySelector(t.relation.Entry, condition.key))
	}
	if w.skip != nil && len(w.skip.ids) > 0 {
		t.read.AddIdentities(w.skip.ids)
	}
	if w.unique.values != nil { // the commit checks again that those which it stores are free
		t.read.AddHolders()
	}
	switch e := w.edit; {
	case e == nil:
	case w.version.Keyless && e.revision == nil: // an insert depends on no row
	case w.version.Keyless:
		own := func(key string) bool { return table.IsAfter(key, t.relation.Head()) }
		t.noteRows(slices.Values(slices.DeleteFunc(e.revision.RowKeys(w.version), own)))
	case e.revision == nil:
		t.noteRows(table.Keys(w.version, e.rows))
	default:
		t.noteRows(slices.Values(e.revision.RowKeys(w.version)))
		t.noteRows(table.Keys(w.version, e.revision.Rows...))
	}
}

// noteRows notes some row keys as read, and gives the sequencer their stored rows.
func (t *touched) noteRows(keys iter.Seq[string]) {
	for key := range keys {
		if !t.named[key] {
			t.named[key] = true
			t.read.AddRow(t.stored, key)
			t.writes.rows.Borrow(t.stored, key)
		}
	}
}

// storedHolder is [table.Others] for the sequencer's rows. What it finds counts as read.
func (t *touched) storedHolder(x *catalog.Index, value []byte) (_ table.Holder, exists bool) {
	holder, exists := t.stored.Holder(t.relation.Entry, x, value)
	if !exists {
		t.read.AddFree(x, value)
		return holder, false
	}
	t.read.AddRow(t.stored, holder.Key)
	return holder, !t.named[holder.Key]
}

// reserve counts more bytes of writes against the transaction's limit, and against that of all open ones.
func (o *Open) reserve(bytes int64) error {
	limits := o.streams.env.Limits
	if o.bytes+bytes > limits.Commit {
		return errTransactionSize(limits.Commit)
	}
	if all := o.streams.staged.Add(bytes); all > limits.Queue && all > o.bytes+bytes {
		o.streams.staged.Add(-bytes)
		return messages.ErrOverloaded.Errorf(
			"open transactions have %d bytes of writes: nothing was written, so send it again later", limits.Queue)
	}
	o.bytes += bytes
	return nil
}
