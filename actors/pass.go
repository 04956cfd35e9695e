package actors

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// follower is a maintainer's plan, and how it reads its source.
type follower struct {
	plan       Plan
	shape      Shape
	at         catalog.Cover // the state of the source that the plan has taken in
	selector   *read.Selector
	projection *read.Projection
	merger     *table.Merger
}

// pass is one commit of a maintainer: some whole commits of its source, or all of the goal afresh.
type pass struct {
	own     *journal.Relation
	output  output
	afresh  bool
	at      read.Page
	several bool // it may have more than one commit of the source
	weight  int
	began   time.Time

	submitted bool
}

// output gathers what a pass makes.
type output interface {
	// take is given changes or, in a pass that is afresh, the whole result.
	take(step *messages.Commit) error
	// submit sends it to the disk with the progress, and has done called with the outcome.
	submit(progress catalog.Progress, done func(error)) error
	discard()
}

func (p *pass) discard() {
	if !p.submitted {
		p.output.discard()
	}
}

// step moves the pass on, and begins or commits one as needed.
func (m *maintainer) step() (err error) {
	if m.pass == nil {
		return m.beginPass()
	}
	p, f := m.pass, m.follower
	var more bool
	if p.afresh {
		var inserts messages.Commit
		if inserts, more, err = f.plan.Next(m.ctx); err == nil {
			err = p.output.take(&inserts)
		}
	} else {
		more, err = m.feed(m.goal.Relation(p.own.Derived.Sources[0]))
	}
	if err != nil || more {
		return err
	}
	progress := catalog.Progress{Round: p.own.Progress().Round + 1, Covered: []catalog.Cover{}}
	progress.Checked = p.own.Progress().Checked || p.own.Unchecked()
	for _, generation := range p.own.Derived.Sources {
		progress.Covered = append(progress.Covered, m.goal.Relation(generation).Cover())
	}
	if !p.afresh || p.own.Kind == messages.Transform {
		progress.Covered[0].Last = p.at.Position
	}
	if err := p.output.submit(progress, func(err error) { m.self.send(committed{p, err}) }); err != nil {
		return err
	}
	p.submitted, m.astray, m.recompute = true, false, false
	if f.shape.Feed == nil {
		m.unplan()
		m.rest(min(max(m.store.Clock.Now().Sub(p.began), m.store.Tuning.RefreshEvery), time.Minute))
	} else if f.at = progress.Covered[0]; f.at.Last == m.goal.Relation(p.own.Derived.Sources[0]).Head() {
		m.rest(m.store.Tuning.MaintainEvery)
	}
	return nil
}

func (m *maintainer) beginPass() error {
	s := m.store
	now := s.journal.Pin()
	defer now.Unpin()
	p := &pass{own: now.Relation(m.generation), began: s.Clock.Now()}
	if p.own == nil {
		return catalog.ErrDropped("")
	}
	var source *journal.Relation
	var from catalog.Cover
	covered, view := p.own.Progress().Covered, p.own.Kind == messages.View
	if len(p.own.Derived.Sources) > 0 {
		source = m.goal.Relation(p.own.Derived.Sources[0])
		from = source.Cover()
		if covered != nil {
			from.Last = covered[0].Last
		} else {
			from.Last = source.First() - 1
		}
	}
	if view {
		p.afresh = source == nil || covered == nil || covered[0] != from || from.Last < source.Trimmed.Last || m.astray
		p.afresh = p.afresh || p.own.Unchecked()
	} else if covered == nil && source.HasRows() && source.Kind != messages.AttributeTable {
		// It takes in the rows as they were at its creation, so that it misses no change since, however late it starts.
		var err error
		if from.Last, err = source.Extents().LastAt(max(p.own.Created(), source.Trimmed.Time)); err != nil {
			return err
		}
		p.afresh = from.Last > 0
	}
	p.at.Position = from.Last

	if f := m.follower; f != nil && (p.afresh || f.at != from) {
		m.unplan()
	}
	if m.follower == nil {
		if err := m.follow(p, now, source); err != nil {
			return err
		}
	}
	var err error
	if view {
		p.output, err = newViewOutput(s, p, now, m.follower.plan)
	} else {
		p.output, err = newTransformOutput(s, p.own, now, m.follower.shape)
	}
	if err == nil {
		m.pass = p
	}
	return err
}

// follow plans the query, and unless the pass is afresh brings the plan to where the last one ended.
func (m *maintainer) follow(p *pass, now *journal.State, source *journal.Relation) error {
	s, derivation := m.store, p.own.Derived
	f := new(follower)
	var err error
	switch {
	case derivation.SQL == "":
		f.plan, err = s.functionPlan(p.own, source, p.at.Position)
	case s.Planner == nil:
		err = errUnattached
	default:
		statement := Statement{Text: derivation.SQL, View: m.goal, Bound: p.own.Bound(), Recompute: m.recompute}
		f.plan, err = s.Planner.Plan(m.ctx, statement)
	}
	if err != nil {
		return err
	}
	m.follower, f.shape = f, f.plan.Shape()
	stateful, keepsGroups := f.plan.(Stateful)
	feed := f.shape.Feed
	switch {
	case p.own.Kind == messages.Transform && (feed == nil || !feed.Resumes):
		return messages.ErrSchemaChanged.Errorf("the query is no longer a filter and a projection")
	case feed == nil:
		p.afresh = true
		return nil
	case !feed.Resumes && !keepsGroups:
		p.afresh = true
	}
	var states [][]byte
	if keepsGroups && !p.afresh {
		if states, err = storedGroups(now.Relation(derivation.Target)); err != nil {
			return err
		}
		p.afresh = len(states) == 0 // a pass that ran the plain query leaves none
	}
	if f.selector, err = read.Select(source.Entry, feed.Selection); err != nil {
		return err
	}
	if f.projection, err = read.Project(source.Entry, feed.Columns); err != nil {
		return err
	}
	after := p.at.Position
	if p.afresh {
		after = source.Head()
	}
	if source.Kind == messages.AttributeTable && !feed.History {
		if f.merger, err = source.Table().Merger(after); err != nil {
			return err
		}
	}
	if !keepsGroups || p.afresh {
		return nil
	}
	s.reached("view restored from its groups")
	return stateful.Restore(states...)
}

func storedGroups(groups *journal.Relation) ([][]byte, error) {
	state, err := groups.Table().RowsAt(groups.Head())
	if err != nil {
		return nil, err
	}
	_, states := state.Groups()
	return states, nil
}

// feed passes a page of the source through the plan, and reports whether the pass should go on.
func (m *maintainer) feed(source *journal.Relation) (more bool, err error) {
	p, f, tuning := m.pass, m.follower, m.store.Tuning
	through, budget := source.Head(), tuning.GroupBytes
	if p.at.Position >= through {
		return false, nil
	}
	careful := p.at.Position < m.careful
	if careful && p.at.Position >= source.Trimmed.Last {
		commit, err := source.Extents().CommitOf(p.at.Position + 1)
		if err != nil {
			return false, err
		}
		through = commit.Last
	}
	page, err := read.Replay(source, f.selector, p.at, through, budget)
	if err != nil {
		return false, err
	}
	p.at = page
	steps := slices.DeleteFunc(p.at.Steps, func(step messages.Commit) bool { return step.Rows.Len() == 0 })
	p.at.Steps, p.weight = nil, p.weight+read.Weight(steps)
	p.several = !careful
	for i := range steps {
		version := source.VersionOf(steps[i].Seq(0))
		if f.merger != nil {
			f.merger.Merge(version, &steps[i])
		}
		if err := f.projection.Step(version, &steps[i]); err != nil {
			return false, err
		}
	}
	// A group then changes once, however often it was touched, and a row that is replaced cannot fail.
	if p.own.Kind == messages.View && len(steps) > 1 {
		steps = []messages.Commit{read.Join(steps)}
	}
	for i := range steps {
		changes, err := f.plan.Apply(m.ctx, &steps[i])
		if err == nil {
			err = p.output.take(&changes)
		}
		if err != nil {
			return false, fmt.Errorf("at the commit of %q that ends at sequence number %d: %w", source.Name, steps[i].Last, err)
		}
	}
	return p.at.Position < p.at.End.Last || !careful && p.at.Position < through && p.weight < 4*budget, nil
}
