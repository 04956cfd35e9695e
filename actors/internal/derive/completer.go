package derive

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// Scratch starts a store in memory on a copy of a pinned state, and returns its maintainers. Once stop has been
// called and that store has closed, it calls closed.
type Scratch func(state *journal.State, closed func()) (own *Maintainers, stop func(), err error)

// completer is the actor that answers a follower's cuts, each with a cut of a scratch copy. It has one copy at a time,
// which serves every cut until the follower's state moves on.
type completer struct {
	all  *Maintainers
	self *run.Ref

	state *journal.State // that was copied, or nil; the copy keeps it pinned, and holds the follower open
	own   *Maintainers
	stop  func()
	jobs  []completion
}

// completion is a follower's cut, and the copy's.
type completion struct{ cut, inCopy *Cut }

func (all *Maintainers) spawnCompleter() *run.Ref {
	return all.env.Spawn("completer", func(self *run.Ref, _ bool) run.Behavior {
		return &completer{all: all, self: self}
	})
}

func (*completer) Start() {}

func (a *completer) Receive(any) {
	if a.all.env.Closing() {
		a.giveUp(run.ErrClosed())
		return
	}
	a.jobs = slices.DeleteFunc(a.jobs, completion.finish)
	if a.state != nil && a.state != a.all.env.Journal.State() {
		if len(a.jobs) > 0 {
			return
		}
		a.dropCopy()
	}
	if a.state == nil && a.isAsked() {
		if err := a.makeCopy(); err != nil {
			a.giveUp(err)
		}
	}
	if a.state != nil {
		a.startJobs()
	}
}

func (a *completer) isAsked() bool {
	a.all.mu.Lock()
	defer a.all.mu.Unlock()
	return len(a.all.follower.waiting) > 0
}

func (a *completer) makeCopy() (err error) {
	env := a.all.env
	if !env.Hold() {
		return run.ErrClosed()
	}
	env.Reach("follower works out a view in memory")
	state := env.Journal.Pin()
	release := func() {
		defer env.Release()
		state.Unpin()
	}
	defer func() {
		if a.state == nil {
			release()
		}
	}()
	if a.own, a.stop, err = a.all.config.Scratch(state, release); err == nil {
		a.state = state
	}
	return err
}

func (a *completer) dropCopy() {
	if stop := a.stop; a.state != nil {
		a.state, a.own, a.stop = nil, nil, nil
		stop()
	}
}

// startJobs moves the waiting cuts to the copy's moment, and asks it for their outputs.
func (a *completer) startJobs() {
	first := len(a.jobs)
	a.takeWaiting()
	for _, job := range a.jobs[first:] {
		job.inCopy.Start()
	}
	a.jobs = slices.DeleteFunc(a.jobs, completion.finish) // the copy does not tell of those that are ready at once
}

func (a *completer) takeWaiting() {
	all := a.all
	all.mu.Lock()
	defer all.mu.Unlock()
	all.follower.waiting = slices.DeleteFunc(all.follower.waiting, func(c *Cut) bool {
		if c.state == nil {
			return true
		}
		if c.state.Entries() > a.state.Entries() {
			return false
		}
		a.state.PinAgain()
		c.earlier, c.state = append(c.earlier, c.state), a.state
		behind := all.Behind(c.state, c.wanted)
		isBehind := func(_ *journal.State, r *journal.Relation) bool { return slices.Contains(behind, r.Generation()) }
		a.jobs = append(a.jobs, completion{c, a.own.newCut(isBehind, a.self.Wake)})
		return true
	})
}

// finish answers the follower's cut if the copy's is ready, and reports whether it was.
func (job completion) finish() bool {
	result := job.inCopy.Take()
	if result == nil {
		return false
	}
	defer result.Unpin() // the cut's own pin keeps the files
	c := job.cut
	c.complete(func(stored *journal.Relation) {
		made, err := result.Find(stored.Target())
		if errors.Is(err, errCannotRun) {
			err = messages.ErrStalled.Errorf("%q is behind its sources, and %w", stored.Name, errOnlyAlone)
		}
		if err != nil {
			c.leaveAsStored(stored.Generation(), err)
		} else if made.Head() != stored.Head() || made.Version().Number != stored.Version().Number {
			c.answers.Relations[stored.Generation()] = made
		}
	})
	return true
}

// complete has answer see to each output that is behind, under the lock, and then tells whoever waits for the cut.
func (c *Cut) complete(answer func(stored *journal.Relation)) {
	if c.answerBehind(answer) {
		c.notify()
	}
}

func (c *Cut) answerBehind(answer func(stored *journal.Relation)) (awaited bool) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if c.state == nil || len(c.pending) == 0 {
		return false
	}
	for _, generation := range c.all.Behind(c.state, c.wanted) {
		answer(c.state.Relation(c.state.Relation(generation).Output()))
	}
	c.pending = nil
	return true
}

// giveUp fails every cut, and drops the copy.
func (a *completer) giveUp(cause error) {
	defer a.dropCopy()
	a.all.mu.Lock()
	cuts := a.all.follower.waiting
	a.all.follower.waiting = nil
	a.all.mu.Unlock()
	for _, job := range a.jobs {
		job.inCopy.GiveUp()
		cuts = append(cuts, job.cut)
	}
	a.jobs = nil
	for _, c := range cuts {
		c.complete(func(stored *journal.Relation) { c.leaveAsStored(stored.Generation(), cause) })
	}
}

func (a *completer) Abandon(any) {
	a.giveUp(messages.ErrUnavailable.Errorf("the actor that works out views restarted: try again"))
}
