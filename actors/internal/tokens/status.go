package tokens

import (
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// redactStatus keeps what a status says of the relations in scope. Of the whole store it keeps only whether that
// takes writes.
func redactStatus(narrow *journal.State, status *messages.Status) *messages.Status {
	shown := &messages.Status{
		ID: status.ID, Ready: status.Ready,
		Problems: []messages.Problem{}, Consumers: []messages.Consumer{}, Metrics: []messages.Metric{},
	}
	for _, p := range status.Problems {
		refusesWrites := p.Kind == messages.ProblemStopped || p.Kind == messages.ProblemDiskFull
		if r := named(narrow, p.Name); r != nil && !r.IsSystem() || p.Name == "" && refusesWrites {
			shown.Problems = append(shown.Problems, messages.Problem{
				Kind: p.Kind, Name: p.Name, Cause: "a scoped token is not told why", Cure: "tell the store's operator",
			})
		}
	}
	for _, c := range status.Consumers {
		r := named(narrow, c.Name)
		if r == nil {
			continue
		}
		if !narrow.ReadsSources(r) { // even its lag tells of them
			c = messages.Consumer{Name: c.Name, Kind: c.Kind, Sources: []string{}, Stalled: c.Stalled}
		}
		if named(narrow, c.Into) == nil {
			c.Into = ""
		}
		c.Stalled = redactStall(c.Stalled)
		shown.Consumers = append(shown.Consumers, c)
	}
	barred := func(name string) bool { return !readsWhole(narrow, name) || !narrow.ReadsSources(named(narrow, name)) }
	for _, m := range status.Metrics {
		if about := m.Relations(); len(about) > 0 && !slices.ContainsFunc(about, barred) {
			shown.Metrics = append(shown.Metrics, m)
		}
	}
	return shown
}
