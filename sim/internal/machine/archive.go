package machine

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/disk"
)

// Archive is what lets a machine's store have one.
type Archive struct {
	Objects *Objects
	// OnChange, if set, is told of each change that the machine makes to the objects.
	OnChange func(Change)
	// History has every state that the store has had.
	History History

	// Evicts is set if the store has a cache. A fault of the bucket may then fail any request, as one of the disk may.
	Evicts   bool
	Requests int
	// Faults counts those of the bucket and the backlog.
	Faults int
	// MayHaveGap is set once a fault has struck that may cost a part of the backlog.
	MayHaveGap bool

	downUntil time.Duration
	throttled int // how many more requests will be refused
}

func (m *Machine) countBucketFault() {
	m.Archive.Faults++
	if m.Archive.Evicts {
		m.countFault()
	}
}

// archiveConfig is called once for each boot, which may follow a power cut.
func (m *Machine) archiveConfig() actors.ArchiveConfig {
	if m.Archive == nil {
		return actors.ArchiveConfig{}
	}
	if m.chance(PowerCut) {
		m.storage.backlog.cutPower()
		m.Archive.MayHaveGap = true
	}
	process := tasks{m, m.process}
	return actors.ArchiveConfig{
		Open:  func(string) (bucket.Bucket, error) { return m.Bucket(), nil },
		Local: m.storage.backlog,
		Go:    func(f func(context.Context)) { process.start(f) },
		Await: func(done, stop <-chan struct{}) {
			m.await(func() bool { return process.process.dead || isClosed(done) || isClosed(stop) })
		},
	}
}

// await is how a reader that has no context waits for a fetch. If it is not a routine, all else runs inside it.
func (m *Machine) await(ready func() bool) {
	if m.InRoutine() {
		m.pause(ready)
		return
	}
	m.Trace.Count("path: actor waits for the bucket")
	waiting := m.running
	m.running = nil // or a timer could make it panic
	m.depth++       // so that a crash does not unwind what is waited for
	defer func() { m.running, m.depth = waiting, m.depth-1 }()
	for !ready() && m.failure == nil {
		if m.Step() {
			continue
		}
		wait, due := m.Clock.Next()
		if !due {
			m.Fail(errors.New("a fetch from the bucket never ends"))
		}
		m.Clock.Pass(wait)
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func (m *Machine) tuneArchive(t *actors.Tuning) {
	r := m.Rand
	t.ShipEvery = Pick(r, time.Millisecond, 20*time.Millisecond, t.ShipEvery)
	t.LinkBytes = Pick(r, 1000, 10_000, t.LinkBytes)
	t.BaseBytes = Pick[int64](r, 400_000, t.BaseBytes)
	t.EarlyBytes = Pick[int64](r, 1, t.EarlyBytes)
}

// archiveFailed is called at each round of shipping that fails.
func (m *Machine) archiveFailed() {
	m.Archive.MayHaveGap = m.Archive.MayHaveGap || m.storage.full
	if m.Rand.IntN(4) == 0 { // a damaged file holds shipping up until somebody mends it
		m.storage.folder.repair()
	}
}

// Beside returns another machine with a blank disk, and with the same bucket and time of day.
func (m *Machine) Beside() *Machine {
	other := New(m.Rand.Uint64(), new(Trace))
	other.Archive = &Archive{Objects: m.Archive.Objects}
	other.Clock.SetBy(m.Clock)
	return other
}

// Fill makes a store on the blank disk, as a restore does.
func (m *Machine) Fill(fill disk.Filler) error {
	d := m.Disk()
	defer m.Crash()
	records, err := fill(context.Background(), d.Files())
	if err != nil {
		return err
	}
	return d.Update(records)
}

// CopyDisk gives the blank disk all that another machine's has, as a copy of the store's directory does.
func (m *Machine) CopyDisk(from *Machine) {
	m.storage.records = from.storage.records.copy()
	for name := range from.storage.folder.files {
		m.storage.folder.set(name, from.storage.folder.original(name))
	}
	for _, name := range slices.Sorted(maps.Keys(from.storage.backlog.files)) {
		data := bytes.Clone(from.storage.backlog.files[name].data)
		m.storage.backlog.files[name] = &backlogFile{folder: m.storage.backlog, identity: m.Rand.Uint64(), data: data}
	}
}
