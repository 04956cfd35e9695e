package derive

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// A view's or a transform's query is replaced by its own maintainer, between two passes, in one operation. So nothing
// that was worked out by the old query is stored after it. A view's new result is built first by a reader, while the
// maintainer goes on with the old one.

// replacement is a request that waits for a maintainer.
type replacement struct {
	call       *run.Call
	generation uint64
	as         *op.Derive
	candidate  *candidate // nil for a transform
	queued     bool       // so the candidate is the maintainer's to close
}

// replaceView builds a view's next result, and hands that to its maintainer.
func (all *Maintainers) replaceView(c *run.Call, own *journal.Relation, r *messages.CreateView) error {
	next := &replacement{call: c, generation: own.Generation(), candidate: &candidate{all: all}}
	next.candidate.keepsTrimmed = r.KeepTrimmed
	handOver := func(built messages.Reply) error {
		defer func() {
			if !next.queued {
				next.candidate.close()
			}
		}()
		if err := cmp.Or(c.Ended(), call.Failure(context.Background(), built)); err != nil {
			return err
		}
		return all.handOver(next)
	}
	return all.AfterCut(c, all.ReadBy(r.SQL), func() error {
		builder := all.env.NewInternalCall(call.OnLast(func(built messages.Reply) {
			c.Continue(func() error { return handOver(built) })
		}))
		c.PassEndTo(builder)
		builder.Open(func() error {
			builder.State, c.State = c.State, nil
			return builder.Read(func(ctx context.Context) (run.Output, error) {
				return run.Output{}, next.build(ctx, builder.State, r.SQL)
			})
		})
		return nil
	})
}

// build plans a view's next query, refuses it if it cannot take the place of the old one, and runs it.
func (r *replacement) build(ctx context.Context, state *journal.State, sql string) error {
	c := r.candidate
	own := state.Relation(r.generation)
	if own == nil {
		return errOvertaken
	}
	planned, err := c.all.planQuery(ctx, state.WithoutStalls(), sql)
	if err != nil {
		return err
	}
	if r.as, err = planned.view(own.Name, c.keepsTrimmed); err != nil {
		return err
	}
	if _, err := state.Successor(own, r.as); err != nil {
		return err
	}
	blank, err := state.Blank(r.as.Definition)
	if err != nil {
		return err
	}
	c.entry, c.sources = blank.Entry, planned.Sources
	c.statement = plan.Statement{Text: sql, Bound: r.as.Derivation.Bound}
	return c.build(ctx, state)
}

// replaceTransform lets a transform finish with the rows that its source has, unless it has stalled, and then hands
// its maintainer the next query.
func (all *Maintainers) replaceTransform(c *run.Call, own *journal.Relation, as *op.Derive) error {
	if _, err := all.env.Journal.State().Successor(own, as); err != nil {
		return err
	}
	itself := func(_ *journal.State, r *journal.Relation) bool { return r.Generation() == own.Generation() }
	return all.AfterCut(c, itself, func() error {
		return all.handOver(&replacement{call: c, generation: own.Generation(), as: as})
	})
}

// handOver gives a replacement to the maintainer, which answers its call.
func (all *Maintainers) handOver(next *replacement) error {
	all.mu.Lock()
	if all.env.Journal.State().Relation(next.generation) == nil { // so its maintainer may have looked for the last time
		all.mu.Unlock()
		return errOvertaken
	}
	r := all.started(next.generation)
	r.replacements, next.queued = append(r.replacements, next), true
	all.mu.Unlock()
	r.actor.Wake()
	return nil
}

// nextReplacement takes the first that waits for a maintainer, or returns nil.
func (all *Maintainers) nextReplacement(generation uint64) *replacement {
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.records[generation]
	if r == nil || len(r.replacements) == 0 {
		return nil
	}
	next := r.replacements[0]
	r.replacements[0], r.replacements = nil, r.replacements[1:]
	return next
}

// replace gives up the work in hand, and submits a replacement or refuses it. A refusal is no failure of the old query.
func (m *maintainer) replace(r *replacement) {
	defer r.candidate.close()
	if r.call.Finished() || !m.env.Hold() {
		r.call.Fail(run.ErrClosed())
		return
	}
	defer m.env.Release()
	m.replacing = r
	m.startOver()
	p := &pass{submitted: true}
	err := m.submitReplacement(r, func(result journal.Result, err error) {
		defer m.self.Send(committed{pass: p})
		if err != nil {
			r.call.Fail(err)
			return
		}
		defer m.env.Reach("query replaced")
		described := m.env.Journal.State().Describe(result.Relation)
		r.call.Finish(&messages.Described{ID: r.call.ID, Relation: described})
	})
	m.replacing = nil
	if err == nil {
		m.pass, m.rebuild, m.singlyThrough = p, false, 0
		return
	}
	if m.env.Closing() {
		err = run.ErrClosed()
	}
	r.call.Fail(cmp.Or(r.call.Ended(), err))
}

// submitReplacement has done called with the outcome, unless it fails.
func (m *maintainer) submitReplacement(r *replacement, done func(journal.Result, error)) error {
	now := m.env.Journal.Pin()
	defer now.Unpin()
	own := now.Relation(m.generation)
	if own == nil {
		return errOvertaken
	}
	if err := cmp.Or(r.call.Ended(), m.all.errRowsLost(own, messages.ErrTrimmed)); err != nil {
		return err
	}
	redefine := redefinition(own, r.as)
	if r.candidate == nil {
		if !m.all.config.Committer.Submit(redefine, done) {
			return run.ErrClosed()
		}
		return nil
	}
	// The old query must first take an erasure out of the view's history, and no result can catch up across one.
	if m.all.holdsErased(own, now) || erasedSince(r.candidate.sources, r.candidate.covered, now) {
		return errOvertaken
	}
	if err := m.catchUp(r, now); err != nil {
		return err
	}
	next, err := now.Successor(own, r.as)
	if err != nil {
		return err
	}
	redefine.Progress = catalog.Progress{Round: own.Progress().Round + 1, Covered: r.candidate.covered}
	return m.all.swap(next, r.candidate, redefine, done)
}

// catchUp brings a view's next result to the present. If one of several sources is behind the others there, it stays
// at its own moment.
func (m *maintainer) catchUp(r *replacement, now *journal.State) error {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	r.call.OnWake(func() {
		if r.call.Ended() != nil {
			cancel()
		}
	})
	var err error
	if !m.all.areUneven(r.candidate.sources, now) {
		err = r.candidate.catchUp(ctx, now)
	}
	if m.env.Journal.State().Relation(m.generation) == nil { // which has interrupted it
		return errOvertaken
	}
	return cmp.Or(r.call.Ended(), err)
}

func redefinition(own *journal.Relation, as *op.Derive) *op.Redefine {
	return &op.Redefine{
		Generation: own.Generation(), Definition: as.Definition, Derivation: as.Derivation, Checked: as.Checked,
	}
}

// swap submits the difference between a view's rows and a candidate's, along with the candidate's query.
func (all *Maintainers) swap(
	next journal.Successor, c *candidate, redefine *op.Redefine, done func(journal.Result, error),
) error {
	o, err := all.newViewOutput(next.Own, next.Groups, true, c.driver.Stateful())
	if err != nil {
		return err
	}
	defer o.discard()
	o.result, o.touched = c.rows.Result(), c.touched
	if redefine.Rows, redefine.Groups, err = o.finish(); err != nil {
		return err
	}
	if next.Anew { // its generation is not known yet, so its rows are worked out again when they are first read
		o.edits = nil
	}
	o.send(redefine, done)
	return nil
}

// startOver forgets all that was worked out by the query in use. A cut that was the goal stays first in the queue.
func (m *maintainer) startOver() {
	m.dropPass()
	m.watcher.Changed, m.recompute = true, false
	defer m.giveUpAsked()
	if goal := m.goal; goal != nil {
		m.goal, m.cut = nil, nil
		defer m.env.Release()
		goal.Unpin()
	}
}

// isReplacedSince reports whether a view or a transform has another query than it had at a cut's moment. The new one
// may read relations that the cut has not waited for.
func (c *Cut) isReplacedSince(generation uint64) bool {
	then, state := c.state.Relation(generation), c.all.env.Journal.State()
	if now := state.Relation(generation); now != nil {
		return now.Derived != then.Derived
	}
	successor, _ := state.Lookup(messages.Target{Name: then.Name})
	return then.Kind == messages.View && successor != nil && successor.Kind == messages.View
}
