package journal

import (
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Step is what an entry makes of a state.
type Step struct {
	Next    *State
	Records []Record // to store, in order
	Applied

	// What the next state no longer needs. When that goes is each node's own business.
	deadRecords []Record
	deadRuns    []deadRuns
	unlisted    []*extent.Segment
	unused      []string // the files of refused operations

	buffer []byte // holds the encoded runs
}

// Applied is what an entry did.
type Applied struct {
	Results []Result // one for each operation
	Touched []uint64 // the generations that changed or were dropped
	// Reshaped is those whose files or catalog entry changed, so that a task may be due, or files to collect.
	Reshaped       []uint64
	Dropped        []*Relation // as they were
	DerivedChanged bool        // a derived relation was made, dropped, stalled or resumed
}

// Result is what an operation did.
type Result struct {
	Relation *Relation // as it is after the whole entry
	Outcome
	// Moment is the one that the operation took, or 0. A transaction may take one even if its Outcome has no rows.
	Moment timeline.Moment
	// Refusal is set if the operation did not fit the state, and so did nothing.
	Refusal error
}

// Apply returns what an entry makes of a state, which it leaves as it is. The result depends on nothing else.
// An operation that does not fit is refused, and the next is applied as if it had not been there.
//
// buffer is room for the records' bytes, and may be nil. Only one goroutine at a time may apply entries to a state.
func Apply(state *State, entry op.Entry, buffer []byte) *Step {
	t := newTransition(state, entry, buffer)
	for i, o := range entry.Ops {
		before := t.Next.moment
		result, refusal := t.apply(o)
		if t.Next.moment > before {
			result.Moment = t.Next.moment
		}
		if refusal != nil {
			result = Result{Refusal: refusal}
			t.discardFilesOf(o)
		}
		t.Results[i] = result
	}
	for _, generation := range t.Touched {
		t.flush(t.drafts[generation])
		t.flushLanes(t.drafts[generation])
	}
	t.flushTickets()
	return t.Step
}

// transition is a step being worked out. Each method that applies an operation first makes every
// check that could refuse it, and only then changes anything.
type transition struct {
	*Step
	from   *State
	now    timeline.Moment
	drafts map[uint64]*draft
	// ticketPages are those that it has made its own copies of.
	ticketPages []writtenPage
	together    RelationBits // those of the transaction that is being applied, if it has several
}

// draft is the transition's own copy of a relation, which it may change.
type draft struct {
	*Relation
	next      uint64 // the next sequence number
	ownsMarks bool
	ownsLanes bool // of a shared subscription, whose progress is then stored once for the whole entry
	// The commits that are not in a run yet. One run holds all that an entry adds to a relation.
	batches []*messages.Batch
	commits []timeline.Stamp
}

func newTransition(from *State, entry op.Entry, buffer []byte) *transition {
	next := *from
	next.relations = from.relations.Copy()
	next.entries++
	next.clock = entry.Now
	touched := min(len(entry.Ops), from.relations.Len())
	step := &Step{Next: &next, Records: make([]Record, 0, touched+1), buffer: buffer[:0]}
	step.Results, step.Touched = make([]Result, len(entry.Ops)), make([]uint64, 0, touched)
	return &transition{Step: step, from: from, now: entry.Now, drafts: make(map[uint64]*draft, touched)}
}

func (t *transition) apply(o op.Op) (Result, error) {
	if epoch, ok := o.(*op.BeginEpoch); ok {
		return t.beginEpoch(epoch)
	}
	if len(t.Next.epochs) == 0 {
		return Result{}, errMisfit("the store has no epoch yet")
	}
	switch o := o.(type) {
	case *op.Append:
		return t.append(o)
	case *op.Transaction:
		return t.transaction(o)
	case *op.Create:
		return t.create(o)
	case *op.Alter:
		return t.alter(o)
	case *op.WidenView:
		return t.widenView(o)
	case *op.Drop:
		return t.drop(o)
	case *op.Derive:
		return t.derive(o)
	case *op.Redefine:
		return t.redefine(o)
	case *op.Advance:
		return t.advance(o)
	case *op.Stall:
		return t.stall(o)
	case *op.Acknowledge:
		return t.acknowledge(o)
	case *op.Dispatch:
		return t.dispatch(o)
	case *op.Declare:
		return t.declare(o)
	case *op.Reset:
		return t.reset(o)
	case *op.RetryParked:
		return t.retryParked(o)
	case *op.SetSelection:
		return t.setSelection(o)
	case *op.Replace:
		return t.replace(o)
	case *op.AddCheckpoint:
		return t.addCheckpoint(o)
	case *op.AddIndexFile:
		return t.addIndexFile(o)
	case *op.Erase:
		return t.erase(o)
	case *op.Purge:
		return t.purge(o)
	case *op.Ticketed:
		return t.ticketed(o)
	case *op.SetArchive:
		t.setArchive(o)
		return Result{}, nil
	case *op.RestartWindow:
		t.noteErased()
		return Result{}, nil
	case *op.ForgetTickets:
		t.forgetTickets(o.Client)
		return Result{}, nil
	}
	return Result{}, errMisfit("a %T is no operation", o)
}

func (t *transition) append(o *op.Append) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil {
		return Result{}, errGone
	}
	rows, err := checkAppend(r, t.nextSeq(r), o)
	if err != nil {
		return Result{}, err
	}
	// The target's stream has numbered later commits on top of a transform's, so that is stored even if the
	// transform has just been dropped. Whoever dropped it waits for it.
	if o.Advance != nil && t.Next.Relation(o.Advance.Generation) != nil {
		if err := t.checkProgress(o.Advance); err != nil {
			return Result{}, err
		}
		t.setProgress(t.draft(o.Advance.Generation), o.Advance.Progress)
	}
	return t.commit(t.draft(o.Generation), o, rows), nil
}

// checkAppend returns a commit's rows, which are nil for a bulk one, or why it cannot come next in a relation.
func checkAppend(r *Relation, next uint64, o *op.Append) (*messages.Batch, error) {
	if o.First != next {
		return nil, errMisfit("a commit to %q starts at %d, and not at %d", r.Name, o.First, next)
	}
	if claim := o.Claim; claim.Producer != "" {
		if last := r.Mark(claim.Producer).Counter(); claim.Counter != last+1 {
			return nil, errMisfit("producer %q goes from %d to %d", claim.Producer, last, claim.Counter)
		}
	}
	if len(o.Rows.Data) == 0 && len(o.Rows.Files) == 0 {
		return nil, nil
	}
	if o.Rows.Version != r.Version().Number {
		return nil, errMisfit("a commit to %q has other columns than it does", r.Name)
	}
	if len(o.Rows.Files) > 0 {
		return nil, checkAdjacent(o.Rows.Files, 1)
	}
	rows, err := o.Rows.Batch(r.Version().Stored)
	if err != nil {
		return nil, errMisfit("a commit to %q has malformed rows (%v)", r.Name, err)
	}
	return rows, nil
}

// commit adds a commit that has been checked, and gives it its moment.
func (t *transition) commit(d *draft, o *op.Append, rows *messages.Batch) Result {
	outcome := Outcome{Skipped: o.Skipped}
	count := uint64(rows.Len())
	if files := o.Rows.Files; len(files) > 0 {
		count = files[len(files)-1].Last()
	}
	if count > 0 {
		outcome.First = d.next
		d.next += count
		outcome.Stamp = timeline.Stamp{Last: d.next - 1, Time: t.takeMoment()}
		d.rows = nil // they are no longer the head's
		if rows == nil {
			t.listBulk(d, o.Rows, outcome)
		} else {
			d.batches, d.commits = append(d.batches, rows), append(d.commits, outcome.Stamp)
		}
	}
	if o.Claim.Producer != "" {
		t.mark(d, o.Claim, outcome)
	}
	return Result{Relation: d.Relation, Outcome: outcome}
}

// flush makes one run of a draft's waiting commits, and stores it.
func (t *transition) flush(d *draft) {
	if len(d.batches) == 0 {
		return
	}
	t.Next.lastRun++
	run := &extent.Run{
		Version: d.Version(), Rows: rows.Concat(d.batches...),
		First: d.Head() + 1, Commits: d.commits, Number: t.Next.lastRun,
	}
	d.batches, d.commits = nil, nil
	extent.Edit{Set: &d.extents}.AddRun(run)
	t.Next.tailWeight += run.Weight()

	// The room after the value lets its checksum be appended with no copy.
	start := len(t.buffer)
	t.buffer = run.AppendRecord(t.buffer)
	end := len(t.buffer)
	t.buffer = append(t.buffer, make([]byte, checksumSize)...)
	t.put(disk.Log, runKey(run.Number, d.Generation(), run.First), t.buffer[start:end:len(t.buffer)])
}

// nextMoment returns the time that the next commit will have.
func (t *transition) nextMoment() timeline.Moment { return max(t.now, t.Next.moment+1) }

func (t *transition) takeMoment() timeline.Moment {
	t.Next.moment = t.nextMoment()
	return t.Next.moment
}

// nextSeq returns the number that a relation's next row will have.
func (t *transition) nextSeq(r *Relation) uint64 {
	if d := t.drafts[r.Generation()]; d != nil {
		return d.next
	}
	return r.Head() + 1
}

// draft returns the transition's own copy of a relation that exists.
func (t *transition) draft(generation uint64) *draft {
	if d := t.drafts[generation]; d != nil {
		return d
	}
	changed := *t.Next.Relation(generation)
	changed.epochs = t.Next.epochs
	d := &draft{Relation: &changed, next: changed.Head() + 1}
	t.drafts[generation] = d
	t.Touched = append(t.Touched, generation)
	t.Next.relations.Set(generation, d.Relation)
	return d
}

// put stores a record or, with no value, deletes it.
func (t *transition) put(bucket disk.Bucket, key, value []byte) {
	t.Records = append(t.Records, Record{Bucket: bucket, Key: key, Value: value})
}
