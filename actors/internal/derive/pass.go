package derive

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// pass is one commit of a maintainer: some whole commits of its source, or all of the goal afresh.
type pass struct {
	own     *journal.Relation
	output  output
	afresh  bool
	at      read.Page
	several bool // it may have more than one commit of the source
	weight  int
	began   time.Time
	traces  []string // the first two distinct traceparents of the commits that a transform's rows came from

	submitted bool
}

// step moves the pass on, and begins or commits one as needed.
func (m *maintainer) step() (err error) {
	p := m.pass
	if p == nil {
		return m.beginPass()
	}
	var more bool
	if p.afresh {
		more, err = m.takeResult()
	} else {
		more, err = m.takeChanges(m.goal.Relation(p.own.Derived.Sources[0]))
	}
	if err != nil || more {
		return err
	}
	return m.commitPass()
}

func (m *maintainer) beginPass() (err error) {
	now := m.env.Journal.Pin()
	defer now.Unpin()
	p := &pass{own: now.Relation(m.generation), began: m.env.Clock.Now()}
	if p.own == nil {
		return catalog.ErrDropped("")
	}
	var source *journal.Relation // nil for a view that reads no relation
	if len(p.own.Derived.Sources) > 0 {
		source = m.goal.Relation(p.own.Derived.Sources[0])
	}
	from, err := m.startOf(p, source)
	if err != nil {
		return err
	}
	p.at.Position = from.Last
	if p.afresh || m.driverAt != from {
		m.closeDriver()
	}
	if m.driver == nil {
		if err := m.startDriver(p, now, source); err != nil {
			return err
		}
	}
	if p.own.Kind == messages.View && p.afresh {
		if columns := p.own.WidenedTo(m.driver.Schema); columns != nil {
			return m.widenView(p, columns)
		}
	}
	if p.own.Kind == messages.View {
		var o *viewOutput
		o, err = m.all.newViewOutput(p.own, now.Relation(p.own.Derived.Target), p.afresh, m.driver.Stateful())
		if err == nil {
			o.erasing, p.output = p.afresh && behindErasure(p.own, m.goal), o
		}
	} else {
		p.output, err = m.all.newTransformOutput(p.own, now, m.driver.Shape)
	}
	if err == nil {
		m.pass = p
	}
	return err
}

// startOf returns where in its source a pass starts, and sets whether it is afresh.
func (m *maintainer) startOf(p *pass, source *journal.Relation) (from catalog.Cover, err error) {
	if source == nil {
		p.afresh = true
		return from, nil
	}
	covered := p.own.Progress().Covered
	from = source.Cover()
	from.Last = source.First() - 1
	if covered != nil {
		from.Last = covered[0].Last
	}
	if p.own.Outlives(source) {
		return goOnFrom(covered[0], source)
	}
	if p.own.Kind == messages.View {
		outdated := covered == nil || covered[0] != from || from.Last < source.Trimmed.Last
		p.afresh = outdated || m.rebuild || p.own.Unchecked() || behindErasure(p.own, m.goal)
	} else if covered == nil && source.HasRows() && source.Kind != messages.AttributeTable {
		// A transform takes in a table's rows as they were at its creation, so that it misses no change since.
		from.Last, err = source.Extents().LastAt(max(p.own.Created(), source.Trimmed.Time))
		p.afresh = from.Last > 0
	}
	return from, err
}

// startDriver plans the query, and unless the pass is afresh brings the plan to where the last one ended.
func (m *maintainer) startDriver(p *pass, now *journal.State, source *journal.Relation) (err error) {
	derivation, planner := p.own.Derived, m.all.config.Planner
	switch {
	case derivation.SQL == "":
		m.driver, err = m.all.planFunction(p.own, source, p.at.Position)
	case planner == nil:
		err = errCannotRun
	default:
		statement := plan.Statement{Text: derivation.SQL, State: m.goal, Bound: p.own.Bound(), Recompute: m.recompute}
		m.driver, err = plan.Start(m.ctx, planner, statement)
	}
	if err != nil {
		return err
	}
	m.driverAt = catalog.Cover{}
	stateful, feed := m.driver.Stateful(), m.driver.Feed
	outlives := p.own.Outlives(source)
	switch {
	case p.own.KeepsTrimmed() && !goesOn(m.driver):
		return errNoLongerGoesOn
	case p.own.Kind == messages.Transform && (feed == nil || !feed.Resumes):
		return messages.ErrSchemaChanged.Errorf("the query is no longer a filter and a projection")
	case feed == nil:
		p.afresh = true
		return nil
	case !feed.Resumes && stateful == nil:
		p.afresh = true
	}
	var groups [][]byte
	if stateful != nil && !p.afresh {
		if groups, err = storedGroups(now.Relation(derivation.Target)); err != nil {
			return err
		}
		p.afresh = len(groups) == 0 && !outlives // a pass that ran the plain query leaves none
	}
	after := p.at.Position
	if p.afresh {
		after = source.Head()
	}
	if err := m.driver.Follow(source, after); err != nil || stateful == nil || p.afresh {
		return err
	}
	m.env.Reach("view restored from its groups")
	return stateful.Restore(groups...)
}

func storedGroups(groups *journal.Relation) ([][]byte, error) {
	current, err := groups.Table().RowsAt(groups.Head())
	if err != nil {
		return nil, err
	}
	_, states := current.Groups()
	return states, nil
}

// takeResult passes on a page of the whole result, and reports whether there is more.
func (m *maintainer) takeResult() (more bool, err error) {
	inserts, more, err := m.driver.Next(m.ctx)
	if err != nil {
		return false, err
	}
	return more, m.pass.output.take(&inserts)
}

// takeChanges passes a page of the source through the plan, and reports whether the pass should go on.
func (m *maintainer) takeChanges(source *journal.Relation) (more bool, err error) {
	p := m.pass
	through, budget := source.Head(), m.env.Tuning.GroupBytes
	if p.at.Position >= through {
		return false, nil
	}
	singly := p.at.Position < m.singlyThrough
	if singly && p.at.Position >= source.Trimmed.Last {
		next, err := source.Extents().CommitOf(p.at.Position + 1)
		if err != nil {
			return false, err
		}
		through = next.Last
	}
	page, err := read.Replay(source, m.driver.Selector, p.at, through, budget)
	if err != nil {
		return false, err
	}
	steps := slices.DeleteFunc(page.Steps, func(step messages.Commit) bool { return step.Rows.Len() == 0 })
	page.Steps = nil
	p.at, p.weight, p.several = page, p.weight+read.Weight(steps), !singly
	if err := m.apply(source, steps); err != nil {
		return false, err
	}
	insideCommit := p.at.Position < p.at.End.Last
	return insideCommit || !singly && p.at.Position < through && p.weight < 4*budget, nil
}

// apply gives a view's plan some steps as one, and a transform's one at a time.
func (m *maintainer) apply(source *journal.Relation, steps []messages.Commit) error {
	changes := changesOf(source, steps)
	atOnce := 1
	if m.pass.own.Kind == messages.View {
		atOnce = max(len(changes), 1)
	}
	for some := range slices.Chunk(changes, atOnce) {
		effect, err := m.driver.Apply(m.ctx, some...)
		if err == nil {
			m.noteTrace(&some[0].Step, &effect)
			err = m.pass.output.take(&effect)
		}
		if err != nil {
			last := some[len(some)-1].Step.Last
			return fmt.Errorf("at the commit of %q that ends at sequence number %d: %w", source.Name, last, err)
		}
	}
	return nil
}

// noteTrace takes a step of the source, and what the plan made of it. An untraced one counts too, as the empty string.
func (m *maintainer) noteTrace(step, effect *messages.Commit) {
	p := m.pass
	if p.own.Kind != messages.Transform || effect.Rows.Len() == 0 || len(p.traces) > 1 {
		return
	}
	if parent := m.env.Traces.At(timeline.MomentOf(step.Time)); !slices.Contains(p.traces, parent) {
		p.traces = append(p.traces, parent)
	}
}

func changesOf(source *journal.Relation, steps []messages.Commit) []plan.Change {
	changes := make([]plan.Change, len(steps))
	for i, step := range steps {
		changes[i] = plan.Change{Step: step, Version: source.VersionOf(step.Seq(0))}
	}
	return changes
}

func coversOf(sources []*journal.Relation) []catalog.Cover {
	covers := make([]catalog.Cover, len(sources))
	for i, source := range sources {
		covers[i] = source.Cover()
	}
	return covers
}

func (m *maintainer) commitPass() error {
	p, before := m.pass, m.pass.own.Progress()
	sources := sourcesOf(m.goal, p.own.Derived.Sources)
	progress := catalog.Progress{
		Round: before.Round + 1, Checked: before.Checked || p.own.Unchecked(), Covered: coversOf(sources),
	}
	if !p.afresh || p.own.Kind == messages.Transform {
		progress.Covered[0].Last = p.at.Position
	}
	if !p.afresh && p.own.KeepsTrimmed() { // it still has the rows from where it was built
		progress.Covered[0].First = before.Covered[0].First
	}
	// A commit has one trace, so one with the rows of several writes has none rather than a wrong one.
	if o, ok := p.output.(*transformOutput); ok && len(p.traces) == 1 {
		o.staged.ContinueTrace(p.traces[0])
	}
	if err := p.output.submit(progress, func(err error) { m.self.Send(committed{p, err}) }); err != nil {
		return err
	}
	p.submitted, m.rebuild, m.recompute = true, false, false
	if m.driver.Feed == nil {
		m.closeDriver()
		m.rest(m.env.Tuning.RestAfter(m.env.Clock.Now().Sub(p.began)))
		return nil
	}
	m.driverAt = progress.Covered[0]
	if m.driverAt.Last == sources[0].Head() {
		m.rest(m.env.Tuning.MaintainEvery)
	}
	return nil
}
