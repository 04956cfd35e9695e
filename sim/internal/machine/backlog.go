package machine

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"syscall"

	"github.com/leatdb/leat/journal/archive"
)

// backlog is an [archive.Folder]. A crash leaves it as it is, and a power cut takes any part of what was not synced.
type backlog struct {
	machine *Machine
	files   map[string]*backlogFile
	synced  map[string]*backlogFile // which files there were at the last sync
}

type backlogFile struct {
	folder   *backlog
	identity uint64
	data     []byte
	synced   []byte
}

func newBacklog(m *Machine) *backlog {
	return &backlog{machine: m, files: map[string]*backlogFile{}, synced: map[string]*backlogFile{}}
}

// step comes before each change. Nobody else runs, since the caller may hold a lock.
func (b *backlog) step() error {
	m := b.machine
	if m.Down() || m.depth > 0 && m.crashes(CrashInBacklog) {
		return errCrashed
	}
	return nil
}

func (b *backlog) Open(name string) (archive.LocalFile, error) {
	if err := b.step(); err != nil {
		return nil, err
	}
	if b.files[name] == nil {
		b.files[name] = &backlogFile{folder: b, identity: b.machine.Rand.Uint64()}
	}
	return b.files[name], nil
}

func (b *backlog) Read(name string, offset int64) ([]byte, error) {
	f := b.files[name]
	if f == nil {
		return nil, fs.ErrNotExist
	}
	return bytes.Clone(f.data[min(offset, int64(len(f.data))):]), nil
}

func (b *backlog) List() (listed []archive.Listed, _ error) {
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		listed = append(listed, archive.Listed{Name: name, Size: int64(len(b.files[name].data))})
	}
	return listed, nil
}

func (b *backlog) Remove(name string) error {
	err := b.step()
	if err == nil {
		delete(b.files, name)
	}
	return err
}

func (b *backlog) Sync() error {
	err := b.step()
	if err == nil {
		b.synced = maps.Clone(b.files)
	}
	return err
}

func (b *backlog) Identity(name string) (uint64, error) {
	if f := b.files[name]; f != nil {
		return f.identity, nil
	}
	return 0, fs.ErrNotExist
}

func (f *backlogFile) resize(size int) {
	f.data = append(f.data, make([]byte, max(size-len(f.data), 0))...)[:size]
}

func (f *backlogFile) WriteAt(p []byte, offset int64) (int, error) {
	err := f.folder.step()
	if err != nil {
		return 0, err
	}
	if m := f.folder.machine; m.chance(FailedBacklogWrite) {
		m.Archive.MayHaveGap = true
		m.Archive.Faults++
		p, err = p[:m.Rand.IntN(len(p))], syscall.ENOSPC
	}
	f.resize(max(len(f.data), int(offset)+len(p)))
	return copy(f.data[offset:], p), err
}

func (f *backlogFile) Truncate(size int64) error {
	err := f.folder.step()
	if err == nil {
		f.resize(int(size))
	}
	return err
}

func (f *backlogFile) Sync() error {
	err := f.folder.step()
	if err == nil {
		f.synced = bytes.Clone(f.data)
	}
	return err
}

func (*backlogFile) Close() error { return nil }

// cutPower keeps or undoes each change to the folder that was not synced, and tears each such file.
func (b *backlog) cutPower() {
	names := slices.Concat(slices.Collect(maps.Keys(b.files)), slices.Collect(maps.Keys(b.synced)))
	slices.Sort(names)
	left := map[string]*backlogFile{}
	for _, name := range slices.Compact(names) {
		if f := Pick(b.machine.Rand, b.files[name], b.files[name], b.synced[name]); f != nil {
			f.tear()
			left[name] = f
		}
	}
	b.files, b.synced = left, maps.Clone(left)
}

// tear gives a file any size between its last two, and puts a stretch of it back as it was at the last sync.
func (f *backlogFile) tear() {
	r := f.folder.machine.Rand
	if bytes.Equal(f.data, f.synced) {
		return
	}
	written := len(f.data)
	least, most := min(written, len(f.synced)), max(written, len(f.synced))
	old := slices.Concat(f.synced, make([]byte, most-len(f.synced)))
	f.data = append(f.data, old[written:]...)
	from := r.IntN(most + 1)
	copy(f.data[from:], old[from:][:min(most-from, Pick(r, 0, 64, most))])
	f.resize(Pick(r, least, most, least+r.IntN(most-least+1)))
	f.synced = bytes.Clone(f.data)
}

// holder returns a file that has some bytes, or that a power cut could give them back, or "".
func (b *backlog) holder(sought []byte) string {
	for _, files := range []map[string]*backlogFile{b.files, b.synced} {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if f := files[name]; bytes.Contains(f.data, sought) || bytes.Contains(f.synced, sought) {
				return "the backlog's file " + name
			}
		}
	}
	return ""
}
