package derive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// maintainer is the actor that keeps one view or transform. Its sources' routers tell it
// when they change. It then picks a moment, and commits passes until it covers that. It may
// block, a step at a time.
type maintainer struct {
	all        *Maintainers
	env        *run.Env
	ctx        context.Context // ends when it is dropped, or the store closes
	self       *run.Ref
	generation uint64
	watcher    *deliver.Watcher

	goal     *journal.State // pinned; while it is set, the maintainer holds the store open
	cut      *Cut           // that the goal is for, if any
	asked    *Cut           // one of its own; while it is set, the maintainer holds the store open
	pass     *pass          // being worked out, or being committed
	driver   *plan.Driver   // nil until it is planned, and after any failure
	driverAt catalog.Cover  // the state of the source that the driver has taken in

	query     *catalog.Derivation // that all of those are for
	replacing *replacement        // while it works one out

	singlyThrough uint64 // up to here a pass takes one commit, to find the one that fails
	rebuild       bool   // the view must be built afresh
	recompute     bool   // and by its plain query, as its own plan fails

	woken    bool // a Wake is in the mailbox
	resting  bool // it takes no goal of its own for now
	troubled bool // it has had a passing failure since it last caught up
	held     bool // it takes no step: a stall is on its way to the disk, or it has been dropped
}

// To a maintainer.
type (
	committed struct {
		pass *pass
		err  error
	}
	restOver    struct{ life *maintainer }
	stallStored struct{ life *maintainer }
)

func (m *maintainer) Start() {
	m.watcher.Changed = true
	m.Receive(run.Wake{})
}

func (m *maintainer) Receive(message any) {
	switch message := message.(type) {
	case run.Wake:
		m.woken = false
	case *deliver.Watch:
		m.watcher.Heard(message)
	case restOver:
		m.resting = m.resting && message.life != m
	case functionChanged:
		m.watcher.Changed = true
		if m.pass == nil {
			m.closeDriver()
		}
	case stallStored:
		m.held = m.held && message.life != m
	case committed:
		if message.pass == m.pass {
			if message.err != nil {
				m.fail(message.err)
			}
			m.pass = nil
		}
	}
	if m.committing() || m.held {
		return
	}
	more := m.work()
	if more && !m.woken {
		m.woken = true
		m.self.Wake()
	}
}

func (m *maintainer) committing() bool { return m.pass != nil && m.pass.submitted }

// work takes one step, and reports whether there may be another.
func (m *maintainer) work() bool {
	own, closing := m.env.Journal.State().Relation(m.generation), m.env.Closing()
	if next := m.all.nextReplacement(m.generation); next != nil {
		m.replace(next)
		return !m.committing()
	}
	if own != nil && own.Derived != m.query {
		m.query = own.Derived
		m.startOver()
		m.all.announceStall(m.generation) // its output now depends on its sources, which may be stalled
	}
	if own == nil && !closing {
		m.retire()
		return false
	}
	cause := m.obstacle(own, closing)
	if cause != nil {
		m.halt(cause)
	}
	if !closing && m.mustEmpty(own) {
		m.empty()
		return !m.committing()
	}
	if cause != nil {
		m.all.failCuts(m.generation, m.presentObstacle, false)
		return false
	}
	if m.goal == nil {
		return m.takeGoal()
	}
	if m.pass == nil && m.all.covers(own, m.goal) {
		m.troubled = false
		m.all.setStall(m.generation, "")
		m.env.Resolve(retrying(m.generation))
		m.leaveGoal(nil)
		return true
	}
	if err := m.step(); err != nil {
		m.fail(err)
	}
	return !m.committing()
}

// obstacle returns why it can do no work, or nil.
func (m *maintainer) obstacle(own *journal.Relation, closing bool) error {
	if closing {
		return run.ErrClosed()
	}
	if reason := own.Progress().Stalled; reason != "" {
		m.rebuild = true // the failing commit would fail again, though its rows may be gone by then
		return m.all.errStalled(own, reason)
	}
	stopped := m.env.Journal.Stopped()
	if stopped != nil && !m.env.Journal.State().CoveredBy(own) { // it stays behind until the store is reopened
		m.all.setStall(m.generation, deliver.StallReason(stopped))
	}
	return stopped
}

// presentObstacle is obstacle in the latest state, in which it may have been resumed. It is then woken.
func (m *maintainer) presentObstacle() error {
	own, closing := m.env.Journal.State().Relation(m.generation), m.env.Closing()
	if own == nil && !closing {
		return catalog.ErrDropped("")
	}
	return m.obstacle(own, closing)
}

// retire ends the maintainer of what has been dropped.
func (m *maintainer) retire() {
	m.halt(catalog.ErrDropped(""))
	m.watcher.Stop()
	m.env.Resolve(retrying(m.generation))
	m.all.announceStall(m.generation)
	m.all.failCuts(m.generation, func() error { return catalog.ErrDropped("") }, true)
	m.held = true
	m.self.Stop()
}

// takeGoal takes the next one, and reports whether there was any.
func (m *maintainer) takeGoal() bool {
	if m.asked != nil {
		m.takeAsked()
	}
	goal, c, err := m.all.nextGoal(m.generation, m.watcher.Changed && !m.resting && m.asked == nil)
	switch {
	case err != nil:
		c.answer(m.generation, err)
	case goal == nil:
		return false
	case c == nil && m.all.hasUnevenSources(m.generation, goal):
		goal.Unpin()
		m.askForCut()
	case !m.env.Hold():
		goal.Unpin()
	default:
		m.goal, m.cut = goal, c
	}
	return true
}

// leaveGoal lets go of the goal, which is covered unless there is a failure.
func (m *maintainer) leaveGoal(failure error) {
	goal, c := m.goal, m.cut
	if goal == nil {
		return
	}
	m.goal, m.cut = nil, nil
	defer m.env.Release()
	defer goal.Unpin()
	if c != nil {
		c.answer(m.generation, failure)
	}
	if own := goal.Relation(m.generation); failure == nil && own != nil {
		m.watcher.Watch(sourcesOf(goal, own.Derived.Sources), nil)
	}
}

func (m *maintainer) closeDriver() {
	if driver := m.driver; driver != nil {
		m.driver = nil
		driver.Close()
	}
}

// dropPass forgets the pass, and the plan that has taken in part of it.
func (m *maintainer) dropPass() {
	if p := m.pass; p != nil {
		m.pass = nil
		if !p.submitted {
			p.output.discard()
		}
	}
	m.closeDriver()
}

// halt gives up the work in hand.
func (m *maintainer) halt(cause error) {
	early := errors.Is(cause, errCannotRun) && m.all.expectsFunction(m.generation)
	if errors.Is(cause, messages.ErrStalled) && !early {
		m.all.setStall(m.generation, deliver.StallReason(cause))
	}
	m.dropPass()
	m.watcher.Changed, m.recompute = true, false
	defer m.giveUpAsked()
	m.leaveGoal(cause)
}

// fail rests after an error that may pass. After any other it tries what else it can, and at last stalls.
func (m *maintainer) fail(err error) {
	own, p := m.env.Journal.State().Relation(m.generation), m.pass
	diverged := errors.Is(err, table.ErrMissingRow) && !m.rebuild
	switch {
	case own == nil:
		m.halt(catalog.ErrDropped(""))
	case errors.Is(err, errCannotRun):
		m.halt(messages.ErrStalled.Errorf("the %s %q is behind, and %w", own.Kind, own.Name, err))
		m.watcher.Changed = false
	case m.mayPass(err):
		m.retryLater(own, err)
	case p != nil && (p.several || diverged):
		m.env.Reach("maintainer goes back over a pass")
		m.singlyThrough, m.rebuild = p.at.End.Last, m.rebuild || diverged
		m.dropPass()
	case p != nil && !p.submitted && own.Kind == messages.View && !own.KeepsTrimmed() && !m.recompute &&
		m.driver.MayNotRecur(err):
		// It is built afresh: first by its plan, and if that fails too by the plain query.
		m.env.Reach("view starts over after a failure")
		m.rebuild, m.recompute = true, p.afresh
		m.dropPass()
	default:
		m.stall(own, err.Error())
	}
}

// mayPass reports whether trying again may mend a failure. A cluster's node fetches a damaged file again by itself,
// and a stall that was stored for that would outlast the damage, on every node.
func (m *maintainer) mayPass(err error) bool {
	if _, ofFunction := errors.AsType[functionError](err); ofFunction {
		return false
	}
	if inCluster := m.all.config.Leader != nil; inCluster && errors.Is(err, messages.ErrCorrupt) {
		return true
	}
	passing := []error{
		messages.ErrUnavailable, messages.ErrOutcomeUnknown, messages.ErrClosed, messages.ErrDropped, context.Canceled,
	}
	return slices.ContainsFunc(passing, func(kind error) bool { return errors.Is(err, kind) })
}

func (m *maintainer) retryLater(own *journal.Relation, err error) {
	cause := messages.ErrUnavailable.Errorf(
		"the %s %q could not be brought up to date: %s", own.Kind, own.Name, err.Error())
	if m.troubled && !m.env.Closing() { // one failure is not worth telling its followers of
		m.env.Report(retrying(m.generation), run.WithoutValues(err), "remove the cause; it then goes on by itself")
		m.all.setStall(m.generation, deliver.StallReason(cause))
	}
	m.troubled = true
	m.halt(cause)
	m.rest(m.env.Tuning.RetryAfter)
}

func (m *maintainer) stall(own *journal.Relation, reason string) {
	m.env.Reach("maintainer stalls")
	m.env.Resolve(retrying(m.generation))
	stored := func(result journal.Result, err error) {
		defer m.self.Send(stallStored{m})
		if err == nil {
			m.all.LogStall(m.env.Journal.State(), result.Relation)
		}
	}
	// It is submitted before any reader is told, as that one may then close the store.
	m.held = m.all.config.Committer.Submit(&op.Stall{Generation: m.generation, Reason: reason}, stored)
	m.halt(m.all.errStalled(own, reason))
}

func (m *maintainer) rest(d time.Duration) {
	if !m.resting {
		m.resting = true
		m.env.Clock.AfterFunc(d, func() { m.self.Send(restOver{m}) })
	}
}

func (m *maintainer) Abandon(any) {
	if m.replacing != nil {
		defer m.replacing.call.Fail(messages.ErrOutcomeUnknown.Errorf(
			"the actor of a view or a transform restarted, and its query may or may not be replaced"))
	}
	m.halt(messages.ErrUnavailable.Errorf("the actor of a view or a transform restarted: try again"))
	m.watcher.Stop()
}
