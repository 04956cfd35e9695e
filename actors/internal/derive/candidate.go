package derive

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// candidate is the result of a view's next query. It is only in memory until it takes the place of the old one, so
// giving it up leaves nothing behind.
type candidate struct {
	all       *Maintainers
	statement plan.Statement // without a state
	entry     *catalog.Entry // has the query's columns
	sources   []uint64

	keepsTrimmed bool // so the plain query, which leaves no groups, cannot stand in for its plan

	driver  *plan.Driver
	rows    *table.Editor
	touched []plan.GroupKey
	covered []catalog.Cover // of each source
}

// close frees its plan. A nil candidate has none.
func (c *candidate) close() {
	if c == nil {
		return
	}
	if driver := c.driver; driver != nil {
		c.driver = nil
		driver.Close()
	}
}

// build works out the whole result in a state: by its plan, and if that fails by the plain query.
func (c *candidate) build(ctx context.Context, state *journal.State) error {
	err := c.buildBy(ctx, state, false)
	if err != nil && !c.keepsTrimmed && c.driver != nil && c.driver.MayNotRecur(err) {
		return c.buildBy(ctx, state, true)
	}
	return err
}

func (c *candidate) buildBy(ctx context.Context, state *journal.State, recompute bool) (err error) {
	c.close()
	statement := c.statement
	statement.State, statement.Recompute = state, recompute
	if c.driver, err = plan.Start(ctx, c.all.config.Planner, statement); err != nil {
		return err
	}
	c.rows, c.touched = table.NewViewRows(c.entry), nil
	for more := true; more; {
		var inserts messages.Commit
		if inserts, more, err = c.driver.Next(ctx); err != nil {
			return err
		}
		if err := c.take(ctx, &inserts); err != nil {
			return err
		}
	}
	c.noteTouched()
	sources := sourcesOf(state, c.sources)
	c.covered = coversOf(sources)
	if c.driver.Feed == nil {
		return nil
	}
	return c.driver.Follow(sources[0], sources[0].Head())
}

func (c *candidate) take(ctx context.Context, step *messages.Commit) error {
	if err := c.rows.Change(step); err != nil {
		return err
	}
	c.rows.Take() // only the rows are wanted, and not how they came about
	return ctx.Err()
}

func (c *candidate) noteTouched() {
	if stateful := c.driver.Stateful(); stateful != nil {
		c.touched = append(c.touched, stateful.Touched()...)
	}
}

// catchUp brings the result to a later state, so that the view does not go back in time when it is swapped.
func (c *candidate) catchUp(ctx context.Context, state *journal.State) error {
	sources := sourcesOf(state, c.sources)
	if slices.Contains(sources, nil) {
		return errOvertaken
	}
	now := coversOf(sources)
	sameVersion := func(a, b catalog.Cover) bool { return a.Version == b.Version }
	switch {
	case slices.Equal(now, c.covered):
		return nil
	case !slices.EqualFunc(now, c.covered, sameVersion):
		return errOvertaken
	case c.driver.Feed == nil, now[0].First != c.covered[0].First, c.covered[0].Last < sources[0].Trimmed.Last:
		return c.build(ctx, state)
	}
	c.all.env.Reach("replacement catches up")
	err := c.replay(ctx, sources[0])
	if err != nil && c.driver.MayNotRecur(err) {
		return c.build(ctx, state)
	}
	c.covered = now
	return err
}

func (c *candidate) replay(ctx context.Context, source *journal.Relation) error {
	for at := (read.Page{Position: c.covered[0].Last}); at.Position < source.Head(); {
		page, err := read.Replay(source, c.driver.Selector, at, source.Head(), c.all.env.Tuning.GroupBytes)
		if err != nil {
			return err
		}
		steps := slices.DeleteFunc(page.Steps, func(step messages.Commit) bool { return step.Rows.Len() == 0 })
		page.Steps = nil
		at = page
		if len(steps) == 0 {
			continue
		}
		effect, err := c.driver.Apply(ctx, changesOf(source, steps)...)
		if err != nil {
			return err
		}
		c.noteTouched()
		if err := c.take(ctx, &effect); err != nil {
			return err
		}
	}
	return nil
}
