//go:build cgo

package planner

import (
	"cmp"
	"context"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/live"
	"github.com/leatdb/leat/readers/statement"
)

// Request is a live query to plan.
type Request struct {
	Statement plan.Statement
	Query     statement.Live // the statement, parsed
	Memory    int64          // about the most bytes that the plan may keep
}

// planner holds what is known of one live query while its plan is made. The plan must not keep it,
// since that would keep the state in memory.
type planner struct {
	engine  Engine
	session Session
	state   *journal.State
	boundAt timeline.Moment // the query's names and stars mean the columns that relations had at this moment
	written rewrite.Text    // the query as the user wrote it
	outline *rewrite.Outline

	names     []string              // by which it reads relations, within its views too
	views     []uint64              // the plain ones that it reads through
	relations []*journal.Relation   // those that the query reads, in the order that they were met
	columns   []catalog.BoundColumn // of the one relation that the query follows, if its plan has a feed
	result    live.Result
	textTypes []string // for each column of the result, the type within it that DuckDB gives as text, if any
	duckSorts bool     // only DuckDB can put the first result in order
}

// Plan returns the plan of a live query. session must be at the statement's state, and stays the caller's to close.
func Plan(ctx context.Context, engine Engine, session Session, request Request) (plan.Plan, error) {
	s, query := request.Statement, request.Query.Query
	p := &planner{
		engine:  engine,
		session: session,
		state:   s.State,
		boundAt: cmp.Or(s.Bound, s.State.Moment()),
		written: rewrite.Text{SQL: s.Text[query.Start:query.End], Params: s.Params},
	}
	if err := p.outlineQuery(ctx, request); err != nil {
		return nil, err
	}
	if request.Query.Historical {
		if err := checkHistoricalClauses(p.outline); err != nil {
			return nil, err
		}
	}
	if err := p.describeResult(ctx, request); err != nil {
		return nil, err
	}
	if err := p.checkDeterministic(); err != nil {
		return nil, err
	}
	if err := p.checkDropped(ctx); err != nil {
		return nil, err
	}
	return p.choose(ctx, request)
}

// describeResult binds the query, and records what is true of its result under every plan.
func (p *planner) describeResult(ctx context.Context, request Request) error {
	text, err := p.rewritten(ctx, p.written, p.boundWithoutRows())
	if err != nil {
		return err
	}
	described, err := p.describe(ctx, text, p.written.Params)
	if err != nil {
		return err
	}
	p.textTypes = described.textTypes
	p.result = live.Result{
		Schema:      described.schema,
		Memory:      request.Memory,
		Views:       p.views,
		Fingerprint: fingerprint(request.Statement, request.Query, described.arguments),
		Written:     assign.Writer(described.schema, p.outline.Origins(described.schema, p.boundColumns())),
	}
	return p.noteUnstorable(ctx, described)
}

// boundColumns returns the columns that the query sees in each relation that it reads.
func (p *planner) boundColumns() map[string][]messages.Column {
	columns := map[string][]messages.Column{}
	for _, name := range p.names {
		for _, c := range p.referenced(name).columns() {
			columns[name] = append(columns[name], c.Column)
		}
	}
	return columns
}

// checkDeterministic refuses a query whose result could change without a commit.
func (p *planner) checkDeterministic() error {
	var columns []string
	for _, name := range p.names {
		for _, c := range p.referenced(name).columns() {
			columns = append(columns, c.Name)
		}
	}
	return p.outline.Deterministic(columns)
}

// choose returns the cheapest plan that can keep the query's result.
func (p *planner) choose(ctx context.Context, request Request) (plan.Plan, error) {
	p.result.Order, p.result.PartialOrder = p.order()
	p.duckSorts = p.result.PartialOrder && request.Statement.Ordered
	p.mergeViews(ctx)
	name, isOne := p.outline.Relation()
	if !isOne {
		p.result.Key = p.outline.Key(p.result.Schema, nil)
		return p.recomputed(ctx)
	}

	followed := p.referenced(name)
	relation := followed.NamedAt(followed.at) // its columns have the names that the query knows them by
	p.columns = relation.ColumnsAt(followed.at)
	input, err := boundInput(relation, p.columns)
	if err != nil {
		return nil, err
	}
	step := p.outline.Step(input, len(p.columns))
	source := live.Source{Relation: relation, History: request.Query.Historical, Bound: followed.at}
	source.Scope = p.state.Scope()
	isStream := relation.Definition().Kind == messages.Stream
	rowKey := relation.Definition().RowKey()
	if isStream || source.History {
		rowKey = []string{messages.SeqColumn}
	}
	p.result.Key = p.outline.Key(p.result.Schema, rowKey)

	switch {
	case source.History:
		return p.historical(ctx, source, step)
	case request.Statement.Recompute, p.outline.Obstacle() != "":
		return p.recomputed(ctx)
	case !isStream && slices.ContainsFunc(step.Uses(), step.IsSystem): // a feed of current rows has no system columns
		return p.recomputed(ctx)
	case p.outline.Grouped():
		return p.grouped(ctx, source)
	}
	return p.routed(ctx, source, step)
}
