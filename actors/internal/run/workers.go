package run

import (
	"runtime"
	"sync/atomic"
)

// workers runs mailboxes on goroutines that it keeps a few of. Proto.Actor starts a new one each
// time that an actor wakes, whose stack must then grow again.
type workers struct {
	work    chan func() // nil ends a goroutine
	idle    atomic.Int32
	stopped atomic.Bool
}

const (
	keptWorkers = 64
	// throughput is how many messages an actor handles before it yields, as with Proto.Actor's default.
	throughput = 300
)

func (*workers) Throughput() int { return throughput }

func (w *workers) Schedule(run func()) {
	select {
	case w.work <- run:
	default:
		go w.serve(run)
	}
}

func (w *workers) serve(run func()) {
	for run != nil {
		run()
		run = nil
		if w.idle.Add(1) <= keptWorkers && !w.stopped.Load() {
			run = <-w.work
		}
		w.idle.Add(-1)
	}
}

// stop ends the goroutines that are kept. Mailboxes still run after it.
func (w *workers) stop() {
	w.stopped.Store(true)
	for w.idle.Load() > 0 {
		select {
		case w.work <- nil:
		default:
			runtime.Gosched()
		}
	}
}
