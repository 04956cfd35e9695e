package plan_test

import (
	"context"
	"testing"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// recorder is a plan that gives back what it is fed.
type recorder struct {
	plan.Plan
	feed *plan.Feed
}

func (r recorder) Shape() plan.Shape { return plan.Shape{Feed: r.feed} }

func (recorder) Apply(_ context.Context, source *messages.Commit) (messages.Commit, error) {
	return *source, nil
}

func TestADriverGivesSeveralChangesAsOneInTheFeedsColumns(t *testing.T) {
	s := journaltest.New(t)
	s.Write(journaltest.Line{Session: "a", Number: 1})
	s.Write(journaltest.Line{Session: "b", Number: 2})
	s.Write(journaltest.Line{Session: "a", Number: 3})
	logs := s.Relation("logs")
	onlyA := messages.Selection{Keys: []messages.Key{{"a"}}}
	driver := plan.Drive(recorder{feed: &plan.Feed{Columns: []string{"number"}, Selection: onlyA}}, 0)
	if err := driver.Follow(logs, 0); err != nil {
		t.Fatal(err)
	}
	var changes []plan.Change
	for _, step := range journaltest.Must(read.Replay(logs, driver.Selector, read.Page{}, 3, 1<<20)).Steps {
		changes = append(changes, plan.Change{Step: step, Version: logs.Version()})
	}
	got := journaltest.Must(driver.Apply(t.Context(), changes...))
	if got.Rows.Len() != 2 || got.Rows.Schema().Len() != 1 || got.Seq(0) != 1 || got.Seq(1) != 3 {
		t.Errorf("got %+v, want rows 1 and 3 with one column", got)
	}
	if changes[0].Step.Rows.Schema().Len() != 3 {
		t.Error("it changed a step that it was given")
	}
}

func TestOnlyABadValueInAFeedOfCurrentRowsMayNotRecur(t *testing.T) {
	invalid := messages.ErrInvalid.Errorf("a bad value")
	for name, c := range map[string]struct {
		feed *plan.Feed
		err  error
		want bool
	}{
		"current rows":  {new(plan.Feed), invalid, true},
		"another error": {new(plan.Feed), messages.ErrCorrupt.Errorf("a bad file"), false},
		"a history":     {&plan.Feed{History: true}, invalid, false},
		"no feed":       {nil, invalid, false},
	} {
		if got := plan.Drive(recorder{feed: c.feed}, 0).MayNotRecur(c.err); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
