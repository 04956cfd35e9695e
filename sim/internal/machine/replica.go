package machine

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
)

// replica is a second store, on a machine of its own, that is given only the first store's encoded entries and
// the files which those name. It must stay equal to the first. That shows that an entry says all that a commit does.
type replica struct {
	leader  *Machine
	machine *Machine
	journal *journal.Journal
	// inDoubt is the leader's last entry, until it is known whether that was stored.
	inDoubt *encodedEntry
}

// encodedEntry is all that the replica is told of one entry.
type encodedEntry struct {
	entry []byte
	files map[string][]byte
}

// log returns where the store that has just been opened sends its entries. It first brings the replica up to
// what the store has recovered, and compares the two.
func (m *Machine) log() journal.Log {
	if !m.Replicate {
		return m.Journal
	}
	if m.replica == nil {
		m.replica = newReplica(m)
	}
	m.replica.catchUp(m.Journal.State())
	m.CheckReplica()
	return replicatedLog{m.Journal, m.replica}
}

func newReplica(leader *Machine) *replica {
	r := &replica{leader: leader, machine: New(leader.Rand.Uint64(), new(Trace))}
	first, err := op.Decode(r.encode(leader.first).entry)
	if err != nil {
		r.violate("the first entry does not decode: %w", err)
		return r
	}
	if err := r.machine.Disk().Update(journal.Format(first)); err != nil {
		r.violate("the replica cannot be formatted: %w", err)
		return r
	}
	r.restart()
	return r
}

// violate fails the leader's run. Like the checks of a trial, it starts with the name of what was broken.
func (r *replica) violate(format string, args ...any) {
	r.leader.Fail(fmt.Errorf("Replayable: "+format, args...))
}

// restart opens the replica's disk afresh, as after a crash.
func (r *replica) restart() {
	r.machine.Odds = nil
	reopened, err := journal.Open(r.machine.Disk(), r.machine.Rand.Uint64())
	if err != nil {
		r.violate("the replica does not open: %w", err)
		return
	}
	r.journal = reopened
	r.machine.Odds = map[Fault]float64{CrashInWrite: 0.005, CrashInSync: 0.01}
}

// replicatedLog is the leader's log. It hands each entry that is stored on to the replica.
type replicatedLog struct {
	*journal.Journal
	replica *replica
}

func (l replicatedLog) Append(entry op.Entry, edits []journal.Edited) (journal.Applied, error) {
	if err := l.Stopped(); err != nil {
		return journal.Applied{}, err
	}
	l.replica.inDoubt = l.replica.encode(entry)
	applied, err := l.Journal.Append(entry, edits)
	if err == nil {
		l.replica.catchUp(l.State())
	} else if errors.Is(err, disk.ErrFull) {
		l.replica.inDoubt = nil
	}
	return applied, err
}

func (r *replica) encode(entry op.Entry) *encodedEntry {
	encoded, err := op.Encode(entry)
	if err != nil {
		r.violate("an entry does not encode: %w", err)
	}
	e := &encodedEntry{entry: encoded, files: map[string][]byte{}}
	for _, o := range entry.Ops {
		for _, name := range op.Files(o) {
			e.files[name] = r.leader.storage.folder.original(name)
		}
	}
	return e
}

// catchUp gives the replica the entry that was in doubt, if the leader has stored it. The replica crashes now and
// then, and is given the entry again unless that survived.
func (r *replica) catchUp(leader *journal.State) {
	e := r.inDoubt
	r.inDoubt = nil
	if e == nil {
		return
	}
	for r.leader.Failure() == nil && r.journal.State().Entries() < leader.Entries() {
		err := r.append(e)
		if err == nil {
			return
		}
		if !r.machine.Down() {
			r.violate("the replica cannot apply entry %d: %w", leader.Entries(), err)
			return
		}
		r.leader.Trace.Count("fault: crash of the replica")
		r.restart()
	}
}

// append stores an entry's files and then the entry, and removes the files that are no longer listed.
func (r *replica) append(e *encodedEntry) error {
	for _, name := range slices.Sorted(maps.Keys(e.files)) {
		r.machine.storage.folder.set(name, e.files[name])
	}
	entry, err := op.Decode(e.entry)
	if err != nil {
		return err
	}
	if _, err := r.journal.Append(entry, nil); err != nil {
		return err
	}
	return r.journal.Files().Collect(nil)
}

// CheckReplica fails unless the replica is equal to the store. Call it only when no entry is on its way to the disk.
// It does nothing if a fault has left the last entry in doubt: the next boot settles that, and compares them.
func (m *Machine) CheckReplica() {
	r := m.replica
	if r == nil || m.Failure() != nil || r.inDoubt != nil && m.WritesMayFail {
		return
	}
	if err := r.compare(m.Journal.State(), r.journal.State()); err != nil {
		r.violate("%w", err)
	}
}

// compare returns the first way in which the replica's state differs from the leader's, or nil.
func (r *replica) compare(leader, copied *journal.State) error {
	if err := compareStates(leader, copied); err != nil {
		return err
	}
	if leader.Digest() != copied.Digest() { // a cluster would stop the node for that
		return errors.New("the replica has the store's records, and another digest")
	}
	for _, name := range leader.FileNames() {
		if !bytes.Equal(r.machine.storage.folder.files[name], r.leader.storage.folder.original(name)) {
			return fmt.Errorf("the replica's file %s differs from the store's", name)
		}
	}
	return compareRecords(r.machine.storage.tickets(), r.leader.storage.tickets())
}

// compareStates compares all but their files' contents and their tickets.
func compareStates(leader, copied *journal.State) error {
	if leader.Entries() != copied.Entries() || leader.Moment() != copied.Moment() {
		return fmt.Errorf("the replica is at entry %d and moment %d, and the store at %d and %d",
			copied.Entries(), copied.Moment(), leader.Entries(), leader.Moment())
	}
	if leader.LastGeneration() != copied.LastGeneration() {
		return fmt.Errorf("the replica's last generation is %d, and the store's is %d",
			copied.LastGeneration(), leader.LastGeneration())
	}
	if err := compareRecords(copied.Records(), leader.Records()); err != nil {
		return err
	}
	for _, generation := range leader.Generations() {
		if err := compareRows(leader.Relation(generation), copied.Relation(generation)); err != nil {
			return err
		}
	}
	return nil
}

// compareRecords compares a copy's records with the store's. Both are in the order of their keys.
func compareRecords(got, want []journal.Record) error {
	for i := range max(len(got), len(want)) {
		switch {
		case i == len(got) || i < len(want) && bytes.Compare(got[i].Key, want[i].Key) > 0:
			return fmt.Errorf("the copy lacks the store's record %s", describeKey(want[i]))
		case i == len(want) || !bytes.Equal(got[i].Key, want[i].Key):
			return fmt.Errorf("the copy has the record %s, which the store lacks", describeKey(got[i]))
		case !bytes.Equal(got[i].Value, want[i].Value):
			return fmt.Errorf("the copy's record %s is %.400q, and the store's is %.400q",
				describeKey(got[i]), got[i].Value, want[i].Value)
		}
	}
	return nil
}

// describeKey shows a record's key. In the state bucket, a key starts with a letter for the kind of record.
func describeKey(r journal.Record) string {
	if r.Bucket == disk.Log {
		return fmt.Sprintf("run/%x", r.Key)
	}
	return fmt.Sprintf("%c/%x", r.Key[0], r.Key[1:])
}

// compareRows checks a table's current rows. The store keeps those that its writers worked out and sent beside
// the entries, while the replica has to work them out from the changes.
func compareRows(leader, copied *journal.Relation) error {
	cached := leader.Table().AtHead
	if cached == nil {
		return nil
	}
	folded, err := copied.Table().Current()
	if err != nil {
		return fmt.Errorf("the replica cannot read the current rows of %q: %w", leader.Name, err)
	}
	if !bytes.Equal(encodeRows(folded, copied.Version()), encodeRows(cached, leader.Version())) {
		return fmt.Errorf("the replica's current rows of %q differ from the store's", leader.Name)
	}
	return nil
}

func encodeRows(rows *table.Rows, version *catalog.Version) (all []byte) {
	rows.Ascend("", func(_ string, row table.Row) bool {
		all = row.AppendCheckpointed(all, version)
		return true
	})
	return all
}

// original returns a file's contents, as they were before any damage.
func (f *folder) original(name string) []byte {
	if undamaged := f.undamaged[name]; undamaged != nil {
		return undamaged
	}
	if a := f.machine.Archive; a != nil && a.Evicts && f.files[name] == nil {
		return a.Objects.Contents(archive.FileKey(name))
	}
	return f.files[name]
}

// tickets returns the records of network clients' tickets, which State.Records leaves out. Their keys start with
// "t", and so come after those of all its records.
func (s *storage) tickets() (records []journal.Record) {
	s.records[disk.State].Ascend("t", func(key string, value []byte) bool {
		records = append(records, journal.Record{Bucket: disk.State, Key: []byte(key), Value: value})
		return true
	})
	return records
}
