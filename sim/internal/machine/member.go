package machine

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages/wire"
)

// Member is a machine that runs a node of a [Cluster]. Start it, pause it and change its disk only between steps.
type Member struct {
	*Machine
	Address string
	Node    *cluster.Node // of the current process
	// SyncTime, if set, is about the longest that a write of the node's records waits for the disk.
	SyncTime time.Duration

	cluster *Cluster
	clients *link.Exchange // carries their connections
}

// Start runs a node in a new process. If that fails, the machine stays down.
func (m *Member) Start(join []string) (err error) {
	m.process, m.ProcessFaults = new(process), 0
	m.Trace.Logf("%s starts", m.Address)
	m.within(m.process, func() { err = m.startNode(join) })
	if err != nil {
		m.Crash()
	}
	return err
}

func (m *Member) startNode(join []string) error {
	c, p, runtime := m.cluster, m.process, m.nodeRuntime()
	d, err := m.openDisk()
	if err != nil {
		return err
	}
	archiveTuning := actors.DefaultTuning()
	m.tuneArchive(&archiveTuning)
	archiveTuning.RetryAfter = 2 * c.NodeTuning.Tick
	node, err := cluster.Start(d, cluster.Config{
		Runtime: runtime, Network: peerNetwork{m, p}, Address: m.Address, Join: join,
		Random: m.Rand.Uint64, Tuning: c.NodeTuning,
		Archive: m.archiveConfig(), ArchiveTuning: &archiveTuning,
		KeepHint: func(hint cluster.Hint) {
			if !p.dead {
				m.storage.hint = hint.Data
			}
		},
		Server: link.ServerOptions{Tuning: c.linkTuning(m.Machine)},
		Store: func() actors.Config {
			tuning := m.tuning()
			tuning.WindowBytes = c.WindowBytes
			tuning.RetryAfter = min(tuning.RetryAfter, 2*c.NodeTuning.Tick)
			return actors.Config{Runtime: runtime, Epoch: m.Rand.Uint64(), Tuning: tuning, Planner: c.Planner}
		},
	})
	if err != nil {
		return err
	}
	m.Node = node
	m.storage.keepDamage()
	send := func(to string, frame *wire.Frame) {
		if !p.dead {
			c.sendFrame(m.Address, to, frame)
		}
	}
	m.clients = link.NewExchange(m.System, send, func(peer string) *link.Conn { return node.Accept(call.Owner, peer) })
	return nil
}

// nodeRuntime ties actors and timers to the current process, whoever is running when they are made.
func (m *Member) nodeRuntime() actors.Runtime {
	p, runtime := m.process, m.runtime()
	runtime.Clock = linkClock{Clock: m.Clock, process: p}
	runtime.Mailbox = func(role string) actor.Mailbox {
		b := m.newMailbox(role, true)
		b.process = p
		if role == "cluster-storer" {
			b.lag = m.SyncTime
		}
		return b
	}
	if m.Trace.Verbose {
		timeless := func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		}
		runtime.Logger = slog.New(slog.NewTextHandler(memberLog{m}, &slog.HandlerOptions{ReplaceAttr: timeless}))
	}
	return runtime
}

// memberLog puts a node's log in the trace.
type memberLog struct{ *Member }

func (l memberLog) Write(line []byte) (int, error) {
	l.Trace.Logf("%s logs %s", l.Address, strings.TrimSpace(string(line)))
	return len(line), nil
}

// Pause stops the process's actors and timers, until Resume. What is sent to it waits.
func (m *Member) Pause() { m.process.paused = true }

// Resume undoes Pause.
func (m *Member) Resume() {
	p := m.process
	for _, t := range p.overdue {
		m.Clock.set(0, t)
	}
	p.paused, p.overdue = false, nil
}

// Actors returns the role of each of the node's actors that has not stopped.
func (m *Member) Actors() (roles []string) {
	for _, b := range m.mailboxes {
		if b.ofStore && b.process == m.process {
			roles = append(roles, b.role)
		}
	}
	return roles
}

// FillDisk leaves no room on it for some time.
func (m *Member) FillDisk(d time.Duration) { m.storage.fullUntil = m.Clock.Elapsed() + d }

// WipeDisk ends the process, and leaves the disk blank.
func (m *Member) WipeDisk() {
	m.Crash()
	m.storage = newStorage(m.Machine)
}

// SaveDisk returns a function that ends the process, and puts the disk back as it is now, without any damage to files.
func (m *Member) SaveDisk() (restore func()) {
	records, hint, files := m.storage.records.copy(), m.storage.hint, map[string][]byte{}
	for name := range m.storage.folder.files {
		files[name] = m.storage.folder.original(name)
	}
	return func() {
		m.WipeDisk()
		m.storage.records, m.storage.hint, m.storage.folder.files = records.copy(), hint, maps.Clone(files)
	}
}

// DamageRecords ends the process, and flips a bit in one.
func (m *Member) DamageRecords() {
	m.Crash()
	m.storage.flipBit()
}

// ReplaceRecords does what a real node does on finding them damaged, and reports false if it has no hint for that.
func (m *Member) ReplaceRecords() bool {
	first := journal.FirstEntry(timeline.MomentOf(m.Clock.Now()), m.Rand.Uint64())
	format := cluster.Replacement(m.storage.hint, m.Address, first, m.Rand.Uint64)
	if format == nil {
		return false
	}
	m.storage.records, m.storage.undamaged = newRecords(), nil
	return format(&transaction{records: m.storage.records}) == nil
}

// DamageFile damages one, and reports false if there is none.
func (m *Member) DamageFile() bool {
	folder := m.storage.folder
	names := slices.DeleteFunc(m.FileNames(), func(name string) bool {
		return disk.Unfinished(name) || len(folder.files[name]) == 0
	})
	if len(names) > 0 {
		folder.damage(Pick(m.Rand, names...))
	}
	return len(names) > 0
}

// HasDamagedFile reports whether one that was damaged is still there, and still so.
func (m *Member) HasDamagedFile() bool {
	for name, whole := range m.storage.folder.undamaged {
		if contents, there := m.storage.folder.files[name]; there && !bytes.Equal(contents, whole) {
			return true
		}
	}
	return false
}

// Differs returns the first way in which two nodes that have applied the same entries differ, or nil.
func (m *Member) Differs(from *Member) error {
	want, got := from.Node.State(), m.Node.State()
	if err := compareStates(want, got); err != nil {
		return err
	}
	for _, name := range want.FileNames() {
		contents := m.storage.folder.original(name) // the archive's, if it is evicted
		if contents == nil || !bytes.Equal(contents, from.storage.folder.original(name)) {
			return fmt.Errorf("the file %s is missing, or differs", name)
		}
	}
	return nil
}
