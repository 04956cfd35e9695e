package machine

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
)

// replica is a second store, on a machine of its own, that is given only the first's encoded entries and the
// files which those name. It must stay equal to the first. That shows that an entry says all that a commit does.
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

// log returns where the store that has just been opened sends its entries.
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
	r.check(cmp.Or(err, r.machine.Disk().Update(journal.Format(first))))
	r.restart()
	return r
}

func (r *replica) check(err error) {
	if err != nil {
		r.leader.Fail(fmt.Errorf("replica: %w", err))
	}
}

// restart opens the replica's disk afresh, as after a crash.
func (r *replica) restart() {
	r.machine.Odds = nil
	reopened, err := journal.Open(r.machine.Disk(), r.machine.Rand.Uint64())
	r.check(err)
	r.journal = cmp.Or(reopened, r.journal)
	r.machine.Odds = map[Fault]float64{CrashInWrite: 0.005, CrashInSync: 0.01}
}

// replicatedLog is the leader's log.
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
	}
	return applied, err
}

func (r *replica) encode(entry op.Entry) *encodedEntry {
	encoded, err := op.Encode(entry)
	r.check(err)
	s := &encodedEntry{entry: encoded, files: map[string][]byte{}}
	for _, o := range entry.Ops {
		for _, name := range op.Files(o) {
			s.files[name] = r.leader.storage.folder.original(name)
		}
	}
	return s
}

// catchUp gives the replica the entry that was in doubt, if the leader has it. It crashes now and then.
func (r *replica) catchUp(leader *journal.State) {
	s := r.inDoubt
	r.inDoubt = nil
	for s != nil && r.journal.State().Entries() < leader.Entries() && r.leader.Failure() == nil {
		for _, name := range slices.Sorted(maps.Keys(s.files)) {
			r.machine.storage.folder.set(name, s.files[name])
		}
		entry, err := op.Decode(s.entry)
		r.check(err)
		if _, err = r.journal.Append(entry, nil); err == nil {
			r.check(r.journal.Files().Collect(nil))
			return
		}
		r.leader.Trace.Count("fault: crash of the replica")
		r.restart()
	}
}

// CheckReplica fails unless the replica is equal to the store. No entry may be on its way to the disk.
func (m *Machine) CheckReplica() {
	if m.replica != nil && m.replica.inDoubt == nil && m.Failure() == nil {
		m.replica.check(m.replica.compare(m.Journal.State(), m.replica.journal.State()))
	}
}

func (r *replica) compare(leader, copied *journal.State) error {
	if leader.Entries() != copied.Entries() || leader.Moment() != copied.Moment() {
		return fmt.Errorf("it is at entry %d and moment %d, and the store at %d and %d",
			copied.Entries(), copied.Moment(), leader.Entries(), leader.Moment())
	}
	want := append(leader.Records(), r.leader.storage.tickets()...)
	got := append(copied.Records(), r.machine.storage.tickets()...)
	for i := range max(len(got), len(want)) {
		if i == len(got) || i == len(want) || !bytes.Equal(got[i].Key, want[i].Key) {
			return fmt.Errorf("it has %d records, and the store has %d others", len(got), len(want))
		}
		if !bytes.Equal(got[i].Value, want[i].Value) {
			return fmt.Errorf("its record %q is %q, and the store's is %q", got[i].Key, got[i].Value, want[i].Value)
		}
	}
	for _, name := range leader.FileNames() {
		if !bytes.Equal(r.machine.storage.folder.files[name], r.leader.storage.folder.original(name)) {
			return fmt.Errorf("its file %s differs from the store's", name)
		}
	}
	for _, generation := range leader.Generations() {
		if err := compareRows(leader.Relation(generation), copied.Relation(generation)); err != nil {
			return err
		}
	}
	return nil
}

// compareRows checks the current rows that a table's writers worked out against those that its changes give.
func compareRows(leader, copied *journal.Relation) error {
	cached := leader.Table().AtHead
	if cached == nil {
		return nil
	}
	folded, err := copied.Table().Current()
	if err != nil {
		return err
	}
	encode := func(rows *table.Rows, v *catalog.Version) (all []byte) {
		rows.Ascend("", func(_ string, row table.Row) bool {
			all = row.AppendCheckpointed(all, v)
			return true
		})
		return all
	}
	if !bytes.Equal(encode(folded, copied.Version()), encode(cached, leader.Version())) {
		return fmt.Errorf("its current rows of %q differ from the store's", leader.Name)
	}
	return nil
}

// original returns a file's contents, whatever damage it has come to.
func (f *folder) original(name string) []byte {
	if undamaged := f.undamaged[name]; undamaged != nil {
		return undamaged
	}
	return f.files[name]
}

// tickets returns the records of network clients' tickets. A page also has the time of its own last write,
// so these are compared as they are stored.
func (s *storage) tickets() (records []journal.Record) {
	s.records[disk.State].Ascend("t", func(key string, value []byte) bool {
		records = append(records, journal.Record{Key: []byte(key), Value: value})
		return true
	})
	return records
}
