// Package machine is a simulated computer that runs a real store, one step at a time.
// One seed decides which mailbox steps next, what the clock says, and what fails.
//
// Nothing here or in a store may depend on a map's order, the real clock or another
// goroutine: the trace's digest is how a test finds out if something does.
//
// Start at [Machine.Boot] and [Machine.Step]. faults.go lists what can go wrong. records.go and files.go
// are the disk, network.go, route.go and node.go the network, and replica.go a second store that follows
// the first one's log. routine.go runs code that blocks. archive.go joins a store to a bucket.
// cluster.go and member.go put several machines under one scheduler.
package machine

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/quickcheck"
)

// Machine has one disk, and runs one process after another on it.
type Machine struct {
	Rand   *rand.Rand
	Trace  *Trace
	Clock  *Clock
	System *actor.ActorSystem
	// Odds is the chance of each fault, each time that it could happen.
	Odds map[Fault]float64
	// Files is the chance that a process is tuned to write a file every few rows. Otherwise it hardly ever does.
	Files   float64
	Planner plan.Planner
	// Checker, if set, stands in for SQL in evaluating CHECK constraints.
	Checker plan.Checker
	// NewSQL, if set, gives each process its SQL, and Reads is [actors.Config.Reads] for that.
	NewSQL func() plan.SQL
	Reads  func(sql string) func(name string) bool
	// Patience is the real time after which a routine that has not waited counts as blocked on something real.
	Patience time.Duration
	// MayPanic lets actors that are not the store's panic. Otherwise that is a failure.
	MayPanic bool
	// Replicate has a second store follow the log, and be compared with the first.
	Replicate bool
	// Archive, if set, lets the store have one.
	Archive *Archive
	// Network is nil until [Machine.Connect].
	Network *Network
	// TotalFaults is ProcessFaults over all processes, without the crashes: no request of a node should fail
	// because of a crash alone.
	TotalFaults int

	// These are of the current process.
	Store   *actors.Store
	Tuning  actors.Tuning
	Journal *journal.Journal
	// ProcessFaults counts the faults that have struck and may fail the requests then in progress.
	ProcessFaults int
	// FullFaults is how many of those were a full disk, which must leave no write in doubt.
	FullFaults int
	// EntryRefused is set once a full disk has refused a transaction. Later writes that build on it fail too.
	EntryRefused bool
	// Damaged is set once a file has been damaged, or was still so at the boot.
	Damaged bool
	// WritesMayFail is set once a fault has struck that may stop the store from writing.
	WritesMayFail bool

	*scheduler
	storage     *storage
	first       op.Entry // the entry that made the store
	replica     *replica // nil until the store has opened, and unless Replicate is set
	process     *process
	mendsItself bool // nobody else repairs its files, as it is a node of a cluster
	armed       map[Fault]bool
	backups     map[string]*storage
}

// process is one run of the program. After a crash its code may still be on the stack,
// but nothing that it sends or writes has any effect.
type process struct {
	dead     bool
	paused   bool
	overdue  []timer    // those that came due while it was paused
	routines []*Routine // those that have not ended
	releases []func()   // called once it has ended, and its routines too
}

// ifAlive returns pid, which is of one of the process's actors, or nil if the process has ended.
func (p *process) ifAlive(pid *actor.PID) *actor.PID {
	if p.dead {
		return nil
	}
	return pid
}

// New returns a machine that is switched off.
func New(seed uint64, trace *Trace) *Machine {
	discard := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	system := actor.NewActorSystem(actor.WithLoggerFactory(discard))
	m := newMachine(new(scheduler), system, rand.New(rand.NewPCG(seed, 0x6c656174)), trace)
	system.Root.WithSpawnMiddleware(m.withSimulatedMailbox)
	return m
}

func newMachine(s *scheduler, system *actor.ActorSystem, random *rand.Rand, trace *Trace) *Machine {
	m := &Machine{
		Rand:      random,
		Trace:     trace,
		System:    system,
		Patience:  defaultPatience,
		scheduler: s,
		armed:     map[Fault]bool{},
		backups:   map[string]*storage{},
		process:   &process{dead: true},
	}
	m.Clock = &Clock{machine: m, wall: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	m.storage = newStorage(m)
	return m
}

// Fail records what went wrong. Only the first failure counts.
func (m *Machine) Fail(err error) {
	if m.failure == nil {
		m.failure = err
		m.Trace.Logf("FAILED: %v", err)
	}
}

// Failure returns what went wrong, or nil.
func (m *Machine) Failure() error { return m.failure }

// Down reports whether the machine needs to be booted.
func (m *Machine) Down() bool { return m.process.dead }

// Crash ends the process at once, with every actor, routine and timer in it.
func (m *Machine) Crash() { m.end(m.process) }

// AfterCrash calls release once the current process has ended, and none of its code is running.
func (m *Machine) AfterCrash(release func()) {
	m.process.releases = append(m.process.releases, release)
}

func (m *Machine) end(p *process) {
	p.dead = true
	m.timers = slices.DeleteFunc(m.timers, func(t timer) bool { return t.process == p })
	ended := func(b *mailbox) bool { return b.process == p }
	for _, b := range m.mailboxes {
		if ended(b) {
			m.System.ProcessRegistry.Remove(b.pid)
		}
	}
	m.mailboxes = slices.DeleteFunc(m.mailboxes, ended)
	m.ready = slices.DeleteFunc(m.ready, ended)
	m.waiters = slices.DeleteFunc(m.waiters, func(w *waiter) bool { return w.process == p })
	m.ended = append(m.ended, p)
	m.unwind()
}

// Boot opens the store in a new process, trying again after each fault that strikes meanwhile.
func (m *Machine) Boot(limits messages.Limits) {
	for m.Down() && m.failure == nil {
		m.process = new(process)
		m.ProcessFaults, m.FullFaults = 0, 0
		m.Trace.Logf("boot")
		err := m.openJournal()
		switch {
		case err == nil && !m.Down():
		case errors.Is(err, messages.ErrCorrupt) && m.storage.repair():
			m.Trace.Count("path: damage refused at open")
			m.Crash()
		case m.ProcessFaults > 0:
			m.Crash()
		default:
			m.Fail(fmt.Errorf("the store does not open: %w", err))
		}
	}
	if m.failure != nil {
		return
	}
	m.ProcessFaults, m.FullFaults = 0, 0
	m.WritesMayFail, m.EntryRefused = false, false
	m.Damaged = len(m.storage.folder.undamaged) > 0
	m.Tuning = m.tuning()
	log := m.log()
	if m.Archive != nil {
		m.tuneArchive(&m.Tuning)
		log = m.Archive.History.noting(log, m.Journal)
	}
	m.Store = actors.Start(m.Journal, actors.Config{
		Epoch:        m.Rand.Uint64(),
		Log:          log,
		Archive:      m.archiveConfig(),
		Tuning:       m.Tuning,
		Limits:       limits,
		Backup:       m.backup,
		Planner:      m.Planner,
		SQL:          m.startSQL(),
		Reads:        m.Reads,
		Checker:      m.Checker,
		QuickChecker: quickcheck.New,
		Runtime:      m.runtime(),
	})
	if m.Network != nil {
		m.Network.serve()
	}
}

func (m *Machine) runtime() actors.Runtime {
	return actors.Runtime{
		System:  m.System,
		Clock:   m.Clock,
		Logger:  m.System.Logger(),
		Mailbox: func(role string) actor.Mailbox { return m.newMailbox(role, true) },
		Reached: m.reached,
	}
}

// openDisk first formats it, if it is blank.
func (m *Machine) openDisk() (disk.Disk, error) {
	d := m.storage.open()
	if !m.storage.blank() {
		return d, nil
	}
	m.first = journal.FirstEntry(timeline.MomentOf(m.Clock.Now()), m.Rand.Uint64())
	return d, d.Update(journal.Format(m.first))
}

func (m *Machine) openJournal() error {
	d, err := m.openDisk()
	if err != nil {
		return err
	}
	m.Journal, err = journal.Open(d, m.Rand.Uint64())
	if err != nil {
		return err
	}
	m.storage.keepDamage()
	return nil
}

// Pick returns one of some values.
func Pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// tuning is mostly tiny, so that a few rows reach the paths that real stores take under load.
func (m *Machine) tuning() actors.Tuning {
	r, t := m.Rand, actors.DefaultTuning()
	t.SealerRest = 0 // nothing else runs while it sleeps
	t.GroupBytes = Pick(r, 1, 200, t.GroupBytes)
	t.GatherYields = Pick(r, 0, 1, 4)
	t.WindowBytes = Pick(r, 300, 2000, 20_000, t.WindowBytes)
	// With a network the window mostly stays as it was, so that a small one lasts for many connections.
	if m.Network != nil && m.Tuning.WindowBytes != 0 && r.IntN(4) > 0 {
		t.WindowBytes = m.Tuning.WindowBytes
	}
	t.PageBytes = Pick(r, 1, 1000, 10_000, t.PageBytes)
	t.RecentKeys = Pick(r, 0, 2, t.RecentKeys)
	t.Lanes = Pick(r, 2, t.Lanes)
	t.ProgressEvery = Pick(r, time.Millisecond, t.ProgressEvery)
	t.ProgressBatch = Pick(r, 1, 3, t.ProgressBatch)
	t.RetryAfter = Pick(r, time.Millisecond, t.RetryAfter)
	t.RetainEvery = Pick(r, 100*time.Millisecond, t.RetainEvery)
	if r.Float64() < m.Files {
		t.SealBytes = Pick[int64](r, 1500, 5000, 20_000, t.SealBytes)
		t.TailBytes = Pick[int64](r, 3000, 20_000, t.TailBytes)
		t.BulkBytes = Pick[int64](r, 100, 100, t.BulkBytes)
		t.SegmentRows = Pick(r, 12, 50, t.SegmentRows)
		t.SegmentBytes = Pick[int64](r, 2000, t.SegmentBytes)
		t.MergeWays = Pick(r, 2, t.MergeWays)
		t.ResidueKeys = Pick(r, 3, t.ResidueKeys)
		t.CheckpointRows = Pick(r, 1, 30, t.CheckpointRows)
		t.PageRows = Pick(r, 3, 10, 0)
		t.GroupRows = Pick(r, 20, 0)
	}
	return t
}

// reached counts a rare path that the store has taken.
func (m *Machine) reached(path string) {
	m.Trace.Count("path: " + path)
	// A fault that made sealing fail goes on failing writes until the sealer's next success.
	if path == "write refused while sealing fails" && m.ProcessFaults > 0 {
		m.countFault()
	}
	if path == "archive failed" {
		m.archiveFailed()
	}
	m.mayPanic()
}
