package journal

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// Replica is the journal of a cluster's node. An entry is durable, in the cluster's log, before it is applied. So its
// state is published from memory, and its records are stored later, in a transaction that adds to the log.
//
// One goroutine at a time applies and begins writes. Another stores them, sweeps, scrubs and closes.
type Replica struct {
	*Journal
	unstored []*Step
	garbage  []string // as the disk had it at the opening
}

// NodeRecords is what a node stores beside its state. Only the node knows what the bytes mean.
type NodeRecords struct {
	Node    []byte   // nil if the store has never been a node
	Entries [][]byte // of the cluster's log, in order
}

// ErrNodeAlone refuses the writes to a node's directory that is opened as a lone store.
var ErrNodeAlone = messages.ErrUnavailable.Errorf("this directory is a node of a cluster, and takes no writes alone: " +
	"start it with its cluster, or see `leat cluster recover` if that is lost for good")

// The cluster's log lies after the runs, under entryMark and each entry's index.
const entryMark = 0xff

func entryKey(index uint64) []byte { return stateKey(entryMark, index) }

func isEntryKey(key []byte) bool { return len(key) == stateKeyBytes && key[0] == entryMark }

func (l *loader) loadLogEntry(key, value []byte, intact bool) {
	if !intact {
		l.damaged("entry %d of the cluster's log fails its checksum", binary.BigEndian.Uint64(key[1:]))
	}
	l.node.Entries = append(l.node.Entries, bytes.Clone(value))
}

func (l *loader) loadNode(value []byte, intact bool) {
	if !intact {
		l.damaged("the record of the store's place in its cluster is damaged")
	}
	l.node.Node = bytes.Clone(value)
}

// OpenReplica is [Open] for a node, or for a lone store that is to become one.
func OpenReplica(d disk.Disk, filePrefix uint64) (*Replica, NodeRecords, error) {
	j, l, err := load(d, filePrefix)
	if err != nil {
		return nil, NodeRecords{}, err
	}
	if l.node.Node == nil {
		j.strays, err = j.files.SortStrays(l.state.FileNames(), l.garbage, l.state.archive.Partial())
	} else {
		err = j.files.RemoveUnfinished()
	}
	if err != nil {
		return nil, NodeRecords{}, messages.ErrUnavailable.Errorf("cannot sort out the store's files: %w", err)
	}
	j.files.Guard(func() []string { return j.State().FileNames() })
	return &Replica{Journal: j, garbage: l.garbage}, l.node, nil
}

// SetStraysAside is for a node that has no peer. Files that neither its state nor its log names may then hold the only
// copy of some rows, as a lone store's may.
func (r *Replica) SetStraysAside(inLog []string) (err error) {
	const evenIfSomeAreMissing = true // the node would otherwise remove them
	r.strays, err = r.files.SortStrays(append(r.State().FileNames(), inLog...), r.garbage, evenIfSomeAreMissing)
	return err
}

// Apply publishes the state after an entry that the cluster has committed.
func (r *Replica) Apply(entry op.Entry, edits []Edited) (Applied, error) {
	before := r.State()
	step := Apply(before, entry, nil)
	if err := step.attach(before, edits); err != nil {
		return Applied{}, err
	}
	if r.recorder != nil {
		r.recorder.Storing(before, entry, step)
		r.recorder.Stored(step.Next)
	}
	r.files.Keep(namesOf(step.unlisted)) // the stored records still list them
	r.publish(before, step)
	r.unstored = append(r.unstored, step)
	return step.Applied, nil
}

func namesOf(segments []*extent.Segment) (names []string) {
	for _, s := range segments {
		names = append(names, s.File.Files()...)
	}
	return names
}

// Write is one transaction of a replica. The zero value changes only the log.
type Write struct {
	state   *State
	steps   []*Step
	replace bool
	log     []Record
}

// Begin returns a write that has the records of all that has been applied since the last one.
func (r *Replica) Begin() *Write {
	w := &Write{state: r.State(), steps: r.unstored}
	r.unstored = nil
	return w
}

// Replace has the write put a state in place of all that is stored, the log included. [Replica.Install] follows it.
func (w *Write) Replace(state *State) { w.state, w.replace, w.log = state, true, nil }

// PutEntry adds an entry to the log, or replaces one. The write then owns data.
func (w *Write) PutEntry(index uint64, data []byte) {
	w.log = append(w.log, Record{disk.Log, entryKey(index), data})
}

// DropEntries removes the entries from one index through another.
func (w *Write) DropEntries(from, through uint64) {
	for index := from; index <= through; index++ {
		w.PutEntry(index, nil)
	}
}

// Store makes a write durable, with the node's record if it has a state. After [disk.ErrFull] it may be tried
// again.
func (r *Replica) Store(w *Write, node []byte) error {
	if err := r.Stopped(); err != nil {
		return err
	}
	if w.state == nil {
		return r.sync(r.stored, w.log)
	}
	records, err := r.recordsOf(w)
	if err != nil {
		r.Stop(err)
		return r.Stopped()
	}
	records = append(append(records, w.log...), Record{disk.State, stateKey(nodeRecord, 0), node})
	if err := r.sync(w.state.counters, records); err != nil {
		return err
	}
	for _, step := range w.steps {
		if !w.replace {
			r.sweeper.add(step)
		}
		r.files.Release(namesOf(step.unlisted))
	}
	return nil
}

func (r *Replica) recordsOf(w *Write) (records []Record, err error) {
	if !w.replace {
		var dead Step
		for _, step := range w.steps {
			records = append(records, step.Records...)
			dead.unlisted, dead.unused = append(dead.unlisted, step.unlisted...), append(dead.unused, step.unused...)
		}
		if len(dead.unlisted)+len(dead.unused) > 0 {
			records = append(records, garbageRecord(r.files, &dead))
		}
		return records, nil
	}
	r.sweeper = sweeper{}
	err = r.disk.Load(func(bucket disk.Bucket, key, _ []byte) error {
		if bucket != disk.Head {
			records = append(records, Record{Bucket: bucket, Key: bytes.Clone(key)})
		}
		return nil
	})
	s := w.state
	return slices.Concat(records, s.Records(), s.ticketRecords(), []Record{settingRecord(s.archive)}), err
}

// Manifest returns all of the state but its files, in parts, for [Replica.Load] on another node.
func (s *State) Manifest() ([][]byte, error) { return s.imageParts(settingRecord(s.archive)) }

// Load returns the state in a manifest. Any goroutine may call it.
func (r *Replica) Load(manifest [][]byte) (*State, error) {
	return loadParts(manifest, r.files, "a peer's copy of the store")
}

// Install publishes a state that a write has stored in place of the last. Files that it does not list then go.
func (r *Replica) Install(state *State) {
	before := r.State()
	state.listing = before.listing.Next()
	r.state.Store(state)
	r.files.End(before.listing, before.segments()) // those that it lists too are guarded
}

// Close is [Journal.Close]. That empties the state, which then no longer guards the files that it lists.
func (r *Replica) Close() error {
	r.files.Keep(r.State().FileNames())
	return r.Journal.Close()
}

// IsBlank reports whether the store has never had a relation, a timer, a token or an archive.
func (s *State) IsBlank() bool {
	hasRows := func(r *Relation) bool { return r.Head() > 0 }
	return s.lastGeneration == catalog.StreamGeneration && s.archive.URL == "" &&
		!slices.ContainsFunc(s.relations.Values(), hasRows)
}
