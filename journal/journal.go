package journal

import (
	"errors"
	"sync/atomic"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Log is where a committer sends its entries. One goroutine at a time appends to it.
type Log interface {
	// Append returns once an entry is durable, and the state that includes it is published. If storage fails,
	// the error is outcome_unknown and the log stops: every later entry is unavailable. An entry that the
	// disk has no room for is unavailable, and the log goes on.
	Append(entry op.Entry, edits []Edited) (Applied, error)
	// Stop makes the log refuse every later entry.
	Stop(cause error)
	// Stopped returns why the log refuses entries, or nil.
	Stopped() error
}

// Edited is a table's rows after one operation of an entry, which its sender has already worked out. It
// is a cache that travels beside the entry: without it, the first reader works the same rows out.
type Edited struct {
	Op   int // its place in the entry
	Edit table.Edit
}

// keptBuffer bounds the encoding buffer that is kept between transactions.
const keptBuffer = 8 << 20

// Journal is an open store, and the [Log] of one that stands alone. One goroutine at a time appends,
// sweeps and closes. The other methods are for any.
type Journal struct {
	state   atomic.Pointer[State]
	failure atomic.Pointer[messages.Error]
	files   *extent.FileStore
	strays  extent.Strays
	node    NodeRecords // see [Journal.FinishLog]

	disk    disk.Disk
	digest  uint64   // see [head]
	stored  counters // as the disk has them
	sweeper sweeper
	scrub   scrubState
	buffer  []byte

	recorder Recorder // may be nil
}

// FirstEntry returns the entry that makes a store. epoch is random.
func FirstEntry(now timeline.Moment, epoch uint64) op.Entry {
	return op.Entry{Now: now, Ops: []op.Op{&op.BeginEpoch{ID: epoch}}}
}

// Format returns the transaction that makes an empty disk a store, from its [FirstEntry].
func Format(first op.Entry) func(disk.Tx) error { return format(first) }

func format(first op.Entry, more ...Record) func(disk.Tx) error {
	return func(tx disk.Tx) error {
		step := Apply(emptyState(extent.NewFileStore(nil, 0)), first, nil)
		_, err := store(tx, step.Next.counters, 0, append(step.Records, more...))
		return err
	}
}

// Open reads and checks the store on d, and writes no record. filePrefix is random, and starts the
// names of the files that this opening writes. If Open succeeds, the journal owns d.
func Open(d disk.Disk, filePrefix uint64) (*Journal, error) {
	j, l, err := load(d, filePrefix)
	if err != nil {
		return nil, err
	}
	if l.node.Node != nil {
		return j, j.standAlone(l.node)
	}
	j.strays, err = l.state.files.SortStrays(l.state.FileNames(), l.garbage, l.state.archive.Partial())
	if err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot sort out the store's files: %w", err)
	}
	return j, nil
}

func load(d disk.Disk, filePrefix uint64) (*Journal, *loader, error) {
	l := newLoader(extent.NewFileStore(d.Files(), filePrefix))
	if err := d.Load(l.record); err != nil {
		return nil, nil, messages.ErrUnavailable.Wrap(err)
	}
	l.finish()
	if len(l.damage) > 0 {
		return nil, nil, messages.ErrCorrupt.Errorf("%s; %s", l.damage[0], disk.Advice)
	}
	j := &Journal{files: l.state.files, disk: d, digest: l.digest, stored: l.state.counters}
	j.sweeper.due = l.dead
	j.state.Store(l.state)
	return j, l, nil
}

// Append implements [Log].
func (j *Journal) Append(entry op.Entry, edits []Edited) (Applied, error) {
	if err := j.Stopped(); err != nil {
		return Applied{}, err
	}
	before := j.State()
	step := Apply(before, entry, j.buffer)
	if err := step.attach(before, edits); err != nil {
		j.Stop(err)
		return Applied{}, j.Stopped()
	}

	records := step.Records
	if step.Next.listing != before.listing {
		records = append(records, garbageRecord(j.files, step))
	}
	if err := j.syncRecorded(before, entry, step, records); err != nil {
		return Applied{}, err
	}

	j.publish(before, step)
	j.sweeper.add(step)
	if cap(step.buffer) <= keptBuffer {
		j.buffer = step.buffer
	}
	return step.Applied, nil
}

// attach gives the tables of the next state the rows that their writers worked out.
func (step *Step) attach(before *State, edits []Edited) error {
	for _, edited := range edits {
		generation := edited.Edit.Generation
		r := step.Next.Relation(generation)
		if r == nil || step.Results[edited.Op].Refusal != nil {
			continue
		}
		t := r.Table()
		if err := edited.Edit.Committed(&t); err != nil {
			return err
		}
		if t.AtHead == r.rows {
			continue
		}
		r.rows = t.AtHead
		if was := before.Relation(generation); was != nil && was.rows == nil {
			r.cache.ForgetRows() // which were read for this first write, and would soon be a second copy
		}
	}
	return nil
}

// sync stores some records in one transaction. Some deletions of dead records share its sync.
func (j *Journal) sync(next counters, records []Record) error {
	swept := j.sweeper.next(len(records))
	digest := j.digest
	err := j.disk.Update(func(tx disk.Tx) (err error) {
		digest, err = store(tx, next, j.digest, append(records, swept...))
		return err
	})
	if errors.Is(err, disk.ErrFull) {
		j.sweeper.paused = true
		if len(swept) > 0 && len(records) > 0 {
			return j.sync(next, records)
		}
		return errFull
	}
	if err != nil {
		j.Stop(err)
		return messages.ErrOutcomeUnknown.Errorf(
			"storage failed during the commit, which may or may not be there once the store is reopened: %w", err)
	}
	j.digest, j.stored = digest, next
	j.sweeper.paused = false
	j.sweeper.deleted(len(swept))
	return nil
}

// publish shows readers a state that is durable, and lets go of what it no longer needs.
func (j *Journal) publish(before *State, step *Step) {
	j.state.Store(step.Next)
	if step.Next.listing != before.listing {
		j.files.End(before.listing, step.unlisted)
	}
	for _, gone := range step.Dropped {
		if gone.Kind != messages.Index {
			continue
		}
		if indexed := step.Next.Relation(gone.Derived.Sources[0]); indexed != nil {
			indexed.cache.ForgetIndex(gone.Generation())
		}
	}
	j.files.Discard(step.unused)
}

// Stop implements [Log]. The last state can still be read.
func (j *Journal) Stop(cause error) {
	j.failure.CompareAndSwap(nil, messages.ErrUnavailable.Errorf(
		"the store stopped writing after a failure (%v): remove the cause, then reopen it", cause))
}

// Stopped implements [Log].
func (j *Journal) Stopped() error {
	if err := j.failure.Load(); err != nil {
		return err
	}
	return nil
}

// State returns the store as of its last durable entry.
func (j *Journal) State() *State { return j.state.Load() }

// Pin is State that also keeps the state's files, until [State.Unpin]. Only a pinned state's rows may be read.
func (j *Journal) Pin() *State {
	for {
		s := j.State()
		s.listing.Pin()
		if j.State().listing == s.listing { // else its files may have been collected just before the pin
			return s
		}
		s.Unpin()
	}
}

// Files returns the store's files.
func (j *Journal) Files() *extent.FileStore { return j.files }

// Strays returns the unlisted files that the opening found and kept.
func (j *Journal) Strays() extent.Strays { return j.strays }

// Close releases the disk and the memory. Every state taken since is empty.
func (j *Journal) Close() error {
	j.state.Store(emptyState(j.files))
	j.sweeper, j.buffer = sweeper{}, nil
	_ = j.files.Collect(nil) // what stays is left to the next opening
	if err := j.disk.Close(); err != nil {
		return messages.ErrUnavailable.Errorf("closing the store: %w", err)
	}
	return nil
}
