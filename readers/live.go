//go:build cgo

package readers

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/live"
	"github.com/leatdb/leat/readers/statement"
)

var _ actors.Planner = (*engine)(nil)

var errLiveQuery = messages.ErrInvalid.Errorf("a STREAM statement has no last row: follow it with Live, or leave STREAM out for its result now")

// Plan takes a plain query as if STREAM came before it.
func (e *engine) Plan(ctx context.Context, s actors.Statement) (actors.Plan, error) {
	parsed, err := statement.Parse(s.Text)
	if err != nil {
		return nil, err
	}
	switch parsed := parsed.(type) {
	case statement.Query:
		return e.plan(ctx, s, statement.Live{Query: parsed})
	case statement.Live:
		return e.plan(ctx, s, parsed)
	}
	return nil, messages.ErrInvalid.Errorf("only a query can be followed: write STREAM SELECT …")
}

// planner makes one live query's plan. The plan keeps nothing of it but the engine.
type planner struct {
	*session
	engine    *engine
	outline   *rewrite.Outline
	written   rewrite.Text
	relations []*journal.Relation // that the query reads, in the order that they were met
	result    live.Result
	bound     timeline.Moment       // whose columns the query's names mean
	columns   []catalog.BoundColumn // of the one relation that it follows, if it has a feed
	textTypes []string              // for each column of the result, the type in it that comes as text, if any
	recompute bool
}

func (e *engine) plan(ctx context.Context, s actors.Statement, query statement.Live) (plan actors.Plan, err error) {
	defer func() { err = restate(s, err) }()
	p := &planner{engine: e, recompute: s.Recompute}
	p.written = rewrite.Text{SQL: s.Text[query.Query.Start:query.Query.End], Params: s.Params}
	p.bound = cmp.Or(s.Bound, s.View.Moment())
	if p.session, err = e.connect(s); err != nil {
		return nil, err
	}
	defer p.close()
	functions, err := p.functions(ctx)
	if err != nil {
		return nil, err
	}
	if p.outline, err = rewrite.NewOutline(ctx, p.session, functions, s.Text, query.Query.Span, s.Params); err != nil {
		return nil, err
	}
	if query.Historical {
		if err := historicalClauses(p.outline); err != nil {
			return nil, err
		}
	}
	bound, err := p.bind(ctx, p.written)
	if err != nil {
		return nil, err
	}
	p.result = live.Result{Schema: bound.schema, Memory: e.options.Memory}
	p.result.Fingerprint = fingerprint(s, query, bound.arguments)
	if err := p.noteTypes(ctx, bound); err != nil {
		return nil, err
	}
	p.result.Written = assign.Writer(p.result.Schema, p.outline.Origins(p.result.Schema))
	var columns []string
	for _, relation := range p.relations {
		for _, c := range relation.ColumnsAt(p.bound) {
			columns = append(columns, c.Name)
		}
	}
	if err := p.outline.Deterministic(columns); err != nil {
		return nil, err
	}
	if err := p.checkDropped(ctx); err != nil {
		return nil, err
	}
	return p.choose(ctx, query.Historical)
}

// choose returns the cheapest plan that can keep the query.
func (p *planner) choose(ctx context.Context, historical bool) (actors.Plan, error) {
	if _, one := p.outline.Relation(); !one {
		p.result.Key, p.result.Order = p.outline.Key(p.result.Schema, nil), p.order()
		return p.recomputed(ctx)
	}
	relation := p.relations[slices.IndexFunc(p.relations, p.isSource)]
	definition := relation.Definition()
	p.columns = relation.ColumnsAt(p.bound)
	input, err := boundInput(relation, p.columns)
	if err != nil {
		return nil, err
	}
	step := p.outline.Step(input, len(p.columns))
	rowKey := definition.RowKey()
	if definition.Kind == messages.Stream || historical {
		rowKey = []string{messages.SeqColumn}
	}
	p.result.Key, p.result.Order = p.outline.Key(p.result.Schema, rowKey), p.order()
	source := live.Source{Relation: relation, History: historical}
	switch {
	case historical:
		return p.historical(ctx, source, step)
	case p.recompute:
		return p.recomputed(ctx)
	case p.outline.Obstacle() != "", definition.Kind != messages.Stream && slices.ContainsFunc(step.Uses(), step.IsSystem):
		return p.recomputed(ctx)
	case p.outline.Grouped():
		return p.grouped(ctx, source)
	}
	return p.routed(ctx, source, step)
}

func (p *planner) isSource(relation *journal.Relation) bool {
	name, _ := p.outline.Relation()
	return messages.FoldName(name) == messages.FoldName(relation.Definition().Name)
}

// bind returns a query's columns, or what is wrong with it. It reads no rows, unless the
// columns may depend on them.
func (p *planner) bind(ctx context.Context, query rewrite.Text) (description, error) {
	text, err := p.rewritten(ctx, query, boundSources(p.state, p.bound, p.blank))
	if err != nil {
		return description{}, err
	}
	return p.describe(ctx, text, query.Params)
}

func (p *planner) rewritten(ctx context.Context, query rewrite.Text, resolve rewrite.Resolver) (string, error) {
	q, err := rewrite.New(ctx, p.session, resolve, query.SQL, statement.Span{End: len(query.SQL)}, query.Params)
	if err != nil {
		return "", err
	}
	return q.SQL(ctx)
}

// description is a rewritten query, and what its [duck.Rows] say of it.
type description struct {
	text      string
	params    []any
	schema    *messages.Schema
	recast    bool
	textTypes []string
	arguments []duck.Typed
}

// describe starts a rewritten query for the sake of its columns.
func (p *planner) describe(ctx context.Context, text string, params []any) (description, error) {
	rows, err := p.Query(ctx, text, params)
	if err != nil {
		return description{}, err
	}
	defer rows.Close()
	_, _ = rows.Next() // reaching the end keeps the connection fit to use again; the plan will meet any error
	return description{text, params, rows.Schema(), rows.Recast(), rows.TextTypes(), rows.Arguments()}, nil
}

// blank notes a relation that the query reads, and gives its columns with no rows.
func (p *planner) blank(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	if reference.At != nil {
		return rewrite.Source{}, messages.ErrInvalid.Errorf("a live query follows the present, so it cannot have AT (…): run it as a plain SELECT")
	}
	relation, err := p.state.Find(messages.Target{Name: reference.Name})
	if err != nil {
		return rewrite.Source{}, err
	}
	if !slices.Contains(p.relations, relation) {
		p.relations = append(p.relations, relation)
	}
	if p.outline.Pivots() {
		return p.source(ctx, reference)
	}
	source := columnsFor(relation, reference)
	projection, err := read.Project(relation.Entry, slices.Concat(source.Columns, source.System))
	if err != nil {
		return source, err
	}
	source.SQL = need{columns: projection.Schema().Columns()}.union(nil)
	return source, nil
}

// knownFunctions are the same for every store, since they are those of the DuckDB that is linked in.
var knownFunctions struct {
	sync.Mutex
	rewrite.Functions
}

func (s *session) functions(ctx context.Context) (_ rewrite.Functions, err error) {
	knownFunctions.Lock()
	defer knownFunctions.Unlock()
	if knownFunctions.Functions == nil {
		knownFunctions.Functions, err = rewrite.ListFunctions(ctx, s)
	}
	return knownFunctions.Functions, err
}
