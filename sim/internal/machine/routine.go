package machine

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

// Routine is a goroutine that runs only when the scheduler says, and only while all others wait for it.
//
// The two hand over through channels. With iter.Pull, nobody would be left to notice a routine that
// blocks on something real, and runtime.Goexit would end the scheduler too.
type Routine struct {
	waiter
	actor  *mailbox // set if the routine is one step of an actor, and else it runs users' code
	resume chan struct{}
	paused chan struct{} // it has begun to wait, or has ended
	header []byte        // how a dump of stacks begins this goroutine's

	ended   bool
	trouble error // why it ended, if not by a return or a crash
}

// waiter is something other than a mailbox that takes a step once it is ready.
type waiter struct {
	process *process
	name    string
	serial  uint64
	weight  int
	ready   func() bool // nil once it has reported true
	step    func()
}

// defaultPatience is the real time for which users' code may run without waiting.
const defaultPatience = 10 * time.Second

func (m *Machine) newWaiter(p *process, name string, ready func() bool, step func()) waiter {
	m.serial++
	return waiter{process: p, name: name, serial: m.serial, ready: ready, step: step}
}

func (w *waiter) runnable() bool {
	if w.ready != nil && w.ready() {
		w.ready = nil
	}
	return w.ready == nil && !w.process.paused
}

// unlist takes a waiter from the scheduler, and reports whether that had it.
func (m *Machine) unlist(w *waiter) bool {
	i := slices.Index(m.waiters, w)
	if i >= 0 {
		m.waiters = slices.Delete(m.waiters, i, i+1)
	}
	return i >= 0
}

// newRoutine returns one that has yet to take its first step.
func (m *Machine) newRoutine(p *process, name string, of *mailbox, code func()) *Routine {
	r := &Routine{actor: of, resume: make(chan struct{}), paused: make(chan struct{}, 1)}
	r.waiter = m.newWaiter(p, name, nil, func() { m.resume(r) })
	p.routines = append(p.routines, r)
	go r.run(code)
	<-r.paused
	return r
}

func (r *Routine) run(code func()) {
	returned := false
	defer func() {
		if cause := recover(); cause != nil {
			r.trouble = fmt.Errorf("%s panicked: %v\n%s", r.name, cause, debug.Stack())
		} else if !returned && !r.process.dead {
			r.trouble = fmt.Errorf("%s ended its goroutine, as a test's Fatal does: return an error", r.name)
		}
		r.ended = true
		r.paused <- struct{}{}
	}()
	if r.actor == nil {
		stack := make([]byte, 32)
		r.header = bytes.SplitAfter(stack[:runtime.Stack(stack, false)], []byte("["))[0]
	}
	r.awaitTurn()
	code()
	returned = true
}

func (r *Routine) awaitTurn() {
	r.paused <- struct{}{}
	<-r.resume
	if r.process.dead {
		runtime.Goexit()
	}
}

// Ended reports whether it has returned, or its process has ended.
func (r *Routine) Ended() bool { return r.process.dead || !slices.Contains(r.process.routines, r) }

// Stack returns where a routine of users' code is.
func (r *Routine) Stack() string {
	dump := make([]byte, 8<<20)
	for stack := range bytes.SplitSeq(dump[:runtime.Stack(dump, true)], []byte("\n\n")) {
		if r.header != nil && bytes.HasPrefix(stack, r.header) {
			return string(stack)
		}
	}
	return ""
}

// resume runs a routine until it waits or ends.
func (m *Machine) resume(r *Routine) {
	outer, outerActor := m.active, m.running
	m.active, m.running = r, r.actor
	r.resume <- struct{}{}
	paused := m.awaitPause(r)
	m.active, m.running = outer, outerActor
	switch {
	case !paused:
		m.Fail(fmt.Errorf("%s has not let others run for %v of real time. It may wait only through a store or "+
			"package task, with the context that it was given or one made from that. It is at:\n%s",
			r.name, m.Patience, r.Stack()))
	case !r.ended:
		return
	case r.trouble != nil:
		m.Fail(r.trouble)
	}
	r.process.routines = slices.DeleteFunc(r.process.routines, func(other *Routine) bool { return other == r })
}

// awaitPause reports false if the routine seems to be blocked on something real.
func (m *Machine) awaitPause(r *Routine) bool {
	if r.actor != nil { // SQL may take any time
		<-r.paused
		return true
	}
	limit := time.NewTimer(m.Patience)
	defer limit.Stop()
	select {
	case <-r.paused:
		return true
	case <-limit.C:
		return false
	}
}

// pause is called by the routine that is running, and returns in its first step after ready has reported true.
func (m *Machine) pause(ready func() bool) {
	if isForeignGoroutine() || m.active == nil {
		panic("sim: a call that blocks was made by an actor, the scenario or a goroutine of the real runtime: " +
			"make it in World.Go, World.Do or task.Go")
	}
	r := m.active
	if r.process.dead {
		runtime.Goexit()
	}
	r.ready = ready
	m.waiters = append(m.waiters, &r.waiter)
	r.awaitTurn()
}

// isForeignGoroutine reports whether the caller's goroutine is neither a routine nor one of iter.Pull, which only runs
// in place of another. Without this check, a go statement in a program would only make its seeds unrepeatable.
func isForeignGoroutine() bool {
	var callers [128]uintptr
	n := runtime.Callers(0, callers[:])
	if n == len(callers) { // the stack is too deep to tell
		return false
	}
	const outermost = 3
	return !slices.ContainsFunc(callers[n-outermost:n], func(pc uintptr) bool {
		name := runtime.FuncForPC(pc - 1).Name()
		return strings.HasSuffix(name, "machine.(*Routine).run") || strings.HasPrefix(name, "iter.Pull")
	})
}

// InRoutine reports whether the caller is one.
func (m *Machine) InRoutine() bool { return m.active != nil }

// unwind ends the routines of the processes that have ended, and frees what those held. It does
// nothing in the middle of a step, when some of them may be running.
func (m *Machine) unwind() {
	for m.depth == 0 && len(m.ended) > 0 {
		p := m.ended[0]
		m.ended = m.ended[1:]
		for len(p.routines) > 0 {
			m.resume(p.routines[0])
		}
		for _, release := range p.releases {
			release()
		}
		p.releases = nil
	}
}
