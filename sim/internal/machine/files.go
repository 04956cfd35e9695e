package machine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
)

// folder is a [disk.Files]. Its contents never change in place.
type folder struct {
	*storage
	files     map[string][]byte
	written   map[string]int64  // how often each was written, which stands for its time of modification
	removed   map[string][]byte // files that a crash may bring back
	undamaged map[string][]byte // damaged files, as they were
}

func newFolder(s *storage) *folder {
	return &folder{
		storage:   s,
		files:     map[string][]byte{},
		written:   map[string]int64{},
		removed:   map[string][]byte{},
		undamaged: map[string][]byte{},
	}
}

func (f *folder) set(name string, contents []byte) {
	f.files[name] = contents
	f.written[name]++
}

// afterCrash brings some removed files back: removing one is not synced.
func (f *folder) afterCrash() {
	for _, name := range slices.Sorted(maps.Keys(f.removed)) {
		if f.machine.Rand.IntN(4) == 0 {
			f.set(name, f.removed[name])
		}
	}
	clear(f.removed)
}

// repair puts damaged files right, as an operator would from a backup.
func (f *folder) repair() {
	if f.machine.mendsItself {
		return
	}
	for name, contents := range f.undamaged {
		if _, ok := f.files[name]; ok {
			f.set(name, contents)
		}
	}
	clear(f.undamaged)
}

// Reentrant tells the journal to hold no lock while it reads.
func (*folder) Reentrant() {}

func (f *folder) Path(name string) string { return "simulated/" + name }

func (f *folder) ReadAt(name string, p []byte, offset int64) error {
	m := f.machine
	if m.Rand.IntN(8) == 0 && m.NewSQL == nil { // SQL holds locks while it reads
		m.interleave()
	}
	contents, ok := f.files[name]
	switch {
	case m.strikes(FailedFileRead):
		return syscall.EIO
	case !ok:
		return fs.ErrNotExist
	case len(contents) > 0 && m.chance(DamagedFile):
		contents = f.damage(name)
	}
	if offset+int64(len(p)) > int64(len(contents)) {
		return io.ErrUnexpectedEOF
	}
	copy(p, contents[offset:])
	return nil
}

// damage cuts a file short or flips a bit of it, and returns what it then has.
func (f *folder) damage(name string) []byte {
	m, contents := f.machine, bytes.Clone(f.files[name])
	if f.undamaged[name] == nil {
		f.undamaged[name] = f.files[name]
	}
	if m.Rand.IntN(4) == 0 {
		contents = contents[:m.Rand.IntN(len(contents))]
	} else {
		contents[m.Rand.IntN(len(contents))] ^= 1 << m.Rand.IntN(8)
	}
	f.set(name, contents)
	m.Damaged = true
	return contents
}

func (f *folder) Stat(name string) (disk.FileState, error) {
	contents, ok := f.files[name]
	if !ok {
		return disk.FileState{}, fs.ErrNotExist
	}
	return disk.FileState{Size: int64(len(contents)), Modified: time.Unix(f.written[name], 0)}, nil
}

func (f *folder) List() ([]string, error) { return slices.Sorted(maps.Keys(f.files)), nil }

func (f *folder) Remove(name string) error {
	if f.machine.Down() {
		return errCrashed
	}
	if _, ok := f.files[name]; ok {
		f.removed[name] = f.original(name) // an evicted file that came back damaged would never be repaired
		delete(f.files, name)
	}
	return nil
}

// SetAside deletes the file. That loses nothing here: a file that no record lists can only be left by a crash,
// since nobody puts older records back in a simulated store.
func (f *folder) SetAside(name string) error {
	f.machine.Trace.Count("path: file set aside")
	delete(f.files, name)
	return nil
}

func (f *folder) Draft(name string) (disk.Draft, error) {
	return f.begin(name)
}

func (f *folder) Create(name string) (disk.NewFile, error) {
	file, err := f.begin(name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f *folder) begin(name string) (*newFile, error) {
	if err := f.step(); err != nil {
		return nil, err
	}
	f.files[name+".new"] = nil
	return &newFile{folder: f, name: name}, nil
}

// step is called at each step of writing a file. Other actors may run then, and the step may crash or fail.
func (f *folder) step() error {
	m := f.machine
	if m.Rand.IntN(4) == 0 {
		m.interleave()
	}
	if m.crashes(CrashInFile) {
		if m.running != nil {
			m.Trace.Count("fault: crash in a file of the " + m.running.role)
		}
		return errCrashed
	}
	return f.write()
}

type newFile struct {
	*folder
	name     string
	contents []byte
	ended    bool
}

func (n *newFile) Write(p []byte) (int, error) {
	if err := n.step(); err != nil {
		return 0, err
	}
	n.contents = append(n.contents, p...)
	n.files[n.name+".new"] = n.contents[:n.machine.Rand.IntN(len(n.contents)+1)] // what a crash would leave
	return len(p), nil
}

func (n *newFile) ReadAt(p []byte, offset int64) (int, error) {
	if n.machine.strikes(FailedFileRead) {
		return 0, syscall.EIO
	}
	return bytes.NewReader(n.contents).ReadAt(p, offset)
}

func (n *newFile) Commit() error {
	defer n.Abandon()
	if err := n.step(); err != nil {
		return err
	}
	failure := n.step()
	if failure == nil || n.machine.Rand.IntN(2) == 0 {
		delete(n.files, n.name+".new")
		delete(n.removed, n.name)
		n.set(n.name, n.contents)
	}
	return failure
}

func (n *newFile) Abandon() {
	if !n.ended && !n.machine.Down() {
		delete(n.files, n.name+".new")
	}
	n.ended = true
}

// FileNames returns the names of the files on the machine's disk.
func (m *Machine) FileNames() []string { return slices.Sorted(maps.Keys(m.storage.folder.files)) }

// backup makes a backup, on another disk.
func (m *Machine) backup(ctx context.Context, dir string, state *journal.State) error {
	other := newStorage(m)
	records, err := state.Copy(ctx, other.folder)
	if err == nil {
		err = records(&transaction{records: other.records})
	}
	if err == nil {
		m.backups[dir] = other
	}
	return err
}

// Restore opens a backup that the store has made, and calls examine while no fault strikes.
func (m *Machine) Restore(dir string, examine func(*journal.State)) error {
	odds := m.Odds
	m.Odds = nil
	defer func() { m.Odds = odds }()
	j, err := journal.Open(handle{m.backups[dir]}, m.Rand.Uint64())
	delete(m.backups, dir)
	if err == nil {
		examine(j.State())
	}
	return err
}

// Wipe implements [disk.Wiper].
func (f *folder) Wipe(func(disk.Files, string) bool) ([]string, error) {
	if f.machine.Down() {
		return nil, errCrashed
	}
	clear(f.removed)
	return nil, nil
}

// Holder returns a record or a file that has some bytes, or "". A file counts if a crash may bring it back.
func (m *Machine) Holder(sought []byte) string {
	for _, bucket := range m.storage.records {
		for _, key := range bucket.Keys() {
			if value, _ := bucket.Get(key); bytes.Contains(value, sought) {
				return fmt.Sprintf("the record %x", key)
			}
		}
	}
	for _, files := range []map[string][]byte{m.storage.folder.files, m.storage.folder.removed} {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if bytes.Contains(files[name], sought) {
				return "the file " + name
			}
		}
	}
	return m.storage.backlog.holder(sought)
}
