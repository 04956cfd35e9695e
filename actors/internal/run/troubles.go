package run

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/messages"
)

// Trouble identifies a problem for as long as it lasts, so that it is logged once and not at each retry.
type Trouble struct {
	Kind       messages.ProblemKind
	Generation uint64 // of the relation concerned, or 0
	Part       string // tells apart those of one kind and relation
}

// Reported is a trouble that has not been resolved.
type Reported struct {
	Trouble
	Cause, Cure string
}

type troubles struct {
	count atomic.Int64 // so that resolving takes no lock while all is well
	mu    sync.Mutex
	open  map[Trouble]Reported
}

// Report notes a trouble, and logs it unless it is known already. The cause must not quote a row.
func (e *Env) Report(t Trouble, cause, cure string) {
	all := &e.troubles
	all.mu.Lock()
	_, known := all.open[t]
	all.open[t] = Reported{t, cause, cure}
	all.count.Store(int64(len(all.open)))
	all.mu.Unlock()
	if !known {
		e.LogProblem(t, cause, cure)
	}
}

// Resolve forgets a trouble, which is logged again if it returns.
func (e *Env) Resolve(t Trouble) {
	all := &e.troubles
	if all.count.Load() == 0 {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, t)
	all.count.Store(int64(len(all.open)))
}

// Reported returns what was last reported of a trouble, unless that has been resolved.
func (e *Env) Reported(t Trouble) (_ Reported, open bool) {
	all := &e.troubles
	if all.count.Load() == 0 {
		return Reported{}, false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	reported, open := all.open[t]
	return reported, open
}

// Troubles returns those of a kind that have not been resolved, in order.
func (e *Env) Troubles(kind messages.ProblemKind) []Reported {
	all := &e.troubles
	if all.count.Load() == 0 {
		return nil
	}
	all.mu.Lock()
	open := slices.Collect(maps.Values(all.open))
	all.mu.Unlock()
	open = slices.DeleteFunc(open, func(r Reported) bool { return r.Kind != kind })
	slices.SortFunc(open, func(a, b Reported) int {
		return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Part, b.Part))
	})
	return open
}

var headlines = map[messages.ProblemKind]string{
	messages.ProblemStopped:      "storage failed, and the store has stopped writing",
	messages.ProblemDiskFull:     "the disk is full",
	messages.ProblemSealFailed:   "work on the store's files failed, and will be tried again",
	messages.ProblemDamaged:      "a file is damaged",
	messages.ProblemStalled:      "a view, a transform or a subscription has stalled",
	messages.ProblemParked:       "a change is parked",
	messages.ProblemTimersFailed: "a timer's write was refused",
	messages.ProblemTimersLate:   "timers cannot fire, and will be tried again",

	messages.ProblemArchiveFailing: "work on the archive failed, and will be tried again",
	messages.ProblemArchiveFenced:  "the store is fenced off from its archive, and ships nothing",
}

// ProblemKinds returns them all, in order of name.
func ProblemKinds() []messages.ProblemKind { return slices.Sorted(maps.Keys(headlines)) }

// LogProblem writes a problem's one line. The cause must not quote a row, since no erasure reaches a log.
func (e *Env) LogProblem(t Trouble, cause, cure string) {
	attributes := []slog.Attr{slog.String("problem", string(t.Kind))}
	if r := e.Journal.State().Relation(t.Generation); t.Generation != 0 && r != nil {
		attributes = append(attributes, slog.String("name", r.Name))
	}
	attributes = append(attributes, slog.String("cause", cause), slog.String("cure", cure))
	e.Logger.LogAttrs(context.Background(), slog.LevelError, "leat: "+headlines[t.Kind], attributes...)
}

// WithoutValues returns as much of an error as cannot quote a row: all of a failure of storage, and else its code.
func WithoutValues(err error) string {
	coded := messages.ErrUnavailable.Wrap(err)
	switch coded.Code {
	case messages.ErrUnavailable, messages.ErrOutcomeUnknown, messages.ErrCorrupt, messages.ErrOverloaded:
		return coded.Message
	default:
		return "an error with the code " + string(coded.Code)
	}
}

// The words for the problems of the whole store.
const (
	CureStopped  = "mend the disk and reopen the store; after a failed sync, restart the machine first"
	CauseFull    = "no more than the reserve is free, so new rows are refused"
	CureDiskFull = "make room, or TRIM or DROP something; writes then go on by themselves"
)

var fullDisk = Trouble{Kind: messages.ProblemDiskFull}

// ReportFull notes that a write has found no room.
func (e *Env) ReportFull() { e.Report(fullDisk, CauseFull, CureDiskFull) }

// spaceWatcher is a journal that reports a full disk.
type spaceWatcher struct {
	Journal
	env *Env
}

func (w spaceWatcher) CheckSpace() error {
	if err := w.Journal.CheckSpace(); err != nil {
		w.env.ReportFull()
		return err
	}
	if _, reported := w.env.Reported(fullDisk); !reported {
		return nil
	}
	// A disk that hovers at its reserve is one problem, and not one for each time that it crosses that.
	if space := w.Space(); space.Free > space.Reserve+space.Reserve/8 {
		w.env.Resolve(fullDisk)
	}
	return nil
}
