//go:build cgo

package planner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/planner"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

func must[T any](value T, err error) T { return journaltest.Must(value, err) }

// engine is a [planner.Engine] that can plan queries and run stages, but reads no relation's rows.
type engine struct{ *duck.DB }

var errNoRows = errors.New("the test's engine reads no rows")

func (engine) SessionAt(*journal.State) (planner.Session, error) { return nil, errNoRows }

// session is the [planner.Session] of such an engine.
type session struct{ *duck.Conn }

func (s session) All(ctx context.Context, query string, params []any) (*messages.Batch, error) {
	result, err := s.Query(ctx, query, params)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	pages := []*messages.Batch{messages.NewBuilder(result.Schema(), messages.Limits{}).Batch()}
	for {
		page, err := result.Next()
		if page == nil || err != nil {
			return rows.Concat(pages...), err
		}
		pages = append(pages, page)
	}
}

func (session) Resolve(context.Context, rewrite.Reference) (rewrite.Source, error) {
	return rewrite.Source{}, errNoRows
}

func (session) Start(context.Context, *rewrite.Query, []any) (plan.Source, error) {
	return nil, errNoRows
}

// TermValues leaves every comparison to DuckDB.
func (session) TermValues(context.Context, messages.Type, rewrite.Term) []any { return nil }

func (s session) Close() { s.Release() }

// fixture plans queries of the stream "logs", which has the columns session, number and body.
type fixture struct {
	*journaltest.Store
	t      *testing.T
	engine engine
}

func newFixture(t *testing.T) *fixture {
	db := must(duck.Open(duck.Config{Memory: 256 << 20}))
	t.Cleanup(db.Close)
	return &fixture{Store: journaltest.New(t), t: t, engine: engine{db}}
}

func (f *fixture) try(s plan.Statement) (plan.Plan, error) {
	s.State = f.State()
	opened := session{must(f.engine.Connect())}
	defer opened.Close()
	query := must(statement.Parse(s.Text)).(statement.Live)
	return planner.Plan(f.t.Context(), f.engine, opened, planner.Request{Statement: s, Query: query})
}

func (f *fixture) planOf(text string, params ...any) plan.Plan {
	f.t.Helper()
	planned, err := f.try(plan.Statement{Text: text, Params: params})
	if err != nil {
		f.t.Fatalf("%s: %v", text, err)
	}
	f.t.Cleanup(planned.Close)
	return planned
}

func TestAQueryGetsTheCheapestPlanThatKeepsItsResult(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ query, want string }{
		{"SELECT session FROM logs", "*live.Routed"},
		{"SELECT upper(body) FROM logs WHERE number % 2 = 0", "*live.Routed"},
		{"SELECT session, sum(number * 2) FROM logs GROUP BY session", "*live.Incremental"},
		{"SELECT max(to_days(number)) FROM logs", "*live.Incremental"},
		{"SELECT max(number::BIT) FROM logs", "*live.Recomputed"},
		{"SELECT DISTINCT session FROM logs", "*live.Recomputed"},
		{"SELECT a.number FROM logs a JOIN logs b USING (session)", "*live.Recomputed"},
	} {
		if got := fmt.Sprintf("%T", f.planOf("STREAM "+c.query)); got != c.want {
			t.Errorf("%s gets %s, want %s", c.query, got, c.want)
		}
	}
	forced := must(f.try(plan.Statement{Text: "STREAM SELECT session FROM logs", Recompute: true}))
	if forced.Shape().Feed != nil {
		t.Errorf("a statement that asks to be recomputed gets %T", forced)
	}
}

func TestAStageMatchesEachResultToItsRowAcrossSeveralQueries(t *testing.T) {
	type row struct {
		Number int32 `leat:"number"`
	}
	f := newFixture(t)
	planned := f.planOf("STREAM SELECT number * ? AS twice FROM logs WHERE number % 5000 = 0", 2)
	if columns := planned.Shape().Feed.Columns; !slices.Equal(columns, []string{"number"}) {
		t.Fatalf("the feed has the columns %v", columns)
	}
	rows := make([]row, 20_000)
	for i := range rows {
		rows[i].Number = int32(i + 1)
	}
	schema := must(messages.NewSchema(must(messages.DefinitionOf[row]("fed")).Columns...))
	commit := &messages.Commit{First: 1, Rows: must(messages.Encode(schema, messages.Limits{}, messages.Structs(rows)))}

	changes := must(planned.Apply(t.Context(), commit))
	var got []string
	for i := range changes.Rows.Len() {
		got = append(got, fmt.Sprint(changes.Seq(i), changes.Rows.Values(i)))
	}
	if want := []string{"5000 [10000]", "10000 [20000]", "15000 [30000]", "20000 [40000]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAQueryThatNeedsADroppedColumnIsRefused(t *testing.T) {
	f := newFixture(t)
	before := f.State().Moment()
	f.Now += 10
	f.Alter("logs", messages.DropColumn{Name: "body"})
	for query, want := range map[string]error{
		"SELECT * EXCLUDE (body) FROM logs":         nil,
		"SELECT number FROM (FROM logs)":            nil,
		"SELECT * FROM logs":                        messages.ErrSchemaChanged,
		"SELECT number FROM logs WHERE body > 'a'":  messages.ErrSchemaChanged,
		"SELECT count(*) FROM logs GROUP BY (body)": messages.ErrSchemaChanged,
	} {
		if _, err := f.try(plan.Statement{Text: "STREAM " + query, Bound: before}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", query, err, want)
		}
	}
}

func TestAFingerprintDependsOnTheQueryAndItsParametersButNotOnSpacing(t *testing.T) {
	f := newFixture(t)
	const query = "STREAM SELECT number + ? FROM logs"
	first := f.planOf(query, 1).Shape().Fingerprint
	if f.planOf("STREAM SELECT number  + ? /* the same */ FROM logs", 1).Shape().Fingerprint != first {
		t.Error("spacing changes the fingerprint")
	}
	if f.planOf(query, 2).Shape().Fingerprint == first {
		t.Error("another parameter gives the same fingerprint")
	}
	if f.planOf(strings.Replace(query, "+", "-", 1), 1).Shape().Fingerprint == first {
		t.Error("another query gives the same fingerprint")
	}
}
