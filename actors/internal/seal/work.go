package seal

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// sealer is one life of the actor. It may block, a step at a time.
type sealer struct {
	*Sealer
	self      *run.Ref
	restarted bool
	lanes     [2]lane
	pacer     pacer
	requests  []*request
	erasures  erasures
	cleanups  cleanups
	space     disk.Space // as the present step found it
	woken     bool       // a Wake is in the mailbox
	damage    map[uint64]*compact.Damage

	timed map[uint64]messages.Retain // the retention for which each generation has a timer

}

// Sealing bounds memory, so a job on a tail goes before one on files.
const (
	tailLane = iota
	fileLane
)

// lane does one kind of task, one job at a time.
type lane struct {
	due []uint64 // generations that may have a task of its kind
	job *job
}

// working reports whether the lane has a job that is not with the committer yet.
func (l *lane) working() bool { return l.job != nil && l.job.Op == nil }

// job is a task in progress. It holds the store open, and its state's files.
type job struct {
	commit.Submission
	generation uint64
	state      *journal.State
	work       compact.Job
}

func (a *sealer) Start() {
	if a.restarted {
		a.self.Send(survey{})
	}
}

func (a *sealer) Receive(message any) {
	var changed []uint64
	switch m := message.(type) {
	case run.Wake:
		a.woken = false
	case nudged:
		changed = a.takeNudges()
		for i := range a.lanes {
			a.lanes[i].due = run.With(a.lanes[i].due, changed...)
		}
	case survey:
		a.takeNudges()
		changed = a.env.Journal.State().Generations()
		a.lanes[tailLane].due, a.lanes[fileLane].due = slices.Clone(changed), slices.Clone(changed)
		a.resting.Store(false)
	case mended:
		clear(a.damage)
	case rested:
		a.resting.Store(false)
	case expiry:
		delete(a.timed, m.generation)
		changed = []uint64{m.generation}
	case *request:
		a.accept(m)
	case *purgeRequest:
		changed = a.acceptPurge(m)
	case graceOver:
		a.endGrace(m.wipe)
	case *cleanup:
		a.beginCleanup(m)
	case wiped:
		a.endWipe(m)
	case commit.Settled:
		a.settle(m)
	}
	a.work(changed)
}

func (a *sealer) settle(settled commit.Settled) {
	for i := range a.lanes {
		j := a.lanes[i].job
		if j == nil || !slices.Contains(settled, &j.Submission) {
			continue
		}
		if i == tailLane && j.Err == nil {
			a.failure.Store(nil)
		}
		if j.Err == nil {
			a.env.Resolve(failing(j.generation, laneWork[i]))
		}
		a.end(&a.lanes[i], j.Err)
	}
}

// work takes one step, and comes back if there may be another.
func (a *sealer) work(changed []uint64) {
	if !a.env.Hold() {
		a.halt(run.ErrClosed())
		return
	}
	defer a.env.Release()
	if err := a.files.Collect(a.rest); err != nil {
		a.env.Logger.Warn("leat: cannot remove a file that is no longer needed", "error", err)
	}
	if err := a.env.Journal.Stopped(); err != nil {
		a.halt(err)
		return
	}
	for _, generation := range changed {
		a.retain(generation)
	}
	a.space = a.env.Journal.Space()
	a.planCleanups(changed)
	a.finishErasures(changed)
	more := a.serveRequest()
	for i := 0; i < len(a.lanes) && !a.mustRest(i); i++ {
		l := &a.lanes[i]
		if l.job == nil {
			a.begin(i)
		}
		if l.working() {
			a.step(l)
			more = true
			break
		}
	}
	if more && !a.woken {
		a.woken = true
		a.self.Wake()
	}
}

// mustRest reports whether a lane waits after a failure. A failed merge does not keep full tails from being sealed.
func (a *sealer) mustRest(lane int) bool {
	needed := lane == tailLane && a.failure.Load() == nil && a.tailsFull()
	return a.resting.Load() && !needed
}

// task returns what there is to do in a lane for a relation, which may be nil.
func (a *sealer) task(lane int, r *journal.Relation, through uint64, thorough bool) (compact.Task, bool) {
	switch {
	case r == nil:
	case lane == tailLane:
		if task, due := compact.TailTask(r.Extents(), a.env.Tuning.Sizes, through); due {
			return task, true
		}
		return a.cleanupTask(lane, r)
	default:
		task, due := compact.FileTask(r, a.env.Tuning.Sizes, thorough, a.damageOf(r.Generation()))
		if due && a.hasRoomFor(r, task) {
			return task, true
		}
		return a.cleanupTask(lane, r)
	}
	return compact.Task{}, false
}

// next returns a lane's most pressing task, or no relation if it has none.
func (a *sealer) next(lane int, state *journal.State) (*journal.Relation, compact.Task) {
	if lane == tailLane && state.TailWeight() >= a.env.Tuning.TailBytes {
		a.env.Reach("sealed under pressure")
		r := state.Heaviest()
		task, _ := a.task(lane, r, r.Head(), false)
		return r, task
	}
	if target, ok := a.requested(); ok {
		r := state.Relation(target.generation)
		if task, ok := a.task(lane, r, target.head, true); ok && (lane == tailLane || !a.inTail(target, r)) {
			return r, task
		}
	}
	for l := &a.lanes[lane]; len(l.due) > 0; l.due = l.due[1:] {
		r := state.Relation(l.due[0])
		if task, ok := a.task(lane, r, 0, false); ok {
			l.due = append(l.due[1:], l.due[0]) // so that a busy relation starves no other
			return r, task
		}
	}
	return nil, compact.Task{}
}

func (a *sealer) begin(lane int) {
	state := a.env.Journal.Pin()
	defer state.Unpin()
	r, task := a.next(lane, state)
	if r == nil {
		a.resolveAll(laneWork[lane]) // whatever failed is no longer due
	}
	if r == nil || !a.env.Hold() {
		return
	}
	state.PinAgain()
	sizes := a.env.Tuning.Sizes
	sizes.Rest = a.rest
	a.lanes[lane].job = &job{generation: r.Generation(), state: state, work: compact.Begin(r, task, sizes)}
	switch {
	case task.Kind == compact.Checkpoint:
		a.env.Reach("checkpoint")
	case task.Kind == compact.Index:
		a.env.Reach("segment indexed")
	case task.Kind == compact.Purge:
		a.env.Reach("erasure purged")
	case lane == tailLane:
		a.env.Reach("seal")
	default:
		a.env.Reach("merge or reclaim")
	}
}

func (a *sealer) step(l *lane) {
	j := l.job
	if a.env.Journal.State().Relation(j.generation) == nil {
		a.end(l, catalog.ErrDropped(""))
		return
	}
	a.pacer.worked()
	finished, err := j.work.Step()
	switch {
	case errors.Is(err, messages.ErrCorrupt) && l == &a.lanes[fileLane]:
		a.end(l, err)
		a.confine(j, err)
	case err != nil:
		a.end(l, err)
		a.failed(j.generation, err, l == &a.lanes[tailLane])
	case finished != nil:
		j.Op, j.Owner, j.Urgent = finished, a.self, true
		submit := func() { a.committer.Send(&j.Submission) }
		if a.Before != nil && l == &a.lanes[fileLane] { // writers may be waiting for a seal
			a.Before(finished, submit)
		} else {
			submit()
		}
	}
}

// end lets go of a lane's job, and of its files unless they are listed or may be.
func (a *sealer) end(l *lane, err error) {
	j := l.job
	l.job = nil
	defer a.env.Release()
	defer j.state.Unpin()
	if err != nil && !errors.Is(err, messages.ErrOutcomeUnknown) {
		j.work.Discard()
	}
}

func (a *sealer) endWorkingJobs(cause error) {
	for i := range a.lanes {
		if l := &a.lanes[i]; l.working() {
			a.end(l, cause)
		}
	}
}

// damageOf returns what is known to be damaged in a generation. A request to seal or purge it forgets that.
func (a *sealer) damageOf(generation uint64) *compact.Damage {
	if a.damage[generation] == nil {
		a.damage[generation] = new(compact.Damage)
	}
	return a.damage[generation]
}

// confine leaves alone the damaged file that a job has met. All other work goes on.
func (a *sealer) confine(j *job, err error) {
	r := a.env.Journal.State().Relation(j.generation)
	if r == nil {
		return
	}
	damage := a.damageOf(j.generation)
	damage.Note(j.work, err)
	if cause := damage.BlocksPurge(r.Extents()); cause != nil {
		a.failPurges(j.generation, cause)
	}
}

// failed tries again after a rest.
func (a *sealer) failed(generation uint64, err error, sealing bool) {
	if sealing {
		a.report(generation, laneWork[tailLane], err)
	} else {
		a.report(generation, laneWork[fileLane], err)
	}
	a.failPurges(generation, err)
	if target, ok := a.requested(); ok && target.generation == generation {
		a.answer(err)
	}
	a.endWorkingJobs(err) // one that rested would hold up a close
	if sealing {
		a.failure.Store(messages.ErrUnavailable.Errorf("recent rows fill their memory, and cannot be sealed (%v): "+
			"nothing was written, so send it again once the cause is removed", err))
	}
	a.restAfterFailure()
	a.committer.Wake()
}

func (a *sealer) restAfterFailure() {
	a.resting.Store(true)
	a.env.Clock.AfterFunc(a.env.Tuning.RetryAfter, func() { a.self.Send(rested{}) })
}

func (a *sealer) halt(cause error) {
	a.endWorkingJobs(cause)
	for len(a.requests) > 0 {
		a.answer(cause)
	}
	for _, p := range a.erasures.waiting {
		p.call.Fail(errUnfinished(cause))
	}
	a.erasures.waiting = nil
}

func (a *sealer) Abandon(message any) {
	if r, ok := message.(*request); ok {
		a.requests = append(a.requests, r)
	}
	if p, ok := message.(*purgeRequest); ok {
		a.erasures.waiting = append(a.erasures.waiting, p)
	}
	a.halt(messages.ErrUnavailable.Errorf("the sealer restarted: ask again"))
	for i := range a.lanes { // the journal refuses an op that the next life repeats
		if l := &a.lanes[i]; l.job != nil {
			a.end(l, nil)
		}
	}
}
