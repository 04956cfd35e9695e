package machine

import (
	"bytes"
	"errors"
	"syscall"
	"time"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/disk"
)

var errCrashed = errors.New("the process has crashed")

// records is what a bbolt file holds. A copy shares its structure, and values never change.
type records [len(disk.Buckets)]*btree.Map[string, []byte]

func newRecords() (r records) {
	for i := range r {
		r[i] = btree.NewMap[string, []byte](8)
	}
	return r
}

func (r records) copy() records {
	for i, bucket := range r {
		r[i] = bucket.Copy()
	}
	return r
}

type edit struct {
	bucket disk.Bucket
	key    string
	value  []byte // nil deletes
}

func (r records) apply(e edit) {
	if e.value == nil {
		r[e.bucket].Delete(e.key)
	} else {
		r[e.bucket].Set(e.key, e.value)
	}
}

// storage is the machine's disk: what has been synced, and so outlasts a crash.
type storage struct {
	machine *Machine
	records records
	folder  *folder
	backlog *backlog
	hint    []byte // that a node of a cluster keeps
	// undamaged is the records as they were before some damage. It stands for the backup
	// that an operator would go to if the store refused to open.
	undamaged *records
	full      bool
	fullUntil time.Duration // no room is made before then
	// deleted is the bytes of the values that have been deleted or replaced since the last scrub began.
	deleted   int64
	scrubbing *int64 // how many of those the scrub that is under way will free
}

func newStorage(m *Machine) *storage {
	s := &storage{machine: m, records: newRecords(), backlog: newBacklog(m)}
	s.folder = newFolder(s)
	return s
}

func (s *storage) blank() bool { return s.records[disk.Head].Len() == 0 && s.undamaged == nil }

// damage makes edits that no transaction asked for.
func (s *storage) damage(edits ...edit) {
	if s.undamaged == nil {
		s.undamaged = new(s.records.copy())
	}
	for _, e := range edits {
		s.records.apply(e)
	}
}

// repair undoes the damage, and reports whether there was any.
func (s *storage) repair() bool {
	if s.undamaged == nil {
		return false
	}
	s.records, s.undamaged = *s.undamaged, nil
	return true
}

// keepDamage makes the damage permanent, as the store has opened with it. The checkers judge the result.
func (s *storage) keepDamage() { s.undamaged = nil }

func (s *storage) flipBit() {
	r := s.machine.Rand
	bucket := Pick(r, disk.Buckets[:]...)
	if s.records[bucket].Len() == 0 {
		return
	}
	key, value, _ := s.records[bucket].GetAt(r.IntN(s.records[bucket].Len()))
	flipped := append([]byte(key), value...)
	flipped[r.IntN(len(flipped))] ^= 1 << r.IntN(8)
	s.damage(edit{bucket, key, nil}, edit{bucket, string(flipped[:len(key)]), flipped[len(key):]})
}

// LogBytes returns the size of the runs on the disk, dead ones included.
func (m *Machine) LogBytes() (n int64) {
	for _, value := range m.storage.records[disk.Log].Values() {
		n += int64(len(value))
	}
	return n
}

// Disk opens the storage outside any store, in a new process. It is for a replica, and for tests of the disk.
func (m *Machine) Disk() disk.Disk {
	m.process = new(process)
	return m.storage.open()
}

func (s *storage) open() disk.Disk {
	s.scrubbing = nil
	s.folder.afterCrash()
	if s.machine.Rand.IntN(2) == 0 {
		s.folder.repair()
	}
	if s.machine.chance(FlippedBit) {
		s.flipBit()
	}
	return handle{s}
}

// handle is a [disk.Disk]. Only the current process ever calls one, though it may have just crashed.
type handle struct{ *storage }

func (h handle) Files() disk.Files { return h.folder }

func (h handle) Close() error { return nil }

func (h handle) Load(visit func(disk.Bucket, []byte, []byte) error) (err error) {
	for _, bucket := range disk.Buckets {
		switch {
		case h.machine.crashes(CrashInRecovery):
			return errCrashed
		case h.machine.strikes(FailedRead):
			return syscall.EIO
		}
		h.records[bucket].Scan(func(key string, value []byte) bool {
			lent := bytes.Clone(value)
			err = visit(bucket, []byte(key), lent)
			clear(lent) // bbolt only lends a value, so a store that keeps one must be found out
			return err == nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (h handle) Update(change func(disk.Tx) error) (err error) {
	m := h.machine
	defer func() {
		if errors.Is(err, disk.ErrFull) {
			m.EntryRefused = true
		} else if err != nil {
			m.WritesMayFail = true
		}
	}()
	m.interleave()
	if m.crashes(CrashInWrite) {
		return errCrashed
	}
	tx := &transaction{records: h.records.copy()}
	if err := change(tx); err != nil {
		return err
	}
	if err := h.write(); err != nil {
		return err
	}
	m.interleave()
	crashed := m.crashes(CrashInSync)
	if crashed || m.strikes(FailedSync) {
		h.leaveInDoubt(tx, crashed)
		return syscall.EIO
	}
	h.records = tx.records
	h.deleted += tx.deleted
	m.Trace.Logf("synced %d edits", len(tx.edits))
	m.interleave()
	return nil
}

// write returns the error, if any, that strikes some bytes on their way to the disk.
func (s *storage) write() error {
	m := s.machine
	s.full = s.staysFull() || m.chance(FullDisk)
	if s.full {
		m.countFull()
		return disk.ErrFull
	}
	if m.strikes(FailedWrite) {
		return syscall.EIO
	}
	return nil
}

// leaveInDoubt keeps or loses a transaction whose sync did not finish. bbolt never tears
// one on a disk that keeps its promises, so a torn one is damage, which the store must refuse.
func (s *storage) leaveInDoubt(tx *transaction, crashed bool) {
	m, cause := s.machine, FailedSync
	if crashed {
		cause = CrashInSync
	}
	switch r := m.Rand; {
	case crashed && !s.blank() && r.Float64() < m.Odds[TornTransaction]:
		m.Trace.Count("fault: " + string(TornTransaction))
		for _, e := range tx.edits {
			if e.value != nil && r.IntN(4) == 0 {
				e.value = e.value[:r.IntN(len(e.value))]
			}
			if r.IntN(2) == 0 {
				s.damage(e)
			}
		}
	case r.IntN(2) == 0:
		m.Trace.Count("fault: " + string(cause) + ", kept")
		s.records = tx.records
	default:
		m.Trace.Count("fault: " + string(cause) + ", lost")
	}
}

type transaction struct {
	records records
	edits   []edit
	deleted int64
}

func (t *transaction) Get(bucket disk.Bucket, key []byte) []byte {
	value, _ := t.records[bucket].Get(string(key))
	return value
}

func (t *transaction) Put(bucket disk.Bucket, key, value []byte) error {
	return t.edit(edit{bucket, string(key), append([]byte{}, value...)})
}

func (t *transaction) Delete(bucket disk.Bucket, key []byte) error {
	return t.edit(edit{bucket, string(key), nil})
}

func (t *transaction) edit(e edit) error {
	t.deleted += int64(len(t.Get(e.bucket, []byte(e.key))))
	t.records.apply(e)
	t.edits = append(t.edits, e)
	return nil
}
