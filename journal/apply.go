package journal

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// WriteBatch is what one transaction does. It is plain data, and applying it to the
// same state always has the same result.
type WriteBatch struct {
	Now Moment // the clock, which may have gone back
	Ops []Op
}

// Op is one step of a write batch. Its sender has already decided that it can be
// done: one that does not fit the state is a bug, and stops the journal.
type Op interface {
	apply(*transaction) (Result, error)
}

// Result is what an op did.
type Result struct {
	Relation *Relation // as it is after the whole batch
	Outcome
	// Refusal is set if the op did nothing, because of one that its sender could not know of.
	Refusal error
}

// Applied is what a write batch did.
type Applied struct {
	Results []Result // one for each op
	Touched []uint64 // the generations that changed or were dropped
	// Reshaped is those whose files or entry changed, so that there may be a chore to do or files to collect.
	Reshaped       []uint64
	Dropped        []*Relation // as they were
	DerivedChanged bool        // a derived relation was made, dropped, stalled or resumed
}

// Append is a commit to a relation. It may have no rows, and then only stores its claim.
type Append struct {
	Generation uint64
	First      uint64 // must follow the relation's head
	Rows       *messages.Batch
	Skipped    uint64
	Claim      Claim    // zero without a producer
	Advance    *Advance // that of the transform whose output it is

	// A bulk commit has these in place of Rows: see [Bulk.Fill].
	files  []segmentEntry
	parted bool
	// A commit to a table has these: see [Editor.Fill].
	state  *State
	commit *Stamp
}

// Len returns the number of rows.
func (op *Append) Len() uint64 {
	if len(op.files) > 0 {
		return op.files[len(op.files)-1].Last()
	}
	return uint64(op.Rows.Len())
}

// place gives a bulk commit's files their numbers and time, and lists them.
func (op *Append) place(t *transaction, d *draft, at Stamp) {
	t.flush(d)
	entries := slices.Clone(op.files)
	for i := range entries {
		e := &entries[i]
		e.Columns, e.First, e.Start, e.End, e.Parted = d.Version().Number, op.First+e.First-1, at, at, op.parted
	}
	d.segments, d.head = slices.Concat(d.segments, t.list(d, entries)), at
}

func (op *Append) apply(t *transaction) (Result, error) { return op.applyTo(t, op.Generation) }

func (op *Append) applyTo(t *transaction, generation uint64) (Result, error) {
	d, err := t.draft(generation)
	if err != nil {
		return Result{}, err
	}
	if op.First != d.next {
		return Result{}, fmt.Errorf("a commit to %q starts at %d, and not at %d", d.Name, op.First, d.next)
	}
	outcome := Outcome{Skipped: op.Skipped}
	if rows := op.Len(); rows > 0 {
		if op.files == nil && !op.Rows.Schema().Equal(d.Version().stored) {
			return Result{}, fmt.Errorf("a commit to %q has other columns than it does", d.Name)
		}
		d.next += rows
		outcome.First, outcome.Stamp = op.First, Stamp{Last: d.next - 1, Time: t.stamp()}
		if op.state != nil {
			if d.state == nil {
				d.states.last.Store(nil)
			}
			d.state, *op.commit = op.state, outcome.Stamp
		}
		if op.files != nil {
			op.place(t, d, outcome.Stamp)
		} else {
			d.appends, d.stamps = append(d.appends, op), append(d.stamps, outcome.Stamp)
		}
	}
	if claim := op.Claim; claim.Producer != "" {
		mark := d.Mark(claim.Producer)
		if claim.Counter != mark.Counter()+1 {
			return Result{}, fmt.Errorf("producer %q goes from %d to %d", claim.Producer, mark.Counter(), claim.Counter)
		}
		if !d.ownsMarks {
			d.marks, d.ownsMarks = d.marks.Copy(), true
		}
		marked := Marked{Counter: claim.Counter, Digest: claim.Digest, Preceded: claim.Preceded, Outcome: outcome}
		d.marks.Set(claim.Producer, mark.with(marked))
		t.put(disk.State, markKey(generation, claim.Producer, claim.Counter), marked.encode())
	}
	if op.Advance != nil {
		_, err = op.Advance.apply(t)
	}
	return Result{Relation: d.Relation, Outcome: outcome}, err
}

// transaction turns ops into the next view and the edits that store it. It does no I/O.
type transaction struct {
	view   View
	now    Moment
	drafts map[uint64]*draft
	order  []uint64 // of the drafts
	edits  []edit
	buffer []byte // holds the encoded runs

	// For the sweeper:
	dead     []edit
	deadRuns deadRuns

	pages     []writtenPage
	ownsBooks bool

	reshaped       []uint64
	dropped        []*Relation
	derivedChanged bool
	newEra         bool
	unlisted       []*Segment
	unused         []string // files that were written for it, and that it does not list
}

// reshape notes that a relation's files change.
func (t *transaction) reshape(generation uint64) {
	if !t.newEra {
		t.newEra, t.view.era = true, &era{number: t.view.era.number + 1}
	}
	if !slices.Contains(t.reshaped, generation) {
		t.reshaped = append(t.reshaped, generation)
	}
}

// sorted returns edits that are each to another record, in the order that is quickest to store.
func (t *transaction) sorted() []edit {
	slices.SortFunc(t.edits, func(a, b edit) int { return bytes.Compare(a.key, b.key) })
	return t.edits
}

// draft is a relation that the transaction is changing.
type draft struct {
	*Relation
	next      uint64 // the next sequence number
	ownsMarks bool
	appends   []*Append // not yet in a run
	stamps    []Stamp   // of appends
}

// newTransaction makes room for so many ops.
func newTransaction(from *View, now Moment, ops int, buffer []byte) *transaction {
	t, touched := &transaction{view: *from, now: now, buffer: buffer[:0]}, min(ops, from.relations.Len())
	t.drafts, t.edits, t.order = make(map[uint64]*draft, touched), make([]edit, 0, touched), make([]uint64, 0, touched)
	t.view.relations = from.relations.Copy()
	if n := len(from.epochs); n == 0 || from.epochs[n-1].id != from.opening {
		opened := epoch{id: from.opening, after: from.head.moment}
		t.view.epochs = append(slices.Clip(from.epochs), opened)
		t.put(disk.State, stateKey(epochRecord, uint64(n)), opened.encode())
	}
	return t
}

// nextMoment returns the time that the next commit will have.
func (t *transaction) nextMoment() Moment { return max(t.now, t.view.head.moment+1) }

func (t *transaction) stamp() Moment {
	t.view.head.moment = t.nextMoment()
	return t.view.head.moment
}

func (t *transaction) put(bucket disk.Bucket, key, value []byte) {
	t.edits = append(t.edits, edit{bucket: bucket, key: key, value: value})
}

func (t *transaction) draft(generation uint64) (*draft, error) {
	current := t.view.Relation(generation)
	if current == nil {
		return nil, fmt.Errorf("generation %d is written after it was dropped", generation)
	}
	d := t.drafts[generation]
	if d == nil {
		changed := *current
		changed.epochs = t.view.epochs
		d = &draft{Relation: &changed, next: changed.head.Last + 1}
		t.drafts[generation], t.order = d, append(t.order, generation)
		t.view.relations.Set(generation, &changed)
	}
	return d, nil
}

// flush stores a draft's commits as one run.
func (t *transaction) flush(d *draft) {
	if len(d.appends) == 0 {
		return
	}
	t.view.head.run++
	first := d.appends[0]
	run := &Run{Version: d.Version(), Rows: first.Rows, First: first.First, Commits: d.stamps, number: t.view.head.run}
	if len(d.appends) > 1 {
		batches := make([]*messages.Batch, len(d.appends))
		for i, op := range d.appends {
			batches[i] = op.Rows
		}
		run.Rows = messages.Concat(batches...)
	}
	d.push(run)
	t.view.tailWeight += run.weight()
	d.appends, d.stamps = nil, nil

	start := len(t.buffer)
	t.buffer = append(run.appendTo(t.buffer), make([]byte, checksumSize)...)
	t.put(disk.Log, runKey(run.number, d.generation, run.First), t.buffer[start:len(t.buffer)-checksumSize:len(t.buffer)])
}

func (t *transaction) apply(ops []Op) (Applied, error) {
	results := make([]Result, len(ops))
	for i, op := range ops {
		var err error
		if results[i], err = op.apply(t); err != nil {
			return Applied{}, err
		}
	}
	for _, generation := range t.order {
		t.flush(t.drafts[generation])
	}
	t.flushTickets()
	return Applied{Results: results, Touched: t.order, Reshaped: t.reshaped, Dropped: t.dropped, DerivedChanged: t.derivedChanged}, nil
}
