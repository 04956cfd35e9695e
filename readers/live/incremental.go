package live

import (
	"context"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
)

// Grouping is a GROUP BY.
type Grouping struct {
	// Input makes the rows that are grouped. Its Columns default to those that Keys and Aggregates name.
	Input      Projection
	Keys       []string // with none, there is always one group
	Aggregates []Aggregate
	// Output makes the result from a row for each group, of its keys and then its aggregates.
	Output Projection
}

// Incremental is the plan of a GROUP BY. A commit costs it only the groups that it touches.
type Incremental struct {
	followsFeed
	input, output *mapping
	groups        *groups
	deletes       bool // the source can lose rows
	budget        budget
	touched       []GroupKey

	first   pager
	form    seedForm
	started bool
	backlog backlog
}

// seedForm says what kind of rows the groups start from.
type seedForm uint8

const (
	feedRows    seedForm = iota // those of the source, to which Input has yet to be applied
	inputRows                   // those that Input makes
	partialRows                 // one for each group, with its keys and [Incremental.Partials]
)

var _ plan.Plan = (*Incremental)(nil)

// NewIncremental returns the plan of a grouping. Its groups start from a scan. An aggregate
// of a type that it cannot keep is [messages.ErrUnsupported].
func NewIncremental(source Source, grouping Grouping, result Result) (*Incremental, error) {
	input := grouping.Input
	if input.Columns == nil {
		input.Columns = slices.Clone(grouping.Keys)
		for _, a := range grouping.Aggregates {
			if a.Column != "" {
				input.Columns = append(input.Columns, a.Column)
			}
		}
	}
	if len(input.Columns) == 0 {
		input.Columns = []string{PermanentColumn(source.Relation)}
	}
	feed, m, err := source.follow(input)
	if err != nil {
		return nil, err
	}
	deletes := source.Relation.Definition().Kind != messages.Stream
	p := &Incremental{input: m, budget: result.budget(), deletes: deletes}
	p.groups, err = newGroups(m.schema, grouping.Keys, grouping.Aggregates, deletes)
	if err != nil {
		return nil, err
	}
	p.output, err = grouping.Output.bind(p.groups.schema)
	if err != nil {
		return nil, err
	}
	if len(grouping.Keys) == 0 {
		p.groups.currentGroup() // makes the one group, which exists even with no rows
	}
	p.shape = result.shape(p.output.schema, source.Relation.Generation())
	p.shape.Feed = feed
	p.first.open = source.scan(feed)
	return p, nil
}

// Schema returns the columns that Output reads, given those that Input makes.
func (g Grouping) Schema(input *messages.Schema) (*messages.Schema, error) {
	state, err := newGroups(input, g.Keys, g.Aggregates, false)
	if err != nil {
		return nil, err
	}
	return state.schema, nil
}

// Partials returns the aggregates from which the groups can start, or nil if they need every row.
func (p *Incremental) Partials() []Aggregate { return p.groups.partials(p.deletes) }

// StartFrom starts the groups from rows of their keys and [Incremental.Partials] or, if
// there are none of those, from the rows that Input would make.
func (p *Incremental) StartFrom(open Opener) {
	p.first.open = open
	p.form = inputRows
	if p.Partials() != nil {
		p.form = partialRows
	}
}

// Next implements [plan.Plan].
func (p *Incremental) Next(ctx context.Context) (messages.Commit, bool, error) {
	if !p.started {
		if err := p.start(ctx); err != nil {
			return messages.Commit{}, false, err
		}
		p.started = true
	}
	return p.backlog.page(p.shape.Schema)
}

// start builds the groups, and puts the first result in the backlog.
func (p *Incremental) start(ctx context.Context) error {
	if err := p.first.drain(ctx, func(page *messages.Batch) error { return p.seed(ctx, page) }); err != nil {
		return err
	}
	p.touched = slices.Sorted(maps.Keys(p.groups.byKey))
	rows := make([][]byte, len(p.touched))
	for i, key := range p.touched {
		row, err := p.groups.row(p.groups.byKey[key])
		if err != nil {
			return err
		}
		rows[i] = row
	}
	if err := p.output.apply(ctx, rows); err != nil {
		return err
	}
	for _, row := range rows {
		if row != nil {
			p.backlog = append(p.backlog, entry{row: row})
		}
	}
	p.backlog.sort(p.shape)
	return nil
}

// seed counts a page of the first rows into their groups.
func (p *Incremental) seed(ctx context.Context, page *messages.Batch) error {
	defer clear(p.groups.cells)
	rows := rowsOf(page)
	if p.form == feedRows {
		if err := p.input.apply(ctx, rows); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if p.form == partialRows {
			p.groups.merge(row)
		} else if row != nil {
			p.groups.add(p.groups.find(row), 1)
		}
	}
	return p.budget.allow(p.groups.bytes)
}

// touch is a group that a commit changes.
type touch struct {
	group  *group
	before []byte // its row before the commit
	seq    uint64 // of the change that touched it, or 0 if several did
}

// Apply implements [plan.Plan].
func (p *Incremental) Apply(ctx context.Context, source *messages.Commit) (messages.Commit, error) {
	touches, err := p.absorb(ctx, source)
	if err != nil {
		return messages.Commit{}, err
	}
	p.touched = make([]GroupKey, len(touches))
	rows := make([][]byte, 2*len(touches)) // each group's row before the commit, and then its row after
	for i, t := range touches {
		p.touched[i] = t.group.key
		t.group.touch = 0
		after, err := p.groups.row(t.group)
		if err != nil {
			return messages.Commit{}, err
		}
		rows[2*i], rows[2*i+1] = t.before, after
		if !p.groups.exists(t.group) {
			p.groups.forget(t.group)
		}
	}
	if err := p.output.apply(ctx, rows); err != nil {
		return messages.Commit{}, err
	}
	var c changes
	for i, t := range touches {
		c.add(rows[2*i], rows[2*i+1], t.seq)
	}
	return c.commit(p.shape.Schema)
}

// absorb counts a commit's rows in and out of their groups.
func (p *Incremental) absorb(ctx context.Context, source *messages.Commit) ([]touch, error) {
	defer clear(p.groups.cells)
	before, after, err := p.input.applyTo(ctx, source)
	if err != nil {
		return nil, err
	}
	var touches []touch
	for i := range before {
		if slices.Equal(before[i], after[i]) {
			continue
		}
		if before[i] != nil {
			g := p.groups.find(before[i])
			touches, err = p.noteTouch(touches, g, source.Seq(i))
			if err != nil {
				return nil, err
			}
			if g.rows == 0 {
				return nil, messages.ErrCorrupt.Errorf("a change removes a row that the live query never saw")
			}
			p.groups.add(g, -1)
		}
		if after[i] != nil {
			g := p.groups.find(after[i])
			touches, err = p.noteTouch(touches, g, source.Seq(i))
			if err != nil {
				return nil, err
			}
			p.groups.add(g, 1)
		}
	}
	return touches, p.budget.allow(p.groups.bytes)
}

// noteTouch records that the change with a sequence number is about to alter a group.
func (p *Incremental) noteTouch(touches []touch, g *group, seq uint64) ([]touch, error) {
	if g.touch != 0 {
		if t := &touches[g.touch-1]; t.seq != seq {
			t.seq = 0
		}
		return touches, nil
	}
	before, err := p.groups.row(g)
	if err != nil {
		return nil, err
	}
	g.touch = len(touches) + 1
	return append(touches, touch{g, before, seq}), nil
}

// Touched returns the groups whose state the last commit, or else the first result, may have changed.
func (p *Incremental) Touched() []GroupKey { return p.touched }

// Close implements [plan.Plan].
func (p *Incremental) Close() { p.first.close() }
