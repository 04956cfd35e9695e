package machine

import (
	"context"
	"fmt"
	"time"

	"github.com/leatdb/leat/actors/task"
)

// tasks is the [task.Scheduler] of one process.
type tasks struct {
	machine *Machine
	process *process
}

// Go starts a routine in the current process, with a context under which it can wait.
func (m *Machine) Go(code func(context.Context)) *Routine {
	return tasks{m, m.process}.start(code)
}

// Go starts a routine on the node, as [Machine.Go] does.
func (node *Node) Go(code func(context.Context)) *Routine {
	return tasks{node.machine, node.process}.start(code)
}

func (t tasks) start(code func(context.Context)) *Routine {
	m := t.machine
	if t.process.dead {
		return &Routine{waiter: waiter{process: t.process}}
	}
	ctx := task.With(context.Background(), t)
	r := m.newRoutine(t.process, fmt.Sprint("goroutine ", m.serial+1), nil, func() { code(ctx) })
	m.waiters = append(m.waiters, &r.waiter)
	return r
}

func (t tasks) Go(f func()) { t.start(func(context.Context) { f() }) }

func (t tasks) Until(ready func() bool) { t.machine.pause(ready) }

func (t tasks) When(ready func() bool, f func()) (stop func() bool) {
	m := t.machine
	w := m.newWaiter(t.process, "the end of a context", ready, func() { m.within(t.process, f) })
	if !t.process.dead {
		m.waiters = append(m.waiters, &w)
	}
	return func() bool { return m.unlist(&w) }
}

func (t tasks) Now() time.Time { return t.machine.Clock.Now() }

func (t tasks) After(d time.Duration, f func()) (stop func() bool) {
	pending := true
	stop = func() bool {
		was := pending
		pending = false
		return was
	}
	t.machine.Clock.set(d, timer{process: t.process, fire: func() {
		if stop() {
			t.machine.within(t.process, f)
		}
	}})
	return stop
}
