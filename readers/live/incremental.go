package live

import (
	"context"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors"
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
	deletes       bool
	budget        budget
	touched       []GroupKey

	first   pager
	form    seedForm
	started bool
	backlog backlog
}

// seedForm is what the rows are from which the groups start.
type seedForm uint8

const (
	feedRows seedForm = iota
	inputRows
	partialRows
)

var _ actors.Plan = (*Incremental)(nil)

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
		input.Columns = []string{Anchor(source.Relation)}
	}
	feed, m, err := source.follow(input)
	if err != nil {
		return nil, err
	}
	p := &Incremental{input: m, budget: result.budget(), deletes: source.Relation.Definition().Kind != messages.Stream}
	if p.groups, err = newGroups(m.schema, grouping.Keys, grouping.Aggregates, p.deletes); err != nil {
		return nil, err
	}
	if p.output, err = grouping.Output.bind(p.groups.schema); err != nil {
		return nil, err
	}
	if len(grouping.Keys) == 0 {
		p.groups.spelledGroup()
	}
	p.shape = result.shape(p.output.schema, source.Relation.Generation())
	p.shape.Feed, p.first.open = feed, source.scan(feed)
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
	p.first.open, p.form = open, inputRows
	if p.Partials() != nil {
		p.form = partialRows
	}
}

// Next implements [actors.Plan].
func (p *Incremental) Next(ctx context.Context) (messages.Commit, bool, error) {
	if !p.started {
		if err := p.start(ctx); err != nil {
			return messages.Commit{}, false, err
		}
		p.started = true
	}
	return p.backlog.page(p.shape.Schema)
}

func (p *Incremental) start(ctx context.Context) error {
	if err := p.first.drain(ctx, func(page *messages.Batch) error { return p.seed(ctx, page) }); err != nil {
		return err
	}
	p.touched = slices.Sorted(maps.Keys(p.groups.byKey))
	rows := make([][]byte, len(p.touched))
	for i, key := range p.touched {
		var err error
		if rows[i], err = p.groups.row(p.groups.byKey[key]); err != nil {
			return err
		}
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
	before []byte
	seq    uint64 // of the change that touched it, or 0 if several did
}

// Apply implements [actors.Plan].
func (p *Incremental) Apply(ctx context.Context, source *messages.Commit) (messages.Commit, error) {
	touches, err := p.absorb(ctx, source)
	if err != nil {
		return messages.Commit{}, err
	}
	p.touched = make([]GroupKey, len(touches))
	rows := make([][]byte, 2*len(touches))
	for i, t := range touches {
		p.touched[i], t.group.touch, rows[2*i] = t.group.key, 0, t.before
		if rows[2*i+1], err = p.groups.row(t.group); err != nil {
			return messages.Commit{}, err
		}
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
		for side, row := range [][]byte{before[i], after[i]} {
			if row == nil {
				continue
			}
			g := p.groups.find(row)
			if g.touch == 0 {
				was, err := p.groups.row(g)
				if err != nil {
					return nil, err
				}
				touches = append(touches, touch{g, was, source.Seq(i)})
				g.touch = len(touches)
			} else if t := &touches[g.touch-1]; t.seq != source.Seq(i) {
				t.seq = 0
			}
			if side == 0 && g.rows == 0 {
				return nil, messages.ErrCorrupt.Errorf("a change removes a row that the live query never saw")
			}
			p.groups.add(g, int64(2*side-1))
		}
	}
	return touches, p.budget.allow(p.groups.bytes)
}

// Touched returns the groups whose state the last commit, or else the first result, may have changed.
func (p *Incremental) Touched() []GroupKey { return p.touched }

// Close implements [actors.Plan].
func (p *Incremental) Close() { p.first.close() }
