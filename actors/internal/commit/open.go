package commit

import (
	"cmp"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Open is a transaction that is reading and writing. No stream knows of it until it is committed. It notes what it
// reads, and has a sequencer of its own for each relation that it writes, in which its writes stay pending.
// Its methods are safe for any goroutine.
type Open struct {
	streams *Streams
	now     *commitTime

	mu      sync.Mutex
	state   *journal.State // pinned; nil once it has ended
	ended   error          // what its requests get from then on
	touched []*touched     // in the order in which it met them
	receipt uint64         // the generation of its first write, or of the one with a producer
	claim   op.Claim
	// scheduled stands for its changes to leat_timers in a producer's digest, since those of a repeat differ: the
	// store makes up other names, and the timers that they replace may have fired.
	scheduled digest
	bytes     int64    // of its writes
	writing   int      // writes that have not been answered
	fresh     []uint64 // the views and transforms that have been brought up to its moment
}

// touched is what a transaction has done with one relation.
type touched struct {
	relation *journal.Relation
	read     *read.Footprint
	writes   *sequencer // nil until it writes
	runs     []*extent.Run
	// asked stands for its writes in a producer's digest if the relation has defaults, whose values a repeat may
	// not share.
	asked digest

	// These are for a table that it has written to. So that a write costs no copy of a part of the table's tree, the
	// sequencer's rows are only those that writes have named. All the rows are worked out when a scan needs them.
	stored    *table.Rows     // without the writes
	named     map[string]bool // the row keys that the sequencer's rows stand for
	whole     *table.Rows     // after the first wholeRuns of runs
	wholeRuns int
}

// ErrEnded refuses a request of a transaction that is over.
var ErrEnded = messages.ErrClosed.Errorf("the transaction has ended")

// Begin opens a transaction at this moment.
func (s *Streams) Begin() (*Open, timeline.Moment) {
	state := s.env.Journal.Pin()
	return &Open{streams: s, now: new(commitTime), state: state, ended: ErrEnded}, state.Moment()
}

// End rolls the transaction back, unless it has ended. Its requests then fail with an error.
func (o *Open) End(with error) {
	o.mu.Lock()
	o.ended = with
	state := o.end()
	o.mu.Unlock()
	if state != nil {
		state.Unpin()
	}
}

// end returns the state that is now to be unpinned, or nil if it had ended before.
func (o *Open) end() *journal.State {
	state := o.state
	o.streams.staged.Add(-o.bytes)
	o.state, o.bytes = nil, 0
	return state
}

// Pin returns the moment that it reads, with a pin of the caller's own.
func (o *Open) Pin() (*journal.State, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.state == nil {
		return nil, o.ended
	}
	o.state.PinAgain()
	return o.state, nil
}

func (o *Open) find(generation uint64) *touched {
	for _, t := range o.touched {
		if t.relation.Generation() == generation {
			return t
		}
	}
	return nil
}

// touch returns the record of a relation. If the transaction has moved to a later moment since the relation was
// found, that has changed what it read.
func (o *Open) touch(r *journal.Relation) (*touched, error) {
	if o.state == nil {
		return nil, o.ended
	}
	if o.erasedFrom(r) {
		return nil, ErrErasedFrom(r.Name)
	}
	t := o.find(r.Generation())
	if t == nil {
		t = &touched{relation: r, read: read.NewFootprint(r.Extents())}
		o.touched = append(o.touched, t)
	}
	if t.relation.Head() != r.Head() || t.relation.Version() != r.Version() {
		return nil, errChanged(r.Name)
	}
	return t, nil
}

// Read implements [plan.Transaction].
func (o *Open) Read(r *journal.Relation, selector *read.Selector) (*read.Own, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	t, err := o.touchToRead(r)
	if err != nil {
		return nil, err
	}
	if selector != nil {
		t.read.Add(selector)
	}
	return t.own(), nil
}

// ReadRow is Read for the row that a key has in a table, given the table's stored rows. It returns that row.
func (o *Open) ReadRow(r *journal.Relation, stored *table.Rows, key string) (_ table.Row, exists bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	t, err := o.touchToRead(r)
	if err != nil {
		return table.Row{}, false, err
	}
	t.read.AddRow(stored, key)
	if t.named[key] {
		stored = t.writes.rows
	}
	row, exists := stored.Get(key)
	return row, exists, nil
}

// ReadDescriptions notes that all of a state's relations have been described, which any commit would change.
func (o *Open) ReadDescriptions(state *journal.State) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range append(slices.Collect(state.Relations()), state.Relation(catalog.StreamGeneration)) {
		t, err := o.touch(r)
		if err != nil {
			return err
		}
		t.read.AddAll()
	}
	return nil
}

func (o *Open) touchToRead(r *journal.Relation) (*touched, error) {
	t, err := o.touch(r)
	if err != nil {
		return nil, err
	}
	return t, o.readSources(r, r.Generation())
}

// readSources notes all that a view or a transform's target is derived from as read whole, since any commit
// there may change it. It is maintained only after a commit, and so cannot show the transaction's own writes.
func (o *Open) readSources(derived *journal.Relation, generation uint64) error {
	for _, writer := range o.state.Writers(generation) {
		for _, source := range o.state.Relation(writer).Derived.Sources {
			t, err := o.touch(o.state.Relation(source))
			if err != nil {
				return err
			}
			if len(t.runs) > 0 {
				return messages.ErrInvalid.Errorf("%q does not show what this transaction has written to %q: "+
					"read it before writing, or query %[2]q itself", derived.Name, t.relation.Name)
			}
			t.read.AddAll()
			if err := o.readSources(derived, source); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *touched) own() *read.Own {
	if len(t.runs) == 0 {
		return nil
	}
	if t.stored != nil && t.wholeRuns < len(t.runs) {
		t.whole, t.wholeRuns = cmp.Or(t.whole, t.stored).After(t.runs[t.wholeRuns:]), len(t.runs)
	}
	return &read.Own{Runs: slices.Clip(t.runs), Rows: t.whole}
}

// IsFresh reports whether some views and transforms have all been given to [Open.Refresh].
func (o *Open) IsFresh(maintained []uint64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !slices.ContainsFunc(maintained, func(m uint64) bool { return !slices.Contains(o.fresh, m) })
}

// Refresh takes the outputs of some views and transforms from a later state, in which they have caught up. That
// is right only if their sources are unchanged, or if the transaction can move to that state because it has done
// nothing.
func (o *Open) Refresh(later *journal.State, maintained []uint64) error {
	o.mu.Lock()
	before, err := o.state, o.ended
	if before != nil {
		err = o.refresh(later, maintained)
	}
	o.mu.Unlock()
	if err == nil {
		before.Unpin()
	}
	return err
}

func (o *Open) refresh(later *journal.State, maintained []uint64) error {
	if len(o.touched) == 0 && o.writing == 0 {
		later.PinAgain()
		o.state, o.fresh = later, maintained
		return nil
	}
	var outputs []uint64
	for _, m := range maintained {
		if o.state.Relation(m) == nil { // another read has moved it to a later moment
			return errChanged("a view")
		}
		if !slices.Contains(o.fresh, m) {
			outputs = append(outputs, o.state.Relation(m).Output())
		}
	}
	for _, m := range maintained {
		own := o.state.Relation(m)
		if now := later.Relation(m); now != nil && now.Derived != own.Derived {
			return errChanged(own.Name)
		}
		for _, generation := range append(slices.Clip(own.Derived.Sources), own.Output()) {
			then, now := o.state.Relation(generation), later.Relation(generation)
			replaced := slices.Contains(outputs, generation) && o.find(generation) == nil
			// A target cannot be taken from the later state if it has a part of another transaction there.
			if now == nil || !replaced && now.Cover() != then.Cover() || now.LastShared() != then.LastShared() {
				return errChanged(then.Name)
			}
		}
	}
	o.state, o.fresh = o.state.Taking(later, outputs), run.With(o.fresh, maintained...)
	return nil
}

// Commit ends the transaction, and gives all that it has done to one that can be sent. One that has
// written nothing needs no check of its reads, unless more is to be written with it: it read one moment.
func (o *Open) Commit(to *Transaction, more []messages.Write) error {
	o.mu.Lock()
	state, writing := o.end(), o.writing
	o.mu.Unlock()
	if state == nil {
		return ErrEnded
	}
	defer state.Unpin()
	if writing > 0 {
		return messages.ErrInvalid.Errorf("the transaction was committed before one of its writes was answered, " +
			"and is rolled back")
	}
	if o.receipt == 0 && len(more) == 0 {
		return nil
	}
	to.op.Receipt, to.digests = o.receipt, o.claim.Producer != "" || hasProducer(more)
	to.digest, to.now = o.scheduled, o.now
	for _, t := range o.touched {
		if err := t.commit(to); err != nil {
			return err
		}
	}
	if o.claim.Producer != "" {
		to.claimant, _ = to.part(o.receipt, nil)
		to.claimant.commit.Claim, to.claimant.readOnly = o.claim, false
	}
	return nil
}

func (t *touched) commit(to *Transaction) error {
	r, generation := t.relation, t.relation.Generation()
	switch {
	case r.Kind == messages.View: // its sources stand for it, as long as it has the same query
		if now := to.state.Relation(generation); now != nil && now.Derived != r.Derived {
			return errChanged(r.Name)
		}
		return nil
	case generation == catalog.StreamGeneration: // it has no stream, so only the operation can check it
		if to.state.Relation(generation).Head() != r.Head() {
			return errChanged(r.Name)
		}
		to.op.Commits = append(to.op.Commits, &op.Append{Generation: generation, First: r.Head() + 1})
		to.refusable = true
		return nil
	}
	stored := t.written()
	w := &write{request: request{call: to.call, name: r.Name}, version: r.Version(), readOnly: len(t.runs) == 0}
	w.owner = r.Owner // which each of its writes has been checked against
	w.streams, w.now, w.passed = to.streams, to.now, r.Checks
	if r.Kind == messages.Table {
		w.edit = &edit{changes: stored, after: r.Head()}
	} else {
		w.rows = stored
	}
	to.part(generation, w)
	w.part.read, w.part.accepted = t.read, stored.Len()
	to.bytes += len(stored.Bytes())
	switch {
	case !to.digests, w.readOnly, generation == catalog.TimersGeneration:
	case t.asked != 0:
		to.digest.add(nil, uint64(t.asked), generation)
	default:
		to.digest.add(stored.Bytes(), generation)
	}
	return nil
}

// written returns all that it stores in the relation.
func (t *touched) written() *messages.Batch {
	if len(t.runs) == 0 {
		return catalog.TrustedBatch(t.relation.Version().Stored, nil)
	}
	batches := make([]*messages.Batch, len(t.runs))
	for i, run := range t.runs {
		batches[i] = run.Rows
	}
	return rows.Concat(batches...)
}
